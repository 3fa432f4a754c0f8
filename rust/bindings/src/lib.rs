//! `tfrio._native`: converts between Python and the core, and releases the GIL while the core works.

mod errors;
mod write;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    write::register(module)?;
    Ok(())
}
