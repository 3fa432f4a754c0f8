//! A regular file that is written under a hidden name and renamed when it is whole.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata, OpenOptions, Permissions, TryLockError};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use super::publishing::{Publisher, cannot_rename, close, index_folder, inherit, sync, tidy_index_folder};
use super::sink::{Naming, Opener, Sink};
use crate::process::{Allowance, Permit};
use crate::{Error, Result};

/// On some mounts each close uploads the file again, so as many as can be stay open.
static DESCRIPTORS: Allowance = Allowance::one_in(2);

/// Opens files on the local file system. Relative names keep their meaning if the working directory changes.
pub fn local_files(sync: bool) -> Opener {
    let base = std::env::current_dir().unwrap_or_default();
    Box::new(move |name, naming| Ok(Box::new(LocalFile::create(&base, name, naming, sync)?)))
}

pub(super) struct LocalFile {
    base: PathBuf,
    /// The name that was asked for, and the file that it leads to through symbolic links.
    name: PathBuf,
    target: PathBuf,
    /// Where the data is until it is published.
    hidden: Option<PathBuf>,
    held: Option<(File, Option<Permit>)>,
    /// The permissions of a new file, for one that is kept private until it is known what it replaces.
    withheld: Option<Permissions>,
    publisher: Publisher,
    position: u64,
    /// The position and the ending at the last checkpoint.
    kept: Option<(u64, Vec<u8>)>,
}

impl LocalFile {
    fn create(base: &Path, name: &OsStr, naming: Naming, sync: bool) -> Result<Self> {
        let name = base.join(name);
        let target = follow_links(&name);
        let old = replaceable(&target)?;
        let (hidden, file) = create_hidden(&target, old.as_ref().map_or(0o666, |old| old.mode() & 0o777))?;
        if let Some(old) = old {
            inherit(&file, &[old]);
        }
        let withheld = (naming == Naming::Provisional).then(|| file.metadata()).transpose()?.map(|it| it.permissions());
        if withheld.is_some() {
            let _ = file.set_permissions(Permissions::from_mode(0o600));
        }
        let (base, hidden, held) = (base.to_owned(), Some(hidden), DESCRIPTORS.permit().map(|it| (file, Some(it))));
        Ok(Self { base, name, target, hidden, held, withheld, publisher: Publisher { sync }, position: 0, kept: None })
    }

    /// Opens an existing file to be continued in place, once no other writer is doing so.
    pub fn lock_for_append(name: &OsStr) -> Result<File> {
        let file = OpenOptions::new().read(true).write(true).create(true).truncate(false).open(name)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => Err(Error::precondition("another writer is appending to this file")),
            // Some network file systems have no locks.
            Ok(()) | Err(TryLockError::Error(_)) => Ok(file),
        }
    }

    /// Continues `file` at `position`, overwriting the `ending` that stands there.
    pub fn resume(file: File, name: &OsStr, position: u64, ending: Vec<u8>, sync: bool) -> Result<Self> {
        let name = std::path::absolute(name)?;
        let (base, target, kept) = (PathBuf::new(), follow_links(&name), Some((position, ending)));
        let (held, publisher) = (Some((file, None)), Publisher { sync });
        Ok(Self { base, name, target, hidden: None, held, withheld: None, publisher, position, kept })
    }

    fn with_file(&self, action: impl FnOnce(&File) -> io::Result<()>) -> Result<()> {
        if let Some((file, _)) = &self.held {
            return Ok(action(file)?);
        }
        let file = OpenOptions::new().write(true).open(self.hidden.as_ref().unwrap_or(&self.target))?;
        Ok(action(&file).and_then(|()| close(file))?)
    }

    /// Ends the file with `ending` at `position`.
    fn settle(&self, position: u64, ending: &[u8]) -> Result<()> {
        self.with_file(|file| {
            let length = position + ending.len() as u64;
            if file.metadata()?.len() > length {
                file.set_len(length)?;
            }
            file.write_all_at(ending, position)?;
            if self.publisher.sync { sync(file) } else { Ok(()) }
        })
    }

    fn release(&mut self) -> Result<()> {
        let Some((file, _)) = self.held.take() else { return Ok(()) };
        // A forked child may share the descriptor, and then closing it would not free the lock.
        let _ = file.unlock();
        Ok(close(file)?)
    }
}

