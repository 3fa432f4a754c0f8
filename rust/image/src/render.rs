//! Carries out a plan a row at a time, so that what lies between the steps stays in the first-level cache.

use crate::error::Result;
use crate::plan::Plan;
use crate::resize::{Bilinear, Filtered, Rows, Unscaled};
use crate::sample::{Sample, store};
use crate::scratch::Floats;
use crate::simd::Simd;
use crate::source::{Source, Stored, View};
use crate::transform::{Layout, Transform};

impl Transform {
    /// Transforms `pixels` (height, width, channels) into `out`. Values keep their scale, whatever the two types.
    pub fn apply(&self, pixels: &[u8], sample: Sample, input: [usize; 3], seed: u64, out: &mut [u8]) -> Result<()> {
        let plan = self.plan(input, seed)?;
        sample.check_size("an image", pixels, input)?;
        sample.check_range(pixels, self.dtype())?;
        self.check_output(&plan, out)?;
        render(Simd::detect(), self, &plan, &mut Stored { pixels, height: input[0] }, sample, out);
        Ok(())
    }
}

/// Fills `out`, whose size the caller has checked, from a source of `sample`s.
pub(crate) fn render(
    simd: Simd,
    transform: &Transform,
    plan: &Plan,
    source: &mut dyn Source,
    sample: Sample,
    out: &mut [u8],
) {
    match sample {
        Sample::U8 => render_view::<1>(simd, transform, plan, View::new(source, plan), out),
        Sample::U16 => render_view::<2>(simd, transform, plan, View::new(source, plan), out),
        Sample::F32 => render_view::<4>(simd, transform, plan, View::new(source, plan), out),
    }
}

fn render_view<const N: usize>(simd: Simd, transform: &Transform, plan: &Plan, mut view: View<N>, out: &mut [u8]) {
    if transform.only_crops(plan) && transform.dtype().size() == N {
        for (y, row) in out.chunks_exact_mut(plan.size[1] * plan.channels * N).enumerate() {
            row.copy_from_slice(view.row(y).as_flattened());
        }
        return;
    }
    let rows: &mut dyn Rows = if !transform.resamples(plan) {
        &mut Unscaled::new(simd, view, plan)
    } else if transform.uses_spans() {
        &mut Filtered::new(simd, view, plan, transform.method, transform.antialias)
    } else {
        &mut Bilinear::new(simd, view, plan, transform.method)
    };
    match transform.dtype() {
        Sample::U8 => write_rows::<1>(simd, transform, plan, rows, out.as_chunks_mut().0),
        Sample::U16 => write_rows::<2>(simd, transform, plan, rows, out.as_chunks_mut().0),
        Sample::F32 => write_rows::<4>(simd, transform, plan, rows, out.as_chunks_mut().0),
    }
}

fn write_rows<const N: usize>(
    simd: Simd,
    transform: &Transform,
    plan: &Plan,
    rows: &mut dyn Rows,
    out: &mut [[u8; N]],
) {
    let Plan { size: [height, width], channels, .. } = *plan;
    let row_len = width * channels;
    let along_row = |values: &Option<Vec<f32>>, neutral: f32| -> Vec<f32> {
        values.as_deref().unwrap_or(&[neutral]).iter().copied().cycle().take(row_len).collect()
    };
    let moments = transform.normalises().then(|| (along_row(&transform.mean, 0.0), along_row(&transform.std, 1.0)));
    let mut row = Floats::new(row_len);
    simd.vectorize_widely(
        #[inline(always)]
        || {
            for y in 0..height {
                rows.fill(y, &mut row);
                if let Some((means, stds)) = &moments {
                    for ((value, mean), std) in row.iter_mut().zip(means).zip(stds) {
                        *value = (*value - mean) / std;
                    }
                }
                match (transform.layout, channels) {
                    (Layout::Hwc, _) | (_, 1) => write_planes(&row, 1, y, height, out),
                    (Layout::Chw, 3) => write_planes(&row, 3, y, height, out),
                    (Layout::Chw, _) => write_planes(&row, channels, y, height, out),
                }
            }
        },
    );
}

/// Deals the samples of row `y` to `planes` planes. Inlined, so that a constant count vectorises.
#[inline(always)]
fn write_planes<const N: usize>(row: &[f32], planes: usize, y: usize, height: usize, out: &mut [[u8; N]]) {
    let width = row.len() / planes;
    for plane in 0..planes {
        let line = &mut out[(plane * height + y) * width..][..width];
        for (sample, pixel) in line.iter_mut().zip(row.chunks_exact(planes)) {
            *sample = store(pixel[plane]);
        }
    }
}
