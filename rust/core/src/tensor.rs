//! Shared, strided views of arrays. Slicing, flipping, transposing and broadcasting one copies nothing.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::sync::Arc;

use bytemuck::Pod;
use smallvec::SmallVec;

use crate::array::{Array, Span, intern};
use crate::buffer::Buffer;
use crate::dtype::DType;
use crate::strided::{self, Axis};
use crate::{Error, Result};

pub type Sizes = SmallVec<[usize; 5]>;

/// Limits each array that a computation makes, and counts them all.
pub struct Budget {
    limit: usize,
    made: Cell<usize>,
    held: RefCell<Vec<Held>>,
}

/// Something of the host's that a value stands for, and that must live as long.
pub type Held = Arc<dyn Any + Send + Sync>;

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self { limit, made: Cell::new(0), held: RefCell::default() }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    /// The bytes of all arrays so far.
    pub fn made(&self) -> usize {
        self.made.get()
    }

    pub fn count(&self, bytes: usize) {
        self.made.set(self.made().saturating_add(bytes));
    }

    pub fn hold(&self, held: impl IntoIterator<Item = Held>) {
        self.held.borrow_mut().extend(held);
    }

    pub fn into_held(self) -> Vec<Held> {
        self.held.into_inner()
    }

    pub fn array(&self, dtype: DType, shape: &[usize]) -> Result<Array> {
        Array::new(dtype, shape.to_vec(), self.limit).inspect(|array| self.count(array.data.len()))
    }

    /// Fails where [`Budget::array`] would, but makes nothing.
    pub fn admit(&self, dtype: DType, shape: &[usize]) -> Result<()> {
        Array::check_size(dtype, shape, self.limit).map(drop)
    }

    /// Copies the strings that `spans` point to in `from` to the end of `text`, and points the spans there.
    pub fn move_strings(&self, spans: &mut [u8], from: &[u8], text: &mut Vec<u8>) -> Result<()> {
        let spans: &mut [Span] = bytemuck::cast_slice_mut(spans);
        let bytes = spans.iter().fold(0, |sum, [start, end]| ((end - start) as usize).saturating_add(sum));
        let before = text.len();
        self.admit(DType::UInt8, &[bytes.saturating_add(before)])?;
        self.count(bytes);
        // Where most of it is wanted, as after a filter, one copy is faster than many. The rest must not use up the limit.
        if (from.len() / 2..=from.len()).contains(&bytes) && before + from.len() <= self.limit / 16 {
            self.count(from.len() - bytes);
            text.extend_from_slice(from);
            spans.as_flattened_mut().iter_mut().for_each(|place| *place += before as u64);
            return Ok(());
        }
        text.reserve(bytes);
        spans.iter_mut().for_each(|span| *span = intern(text, &from[span[0] as usize..span[1] as usize]));
        Ok(())
    }
}

/// Its first axis is for the rows of a batch. A tensor with one row may stand for any number of equal ones.
pub struct Tensor {
    array: Arc<Array>,
    pub shape: Sizes,
    /// Like the offset, in elements.
    strides: SmallVec<[isize; 5]>,
    offset: usize,
}

/// A derived clone would copy the sizes one by one, and a graph clones at every op.
impl Clone for Tensor {
    fn clone(&self) -> Self {
        let (shape, strides) = (Sizes::from_slice(&self.shape), SmallVec::from_slice(&self.strides));
        Self { array: Arc::clone(&self.array), shape, strides, offset: self.offset }
    }
}

/// A tensor's elements in C order.
pub enum Elements<'a> {
    Borrowed(&'a [u8]),
    Copied(Buffer),
}

impl Elements<'_> {
    pub fn values<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(self)
    }
}

impl Deref for Elements<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Borrowed(bytes) => bytes,
            Self::Copied(buffer) => buffer,
        }
    }
}

fn c_strides(shape: &[usize]) -> SmallVec<[isize; 5]> {
    let mut strides = SmallVec::from_elem(1, shape.len());
    (1..shape.len()).rev().for_each(|axis| strides[axis - 1] = strides[axis] * shape[axis] as isize);
    strides
}

impl From<Array> for Tensor {
    fn from(array: Array) -> Self {
        Self { shape: array.shape[..].into(), strides: c_strides(&array.shape), offset: 0, array: Arc::new(array) }
    }
}

impl Tensor {
    /// One row, which holds all of `array`.
    pub fn row_of(mut array: Array) -> Self {
        array.shape.insert(0, 1);
        array.into()
    }

    pub fn dtype(&self) -> DType {
        self.array.dtype
    }

    pub fn rows(&self) -> usize {
        self.shape[0]
    }

    /// The number of elements.
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    /// What the elements of a tensor of strings point into.
    pub fn text(&self) -> &[u8] {
        &self.array.text
    }

    /// `count` places on `axis`, `step` apart. All must exist.
    pub fn narrowed(mut self, axis: usize, start: usize, step: isize, count: usize) -> Self {
        if count > 0 && self.size() > 0 {
            self.offset = self.offset.wrapping_add_signed(start as isize * self.strides[axis]);
        }
        self.strides[axis] *= if count > 1 { step } else { 1 };
        self.shape[axis] = count;
        self
    }

    /// Some of the rows. A single one stands for all.
    pub fn some_rows(&self, start: usize, count: usize) -> Self {
        match self.rows() {
            1 => self.clone().narrowed(0, 0, 0, count),
            _ => self.clone().narrowed(0, start, 1, count),
        }
    }

