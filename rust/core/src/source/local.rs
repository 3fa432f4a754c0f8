//! Files, pipes and devices of this machine.

use std::fs::{File, Metadata, OpenOptions};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::storage::{Medium, Opened, ReadAt, Stamp, Stop, Storage};
use crate::process::{Allowance, Permit, TURN, make_room_for_descriptors};
use crate::{Error, ErrorKind, Result};

static DESCRIPTORS: Allowance = Allowance::one_in(4);

pub struct Local {
    path: PathBuf,
    name: String,
    medium: Medium,
    /// For a pinned file, what it was when it was first opened.
    first: Option<OnceLock<Metadata>>,
}

impl Local {
    pub fn new(path: PathBuf, name: String, medium: Medium) -> Self {
        Self { path, name, medium, first: None }
    }

    /// Refuses to open as another file than it first did, whose records an index would misplace.
    pub fn pinned(self) -> Self {
        Self { first: Some(OnceLock::new()), ..self }
    }
}

impl Storage for Local {
    fn name(&self) -> &str {
        &self.name
    }

    fn medium(&self) -> Medium {
        self.medium
    }

    fn size_hint(&self) -> Option<u64> {
        self.path.metadata().ok().map(|metadata| metadata.len())
    }

    fn open(&self, stop: &Stop) -> Result<Opened> {
        // Without this flag, opening a FIFO waits for its writer and cannot be stopped.
        let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(&self.path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Ok(Opened::Stream(Box::new(Pipe { file, stop: stop.clone() })));
        }
        // A mount may give a file that nobody holds open a new inode number.
        let version = |metadata: &Metadata| (metadata.len(), metadata.ctime(), metadata.ctime_nsec());
        if let Some(first) = self.first.as_ref().map(|first| first.get_or_init(|| metadata.clone()))
            && version(first) != version(&metadata)
        {
            check_same(first, &metadata)?;
        }
        make_room_for_descriptors(&file);
        let held = DESCRIPTORS.permit().map(|permit| (file, permit));
        Ok(Opened::Seekable(Arc::new(Regular { path: self.path.clone(), metadata, held })))
    }
}

struct Regular {
    path: PathBuf,
    metadata: Metadata,
    held: Option<(File, Permit)>,
}

impl Regular {
    fn reopen(&self) -> Result<File> {
        let file = File::open(&self.path)?;
        check_same(&self.metadata, &file.metadata()?).map(|()| file)
    }
}

fn check_same(before: &Metadata, now: &Metadata) -> Result<()> {
    // A deleted file's inode number may be given out again at once.
    let identity = |metadata: &Metadata| (metadata.dev(), metadata.ino(), metadata.created().ok());
    if identity(now) != identity(before) {
        return Err(Error::data_loss("the file was replaced while it was read"));
    }
    Ok(())
}

impl ReadAt for Regular {
    fn size(&self) -> u64 {
        self.metadata.len()
    }

    fn stamp(&self) -> Option<Stamp> {
        let own = &self.metadata;
        let changed = Duration::new(own.ctime().try_into().ok()?, own.ctime_nsec() as u32);
        Some(Stamp { file: (own.dev(), own.ino()), size: own.len(), changed })
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        loop {
            let result = match &self.held {
                Some((file, _)) => file.read_at(buffer, offset),
                None => self.reopen()?.read_at(buffer, offset),
            };
            if !matches!(&result, Err(error) if error.kind() == io::ErrorKind::Interrupted) {
                return Ok(result?);
            }
        }
    }

    #[cfg(target_os = "linux")]
    fn will_need(&self, offset: u64, length: u64) {
        if let Some((file, _)) = &self.held {
            // SAFETY: the descriptor is open, and the call touches no memory of ours.
            unsafe { libc::posix_fadvise(file.as_raw_fd(), offset as _, length as _, libc::POSIX_FADV_WILLNEED) };
        }
    }
}

struct Pipe {
    file: File,
    stop: Stop,
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.stop.load(Ordering::Relaxed) {
            let mut request = libc::pollfd { fd: self.file.as_raw_fd(), events: libc::POLLIN, revents: 0 };
            // SAFETY: `request` is one valid entry for an open descriptor.
            if unsafe { libc::poll(&mut request, 1, TURN.as_millis() as i32) } > 0 {
                match self.file.read(buffer) {
                    Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {}
                    result => return result,
                }
            }
        }
        Err(Error::new(ErrorKind::Cancelled, "the reader was closed").into())
    }
}
