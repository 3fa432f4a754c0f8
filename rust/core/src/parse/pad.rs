//! The shape of a padded batch, and its padding.

use super::shapes::Shapes;
use super::spec::{Padding, Report};
use super::tile::{Fault, Outcome};
use crate::array::Array;
use crate::{Error, Result};

/// The shape that every row is padded to. `bound` stands in for the longest on axes that may vary.
pub fn target(shapes: &Shapes, padding: &Padding, bound: Option<usize>) -> Outcome<Vec<usize>> {
    if !padding.sizes.is_empty() && padding.sizes.len() != shapes.rank {
        let reason = format!("padded_shapes has rank {}, found shape {:?}", padding.sizes.len(), shapes.get(0));
        return Err(Error::invalid(reason).into());
    }
    let axis_size = |axis: usize| {
        let mut sizes = shapes.sizes.iter().skip(axis).step_by(shapes.rank).copied();
        let Some(size) = padding.sizes.get(axis).copied().flatten().or(bound) else {
            let multiple = padding.multiples.get(axis).or(padding.multiples.last()).copied().unwrap_or(1);
            return Ok(sizes.max().unwrap_or(0).checked_next_multiple_of(multiple).unwrap_or(usize::MAX));
        };
        match sizes.position(|own| own > size).filter(|_| !padding.truncate) {
            None => Ok(size),
            Some(row) => {
                let found = shapes.get(row)[axis];
                let reason = format!(
                    "expected a size of at most {size} on axis {axis}, found {found}; pad further, or pass truncate=True"
                );
                Err(Fault::at(row, Error::data_loss(reason)))
            }
        }
    };
    (0..shapes.rank).map(axis_size).collect()
}

/// The rows' own sizes, after truncation.
pub fn report(shapes: &Shapes, target: &[usize], report: Report) -> Result<Array> {
    let kept = |row: usize, axis: usize| shapes.get(row).get(axis).map_or(1, |&size| size.min(target[axis])) as i64;
    let (rows, rank) = (shapes.rows, shapes.rank);
    match report {
        Report::Length => Array::from_int64(vec![rows], (0..rows).map(|row| kept(row, 0))),
        Report::Shape => Array::from_int64(vec![rows, rank], (0..rows * rank).map(|at| kept(at / rank, at % rank))),
    }
}

/// One padding element.
pub struct Filler {
    element: [u64; 2],
    size: usize,
}

impl Filler {
    pub fn new(padding: Option<&Padding>, array: &mut Array) -> Self {
        let mut element = [0; 2];
        if let Some(value) = padding.and_then(|padding| padding.value.as_ref()) {
            value.write(bytemuck::bytes_of_mut(&mut element), &mut array.text);
        }
        Self { element, size: array.dtype.size() }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    #[inline]
    pub fn fill(&self, out: &mut [u8]) {
        fn repeat<const N: usize>(out: &mut [u8], element: &[u8]) {
            out.as_chunks_mut::<N>().0.fill(std::array::from_fn(|i| element[i]));
        }
        let element = bytemuck::bytes_of(&self.element);
        match self.size {
            _ if self.element == [0; 2] => out.fill(0),
            1 => out.fill(element[0]),
            2 => repeat::<2>(out, element),
            4 => repeat::<4>(out, element),
            8 => repeat::<8>(out, element),
            _ => repeat::<16>(out, element),
        }
    }

    /// Copies an array of `shape` into one of `target`, cutting or padding every axis at its end.
    pub fn copy(&self, from: &[u8], shape: &[usize], to: &mut [u8], target: &[usize]) {
        if from.is_empty() || to.is_empty() {
            return self.fill(to);
        }
        let (kept, step) = (shape[0].min(target[0]), to.len() / target[0]);
        let (to, rest) = to.split_at_mut(kept * step);
        if shape[1..] == target[1..] {
            to.copy_from_slice(&from[..to.len()]);
        } else {
            for (from, to) in from.chunks_exact(from.len() / shape[0]).zip(to.chunks_exact_mut(step)) {
                self.copy(from, &shape[1..], to, &target[1..]);
            }
        }
        self.fill(rest);
    }
}
