//! The stored form of a position. Users keep it, so it may gain cases and fields but not change any.
//!
//! An element is named by the records and numbers that it came from, and says nothing of the work that was done on
//! them. Each of those belongs to a source, which is numbered in the order of the written steps within its scope.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::pipeline::state::{Position, Since};
use crate::{Error, Result};

#[derive(Default, Serialize, Deserialize)]
pub struct Document {
    /// Inputs come before the stage that they feed, so the last is the root.
    pub stages: Vec<Stage>,
    /// Scope `n` is entry `n - 1`, and scope 0 is the root plan.
    pub scopes: Vec<Scope>,
    pub files: Vec<File>,
    pub records: Records,
    pub first_inners: Vec<FirstInner>,
}

#[derive(Serialize, Deserialize)]
pub struct Stage {
    #[serde(flatten)]
    pub position: Position,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub held: Vec<Item>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub since: Vec<Since<Item>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// The plan that an interleave made of an element.
    Inner { parent: usize, element: Item },
    /// The plan that fills the cache which is this source of the parent.
    Cache { parent: usize, source: u64 },
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Source {
    pub scope: usize,
    pub source: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct File {
    pub of: Source,
    pub number: usize,
}

/// Runs of records, as columns, since a shuffle buffer holds many.
#[derive(Default, Serialize, Deserialize)]
pub struct Records {
    file: Vec<usize>,
    epoch: Vec<u64>,
    record: Vec<u64>,
    offset: Vec<u64>,
    count: Vec<u64>,
    bytes: Vec<u64>,
    /// The runs that only fill up a rank's share, in rising order.
    padding: Vec<usize>,
}

pub struct Run {
    pub file: usize,
    pub epoch: u64,
    pub record: u64,
    pub offset: u64,
    pub count: u64,
    pub bytes: u64,
    pub padding: bool,
}

impl Records {
    pub fn push(&mut self, run: Run) -> usize {
        let row = self.file.len();
        self.file.push(run.file);
        self.epoch.push(run.epoch);
        self.record.push(run.record);
        self.offset.push(run.offset);
        self.count.push(run.count);
        self.bytes.push(run.bytes);
        self.padding.extend(run.padding.then_some(row));
        row
    }

    pub fn get(&self, row: usize) -> Option<Run> {
        Some(Run {
            file: *self.file.get(row)?,
            epoch: *self.epoch.get(row)?,
            record: *self.record.get(row)?,
            offset: *self.offset.get(row)?,
            count: *self.count.get(row)?,
            bytes: *self.bytes.get(row)?,
            padding: self.padding.binary_search(&row).is_ok(),
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Item {
    /// An element of a range or of some arrays or, with no source, a count that goes with another element.
    Number {
        of: Option<Source>,
        value: u64,
        stamp: u64,
    },
    List(Vec<Item>),
    /// An element that a cache gave out.
    Cached {
        stamp: u64,
        element: Box<Item>,
    },
    Hole,
    /// A row of [`Document::records`].
    #[serde(untagged)]
    Run(usize),
}

/// What the function of an interleave made of one element. Another function must not take over the state.
#[derive(Serialize, Deserialize)]
pub struct FirstInner {
    /// Its number among those of the root plan.
    pub interleave: usize,
    pub element: Item,
    pub description: String,
}

pub fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| Error::invalid(format!("the state is damaged: {error}")))
}

impl Document {
    pub fn to_json(&self) -> Result<String> {
        serde_json::to_string(self).map_err(|error| Error::invalid(error.to_string()))
    }
}
