//! What work makes of an element.

use std::collections::VecDeque;

use super::element::Element;
use super::recipe::Recipe;
use crate::records::Skipped;
use crate::{Error, ErrorKind};

/// What became of the next element of the input.
pub enum Event {
    Element(Element),
    /// The elements that have passed a filter, and for each how many elements it uses up: itself, and those dropped before it.
    Sifted(Element, VecDeque<u32>),
    /// The records before a fault. Their batch does not count as done.
    Partial(Element),
    Dropped(Option<Skipped>),
    Failed(Error),
    End,
}

impl Event {
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::End)
    }

    /// The element of this recipe has failed, and is dropped if it is to be skipped.
    pub fn rejection(recipe: &Recipe, error: Error, skip: bool) -> Self {
        let (error, length) = recipe.blame(error);
        if skip { Self::Dropped(Some(Skipped { error, length })) } else { Self::Failed(error) }
    }
}

/// Skipping is for bad data. A failure of the machine or the network would go on to drop good records.
pub fn is_bad_data(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::DataLoss | ErrorKind::InvalidArgument) || error.feature.is_some()
}
