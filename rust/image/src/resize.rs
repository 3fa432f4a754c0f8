//! Makes float rows of the output's size, mirrored if the plan says so.

use crate::method::Method;
use crate::plan::Plan;
use crate::sample::load;
use crate::scratch::Floats;
use crate::simd::{Gathers, Simd};
use crate::source::View;

pub(crate) trait Rows {
    /// Writes row `y` of the output.
    fn fill(&mut self, y: usize, row: &mut [f32]);
}

/// Rows at the size that they have.
pub(crate) struct Unscaled<'a, const N: usize> {
    simd: Simd,
    view: View<'a, N>,
    plan: Plan,
}

impl<'a, const N: usize> Unscaled<'a, N> {
    pub fn new(simd: Simd, view: View<'a, N>, plan: &Plan) -> Self {
        Self { simd, view, plan: *plan }
    }
}

impl<const N: usize> Rows for Unscaled<'_, N> {
    fn fill(&mut self, y: usize, row: &mut [f32]) {
        let source = self.view.row(y);
        self.simd.vectorize(
            #[inline(always)]
            || {
                row.iter_mut().zip(source).for_each(|(value, sample)| *value = load(sample));
                if self.plan.flip {
                    row.reverse();
                    match self.plan.channels {
                        3 => row.as_chunks_mut::<3>().0.iter_mut().for_each(|pixel| pixel.reverse()),
                        channels => row.chunks_exact_mut(channels).for_each(<[f32]>::reverse),
                    }
                }
            },
        );
    }
}

/// An output position, `weight` of the way from one source position to the next.
#[derive(Clone, Copy)]
struct Tap {
    before: usize,
    after: usize,
    weight: f32,
}

fn taps(from: usize, to: usize, method: Method) -> Vec<Tap> {
    let tap = |i: usize| {
        let position = method.position(i, from, to).max(0.0);
        let whole = position as usize;
        let weight = position - whole as f32;
        Tap { before: whole.min(from - 1), after: (whole + usize::from(weight > 0.0)).min(from - 1), weight }
    };
    (0..to).map(tap).collect()
}

#[inline(always)]
fn lerp(before: f32, after: f32, weight: f32) -> f32 {
    before + (after - before) * weight
}

/// Resizes one row: the portable twin of the kernel in `simd`. Inlined, so that `channels` may be a constant.
#[inline(always)]
fn stretch<const N: usize>(source: &[[u8; N]], taps: &[Tap], channels: usize, row: &mut [f32]) {
    for (tap, pixel) in taps.iter().zip(row.chunks_exact_mut(channels)) {
        let [before, after] = [tap.before, tap.after].map(|x| &source[x * channels..][..channels]);
        for ((value, before), after) in pixel.iter_mut().zip(before).zip(after) {
            *value = lerp(load(before), load(after), tap.weight);
        }
    }
}

/// Interpolates between the four nearest pixels, across and then down.
pub(crate) struct Bilinear<'a, const N: usize> {
    simd: Simd,
    view: View<'a, N>,
    channels: usize,
    across: Vec<Tap>,
    /// The same taps for the kernel.
    gathers: Gathers,
    down: Vec<Tap>,
    /// The last even and the last odd source row to be stretched, with their numbers.
    stretched: [(Option<usize>, Floats); 2],
}

impl<'a, const N: usize> Bilinear<'a, N> {
    pub fn new(simd: Simd, view: View<'a, N>, plan: &Plan, method: Method) -> Self {
        let [down, mut across] = [0, 1].map(|axis| taps(plan.window.size[axis], plan.size[axis], method));
        if plan.flip {
            across.reverse();
        }
        let (channels, len) = (plan.channels, across.len() * plan.channels);
        let mut samples = Vec::with_capacity(len);
        for tap in across.iter().filter(|_| N == 1) {
            samples.extend((0..channels).map(|c| (tap.before * channels + c, tap.after * channels + c, tap.weight)));
        }
        let gathers = simd.gathers(&samples, plan.window.size[1] * channels);
        let stretched = [(); 2].map(|()| (None, Floats::new(len.next_multiple_of(Gathers::MOST_SAMPLES))));
        Self { simd, view, channels, across, gathers, down, stretched }
    }
}

impl<const N: usize> Rows for Bilinear<'_, N> {
    fn fill(&mut self, y: usize, row: &mut [f32]) {
        let Tap { before, after, weight } = self.down[y];
        for needed in [before, after] {
            let (held, values) = &mut self.stretched[needed % 2];
            if held.replace(needed) != Some(needed) {
                let source = self.view.row(needed);
                if !self.simd.stretch(source.as_flattened(), &self.gathers, values) {
                    match self.channels {
                        1 => stretch(source, &self.across, 1, values),
                        3 => stretch(source, &self.across, 3, values),
                        channels => stretch(source, &self.across, channels, values),
                    }
                }
            }
        }
        let (above, below) = (&*self.stretched[before % 2].1, &*self.stretched[after % 2].1);
        self.simd.vectorize_widely(
            #[inline(always)]
            || {
                for ((value, &above), &below) in row.iter_mut().zip(above).zip(below) {
                    *value = lerp(above, below, weight);
                }
            },
        );
    }
}