impl Sink for LocalFile {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.with_file(|file| file.write_all_at(bytes, self.position))?;
        self.position += bytes.len() as u64;
        Ok(())
    }

    fn is_hidden(&self) -> bool {
        self.hidden.is_some()
    }

    fn checkpoint(&mut self, ending: &[u8]) -> Result<()> {
        self.settle(self.position, ending)?;
        // Closing a copy of the descriptor brings out a lost write before the file is published.
        self.with_file(|file| close(file.try_clone()?))?;
        self.kept = Some((self.position, ending.to_vec()));
        let Some(hidden) = &self.hidden else { return Ok(()) };
        self.publisher.remove_indexes(&[&self.name, &self.target])?;
        match fs::rename(hidden, &self.target) {
            Err(error) if cannot_rename(&error) => {
                return Err(Error::precondition(
                    "this file system cannot rename, so a file can only be closed, not flushed",
                ));
            }
            renamed => renamed?,
        }
        self.hidden = None;
        self.publisher.sync_folder_of(&self.target)
    }

    fn seal(&mut self) -> Result<()> {
        self.settle(self.position, &[])?;
        self.release()?;
        self.kept = None;
        Ok(())
    }

    fn aim(&mut self, name: &OsStr) -> Result<()> {
        self.name = self.base.join(name);
        self.target = follow_links(&self.name);
        let (old, withheld) = (replaceable(&self.target)?, self.withheld.take());
        self.with_file(|file| {
            match old {
                Some(old) => inherit(file, &[old]),
                // Some file systems have no permissions to set.
                None => drop(withheld.map(|usual| file.set_permissions(usual))),
            }
            Ok(())
        })
    }

    fn withdraw(&mut self) -> Result<()> {
        self.publisher.remove(&self.target)
    }

    fn remove_index(&mut self) -> Result<()> {
        self.publisher.remove_indexes(&[&self.name, &self.target])
    }

    fn publish(&mut self) -> Result<()> {
        let Some(hidden) = &self.hidden else { return Ok(()) };
        self.publisher.put_in_place(hidden, &self.target)?;
        self.hidden = None;
        self.publisher.sync_folder_of(&self.target)
    }

    fn abandon(&mut self, keep: bool) -> Option<OsString> {
        // The failure that led here is the one to report, so none of these is.
        if let Some((position, ending)) = self.kept.take() {
            let _ = self.settle(position, &ending);
        }
        let _ = self.release();
        let hidden = self.hidden.take()?;
        if keep && fs::metadata(&hidden).is_ok_and(|file| file.len() > 0) {
            return Some(hidden.into());
        }
        let _ = fs::remove_file(&hidden);
        tidy_index_folder(&hidden);
        None
    }
}

/// Unlike `canonicalize`, this follows a link to a file that does not exist yet. A loop fails when it is opened.
fn follow_links(name: &Path) -> PathBuf {
    let follow = |path: &PathBuf| Some(path.parent()?.join(fs::read_link(path).ok()?));
    std::iter::successors(Some(name.to_owned()), follow).take(64).last().unwrap_or_default()
}

/// The file that would be replaced. A rename ignores that file's own permissions, so they are tried here.
fn replaceable(target: &Path) -> Result<Option<Metadata>> {
    match OpenOptions::new().write(true).custom_flags(libc::O_NONBLOCK).open(target) {
        Ok(file) => match file.metadata()? {
            old if old.is_file() => Ok(Some(old)),
            _ => Err(Error::precondition("this is not a regular file, so it cannot be replaced")),
        },
        Err(error) if error.kind() == io::ErrorKind::NotFound && !target.as_os_str().as_bytes().ends_with(b"/") => {
            Ok(None)
        }
        Err(error) => Err(error.into()),
    }
}

fn create_hidden(target: &Path, mode: u32) -> io::Result<(PathBuf, File)> {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    // Names end at 255 bytes, and a character takes up to 4.
    let stem: String = target.file_name().unwrap_or_default().to_string_lossy().chars().take(50).collect();
    loop {
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        let hidden = target.with_file_name(format!(".{stem}.{}-{number}.partial", std::process::id()));
        match OpenOptions::new().write(true).create_new(true).mode(mode).open(&hidden) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            // Another writer may remove the empty folder again before the next try.
            Err(error) if error.kind() == io::ErrorKind::NotFound => match index_folder(target) {
                Some(folder) if !folder.is_symlink() => match fs::create_dir(folder) {
                    Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                    _ => {}
                },
                _ => return Err(error),
            },
            result => return Ok((hidden, result?)),
        }
    }
}
