//! Arithmetic coding is too rare to earn a decoder of ours, so `libjpeg-turbo-rs` reads its coefficients.

use super::coefficients::Coefficients;
use super::corrupt;
use super::frame::Frame;
use crate::error::{Result, contain};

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
