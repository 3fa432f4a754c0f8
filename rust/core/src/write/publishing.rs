//! Puts finished local files in the place of older ones, with their rights and without their indexes.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use super::sink::{INDEX_FOLDER, IndexPlace};
use crate::source::index::starts_as_dali;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct Publisher {
    /// Whether each change is on the disk before the next is made.
    pub sync: bool,
}

impl Publisher {
    /// Moves all the files of `stage` into `folder`, in the place of `replaced`. Indexes have none of their own.
    pub fn adopt(self, stage: &Path, folder: &Path, replaced: &[PathBuf], are_indexes: bool) -> Result<()> {
        let mut names = fs::read_dir(stage)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
        names.sort();
        let targets: Vec<_> = names.iter().map(|name| folder.join(name)).collect();
        for (name, target) in names.iter().zip(&targets) {
            let own = replaced.iter().find(|old| old.file_name() == Some(name)).map(std::slice::from_ref);
            let olds: Vec<_> = own.unwrap_or(replaced).iter().filter_map(|old| old.metadata().ok()).collect();
            let settle = |file: File| {
                inherit(&file, &olds);
                if self.sync { sync(&file) } else { Ok(()) }
            };
            File::open(stage.join(name)).and_then(settle).map_err(|error| located(error, target))?;
        }
        if !are_indexes {
            self.remove_indexes(&replaced.iter().chain(&targets).collect::<Vec<_>>())?;
        }
        if !matches!((replaced, &names[..]), ([old], [name]) if old.file_name() == Some(name)) {
            // The old files go first, so that a crash cannot leave a whole set made of old and new shards.
            replaced.iter().try_for_each(|old| self.remove(old))?;
        }
        names.iter().zip(&targets).try_for_each(|(name, target)| self.put_in_place(&stage.join(name), target))?;
        targets.first().map_or(Ok(()), |target| self.sync_folder_of(target))
    }

    /// A mount of an object store may have no rename. There a copy appears whole, when it is closed.
    pub(super) fn put_in_place(self, hidden: &Path, target: &Path) -> Result<()> {
        let copy = || {
            let mut data = File::open(hidden)?;
            let mode = data.metadata()?.mode() & 0o777;
            let mut copy = OpenOptions::new().write(true).create(true).truncate(true).mode(mode).open(target)?;
            let copied = io::copy(&mut data, &mut copy).and_then(|_| if self.sync { sync(&copy) } else { Ok(()) });
            copied.and_then(|()| close(copy)).inspect_err(|_| drop(fs::remove_file(target)))?;
            // The file is published, even where nothing may be deleted.
            let _ = fs::remove_file(hidden);
            Ok(())
        };
        let moved = fs::rename(hidden, target).or_else(|error| if cannot_rename(&error) { copy() } else { Err(error) });
        moved.map_err(|error| located(error, target))
    }

    /// Removes a file, if there is one.
    pub fn remove(self, path: &Path) -> Result<()> {
        use ErrorKind::{InvalidFilename, NotADirectory, NotFound};
        match fs::remove_file(path) {
            Ok(()) => {
                tidy_index_folder(path);
                self.sync_folder_of(index_folder(path).unwrap_or(path))
            }
            Err(error) if matches!(error.kind(), NotFound | NotADirectory | InvalidFilename) => Ok(()),
            Err(error) => Err(located(error, path)),
        }
    }

    pub fn remove_indexes(self, files: &[&PathBuf]) -> Result<()> {
        for file in files {
            let [own, dali] = [IndexPlace::Hidden, IndexPlace::Dali].map(|it| PathBuf::from(it.of(file.as_os_str())));
            self.remove(&own)?;
            if dali.is_file() && File::open(&dali).is_ok_and(starts_as_dali) {
                self.remove(&dali)?;
            }
        }
        Ok(())
    }

    /// Makes a rename or a removal last.
    pub(super) fn sync_folder_of(self, file: &Path) -> Result<()> {
        let Some(folder) = file.parent().filter(|_| self.sync) else { return Ok(()) };
        match File::open(folder.join(".")).and_then(|folder| sync(&folder)) {
            // Not every folder can be opened.
            Err(error) if error.kind() != ErrorKind::PermissionDenied => Err(error.into()),
            _ => Ok(()),
        }
    }
}

fn located(error: io::Error, path: &Path) -> Error {
    Error::from(error).in_file(&path.to_string_lossy())
}

pub(super) fn cannot_rename(error: &io::Error) -> bool {
    error.kind() == ErrorKind::Unsupported
}

/// Syncs as far as the file system can. On macOS `sync_all` asks for more than a network share gives.
pub(super) fn sync(file: &File) -> io::Result<()> {
    let is_refused = |error: &io::Error| {
        error
            .raw_os_error()
            .is_some_and(|code| [libc::ENOTSUP, libc::ENOSYS, libc::EINVAL, libc::ENOTTY].contains(&code))
    };
    // SAFETY: the descriptor is open.
    let plainly =
        || if unsafe { libc::fsync(file.as_raw_fd()) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
    let synced = file.sync_all().or_else(|error| if is_refused(&error) { plainly() } else { Err(error) });
    synced.or_else(|error| if is_refused(&error) { Ok(()) } else { Err(error) })
}

/// Dropping a file ignores the error, and a network file system may report a lost write only here.
pub(super) fn close(file: File) -> io::Result<()> {
    // SAFETY: the descriptor is ours alone, and is not used again.
    let failed = unsafe { libc::close(file.into_raw_fd()) } != 0;
    if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Passes on the owner, the group, and the rights that all had, as far as this user and this file system allow.
pub(super) fn inherit(file: &File, olds: &[Metadata]) {
    let Some(first) = olds.first() else { return };
    let _ = fchown(file, Some(first.uid()), Some(first.gid())).or_else(|_| fchown(file, None, Some(first.gid())));
    let mode = olds.iter().fold(!0, |mode, old| mode & old.mode());
    // Another group gets only what everyone had.
    let same_group = file.metadata().is_ok_and(|new| olds.iter().all(|old| new.gid() == old.gid()));
    let _ = file.set_permissions(Permissions::from_mode(if same_group { mode } else { mode & (!0o070 | (mode << 3)) }));
}

pub(super) fn index_folder(file: &Path) -> Option<&Path> {
    file.parent().filter(|folder| folder.ends_with(INDEX_FOLDER))
}

/// The folder of indexes goes with the last of them.
pub(super) fn tidy_index_folder(removed: &Path) {
    let _ = index_folder(removed).map(fs::remove_dir);
}
