//! Where a stage stands. Users store these names and meanings, so they may be added to but never changed.
//!
//! Only the stages that choose and order elements have a state. Work, such as a parse or a function, has none, so it
//! may be moved, fused or done ahead without touching one.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::recipe::Recipe;
use crate::Error;

pub fn mismatch() -> Error {
    Error::invalid("the state does not fit this dataset")
}

/// Declares each stage's counters. Their defaults are a fresh start.
macro_rules! positions {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty),* $(,)? })*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Default, Serialize, Deserialize)]
            pub struct $name { $($(#[$field_doc])* pub $field: $type),* }

            impl From<$name> for Position {
                fn from(position: $name) -> Self {
                    Self::$name(position)
                }
            }

            impl TryFrom<Position> for $name {
                type Error = Error;

                fn try_from(position: Position) -> Result<Self, Error> {
                    if let Position::$name(position) = position { Ok(position) } else { Err(mismatch()) }
                }
            }
        )*

        #[derive(Clone, Serialize, Deserialize)]
        #[serde(tag = "step", rename_all = "snake_case")]
        pub enum Position { $($name($name)),* }
    };
}

positions! {
    Range { given: u64 }
    /// The next record of a file that is read in order.
    File { record: u64, offset: u64 }
    Indexed { given: u64 }
    Slice { pulled: u64, given: u64 }
    Counted { given: u64 }
    /// `repeat` or `concatenate`.
    Sequence {
        pass: u64,
        /// An endless repeat of nothing must end.
        has_given: bool,
    }
    /// It holds its buffer.
    Shuffle { draws: u64 }
    /// It holds the batch that it is filling.
    Batch {}
    /// It holds the elements of each bucket, one bucket after another.
    Bucket { keys: Vec<i64>, sizes: Vec<usize> }
    /// It holds the elements that its open inputs were made of. Those in no slot wait for one.
    Interleave {
        turn: usize,
        /// How much of this turn's block has been given.
        taken: usize,
        filled: Vec<bool>,
    }
    /// It holds this rank's element of the round, or the round's first in case padding is needed.
    Distribute { dealt: u64 }
    /// `distribute` in runs. Its input stands at the start of the round, of which this rank has given so many.
    Deal { given: u64 }
    /// It holds the elements of each open row, the oldest row first.
    Pack {
        sizes: Vec<usize>,
        /// How many items of the first element have gone with an earlier row.
        offset: usize,
    }
    Cache { given: u64 }
    /// It holds an element of each of its first inputs.
    Zip {}
    Sample { draws: u64, ended: Vec<bool> }
}

/// What has happened to a stage's output since its position was taken.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Since<E> {
    /// This many elements have been used up.
    Passed(u64),
    /// These were given but not used, and come next.
    PutBack(Vec<E>),
}

#[derive(Clone)]
pub struct State {
    pub position: Position,
    pub held: Arc<[Recipe]>,
    pub inputs: Vec<State>,
    pub since: Vec<Since<Recipe>>,
    /// How many times more rarely than usual it is worth taking.
    pub rarity: usize,
}

impl State {
    pub fn new(position: impl Into<Position>, inputs: impl IntoIterator<Item = Self>) -> Self {
        let (position, inputs) = (position.into(), inputs.into_iter().collect());
        Self { position, held: Arc::default(), inputs, since: Vec::new(), rarity: 1 }
    }

    pub fn holding(self, held: impl IntoIterator<Item = Recipe>) -> Self {
        Self { held: held.into_iter().collect(), ..self }
    }

    pub fn then(mut self, since: Since<Recipe>) -> Self {
        if !matches!(&since, Since::Passed(0)) && !matches!(&since, Since::PutBack(elements) if elements.is_empty()) {
            self.since.push(since);
        }
        self
    }

    /// Adds all that it holds to `spent`, at a cost that does not follow their number.
    pub fn give_up_recipes(self, spent: &mut Vec<Recipe>) {
        spent.extend((!self.held.is_empty()).then_some(Recipe::List(self.held)));
        self.inputs.into_iter().for_each(|input| input.give_up_recipes(spent));
    }

    /// Holding an element costs more than moving many small records in bulk, which are quickly read again on resuming.
    pub fn rarity_in_bulk(bytes_each: usize) -> usize {
        ((16 << 10) / bytes_each.max(1)).clamp(1, 32)
    }

    /// How many records must pass for taking it to cost little in comparison.
    pub fn weight(&self) -> usize {
        self.rarity * self.held.iter().map(Recipe::weight).sum::<usize>()
            + self.inputs.iter().map(Self::weight).sum::<usize>()
    }
}
