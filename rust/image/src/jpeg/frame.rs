//! The frame header, and how it divides an image into blocks. Pairs are vertical first.

use super::markers::corrupt;
use crate::error::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Coding {
    Sequential,
    Progressive,
    Arithmetic { is_progressive: bool },
}

pub(super) struct Component {
    pub id: u8,
    /// Its blocks in each minimum coded unit.
    pub sampling: [usize; 2],
    pub quantization_table: usize,
}

pub(super) struct Frame {
    pub coding: Coding,
    pub size: [usize; 2],
    pub components: Vec<Component>,
    /// The largest sampling factors.
    pub finest: [usize; 2],
    /// How many minimum coded units cover the image.
    pub units: [usize; 2],
}

impl Frame {
    pub fn parse(marker: u8, payload: &[u8]) -> Result<Self> {
        let coding = match marker {
            0xc0 | 0xc1 => Coding::Sequential,
            0xc2 => Coding::Progressive,
            0xc9 | 0xca => Coding::Arithmetic { is_progressive: marker == 0xca },
            _ => return Err(Error::invalid("lossless and hierarchical JPEG images are not supported")),
        };
        let [precision, height_high, height_low, width_high, width_low, count, ref components @ ..] = *payload else {
            return Err(corrupt("its frame header is too short"));
        };
        if precision != 8 || ![1, 3, 4].contains(&count) {
            let found = format!("{count} of {precision} bits");
            return Err(Error::invalid(format!("a JPEG image needs 1, 3 or 4 components of 8 bits, found {found}")));
        }
        let size = [[height_high, height_low], [width_high, width_low]].map(|side| u16::from_be_bytes(side).into());
        if size.contains(&0) || components.len() != 3 * usize::from(count) {
            return Err(corrupt("its frame header is invalid"));
        }
        let component = |&[id, factors, table]: &[u8; 3]| {
            // With nothing to be relative to, a lone component's factors mean nothing.
            let sampling = if count == 1 { [1, 1] } else { [factors & 15, factors >> 4].map(usize::from) };
            Component { id, sampling, quantization_table: table.into() }
        };
        let components: Vec<_> = components.as_chunks().0.iter().map(component).collect();
        let finest = [0, 1].map(|axis| components.iter().fold(1, |most, part| part.sampling[axis].max(most)));
        let divides =
            |part: &Component, axis: usize| finest[axis] <= 4 && finest[axis].is_multiple_of(part.sampling[axis]);
        if !components.iter().all(|part| divides(part, 0) && divides(part, 1)) {
            return Err(corrupt("its sampling factors are invalid"));
        }
        let units = [0, 1].map(|axis| usize::div_ceil(size[axis], 8 * finest[axis]));
        Ok(Self { coding, size, components, finest, units })
    }

    pub fn is_arithmetic(&self) -> bool {
        matches!(self.coding, Coding::Arithmetic { .. })
    }

    /// The samples of a component that lie in the image, when a block gives `block_size` of them each way.
    pub fn samples(&self, component: usize, block_size: usize) -> [usize; 2] {
        let sampling = self.components[component].sampling;
        [0, 1].map(|axis| (self.size[axis] * sampling[axis] * block_size).div_ceil(8 * self.finest[axis]))
    }

    /// The blocks of a component that lie in the image.
    pub fn blocks(&self, component: usize) -> [usize; 2] {
        self.samples(component, 1)
    }

    /// The blocks that we keep for a row of a component: whole units, and whole pairs for the inverse DCT.
    pub fn stride(&self, component: usize) -> usize {
        (self.units[1] * self.components[component].sampling[1]).next_multiple_of(2)
    }
}
