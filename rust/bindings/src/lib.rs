//! `tfrio._native`: converts between Python and the core, and releases the GIL while the core works.

mod arrays;
mod borrowed;
mod current;
mod errors;
mod exclusive;
mod files;
mod forking;
mod graph;
mod hosted;
mod images;
mod interpreter;
mod iterator;
mod kernels;
mod label;
mod packing;
mod parser;
mod plan;
mod write;

use pyo3::prelude::*;

/// Most of what one thread allocates another frees, which makes the system's allocator take locks. The sanitizer
/// sees only that one.
#[cfg(not(fuzzing))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyfunction]
fn usable_cores() -> usize {
    tfrio_core::process::usable_cores()
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("CONNECTIONS", tfrio_core::runtime::CONNECTIONS)?;
    module.add("SMALL_REMOTE_FILE", tfrio_core::records::SMALL_REMOTE_FILE)?;
    module.add_class::<files::PyFiles>()?;
    module.add_class::<files::PyIndex>()?;
    module.add_class::<files::PyStorage>()?;
    module.add_class::<files::PyTable>()?;
    module.add_class::<graph::PyProgram>()?;
    module.add_class::<hosted::PyBody>()?;
    module.add_class::<iterator::PyIterator>()?;
    module.add_class::<packing::PyPacking>()?;
    module.add_class::<parser::PyParser>()?;
    module.add_class::<parser::PySurvey>()?;
    module.add_class::<plan::PyCache>()?;
    module.add_class::<plan::PyPlan>()?;
    module.add_function(wrap_pyfunction!(current::current_element, module)?)?;
    module.add_function(wrap_pyfunction!(current::draw_key, module)?)?;
    module.add_function(wrap_pyfunction!(images::check_decoder, module)?)?;
    module.add_function(wrap_pyfunction!(images::decode_image, module)?)?;
    module.add_function(wrap_pyfunction!(images::encode_jpeg, module)?)?;
    module.add_function(wrap_pyfunction!(images::encode_png, module)?)?;
    module.add_function(wrap_pyfunction!(images::image_shape, module)?)?;
    module.add_function(wrap_pyfunction!(images::transform_image, module)?)?;
    module.add_function(wrap_pyfunction!(parser::parse_tensor, module)?)?;
    module.add_function(wrap_pyfunction!(usable_cores, module)?)?;
    forking::register(module.py())?;
    kernels::register(module)?;
    write::register(module)
}
