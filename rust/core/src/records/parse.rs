//! Gives the records of a batch to its parser, reading those that were left in their files.

use super::load::{WINDOW, load};
use super::run::Records;
use crate::array::Value;
use crate::parse::{Batch, Fault, Outcome, Parser, Row};
use crate::runtime::Workers;
use crate::source::Medium;

pub fn rows(records: &[Records]) -> Vec<Row<'_>> {
    let mut rows = Vec::with_capacity(count(records));
    records.iter().for_each(|run| rows.extend(run.rows()));
    rows
}

/// Parses `records` as one batch.
pub fn parse(parser: &Parser, records: &mut [Records], workers: Option<&Workers>) -> Outcome<Vec<Value>> {
    if parser.takes_rows_piecemeal() && records.iter().any(is_on_disk) {
        return parse_in_pieces(parser, records, workers);
    }
    load_rows(records, workers)?;
    parser.parse(&rows(records))
}

/// Parses each read before the next is made.
fn parse_in_pieces(parser: &Parser, records: &mut [Records], workers: Option<&Workers>) -> Outcome<Vec<Value>> {
    let mut batch = Batch::new(parser, count(records))?;
    // The largest record most likely decides how far to pad. If it cannot be read, it fails again in its turn.
    if parser.pads()
        && let Some(largest) = records.iter_mut().filter(|run| is_on_disk(run)).max_by_key(|run| run.bytes())
        && largest.load().is_ok()
    {
        largest.rows().for_each(|row| batch.foresee(row));
    }
    let (mut rest, mut rows_done, mut bytes_done) = (records.iter(), 0, 0);
    while rest.len() > 0 {
        // Where that guess was poor, widening the arrays again and again would cost more than the cache saves.
        let until = if batch.moved_bytes() as u64 > bytes_done / 4 { u64::MAX } else { bytes_done + WINDOW };
        let mut piece = Vec::new();
        while bytes_done < until
            && let Some(run) = rest.next()
        {
            bytes_done += run.bytes();
            piece.push(run.clone());
        }
        load_rows(&mut piece, workers).map_err(|fault| fault.after(rows_done))?;
        batch.add(&rows(&piece))?;
        rows_done += count(&piece);
    }
    batch.finish()
}

/// As [`load`], but a fault names a row and not a run.
fn load_rows(records: &mut [Records], workers: Option<&Workers>) -> Outcome<()> {
    load(records, 0, workers).map_err(|fault| Fault { row: fault.row.map(|run| count(&records[..run])), ..fault })
}

fn count(records: &[Records]) -> usize {
    records.iter().map(Records::count).sum()
}

fn is_on_disk(records: &Records) -> bool {
    !records.is_loaded() && records.origin.member.storage.medium() == Medium::Disk
}
