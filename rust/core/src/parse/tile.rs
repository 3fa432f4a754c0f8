//! Some rows of a batch, with their features located.

use std::sync::Mutex;

use super::spec::Key;
use crate::buffer::Buffer;
use crate::error::printable;
use crate::example::{Kind, Map, Message, Values};
use crate::padded::Padded;
use crate::{Error, Result};

/// Images of one record that are decoded already, by column.
pub type Memo = Mutex<Vec<(usize, Buffer)>>;

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub data: Padded<'a>,
    /// Names the record and its epoch, for random crops and flips.
    pub identity: u64,
    /// Whether the row only fills up a rank's share.
    pub padding: bool,
    /// Where a record that is parsed twice keeps its images.
    pub memo: Option<&'a Memo>,
}

impl<'a> Row<'a> {
    pub fn new(data: Padded<'a>, identity: u64) -> Self {
        Self { data, identity, padding: false, memo: None }
    }
}

pub struct Tile<'a> {
    pub rows: &'a [Row<'a>],
    /// One slot a key, row after row.
    pub slots: &'a [Values<'a>],
    pub keys: &'a [(Map, Key)],
    pub max_nesting: usize,
    pub max_bytes: usize,
}

/// One column's view of a tile.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub tile: &'a Tile<'a>,
    pub column: usize,
    slots: &'a [usize],
    /// The tile's slots from the column's first one on.
    own: &'a [Values<'a>],
    width: usize,
}

impl<'a> Cells<'a> {
    pub fn new(tile: &'a Tile<'a>, slots: &'a [usize], column: usize) -> Self {
        Self { tile, column, slots, own: tile.slots.get(slots[0]..).unwrap_or_default(), width: tile.keys.len() }
    }

    pub fn rows(self) -> usize {
        self.tile.rows.len()
    }

    #[inline]
    pub fn get(self, row: usize) -> Values<'a> {
        self.own[row * self.width]
    }

    /// The cells of the `index`th other key that the column reads.
    pub fn other(self, index: usize) -> Self {
        Self::new(self.tile, &self.slots[1 + index..], self.column)
    }

    pub fn key(self) -> &'a [u8] {
        &self.tile.keys[self.slots[0]].1
    }

    /// The one string that a decoder reads.
    #[inline]
    pub fn string(self, row: usize) -> Result<Padded<'a>> {
        self.expect(row, Kind::Bytes, 1)?;
        Ok(self.get(row).items(self.tile.max_nesting).next_item()?.unwrap_or(Padded::EMPTY))
    }

    /// Checks that the feature is there, with exactly `count` values of `kind`.
    #[inline]
    pub fn expect(self, row: usize, kind: Kind, count: usize) -> Result<()> {
        match self.get(row).count(kind, self.tile.max_nesting)? {
            _ if self.get(row).is_absent() => Err(self.missing(row)),
            found if found == count => Ok(()),
            found => Err(wrong_count(count, found)),
        }
    }

    #[cold]
    pub fn missing(self, row: usize) -> Error {
        const MOST_KEYS: usize = 100;
        if self.get(row).kind == Kind::Unset {
            return Error::invalid("the feature is required, but this record has the key with no values of any kind");
        }
        let message = match Message::decode_example(self.tile.rows[row].data) {
            Ok(message) => message,
            Err(error) => return error,
        };
        let list = |keys: Vec<&Key>| {
            let quoted =
                keys.iter().take(MOST_KEYS).map(|key| format!("'{}'", printable(&String::from_utf8_lossy(key))));
            let more = keys.len().checked_sub(MOST_KEYS + 1).map(|more| format!("and {} more", more + 1));
            format!("[{}]", quoted.chain(more).collect::<Vec<_>>().join(", "))
        };
        let mut has = format!("the keys {}", list(message.features.keys().collect()));
        if !message.lists.is_empty() {
            has += &format!(" and the feature lists {}", list(message.lists.keys().collect()));
        }
        Error::invalid(format!("the feature is required but missing; the record has {has}"))
    }
}

#[cold]
pub fn wrong_count(expected: usize, found: usize) -> Error {
    Error::invalid(format!("expected {expected} value{}, found {found}", if expected == 1 { "" } else { "s" }))
}
