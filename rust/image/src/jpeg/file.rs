//! Walks the segments of a file, from its signature to a picture.

use std::ops::Range;

use super::arithmetic;
use super::coefficients::Coefficients;
use super::frame::{Coding, Frame};
use super::markers::{self, Segments, corrupt};
use super::picture::Picture;
use super::salvage;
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
    /// `admit` sees the height and width before anything is allocated for them. A file that is too short for
    /// them is refused, unless it `may_be_salvaged`.
    pub fn open(
        encoded: &'a [u8],
        may_be_salvaged: bool,
        admit: impl FnOnce([usize; 2]) -> Result<()>,
    ) -> Result<Self> {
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
        if !may_be_salvaged && !frame.is_arithmetic() && blocks / 8 > encoded.len() {
            return Err(Error::too_short("JPEG", encoded, frame.size));
        }
        Ok(Self { encoded, frame })
    }

    pub fn size(&self, ratio: usize) -> [usize; 2] {
        self.frame.size.map(|side| side.div_ceil(ratio))
    }

    /// The fewest columns to decode for those that are `wanted`: whole pairs of blocks, and the samples on each side
    /// that upsampling looks at.
    pub fn columns_around(&self, wanted: Range<usize>, ratio: usize) -> Range<usize> {
        let spread = self.frame.finest[1];
        let pair = 16 * spread / ratio;
        let end = (wanted.end + spread).next_multiple_of(pair).min(self.size(ratio)[1]);
        wanted.start.saturating_sub(spread) / pair * pair..end
    }

    /// What `channels=0` gives.
    pub fn channels(&self) -> usize {
        self.frame.components.len().min(3)
    }

    pub fn decode(&self, settings: &Settings) -> Result<Picture> {
        let mut decoding = Decoding::new(&self.frame, settings, false);
        decoding.read(self.encoded)?;
        decoding.finish(self.encoded)
    }

    /// Decodes what `decode` has refused, if TensorFlow would. What has no data is grey. A file that is cut passes if
    /// it is to be `recovered`, or else if `fraction` of its rows are there.
    pub fn salvage(&self, settings: &Settings, recovered: bool, fraction: f32) -> Result<Picture> {
        let encoded = &[self.encoded, if recovered { &[0xff, markers::END_OF_IMAGE] } else { &[] }].concat();
        let mut decoding = Decoding::new(&self.frame, settings, true);
        let mut end = usize::MAX;
        if let Err(error) = decoding.read(encoded) {
            // libjpeg reads ahead, and so never gets to the last units. To interpolate, it holds back two more rows.
            let units = decoding.rows_before_cut.map(|rows| rows.min(self.frame.units[0] - 1));
            let is_smooth = self.frame.finest[0] == 2 && settings.fancy_upscaling && settings.format.channels > 1;
            let rows = units.map(|units| (units * 8 * self.frame.finest[0]).saturating_sub(2 * usize::from(is_smooth)));
            let is_enough = |rows: &usize| *rows as f32 >= fraction * self.frame.size[0] as f32;
            end = rows.filter(is_enough).ok_or(error)? / settings.ratio;
        }
        let mut picture = decoding.finish(encoded)?;
        picture.end = end;
        Ok(picture)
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
    /// Whether the first scan holds the whole image.
    is_single: bool,
    salvages: bool,
    /// The whole rows of units, if the file ends inside a single scan that is salvaged.
    rows_before_cut: Option<usize>,
}

impl<'a> Decoding<'a> {
    fn new(frame: &'a Frame, settings: &'a Settings, salvages: bool) -> Self {
        Self { frame, settings, picture: None, held: None, scans: 0, is_single: false, salvages, rows_before_cut: None }
    }

    fn read(&mut self, encoded: &[u8]) -> Result<()> {
        let (mut segments, mut tables, mut has_frame) = (Segments { rest: encoded }, Tables::default(), false);
        while let Some((marker, payload)) = segments.next()? {
            if marker == markers::SCAN {
                self.read_scan(&tables, payload, &mut segments.rest)?;
            } else if !markers::is_frame(marker) {
                tables.read(marker, payload)?;
            } else if std::mem::replace(&mut has_frame, true) {
                return Err(corrupt("it has two frame headers"));
            }
        }
        if let Some(picture) = self.picture.as_mut().filter(|_| self.salvages) {
            (0..self.frame.components.len())
                .try_for_each(|at| picture.begin(self.frame, at, &tables, self.settings))?;
        }
        Ok(())
    }

    fn read_scan(&mut self, tables: &Tables, header: &[u8], input: &mut &[u8]) -> Result<()> {
        let Self { frame, settings, .. } = *self;
        self.scans += 1;
        if self.scans > MOST_SCANS || self.is_single {
            return Err(corrupt("it has too many scans"));
        }
        let scan = Scan::parse(frame, tables, header)?;
        let picture = self.picture.get_or_insert_with(|| Picture::new(frame, tables, settings));
        for member in scan.members.iter().filter(|_| scan.is_foundation()) {
            picture.begin(frame, member.component, tables, settings)?;
        }
        let simd = settings.simd;
        self.is_single =
            self.scans == 1 && frame.coding == Coding::Sequential && scan.members.len() == frame.components.len();
        if self.is_single && !self.salvages {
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
            _ if self.salvages => {
                let rows = salvage::read(&scan, Pass { simd, input, coefficients, sink: None })?;
                self.rows_before_cut = (self.is_single && input.len() < 2).then_some(rows);
                Ok(())
            }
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
