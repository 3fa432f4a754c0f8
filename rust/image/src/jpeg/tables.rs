//! What the segments between scans define.

use std::rc::Rc;

use libjpeg_turbo_rs::common::tables as standard;

use super::huffman::Table;
use super::markers::{self, corrupt};
use crate::dct::Block;
use crate::error::Result;

#[derive(Clone, Copy)]
pub(super) enum Class {
    Dc,
    Ac,
}

#[derive(Default)]
pub(super) struct Tables {
    quantization: [Option<Block>; 4],
    huffman: [[Option<Rc<Table>>; 4]; 2],
    /// The units between restart markers, or 0 if there are none.
    pub restart_interval: usize,
    pub is_jfif: bool,
    /// The colour transform that Adobe's segment names.
    pub adobe_transform: Option<u8>,
}

impl Tables {
    /// Takes in a segment, unless it is of a kind that does not bear on the pixels.
    pub fn read(&mut self, marker: u8, mut payload: &[u8]) -> Result<()> {
        match (marker, payload) {
            (markers::QUANTIZATION_TABLES, _) => self.read_quantization(payload)?,
            (markers::HUFFMAN_TABLES, _) => {
                while let Some(&name) = payload.split_off_first() {
                    let slot = self.huffman.get_mut(usize::from(name >> 4));
                    let slot = slot.and_then(|class| class.get_mut(usize::from(name & 15)));
                    *slot.ok_or_else(|| corrupt("a Huffman table has an invalid number"))? =
                        Some(Table::parse(&mut payload)?);
                }
            }
            (markers::RESTART_INTERVAL, &[high, low]) => self.restart_interval = u16::from_be_bytes([high, low]).into(),
            (markers::JFIF, [b'J', b'F', b'I', b'F', 0, ..]) => self.is_jfif = true,
            (markers::ADOBE, [b'A', b'd', b'o', b'b', b'e', rest @ ..]) => self.adobe_transform = rest.get(6).copied(),
            _ => {}
        }
        Ok(())
    }

    fn read_quantization(&mut self, mut payload: &[u8]) -> Result<()> {
        let invalid = || corrupt("a quantization table is invalid");
        while let Some(&name) = payload.split_off_first() {
            let width = if name < 16 { 1 } else { 2 };
            let steps = payload.split_off(..64 * width).ok_or_else(invalid)?;
            let step = |i: usize| {
                i16::from_be_bytes(if width == 1 { [0, steps[i]] } else { [steps[2 * i], steps[2 * i + 1]] })
            };
            *self.quantization.get_mut(usize::from(name & 15)).ok_or_else(invalid)? = Some(std::array::from_fn(step));
        }
        Ok(())
    }

    pub fn quantization(&self, number: usize) -> Result<&Block> {
        self.quantization.get(number).and_then(Option::as_ref).ok_or_else(|| corrupt("a quantization table is missing"))
    }

    pub fn huffman(&self, class: Class, number: u8) -> Result<Rc<Table>> {
        if let Some(Some(table)) = self.huffman[class as usize].get(usize::from(number)) {
            return Ok(Rc::clone(table));
        }
        // Frames cut from Motion JPEG leave out their tables, and mean the standard's examples.
        let (counts, symbols): (&[u8], &[u8]) = match (class, number) {
            (Class::Dc, 0) => (&standard::DC_LUMINANCE_BITS, &standard::DC_LUMINANCE_VALUES),
            (Class::Dc, 1) => (&standard::DC_CHROMINANCE_BITS, &standard::DC_CHROMINANCE_VALUES),
            (Class::Ac, 0) => (&standard::AC_LUMINANCE_BITS, &standard::AC_LUMINANCE_VALUES),
            (Class::Ac, 1) => (&standard::AC_CHROMINANCE_BITS, &standard::AC_CHROMINANCE_VALUES),
            _ => return Err(corrupt("a Huffman table is missing")),
        };
        Table::parse(&mut [&counts[1..], symbols].concat().as_slice())
    }
}
