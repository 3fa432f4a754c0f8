//! Copies between layouts. Every flip, transposition, repetition and join of arrays ends in this loop.

use smallvec::SmallVec;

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
        // A constant size turns each copy into a move or two.
        [axis] => match size {
            1 => line(from, start, to, axis, 1),
            2 => line(from, start, to, axis, 2),
            3 => line(from, start, to, axis, 3),
            4 => line(from, start, to, axis, 4),
            8 => line(from, start, to, axis, 8),
            12 => line(from, start, to, axis, 12),
            16 => line(from, start, to, axis, 16),
            _ => line(from, start, to, axis, size),
        },
        [axis, ref inner @ ..] => (0..axis.count).for_each(|at| {
            nested(from, start.wrapping_add_signed(at as isize * axis.from), &mut to[at * axis.to..], inner, size);
        }),
    }
}

#[inline(always)]
fn line(from: &[u8], mut start: usize, to: &mut [u8], axis: Axis, size: usize) {
    for slot in to[..(axis.count - 1) * axis.to + size].chunks_mut(axis.to) {
        slot[..size].copy_from_slice(&from[start..][..size]);
        start = start.wrapping_add_signed(axis.from);
    }
}
