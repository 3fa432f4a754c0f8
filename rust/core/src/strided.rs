//! Copies between layouts. Every flip, transposition, repetition and join of arrays ends in this loop.

use smallvec::SmallVec;
use tfrio_image::Simd;

/// One axis of a copy, with its strides in bytes.
#[derive(Clone, Copy)]
pub struct Axis {
    pub count: usize,
    pub from: isize,
    pub to: usize,
}

/// An inner loop that is shorter than this costs more to start than to run.
const SHORT: usize = 8;

/// Copies elements of `size` bytes, the first of which lies at `start`. No axis may be empty.
pub fn copy(from: &[u8], start: usize, to: &mut [u8], axes: impl Iterator<Item = Axis>, mut size: usize) {
    let mut merged = SmallVec::<[Axis; 6]>::new();
    for axis in axes.filter(|axis| axis.count > 1) {
        match merged.last_mut() {
            Some(outer) if outer.from == axis.from * axis.count as isize && outer.to == axis.to * axis.count => {
                *outer = Axis { count: outer.count * axis.count, ..axis };
            }
            _ => merged.push(axis),
        }
    }
    if merged.last().is_some_and(|inner| inner.from == size as isize && inner.to == size) {
        size *= merged.pop().map_or(1, |inner| inner.count);
    }
    if let [.., outer, inner] = &mut merged[..]
        && inner.count < SHORT.min(outer.count)
    {
        std::mem::swap(outer, inner);
    }
    nested(from, start, to, &merged, size);
}

fn nested(from: &[u8], start: usize, to: &mut [u8], axes: &[Axis], size: usize) {
    match *axes {
        [] => to[..size].copy_from_slice(&from[start..][..size]),
        [Axis { count, from: 0, to: step }] if step == size && size.is_power_of_two() && size <= 8 => {
            spread(&from[start..][..size], count, 0, &mut to[..count * size], size);
        }
        [Axis { count, from: -3, to: 3 }] if size == 3 => {
            mirror_pixels(&from[start + 3 - 3 * count..start + 3], &mut to[..3 * count]);
        }
        [axis] => match size {
            1 => line::<1>(from, start, to, axis, 1),
            2..4 => line::<2>(from, start, to, axis, size),
            4 => line::<4>(from, start, to, axis, 4),
            5..8 => line::<4>(from, start, to, axis, size),
            8 => line::<8>(from, start, to, axis, 8),
            9..16 => line::<8>(from, start, to, axis, size),
            16..=32 => line::<16>(from, start, to, axis, size),
            _ => line::<0>(from, start, to, axis, size),
        },
        [axis, ref inner @ ..] => (0..axis.count).for_each(|at| {
            nested(from, start.wrapping_add_signed(at as isize * axis.from), &mut to[at * axis.to..], inner, size);
        }),
    }
}

/// Copies each element as its first and its last `N` bytes, which takes no call, or if `N` is 0 whole.
#[inline(always)]
fn line<const N: usize>(from: &[u8], start: usize, to: &mut [u8], axis: Axis, size: usize) {
    let last = axis.count - 1;
    let end = (last as isize).checked_mul(axis.from).and_then(|reach| start.checked_add_signed(reach));
    let fits = |first: Option<usize>, len: usize| first.is_some_and(|first| first <= len && size <= len - first);
    assert!(N <= size && fits(Some(start), from.len()) && fits(end, from.len()));
    assert!(fits(last.checked_mul(axis.to), to.len()));
    for at in 0..axis.count {
        // SAFETY: as checked above, the first and the last element lie in both slices, and so do those between them.
        unsafe {
            let (from, to) =
                (from.as_ptr().add(start).offset(at as isize * axis.from), to.as_mut_ptr().add(at * axis.to));
            to.copy_from_nonoverlapping(from, if N == 0 { size } else { N });
            to.add(size - N).copy_from_nonoverlapping(from.add(size - N), N);
        }
    }
}

/// A row of RGB in the other order. A run of fixed length compiles to a few shuffles.
fn mirror_pixels(from: &[u8], to: &mut [u8]) {
    let ((from_rest, from_runs), (to_runs, to_rest)) = (from.as_rchunks::<48>(), to.as_chunks_mut::<48>());
    Simd::detect().vectorize_widely(
        #[inline(always)]
        || {
            for (to, from) in to_runs.iter_mut().zip(from_runs.iter().rev()) {
                *to = std::array::from_fn(|at| from[45 - at / 3 * 3 + at % 3]);
            }
        },
    );
    let pixels = from_rest.as_chunks::<3>().0.iter().rev();
    to_rest.as_chunks_mut().0.iter_mut().zip(pixels).for_each(|(to, from)| *to = *from);
}

/// Fills `to` with each element of `from` in turn, `times` over and round and round, but for the first `skipped`.
pub fn spread(from: &[u8], times: usize, skipped: usize, to: &mut [u8], size: usize) {
    match size {
        1 => spread_as::<1>(from, times, skipped, to),
        2 => spread_as::<2>(from, times, skipped, to),
        4 => spread_as::<4>(from, times, skipped, to),
        _ => spread_as::<8>(from, times, skipped, to),
    }
}

fn spread_as<const N: usize>(from: &[u8], times: usize, mut at: usize, to: &mut [u8]) {
    fn each<T: Copy, const TIMES: usize>(from: &[T], to: &mut [T]) {
        to.as_chunks_mut().0.iter_mut().zip(from).for_each(|(slots, &value)| *slots = [value; TIMES]);
    }
    let (from, mut to) = (from.as_chunks::<N>().0, to.as_chunks_mut::<N>().0);
    while !to.is_empty() {
        let (rest, begun) = (&from[at / times % from.len()..], at % times);
        let whole = if begun == 0 { rest.len().min(to.len() / times) } else { 0 };
        let count = if whole > 0 { whole * times } else { to.len().min(times - begun) };
        let slots;
        ((slots, to), at) = (to.split_at_mut(count), at + count);
        match times {
            2 if whole > 0 => each::<_, 2>(rest, slots),
            3 if whole > 0 => each::<_, 3>(rest, slots),
            4 if whole > 0 => each::<_, 4>(rest, slots),
            _ => slots.chunks_mut(times).zip(rest).for_each(|(slots, &value)| slots.fill(value)),
        }
    }
}
