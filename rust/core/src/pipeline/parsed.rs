//! The values of an element that the core has made.

use std::any::Any;
use std::sync::{Arc, Mutex, OnceLock};

use crate::array::{Array, Value};
use crate::kernels::rows::Frozen;
use crate::prefetch::prefetch;
use crate::process::lock;
use crate::{Error, Result};

/// A value that stages only pass along, such as one of the host's or a [`Parsed`].
pub type Foreign = Arc<dyn Any + Send + Sync>;

/// The results of a parser or a graph, with the host's label for them.
pub struct Parsed {
    label: Foreign,
    values: Mutex<Result<Held>>,
    converted: OnceLock<Foreign>,
    /// About what the values took when they were made.
    pub(super) bytes: usize,
}

enum Held {
    Values(Vec<Value>),
    Frozen(Frozen),
    Gone,
}

impl Parsed {
    pub fn new(label: &Foreign, mut values: Vec<Value>) -> Self {
        let bytes = values.iter_mut().map(Value::values_mut).map(|array| array.data.len() + array.text.len()).sum();
        Self { label: label.clone(), values: Mutex::new(Ok(Held::Values(values))), converted: OnceLock::new(), bytes }
    }

    /// An error in taking the row comes out where its values are used.
    pub(super) fn frozen(label: &Foreign, row: Result<Frozen>) -> Self {
        let bytes = row.as_ref().map_or(0, Frozen::bytes);
        Self { label: label.clone(), values: Mutex::new(row.map(Held::Frozen)), converted: OnceLock::new(), bytes }
    }

    pub fn dense(label: &Foreign, arrays: Vec<Array>) -> Foreign {
        Arc::new(Self::new(label, arrays.into_iter().map(Value::Dense).collect()))
    }

    /// Asks for what describes its arrays, and not for their contents.
    pub(super) fn prefetch(&self) {
        if let Ok(Held::Values(values)) = &*lock(&self.values) {
            prefetch(&values[..]);
        }
    }

    pub(super) fn take(&self) -> Result<Vec<Value>> {
        let held = std::mem::replace(&mut *lock(&self.values), Ok(Held::Gone))?;
        match held {
            Held::Values(values) => Ok(values),
            Held::Frozen(row) => Ok(row.thaw()?.into_iter().map(Value::Dense).collect()),
            Held::Gone => Err(Error::precondition("an element was lost to an error as its arrays were handed over")),
        }
    }

    /// Hands the arrays over to the host. Later calls get what the first one made of them.
    pub fn convert(&self, convert: impl FnOnce(&Foreign, Vec<Value>) -> Result<Foreign>) -> Result<&Foreign> {
        if let Some(converted) = self.converted.get() {
            return Ok(converted);
        }
        convert(&self.label, self.take()?).map(|converted| self.converted.get_or_init(|| converted))
    }
}
