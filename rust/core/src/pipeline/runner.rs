//! A program and its parser, with what earlier rows have shown about their cost. That sets only the speed.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use super::tile::Tile;
use crate::graph::{Failure, Program, Results};
use crate::kernels::column::Column;
use crate::parse::Parser;
use crate::runtime::Workers;

/// Rows run together until they and their values take about this much, which stays in the second-level cache.
const TILE_BYTES: usize = 1 << 20;
const MOST_ROWS: usize = 4096;
/// Up to this size, the records of a tile are in memory already.
const SMALL_RECORD_BYTES: usize = 4 << 10;

/// Some rows, and what became of them. One that failed is alone.
pub type Piece = (Tile, Result<Results, Failure>);

pub struct Runner {
    pub program: Arc<Program>,
    /// Records that have none are strings.
    parser: Option<Arc<Parser>>,
    /// Whether a record that is damaged, or no Example, is dropped.
    skips: bool,
    /// The columns that the program uses, if all have a fixed shape.
    fixed_columns: Option<Vec<usize>>,
    /// What each of the last rows made on its way, and how much of that was its results.
    row_bytes: AtomicUsize,
    result_bytes: AtomicUsize,
    row_nanoseconds: AtomicUsize,
    /// Whether most of the last rows passed the filters.
    most_pass: AtomicBool,
}

impl Runner {
    pub fn new(program: Arc<Program>, parser: Option<Arc<Parser>>, skips: bool) -> Self {
        // Results count as large until some have been seen, so that little is made ahead of them.
        let [row_bytes, result_bytes] = [TILE_BYTES / 16, TILE_BYTES].map(AtomicUsize::new);
        let fixed_columns = Some(program.inputs()).filter(|used| parser.as_ref().is_some_and(|it| it.are_fixed(used)));
        let most_pass = AtomicBool::new(!program.filters());
        Self {
            program,
            parser,
            skips,
            fixed_columns,
            row_bytes,
            result_bytes,
            row_nanoseconds: AtomicUsize::new(0),
            most_pass,
        }
    }

    /// A guess at the memory that the results of so many rows take, for sizing read-ahead.
    pub fn expected_bytes(&self, rows: usize) -> usize {
        rows.saturating_mul(self.result_bytes.load(Relaxed))
    }

    /// A guess at how long so many rows take.
    pub fn expected_time(&self, rows: usize) -> Duration {
        Duration::from_nanos(rows.saturating_mul(self.row_nanoseconds.load(Relaxed)) as u64)
    }

    pub fn learn(&self, results: &Results, rows: usize) {
        self.most_pass.store(2 * results.kept.len() >= rows, Relaxed);
        self.row_bytes.store(results.made / rows, Relaxed);
        self.result_bytes.store(results.columns.iter().map(Column::bytes).sum::<usize>() / rows, Relaxed);
    }

    /// The columns to parse for all rows beforehand, which is faster unless a filter then drops most of them.
    fn parsed_first(&self) -> Option<&[usize]> {
        self.fixed_columns.as_deref().filter(|_| self.most_pass.load(Relaxed))
    }

    /// How many of these rows to run together.
    pub fn tile_rows(&self, rows: &Tile) -> usize {
        // Unless they are parsed first, records stay in cache, as do the places of their features.
        let stored = match self.parsed_first() {
            Some(_) => rows.first_bytes().saturating_sub(SMALL_RECORD_BYTES),
            None => 2 * rows.first_bytes(),
        };
        (TILE_BYTES / (stored + self.row_bytes.load(Relaxed)).max(1)).clamp(1, MOST_ROWS)
    }

    /// Runs the rows together. If that fails, halves them until each fault has its row, up to one that is not skipped.
    pub fn run(&self, tile: Tile, workers: Option<&Workers>) -> Vec<Piece> {
        let (mut pieces, mut waiting) = (Vec::new(), vec![tile]);
        while let Some(mut tile) = waiting.pop() {
            let start = Instant::now();
            let outcome = tile.run(&self.program, self.parser.as_deref(), self.parsed_first(), self.skips, workers);
            self.row_nanoseconds.store(start.elapsed().as_nanos() as usize / tile.len().max(1), Relaxed);
            match &outcome {
                Ok(results) => self.learn(results, tile.len()),
                Err(_) if tile.len() > 1 => {
                    let front = tile.take_front(tile.len() / 2);
                    waiting.extend([tile, front]);
                    continue;
                }
                Err(Failure { skips: false, .. }) => waiting.clear(),
                Err(_) => {}
            }
            pieces.push((tile, outcome));
        }
        pieces
    }
}
