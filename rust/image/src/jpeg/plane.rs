//! The samples of one component, and their upsampling to the image's size, by libjpeg-turbo's rules.

use std::ops::Range;

use super::frame::Frame;
use super::settings::Settings;
use crate::dct::{Block, Idct};
use crate::error::Result;
use crate::scratch::Scratch;
use crate::simd::Simd;

/// Rows are upsampled in whole runs of this many samples, so that a narrow image does not end in scalar code.
const RUN: usize = 32;

pub(super) struct Plane {
    simd: Simd,
    idct: Idct,
    samples: Scratch,
    stride: usize,
    /// The samples that lie in the image, and in the wanted columns.
    size: [usize; 2],
    /// How many pixels a sample covers each way.
    spread: [usize; 2],
    /// Whether to interpolate between samples rather than repeat them.
    is_smooth: bool,
    /// The rows of blocks that the wanted rows of the image depend on.
    wanted: Range<usize>,
    /// The blocks of each of those rows that are kept.
    kept: Range<usize>,
    /// Room for a row's vertical sums, with a neighbour at each end, and then for the upsampled row.
    work: Vec<u16>,
}

impl Plane {
    pub fn new(frame: &Frame, component: usize, quantization: &Block, settings: &Settings) -> Result<Self> {
        let sampling = frame.components[component].sampling;
        let mut spread = [0, 1].map(|axis| frame.finest[axis] / sampling[axis]);
        // When shrinking, a larger transform stands in for upsampling.
        let mut block_size = 8 / settings.ratio;
        while block_size < 8 && spread.iter().all(|spread| spread.is_multiple_of(2)) {
            block_size *= 2;
            spread = spread.map(|spread| spread / 2);
        }
        let mut size = frame.samples(component, block_size);
        let can_smooth = spread == [2, 1] || matches!(spread, [1 | 2, 2]) && size[1] > 2;
        let samples = settings.columns.start / spread[1]..settings.columns.end.div_ceil(spread[1]);
        let kept = samples.start / block_size..samples.end.div_ceil(block_size).next_multiple_of(2);
        let stride = kept.len() * block_size;
        size[1] = samples.len();
        let Range { start, end } = settings.rows;
        Ok(Self {
            simd: settings.simd,
            idct: Idct::new(quantization, block_size, settings.dct_method),
            samples: Scratch::new(frame.blocks(component)[0] * block_size * stride + RUN)?,
            stride,
            size,
            spread,
            is_smooth: settings.fancy_upscaling && settings.ratio < 8 && can_smooth,
            wanted: (start / spread[0]).saturating_sub(1) / block_size
                ..(end.div_ceil(spread[0]) + 1).min(size[0]).div_ceil(block_size),
            kept,
            work: if spread == [1, 1] { Vec::new() } else { vec![0; 3 * size[1].next_multiple_of(RUN) + 2] },
        })
    }

    /// Takes in row `y` of the component's blocks.
    pub fn fill(&mut self, y: usize, blocks: &[Block]) {
        if self.wanted.contains(&y) {
            let len = self.idct.size * self.stride;
            self.idct.run(self.simd, &blocks[self.kept.clone()], &mut self.samples[y * len..][..len]);
        }
    }

    /// Row `y` at the image's size. It may run on past the image's width.
    pub fn row(&mut self, y: usize) -> &[u8] {
        let ([height, width], [down, across]) = (self.size, self.spread);
        let len = width.next_multiple_of(RUN);
        let line = |y: usize| &self.samples[y * self.stride..][..len];
        let near = line(y / down);
        if across == 1 && !self.is_smooth {
            return near;
        }
        let (sums, row) = self.work.split_at_mut(len + 2);
        if !self.is_smooth {
            repeat(near, across, bytemuck::cast_slice_mut(row));
            return bytemuck::cast_slice(row);
        }
        let far = match (down, y % 2) {
            (1, _) => near,
            (_, 0) => line((y / 2).saturating_sub(1)),
            _ => line((y / 2 + 1).min(height - 1)),
        };
        self.simd.vectorize_widely(
            #[inline(always)]
            || {
                for ((sum, &near), &far) in sums[1..].iter_mut().zip(near).zip(far) {
                    *sum = 3 * u16::from(near) + u16::from(far);
                }
                // The roundings alternate, so that they do not add up to a bias.
                if across == 1 {
                    for (sample, sum) in bytemuck::cast_slice_mut::<_, u8>(row).iter_mut().zip(&sums[1..]) {
                        *sample = ((sum + 1 + y as u16 % 2) >> 2) as u8;
                    }
                    return;
                }
                (sums[0], sums[width + 1]) = (sums[1], sums[width]);
                let roundings = if down == 1 { [4, 8] } else { [8, 7] };
                for (pair, ((before, centre), after)) in row.iter_mut().zip(sums.iter().zip(&sums[1..]).zip(&sums[2..]))
                {
                    let left = (3 * centre + before + roundings[0]) >> 4;
                    let right = (3 * centre + after + roundings[1]) >> 4;
                    *pair = (left | right << 8).to_le();
                }
            },
        );
        bytemuck::cast_slice(row)
    }
}

fn repeat(samples: &[u8], times: usize, row: &mut [u8]) {
    match times {
        2 => row.as_chunks_mut().0.iter_mut().zip(samples).for_each(|(pair, &sample)| *pair = [sample; 2]),
        _ => row.chunks_exact_mut(times).zip(samples).for_each(|(run, &sample)| run.fill(sample)),
    }
}
