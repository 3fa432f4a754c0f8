//! The shape of a padded batch, and its padding.

use serde::Deserialize;

use super::fault::{Fault, Outcome};
use super::shapes::Shapes;
use crate::array::{Array, Literal};
use crate::{Error, Result};

#[derive(Clone, Default, Deserialize)]
pub struct Padding {
    /// One size an axis, `None` for the longest. Empty means the longest on every axis.
    pub sizes: Vec<Option<usize>>,
    /// What each axis without a size is rounded up to a multiple of. The last entry serves any further axes.
    pub multiples: Vec<usize>,
    pub truncate: bool,
    /// Zero or the empty string if not given.
    pub value: Option<Literal>,
    pub report: Option<Report>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    /// Each record's size on the first axis.
    Length,
    Shape,
}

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

/// The shape of a batch of rows that are no records. With none of them to blame, an error names the longest.
pub fn batch_shape(shapes: &Shapes, padding: &Padding, element_size: usize, limit: usize) -> Result<Vec<usize>> {
    let longest = Shapes { rows: 1, rank: shapes.rank, sizes: shapes.longest() };
    let shape = [vec![shapes.rows], target(&longest, padding, None).map_err(|fault| fault.error)?].concat();
    match shape.iter().fold(element_size as u128, |bytes, &size| bytes.saturating_mul(size as u128)) {
        bytes if bytes <= limit as u128 => Ok(shape),
        bytes => Err(Error::exhausted(format!(
            "padding to {shape:?} would take {bytes} bytes, more than max_batch_bytes ({limit})"
        ))),
    }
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
    /// Empty if all of its bytes are zero.
    element: Vec<u8>,
    size: usize,
}

impl Filler {
    pub fn new(element: &[u8]) -> Self {
        let is_zero = element.iter().all(|&byte| byte == 0);
        Self { element: if is_zero { Vec::new() } else { element.to_vec() }, size: element.len() }
    }

    /// A string joins the array's text.
    pub fn for_array(padding: Option<&Padding>, array: &mut Array) -> Self {
        let mut aligned = [0u64; 2];
        let element = &mut bytemuck::bytes_of_mut(&mut aligned)[..array.dtype.size()];
        if let Some(value) = padding.and_then(|padding| padding.value.as_ref()) {
            value.write(element, &mut array.text);
        }
        Self::new(element)
    }

    pub fn size(&self) -> usize {
        self.size
    }

    #[inline]
    pub fn fill(&self, out: &mut [u8]) {
        fn repeat<const N: usize>(out: &mut [u8], element: &[u8]) {
            out.as_chunks_mut::<N>().0.fill(std::array::from_fn(|i| element[i]));
        }
        let element = &self.element[..];
        match element.len() {
            0 => out.fill(0),
            1 => out.fill(element[0]),
            2 => repeat::<2>(out, element),
            4 => repeat::<4>(out, element),
            8 => repeat::<8>(out, element),
            16 => repeat::<16>(out, element),
            size => out.chunks_exact_mut(size).for_each(|out| out.copy_from_slice(element)),
        }
    }

    /// Copies an array of `shape` into one of `target`, cutting or padding every axis at its end.
    pub fn copy(&self, from: &[u8], shape: &[usize], to: &mut [u8], target: &[usize]) {
        if from.is_empty() || to.is_empty() {
            return self.fill(to);
        }
        if shape.is_empty() {
            return to.copy_from_slice(from);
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

    /// Copies each of `rows`, which have these shapes, into its slot of a batch.
    pub fn copy_rows<'a>(
        &self,
        rows: impl Iterator<Item = &'a [u8]>,
        shapes: &Shapes,
        out: &mut [u8],
        target: &[usize],
    ) {
        let slot = out.len() / shapes.rows.max(1);
        for (row, from) in rows.enumerate() {
            self.copy(from, shapes.get(row), &mut out[row * slot..][..slot], target);
        }
    }
}
