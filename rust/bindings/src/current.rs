//! The element for which a dataset's function is running on this thread, for the functions that it calls in turn.

use std::cell::RefCell;

use pyo3::prelude::*;
use tfrio_core::pipeline::Recipe;

thread_local!(static CURRENT: RefCell<Option<Recipe>> = const { RefCell::new(None) });

pub fn during<T>(recipe: Recipe, call: impl FnOnce() -> T) -> T {
    let outer = CURRENT.replace(Some(recipe));
    let result = call();
    CURRENT.set(outer);
    result
}

/// What a graph's draws for the element follow from. 0 outside a dataset's function.
#[pyfunction]
pub fn draw_key() -> u64 {
    CURRENT.with_borrow(|recipe| recipe.as_ref().map_or(0, Recipe::draw_key))
}

/// The element's identity, and for each of its rows whether it is padding. `None` outside a dataset's function.
#[pyfunction]
pub fn current_element() -> Option<(u64, Vec<bool>)> {
    CURRENT.with_borrow(|recipe| recipe.as_ref().map(|recipe| (recipe.identity(), recipe.padding())))
}
