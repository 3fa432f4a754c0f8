//! A regular file that is written under a hidden name and renamed when it is whole.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata, OpenOptions, Permissions, TryLockError};
use std::io;
use std::os::fd::IntoRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use super::sink::{INDEX_FOLDER, IndexPlace, Naming, Opener, Sink};
use crate::{Error, Result};

/// How many files of one writer hold a descriptor. Later ones are opened for each write, so any number can be written.
const HELD_DESCRIPTORS: usize = 64;

/// Opens files on the local file system. Relative names keep their meaning if the working directory changes.
pub fn local_files(sync: bool) -> Opener {
    let (base, mut opened) = (std::env::current_dir().unwrap_or_default(), 0);
    Box::new(move |name, naming| {
        opened += 1;
        Ok(Box::new(LocalFile::create(&base, name, naming, sync, opened <= HELD_DESCRIPTORS)?))
    })
}

pub(super) struct LocalFile {
    base: PathBuf,
    /// The name that was asked for, and the file that it leads to through symbolic links.
    name: PathBuf,
    target: PathBuf,
    /// Where the data is until it is published.
    hidden: Option<PathBuf>,
    held: Option<File>,
    /// The permissions of a new file, for one that is kept private until it is known what it replaces.
    withheld: Option<Permissions>,
    sync: bool,
    position: u64,
    /// The position and the ending at the last checkpoint.
    kept: Option<(u64, Vec<u8>)>,
}

impl LocalFile {
    fn create(base: &Path, name: &OsStr, naming: Naming, sync: bool, hold: bool) -> Result<Self> {
        let name = base.join(name);
        let target = follow_links(&name);
        let old = replaceable(&target)?;
        let (hidden, file) = create_hidden(&target, old.as_ref().map_or(0o666, |old| old.mode() & 0o777))?;
        if let Some(old) = old {
            inherit(&file, &old);
        }
        let withheld = (naming == Naming::Provisional).then(|| file.metadata()).transpose()?.map(|it| it.permissions());
        if withheld.is_some() {
            let _ = file.set_permissions(Permissions::from_mode(0o600));
        }
        let (base, hidden, held) = (base.to_owned(), Some(hidden), hold.then_some(file));
        Ok(Self { base, name, target, hidden, held, withheld, sync, position: 0, kept: None })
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
        Ok(Self { base, name, target, hidden: None, held: Some(file), withheld: None, sync, position, kept })
    }

    fn with_file(&self, action: impl FnOnce(&File) -> io::Result<()>) -> Result<()> {
        if let Some(file) = &self.held {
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
            if self.sync { file.sync_all() } else { Ok(()) }
        })
    }

    fn release(&mut self) -> Result<()> {
        let Some(file) = self.held.take() else { return Ok(()) };
        // A forked child may share the descriptor, and then closing it would not free the lock.
        let _ = file.unlock();
        Ok(close(file)?)
    }

    /// Makes a rename or a removal last.
    fn sync_folder(&self) -> Result<()> {
        let Some(folder) = self.target.parent().filter(|_| self.sync) else { return Ok(()) };
        use io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
        match File::open(folder).and_then(|folder| folder.sync_all()) {
            // Not every folder can be opened, and not every file system syncs one.
            Err(error) if !matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => Err(error.into()),
            _ => Ok(()),
        }
    }

    fn remove(&self, path: &Path) -> Result<()> {
        use io::ErrorKind::{InvalidFilename, NotADirectory, NotFound};
        match fs::remove_file(path) {
            Ok(()) => {
                tidy_index_folder(path);
                self.sync_folder()
            }
            Err(error) if matches!(error.kind(), NotFound | NotADirectory | InvalidFilename) => Ok(()),
            Err(error) => Err(Error::from(error).in_file(&path.to_string_lossy())),
        }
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
        if self.hidden.is_some() {
            self.remove_index()?;
        }
        self.publish()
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
                Some(old) => inherit(file, &old),
                // Some file systems have no permissions to set.
                None => drop(withheld.map(|usual| file.set_permissions(usual))),
            }
            Ok(())
        })
    }

    fn withdraw(&mut self) -> Result<()> {
        self.remove(&self.target)
    }

    fn remove_index(&mut self) -> Result<()> {
        for place in [IndexPlace::Hidden, IndexPlace::Dali] {
            [&self.name, &self.target].iter().try_for_each(|path| self.remove(place.of(path.as_os_str()).as_ref()))?;
        }
        Ok(())
    }

    fn publish(&mut self) -> Result<()> {
        let Some(hidden) = &self.hidden else { return Ok(()) };
        fs::rename(hidden, &self.target)?;
        self.hidden = None;
        self.sync_folder()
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

/// Dropping a file ignores the error, and a network file system may report a lost write only here.
fn close(file: File) -> io::Result<()> {
    // SAFETY: the descriptor is ours alone, and is not used again.
    let failed = unsafe { libc::close(file.into_raw_fd()) } != 0;
    if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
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

/// Passes on the owner, group and mode, as far as this user and this file system allow.
fn inherit(file: &File, old: &Metadata) {
    let _ = fchown(file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(file, None, Some(old.gid())));
    // Another group gets only what everyone had.
    let same_group = file.metadata().is_ok_and(|new| new.gid() == old.gid());
    let mode = if same_group { old.mode() } else { old.mode() & (!0o070 | (old.mode() << 3)) };
    let _ = file.set_permissions(Permissions::from_mode(mode));
}

fn index_folder(file: &Path) -> Option<&Path> {
    file.parent().filter(|folder| folder.ends_with(INDEX_FOLDER))
}

/// The folder of indexes goes with the last of them.
fn tidy_index_folder(removed: &Path) {
    let _ = index_folder(removed).map(fs::remove_dir);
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