/// For each output position, the first source position that counts, and `len` weights from there on.
struct Spans {
    firsts: Vec<usize>,
    weights: Vec<f32>,
    /// Short spans are padded with zeros, since a loop of one length is well predicted.
    len: usize,
}

impl Spans {
    fn new(from: usize, to: usize, is_mirrored: bool, method: Method, antialias: bool) -> Self {
        let mut spans: Vec<_> = (0..to).map(|i| method.span(i, from, to, antialias)).collect();
        if is_mirrored {
            spans.reverse();
        }
        let len = spans.iter().fold(1, |len, (_, own)| len.max(own.len()));
        let (mut firsts, mut weights) = (Vec::with_capacity(to), vec![0.0; to * len]);
        for ((first, own), weights) in spans.iter().zip(weights.chunks_exact_mut(len)) {
            let (start, share) = (*first.min(&(from - len)), own.iter().sum::<f32>().recip());
            firsts.push(start);
            weights[first - start..].iter_mut().zip(own).for_each(|(weight, own)| *weight = own * share);
        }
        Self { firsts, weights, len }
    }

    /// Resizes a row, which must be followed by `LANES` spare values. Inlined, so that the sizes may be constants.
    #[inline(always)]
    fn apply(&self, source: &[f32], channels: usize, len: usize, row: &mut [f32]) {
        for (x, (first, weights)) in self.firsts.iter().zip(self.weights.chunks_exact(len)).enumerate() {
            for channel in (0..channels).step_by(LANES) {
                let mut sums = [0.0; LANES];
                let span = &source[first * channels + channel..][..(len - 1) * channels + LANES];
                for (i, weight) in weights.iter().enumerate() {
                    let values = &span[i * channels..i * channels + LANES];
                    sums = std::array::from_fn(|lane| sums[lane] + weight * values[lane]);
                }
                // Spare lanes land on the next pixel, which overwrites them.
                let rest = &mut row[x * channels + channel..];
                match rest.first_chunk_mut() {
                    Some(lanes) => *lanes = sums,
                    None => rest.copy_from_slice(&{ sums }[..rest.len()]),
                }
            }
        }
    }
}

/// Channels are summed this many at a time, as one vector.
const LANES: usize = 4;

/// Sums the pixels under a filter, down and then across.
pub(crate) struct Filtered<'a, const N: usize> {
    simd: Simd,
    view: View<'a, N>,
    channels: usize,
    across: Spans,
    down: Spans,
    /// One row of the source's width, and room for the last pixel's spare lanes.
    blended: Vec<f32>,
}

impl<'a, const N: usize> Filtered<'a, N> {
    pub fn new(simd: Simd, view: View<'a, N>, plan: &Plan, method: Method, antialias: bool) -> Self {
        let [down, across] = [0, 1]
            .map(|axis| Spans::new(plan.window.size[axis], plan.size[axis], plan.flip && axis == 1, method, antialias));
        let blended = vec![0.0; plan.window.size[1] * plan.channels + LANES];
        Self { simd, view, channels: plan.channels, across, down, blended }
    }
}

impl<const N: usize> Rows for Filtered<'_, N> {
    fn fill(&mut self, y: usize, row: &mut [f32]) {
        let (channels, blended) = (self.channels, self.blended.as_mut_slice());
        self.simd.vectorize(
            #[inline(always)]
            || {
                let (first, weights) = (self.down.firsts[y], &self.down.weights[y * self.down.len..][..self.down.len]);
                let mut rows = weights.iter().enumerate().filter(|(_, weight)| **weight != 0.0);
                let (i, weight) = rows.next().unwrap_or((0, &0.0));
                blended.iter_mut().zip(self.view.row(first + i)).for_each(|(sum, it)| *sum = 0.0 + weight * load(it));
                for (i, &weight) in rows {
                    for (sum, sample) in blended.iter_mut().zip(self.view.row(first + i)) {
                        *sum += weight * load(sample);
                    }
                }
                match (channels, self.across.len) {
                    (3, 4) => self.across.apply(blended, 3, 4, row),
                    (3, len) => self.across.apply(blended, 3, len, row),
                    (_, len) => self.across.apply(blended, channels, len, row),
                }
            },
        );
    }
}
