//! Walks the segments of a file, from its signature to a picture.

use super::arithmetic;
use super::coefficients::Coefficients;
use super::frame::{Coding, Frame};
use super::markers::{self, Segments, corrupt};
use super::picture::Picture;
use super::scan::{Pass, Scan};
use super::settings::Settings;
use super::tables::Tables;
use crate::dct::Block;
use crate::error::{Error, Result};

pub(crate) const SIGNATURE: &[u8] = b"\xff\xd8\xff";

/// Each scan is a pass over the whole image, however few bytes it takes. Encoders write about ten.
const MOST_SCANS: usize = 256;

/// A JPEG file that has been read up to its frame header.
pub(crate) struct Jpeg<'a> {
    encoded: &'a [u8],
    frame: Frame,
}

impl<'a> Jpeg<'a> {
    /// `admit` sees the height and width before anything is allocated for them.
    pub fn open(encoded: &'a [u8], admit: impl FnOnce([usize; 2]) -> Result<()>) -> Result<Self> {
        let mut segments = Segments { rest: encoded };
        let frame = loop {
            match segments.next()? {
                None | Some((markers::SCAN, _)) => return Err(corrupt("it has no frame header")),
                Some((marker, payload)) if markers::is_frame(marker) => break Frame::parse(marker, payload)?,
                Some(_) => {}
            }
        };
        admit(frame.size)?;
        // A Huffman code spends at least a bit on each block.
        let blocks: usize =
            (0..frame.components.len()).map(|index| frame.blocks(index).iter().product::<usize>()).sum();
        if !frame.is_arithmetic() && blocks / 8 > encoded.len() {
            return Err(Error::too_short("JPEG", encoded, frame.size));
        }
        Ok(Self { encoded, frame })
    }

    pub fn size(&self, ratio: usize) -> [usize; 2] {
        self.frame.size.map(|side| side.div_ceil(ratio))
    }

    /// What `channels=0` gives.
    pub fn channels(&self) -> usize {
        self.frame.components.len().min(3)
    }

    pub fn decode(&self, settings: &Settings) -> Result<Picture> {
        let mut decoding = Decoding { frame: &self.frame, settings, picture: None, held: None, scans: 0 };
        let (mut segments, mut tables, mut has_frame) = (Segments { rest: self.encoded }, Tables::default(), false);
        while let Some((marker, payload)) = segments.next()? {
            if marker == markers::SCAN {
                decoding.read_scan(&tables, payload, &mut segments.rest)?;
            } else if !markers::is_frame(marker) {
                tables.read(marker, payload)?;
            } else if std::mem::replace(&mut has_frame, true) {
                return Err(corrupt("it has two frame headers"));
            }
        }
        decoding.finish(self.encoded)
    }
}

/// What the scans so far have given.
struct Decoding<'a> {
    frame: &'a Frame,
    settings: &'a Settings,
    picture: Option<Picture>,
    /// The coefficients of the whole image, if it takes more than one scan.
    held: Option<Coefficients>,
    scans: usize,
}

impl Decoding<'_> {
    fn read_scan(&mut self, tables: &Tables, header: &[u8], input: &mut &[u8]) -> Result<()> {
        let Self { frame, settings, .. } = *self;
        self.scans += 1;
        if self.scans > MOST_SCANS || self.scans > 1 && self.held.is_none() {
            return Err(corrupt("it has too many scans"));
        }
        let scan = Scan::parse(frame, tables, header)?;
        let picture = self.picture.get_or_insert_with(|| Picture::new(frame, tables, settings));
        for member in scan.members.iter().filter(|_| scan.is_foundation()) {
            picture.begin(frame, member.component, tables, settings)?;
        }
        let simd = settings.simd;
        if self.scans == 1 && frame.coding == Coding::Sequential && scan.members.len() == frame.components.len() {
            let coefficients = &mut Coefficients::new(frame, 1)?;
            let grids = coefficients.grids;
            let mut sink = |y: usize, blocks: &mut [Block]| {
                picture.fill(frame, y, &grids, blocks, 0);
                blocks.as_flattened_mut().fill(0);
            };
            return scan.read(Pass { simd, input, coefficients, sink: Some(&mut sink) });
        }
        let coefficients = match &mut self.held {
            Some(held) => held,
            empty => empty.insert(Coefficients::new(frame, frame.units[0])?),
        };
        match frame.coding {
            Coding::Arithmetic { is_progressive } => arithmetic::check(is_progressive, self.scans, tables),
            _ => scan.read(Pass { simd, input, coefficients, sink: None }),
        }
    }

    fn finish(self, encoded: &[u8]) -> Result<Picture> {
        let mut picture = self.picture.filter(Picture::is_whole).ok_or_else(|| corrupt("a component has no scan"))?;
        if let Some(mut coefficients) = self.held {
            if self.frame.is_arithmetic() {
                arithmetic::read(encoded, self.frame, &mut coefficients)?;
            }
            let grids = coefficients.grids;
            for y in 0..self.frame.units[0] {
                picture.fill(self.frame, y, &grids, coefficients.blocks(), y);
            }
        }
        Ok(picture)
    }
}
