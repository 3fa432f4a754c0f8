//! Where the bytes of one file go.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use crate::Result;

/// A file that is being written. Where it can, it stays out of sight until it is published.
pub trait Sink: Send {
    /// Writes all of `bytes`.
    fn write(&mut self, bytes: &[u8]) -> Result<()>;

    /// Whether no reader can see the file yet.
    fn is_hidden(&self) -> bool {
        false
    }

    /// Makes what was written last, and visible if it can grow afterwards. `ending` would make the file whole; a sink
    /// may put it after the data, to be overwritten by the next write.
    fn checkpoint(&mut self, ending: &[u8]) -> Result<()>;

    /// Makes the file last, and lets go of its descriptor. Nothing is written afterwards.
    fn seal(&mut self) -> Result<()>;

    /// Gives a file that was opened as [`Naming::Provisional`] the name under which it will be published.
    fn aim(&mut self, name: &OsStr) -> Result<()>;

    /// Removes an older file of this name.
    fn withdraw(&mut self) -> Result<()>;

    /// Removes the indexes, of both kinds, of an older file of this name.
    fn remove_index(&mut self) -> Result<()>;

    /// Puts the sealed file under its name.
    fn publish(&mut self) -> Result<()>;

    /// Takes back what came after the last checkpoint. With `keep`, data that never appeared stays under the name
    /// that is returned.
    fn abandon(&mut self, keep: bool) -> Option<OsString>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    Final,
    Provisional,
}

/// Starts a new file.
pub type Opener = Box<dyn FnMut(&OsStr, Naming) -> Result<Box<dyn Sink>> + Send>;

/// The folder beside the data that holds indexes, out of reach of other programs' patterns.
pub(super) const INDEX_FOLDER: &str = ".tfrio";

/// Where a file's index lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IndexPlace {
    /// `.tfrio/NAME`
    Hidden,
    /// `NAME.idx`
    Dali,
}

impl IndexPlace {
    pub(super) fn of(self, name: &OsStr) -> OsString {
        let name = name.as_bytes();
        let (folder, base) = name.split_at(name.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1));
        OsString::from_vec(match self {
            Self::Hidden => [folder, INDEX_FOLDER.as_bytes(), b"/", base].concat(),
            Self::Dali => [name, b".idx"].concat(),
        })
    }
}
