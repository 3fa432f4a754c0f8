//! A decoded JPEG, still as planes. Rows of pixels are made on demand, so a crop or a resize pays only for its own.

use super::coefficients::Grid;
use super::color::{ColorSpace, luma};
use super::frame::Frame;
use super::plane::Plane;
use super::settings::Settings;
use super::tables::Tables;
use crate::channels::{Format, convert};
use crate::dct::Block;
use crate::error::Result;
use crate::simd::Simd;

pub(crate) struct Picture {
    simd: Simd,
    colors: ColorSpace,
    format: Format,
    /// Each is made at the first scan of its component. Those that the format does not need come last, and are absent.
    planes: Vec<Option<Plane>>,
    /// A row on its way to a format other than 8-bit grey or RGB.
    rgb: Vec<[u8; 3]>,
    /// The rows from this one on were lost, and are black.
    pub(super) end: usize,
}

impl Picture {
    pub(super) fn new(frame: &Frame, tables: &Tables, settings: &Settings) -> Self {
        let (colors, count) = match ColorSpace::of(frame, tables) {
            ColorSpace::YCbCr if settings.format.channels == 1 => (ColorSpace::Grey, 1),
            colors => (colors, frame.components.len()),
        };
        let planes = (0..count).map(|_| None).collect();
        Self { simd: settings.simd, colors, format: settings.format, planes, rgb: Vec::new(), end: usize::MAX }
    }

    /// Makes room for a component, and fixes its quantization table, which a later segment may replace.
    pub(super) fn begin(
        &mut self,
        frame: &Frame,
        component: usize,
        tables: &Tables,
        settings: &Settings,
    ) -> Result<()> {
        if let Some(plane @ None) = self.planes.get_mut(component) {
            let quantization = tables.quantization(frame.components[component].quantization_table)?;
            *plane = Some(Plane::new(frame, component, quantization, settings)?);
        }
        Ok(())
    }

    pub(super) fn is_whole(&self) -> bool {
        self.planes.iter().all(Option::is_some)
    }

    /// Takes in row `y` of the image's units, which is row `held` of those in `blocks`.
    pub(super) fn fill(&mut self, frame: &Frame, y: usize, grids: &[Grid], blocks: &mut [Block], held: usize) {
        for ((plane, component), grid) in self.planes.iter_mut().flatten().zip(&frame.components).zip(grids) {
            let rows = component.sampling[0];
            for row in 0..rows {
                plane.fill(y * rows + row, grid.row(blocks, held * rows + row));
            }
        }
    }

    /// Writes row `y`, which must be one of those that the settings asked for.
    pub fn write_row(&mut self, y: usize, out: &mut [u8]) {
        const GREY: Format = Format { channels: 1, wide: false };
        const RGB: Format = Format { channels: 3, wide: false };
        if y >= self.end {
            return out.fill(0);
        }
        let mut rows: [&[u8]; 4] = [&[]; 4];
        for (row, plane) in rows.iter_mut().zip(self.planes.iter_mut().flatten()) {
            *row = plane.row(y);
        }
        match (self.colors, self.format) {
            (ColorSpace::Grey, GREY) => out.copy_from_slice(&rows[0][..out.len()]),
            (colors, RGB) => colors.to_rgb(self.simd, rows, out.as_chunks_mut().0),
            (colors, format) => {
                self.rgb.resize(out.len() / format.pixel_size(), [0; 3]);
                colors.to_rgb(self.simd, rows, &mut self.rgb);
                if format.channels == 1 {
                    self.rgb.iter_mut().for_each(|pixel| *pixel = [luma(*pixel); 3]);
                }
                convert(self.rgb.as_flattened(), RGB, out, format);
            }
        }
    }
}