    /// The axes in another order. `None` is a new one, and one that is left out must have the size 1.
    pub fn with_axes(&self, order: impl Iterator<Item = Option<usize>>) -> Self {
        let (shape, strides) = order.map(|axis| axis.map_or((1, 0), |at| (self.shape[at], self.strides[at]))).unzip();
        Self { array: Arc::clone(&self.array), shape, strides, offset: self.offset }
    }

    /// Repeats the axes of size 1, to give a `shape` of the same rank.
    pub fn broadcast(mut self, shape: &[usize]) -> Result<Self> {
        if self.shape.len() != shape.len() || self.shape.iter().zip(shape).any(|(&own, &to)| own != to && own != 1) {
            return Err(Error::invalid(format!("cannot broadcast shape {:?} to {:?}", &self.shape[1..], &shape[1..])));
        }
        for (axis, &size) in shape.iter().enumerate() {
            if self.shape[axis] != size {
                (self.shape[axis], self.strides[axis]) = (size, 0);
            }
        }
        Ok(self)
    }

    /// The same elements in a `shape` that has as many.
    pub fn reshaped(self, shape: &[usize], budget: &Budget) -> Result<Self> {
        let is_long = |size: &&usize| **size != 1;
        if self.shape.iter().filter(is_long).eq(shape.iter().filter(is_long)) {
            let mut long = (0..self.shape.len()).filter(|&axis| self.shape[axis] != 1);
            return Ok(self.with_axes(shape.iter().map(|&size| if size == 1 { None } else { long.next() })));
        }
        let whole = if self.in_order().is_some() { self } else { self.to_array(budget)?.into() };
        Ok(Self { shape: shape.into(), strides: c_strides(shape), ..whole })
    }

    /// The part that, repeated, gives all the elements in order.
    pub fn period(&self) -> Self {
        self.without_repeats(0..self.shape.len())
    }

    /// The part that gives all the elements in order if each of its own is repeated.
    pub fn distinct(&self) -> Self {
        self.without_repeats((0..self.shape.len()).rev())
    }

    fn without_repeats(&self, axes: impl Iterator<Item = usize>) -> Self {
        let repeats = |axis: &usize| self.shape[*axis] == 1 || self.strides[*axis] == 0;
        axes.take_while(repeats).fold(self.clone(), |part, axis| part.narrowed(axis, 0, 1, 1))
    }

    /// The elements, if they lie in C order.
    pub fn in_order(&self) -> Option<&[u8]> {
        let (element, mut count) = (self.dtype().size(), 1);
        if self.size() == 0 {
            return Some(&self.array.data[..0]);
        }
        for (&size, &stride) in self.shape.iter().zip(&self.strides).rev() {
            if size != 1 && stride != count as isize {
                return None;
            }
            count *= size;
        }
        Some(&self.array.data[self.offset * element..][..count * element])
    }

    pub fn elements(&self, budget: &Budget) -> Result<Elements<'_>> {
        if let Some(bytes) = self.in_order() {
            return Ok(Elements::Borrowed(bytes));
        }
        let mut copy = budget.array(self.dtype(), &self.shape)?;
        self.write(&mut copy.data, &self.shape);
        Ok(Elements::Copied(copy.data))
    }

    /// Writes the elements to the first corner of `out`, which is laid out as an array of the shape `within`.
    pub fn write(&self, out: &mut [u8], within: &[usize]) {
        if self.size() == 0 {
            return;
        }
        let element = self.dtype().size();
        let axis = |((&count, &from), to): ((&usize, &isize), isize)| Axis {
            count,
            from: from * element as isize,
            to: to as usize * element,
        };
        let axes = self.shape.iter().zip(&self.strides).zip(c_strides(within)).map(axis);
        strided::copy(&self.array.data, self.offset * element, out, axes, element);
    }

    /// As [`Tensor::write`], with any strings copied to the end of `text`.
    pub fn write_with_text(&self, out: &mut [u8], within: &[usize], text: &mut Vec<u8>, budget: &Budget) -> Result<()> {
        if self.dtype() == DType::String {
            let mut spans = budget.array(DType::String, &self.shape)?;
            self.write(&mut spans.data, &self.shape);
            budget.move_strings(&mut spans.data, self.text(), text)?;
            Self::from(spans).write(out, within);
        } else {
            self.write(out, within);
        }
        Ok(())
    }

    fn to_array(&self, budget: &Budget) -> Result<Array> {
        let mut array = budget.array(self.dtype(), &self.shape)?;
        self.write(&mut array.data, &self.shape);
        if self.dtype() == DType::String {
            budget.move_strings(&mut array.data, self.text(), &mut array.text)?;
        }
        Ok(array)
    }

    /// The only row, as an array of its own. It is copied unless nothing else shares it.
    pub fn into_row(self, budget: &Budget) -> Result<Array> {
        let is_whole = self.in_order().is_some_and(|bytes| bytes.len() == self.array.data.len());
        let shape = self.shape[1..].to_vec();
        let array = match if is_whole { Arc::try_unwrap(self.array) } else { Err(self.array) } {
            Ok(array) => array,
            Err(array) => Self { array, ..self }.to_array(budget)?,
        };
        Ok(Array { shape, ..array })
    }

    /// The first element, which must be an int64.
    pub fn integer(&self) -> i64 {
        self.array.values::<i64>()[self.offset]
    }
}
