//! Arithmetic coding is too rare to earn a decoder of ours, so `libjpeg-turbo-rs` reads its coefficients.

use super::coefficients::Coefficients;
use super::frame::Frame;
use super::markers::corrupt;
use super::tables::Tables;
use crate::error::{Error, Result, contain};

/// Refuses the two kinds of file that the library misreads without a word. `scans` counts those seen so far.
pub(super) fn check(is_progressive: bool, scans: usize, tables: &Tables) -> Result<()> {
    let kind = match is_progressive {
        true if tables.restart_interval > 0 => "progressive scans and restart markers",
        false if scans > 1 => "several sequential scans",
        _ => return Ok(()),
    };
    Err(Error::invalid(format!("arithmetic-coded JPEG images with {kind} are not supported")))
}

pub(super) fn read(encoded: &[u8], frame: &Frame, coefficients: &mut Coefficients) -> Result<()> {
    contain(|| {
        let found = libjpeg_turbo_rs::read_coefficients(encoded).map_err(corrupt)?;
        for (index, (component, grid)) in found.components.iter().zip(coefficients.grids).enumerate() {
            for (y, row) in component.blocks.chunks(component.blocks_x).take(frame.blocks(index)[0]).enumerate() {
                grid.row(coefficients.blocks(), y).iter_mut().zip(row).for_each(|(block, values)| *block = *values);
            }
        }
        Ok(())
    })
}
