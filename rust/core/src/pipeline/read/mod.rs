//! The stages that records come from: files read in order, and files read through an index.

mod index;
mod indexed;
mod ranges;
mod reader;
mod stream;
mod table;

use std::sync::Arc;

pub use index::Index;
pub use indexed::indexed;
pub use table::Table;

use super::element::Element;
use super::plan::{Access, Context, Plan};
use super::records::Member;
use super::stage::{Input, Resume};
use super::stages::{Interleave, Range};
use crate::Result;
use crate::source::Medium;

/// From this size on, one file keeps the workers busy, unless it is compressed.
const LARGE_FILE: u64 = 1 << 20;

/// All the files of a source, `cycle` at a time.
pub fn files(context: &Context, node: &Plan, cycle: usize, access: Access, from: Resume<'_>) -> Result<Interleave> {
    let storages = node.files().map_or(&[][..], |files| &files.storages);
    // The next files open early, or small ones would leave the workers idle. A pipe's bytes would be lost if unused.
    let small = storages.first().and_then(|first| first.size_hint()).is_none_or(|size| size < LARGE_FILE);
    let early = match storages.iter().map(|storage| storage.medium()).find(|&medium| medium != Medium::Disk) {
        None if small => 2 * context.workers.threads + 2,
        None => (context.workers.threads - 1).clamp(1, 8),
        Some(Medium::Remote) => 8,
        Some(_) => 0,
    };
    let (site, context) = (context.site(node), context.shared_by(cycle.min(storages.len())));
    let early = early.div_ceil(context.width.div_ceil(cycle));
    each_file(storages.len(), cycle, early, from, move |number, from| {
        Ok(Input::new(reader::Reader::new(Member::new(&site, number)?, &context, access, &from)))
    })
}

fn each_file(
    count: usize,
    cycle: usize,
    early: usize,
    mut from: Resume<'_>,
    open: impl Fn(usize, Resume<'_>) -> Result<Input> + Send + 'static,
) -> Result<Interleave> {
    let numbers = Input::new(Range::new(count as u64, 0, &from.input()));
    let open = move |element: &Element, from: Resume<'_>| match element {
        Element::Number { value, .. } if *value < count as u64 => open(*value as usize, from),
        _ => Err(super::saved::mismatch()),
    };
    Interleave::new(numbers, Box::new(open), cycle.min(count).max(1), 1, early, from)
}

/// How one file is read ahead.
#[derive(Clone)]
struct Window {
    workers: Arc<super::workers::Workers>,
    medium: Medium,
    /// Bytes in one read.
    block: usize,
    /// Bytes in all the reads that are not yet used.
    budget: usize,
    /// The same for inflated bytes. Where files are read one after another, only inflating the next one early can use
    /// a second core.
    inflated: usize,
}

impl Window {
    fn new(context: &Context, medium: Medium) -> Self {
        let (total, largest) = match medium {
            Medium::Remote => (96 << 20, 16 << 20),
            _ => ((context.workers.threads + 1) << 21, 512 << 10),
        };
        let share = total * context.width.min(2) / context.width;
        let block = (share / 2).clamp((largest / 32).min(256 << 10), largest);
        let budget = share.max(block);
        let inflated = if medium == Medium::Disk && context.width == 1 { 24 << 20 } else { budget.min(4 << 20) };
        Self { workers: Arc::clone(&context.workers), medium, block, budget, inflated }
    }
}
