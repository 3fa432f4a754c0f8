//! What work makes of an element.

use std::sync::{Arc, Mutex, OnceLock};

use super::element::{Element, Foreign};
use super::recipe::Recipe;
use crate::array::{Array, Value};
use crate::kernels::rows::Frozen;
use crate::process::lock;
use crate::records::Skipped;
use crate::{Error, ErrorKind, Result};

/// What became of the next element of the input.
pub enum Event {
    Element(Element),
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

fn lost() -> Error {
    Error::precondition("an element was lost to an error as its arrays were handed over")
}

/// The results of a parser or a graph, with the host's label for them.
pub struct Parsed {
    pub(super) label: Foreign,
    values: Mutex<Result<Held>>,
    converted: OnceLock<Foreign>,
}

enum Held {
    Values(Vec<Value>),
    Frozen(Frozen),
    Gone,
}

impl Parsed {
    pub fn new(label: &Foreign, values: Vec<Value>) -> Self {
        Self { label: label.clone(), values: Mutex::new(Ok(Held::Values(values))), converted: OnceLock::new() }
    }

    /// An error in taking the row comes out where its values are used.
    pub(super) fn frozen(label: &Foreign, row: Result<Frozen>) -> Self {
        Self { label: label.clone(), values: Mutex::new(row.map(Held::Frozen)), converted: OnceLock::new() }
    }

    pub(super) fn of(element: &Element) -> Option<&Self> {
        if let Element::Derived { value, .. } = element { value.downcast_ref() } else { None }
    }

    pub fn dense(label: &Foreign, arrays: Vec<Array>) -> Foreign {
        Arc::new(Self::new(label, arrays.into_iter().map(Value::Dense).collect()))
    }

    pub(super) fn take(&self) -> Result<Vec<Value>> {
        let held = std::mem::replace(&mut *lock(&self.values), Ok(Held::Gone))?;
        match held {
            Held::Values(values) => Ok(values),
            Held::Frozen(row) => Ok(row.thaw()?.into_iter().map(Value::Dense).collect()),
            Held::Gone => Err(lost()),
        }
    }

    pub(super) fn with_values<T>(&self, show: impl FnOnce(&[Value]) -> Result<T>) -> Result<T> {
        if let Ok(Held::Values(values)) = &*lock(&self.values) { show(values) } else { Err(lost()) }
    }

    /// Hands the arrays over to the host. Later calls get what the first one made of them.
    pub fn convert(&self, convert: impl FnOnce(&Foreign, Vec<Value>) -> Result<Foreign>) -> Result<&Foreign> {
        if let Some(converted) = self.converted.get() {
            return Ok(converted);
        }
        convert(&self.label, self.take()?).map(|converted| self.converted.get_or_init(|| converted))
    }
}
