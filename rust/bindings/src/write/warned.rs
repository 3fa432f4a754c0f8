//! Tells of rounding to float32, once for each key.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::sync::Mutex;

use pyo3::exceptions::PyUserWarning;
use pyo3::prelude::*;
use tfrio_core::process::lock;

/// The keys that have had their warning.
pub struct Warned(Mutex<Keys>);

struct Keys {
    all: BTreeSet<Vec<u8>>,
    /// Those of an earlier call, in its order. Records mostly have the same keys, and this saves looking each up.
    recent: Vec<Vec<u8>>,
}

impl Warned {
    pub const fn new() -> Self {
        Self(Mutex::new(Keys { all: BTreeSet::new(), recent: Vec::new() }))
    }

    /// `rounded` are some of the call's `keys`, in the same order.
    pub fn tell<'k>(&self, py: Python<'_>, rounded: &[&[u8]], keys: impl Iterator<Item = &'k [u8]>) -> PyResult<()> {
        let mut known = lock(&self.0);
        let mut recent = known.recent.iter();
        if rounded.iter().all(|key| recent.any(|known| known == key)) {
            return Ok(());
        }
        let new: Vec<_> = rounded.iter().filter(|key| known.all.insert(key.to_vec())).collect();
        known.recent = keys.filter(|&key| known.all.contains(key)).map(Vec::from).collect();
        // A warning runs Python, which may write in turn.
        drop(known);
        new.into_iter().try_for_each(|key| {
            let message = format!(
                "feature {:?} loses precision: the format stores float64 values as float32. Convert them yourself to \
                 silence this, or keep them exact with serialize_tensor",
                String::from_utf8_lossy(key)
            );
            PyErr::warn(py, &py.get_type::<PyUserWarning>(), &CString::new(message)?, 2)
        })
    }
}
