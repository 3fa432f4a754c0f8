//! The files of a source.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use crate::source::index::{Entrances, Inflated, Places, Thrift, trusted};
use crate::source::{Opened, ReadAt, ReadOptions, Storage};
use crate::{Error, Result};

/// A smaller compressed file inflates in about the time that it takes to look for its index.
const SMALLEST_LOOKED_UP: u64 = 1 << 20;

/// Gives the saved index of the file of this number, if it has one.
pub type LookUp = Arc<dyn Fn(usize) -> Result<Option<Arc<dyn Storage>>> + Send + Sync>;

pub struct Files {
    pub storages: Vec<Arc<dyn Storage>>,
    pub options: ReadOptions,
    /// One for each file, or none.
    pub extents: Vec<Extent>,
    /// Likewise.
    pub places: Vec<Arc<Places>>,
    pub saved: Option<LookUp>,
}

/// How many records a file must hold, and the numbers of those that are read.
#[derive(Clone, Copy)]
pub struct Extent {
    pub count: u64,
    pub start: u64,
    pub end: u64,
}

impl Extent {
    /// For a file that holds `found` records, or at least so many if that is more than it must.
    pub fn mismatch(self, found: u64) -> Error {
        let found = if found > self.count { "more".to_owned() } else { format!("only {found}") };
        Error::data_loss(format!("dataset_info.json lists {} records for this shard, but it holds {found}", self.count))
    }
}

/// How much a reader does to a record before it hands it on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Reads and checks it.
    Checked,
    /// Leaves a large one in its file, for the parser to read.
    Deferred,
    /// Only finds it. A compressed file gives nothing.
    Positions,
}

/// Something that was passed over. The error says where and why.
#[derive(Clone, Debug)]
pub struct Skipped {
    pub error: Error,
    pub length: Option<u64>,
}

/// One of some [`Files`], as one reader has it.
#[derive(Clone)]
pub struct Member {
    pub number: usize,
    pub storage: Arc<dyn Storage>,
    pub options: ReadOptions,
    pub extent: Option<Extent>,
    pub places: Option<Arc<Places>>,
    pub saved: Option<LookUp>,
    /// Keeps the randomness of its records apart from that of the source's other files, and of other sources.
    pub key: u64,
    pub source_key: u64,
    /// The reader's own note of which source this is.
    pub source: Arc<dyn Any + Send + Sync>,
    /// Opened for records that are read by position.
    pub file: Arc<OnceLock<Arc<dyn ReadAt>>>,
}

impl Files {
    pub fn new(storages: Vec<Arc<dyn Storage>>, options: ReadOptions) -> Self {
        Self { storages, options, extents: Vec::new(), places: Vec::new(), saved: None }
    }

    /// A file of a source that stands alone.
    pub fn member(&self, number: usize) -> Option<Member> {
        Some(Member {
            number,
            storage: Arc::clone(self.storages.get(number)?),
            options: self.options,
            extent: self.extents.get(number).copied(),
            places: self.places.get(number).cloned(),
            saved: self.saved.clone(),
            key: crate::random::mix(0, number as u64),
            source_key: 0,
            source: Arc::new(()),
            file: Arc::default(),
        })
    }
}

impl Member {
    /// The content of `file`, which is this one compressed, if it has a saved index and is worth the look for one.
    pub fn inflated(&self, file: &Arc<dyn ReadAt>) -> Result<Option<Inflated>> {
        let Some(look_up) = self.saved.as_ref().filter(|_| file.size() >= SMALLEST_LOOKED_UP) else { return Ok(None) };
        let thrift = Thrift { held_bytes: 0, samples: 0 };
        let places = look_up(self.number)?.and_then(|saved| trusted(&*saved, file, &self.options, thrift));
        let entrances = places.and_then(|places| Entrances::new(Arc::clone(file), Arc::new(places)).ok());
        Ok(entrances.map(|entrances| entrances.content()).filter(Inflated::is_divisible))
    }

    /// The same for a member and its clones.
    #[inline]
    pub fn identity(&self) -> usize {
        Arc::as_ptr(&self.file).addr()
    }

    pub fn seekable(&self) -> Result<&dyn ReadAt> {
        if let Some(file) = self.file.get() {
            return Ok(&**file);
        }
        match self.storage.open(&Arc::default())? {
            Opened::Seekable(file) => Ok(&**self.file.get_or_init(|| file)),
            Opened::Stream(_) => Err(Error::precondition("a pipe cannot be read by position")),
        }
    }
}
