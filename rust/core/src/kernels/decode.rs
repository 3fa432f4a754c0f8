//! Kernels that make an array of each string of a tensor, whose own axes lead.

use std::io::Read;

use foldhash::HashMap;
use tfrio_image::{Decoder, Window};

use super::arrange::slice_of;
use super::audio;
use super::strings::strings;
use crate::array::{Array, intern};
use crate::dtype::DType;
use crate::tensor::{Budget, Sizes, Tensor};
use crate::{Error, Result};

/// The error for the arrays of one record's strings, whose shapes differ.
pub fn unlike(first: &[usize], other: &[usize]) -> Error {
    Error::invalid(format!("values of the shapes {first:?} and {other:?} cannot be stacked"))
}

/// What the results have in common.
#[derive(Clone, Copy)]
pub struct Stacking<'a> {
    pub dtype: DType,
    /// What is known of the shape of a row, the strings' axes included.
    pub shape: &'a [Option<usize>],
    /// The first of these gives the rest of the shape, if no string was chosen from them.
    pub chosen_from: Option<&'a Tensor>,
    pub budget: &'a Budget,
}

impl Stacking<'_> {
    /// `open` gives a string's shape, and what `write` needs to write its values.
    fn each<W>(
        self,
        encoded: &Tensor,
        open: impl Fn(&[u8]) -> Result<(Sizes, W)>,
        write: impl Fn(W, &[u8], &mut [u8]) -> Result<()>,
    ) -> Result<Tensor> {
        if let Some(all) = self.chosen_from.filter(|_| encoded.size() == 0)
            && let Some(first) = strings(all, &all.elements(self.budget)?).next()
        {
            return self.budget.array(self.dtype, &[&encoded.shape[..], &open(first)?.0].concat()).map(Tensor::from);
        }
        let spans = encoded.elements(self.budget)?;
        let (lead, mut result, mut seen) = (encoded.shape.len(), None::<Array>, HashMap::default());
        let known = &self.shape[lead - 1..];
        for (number, string) in strings(encoded, &spans).enumerate() {
            // Overlapping windows repeat their frames.
            let first = if encoded.size() > 1 { *seen.entry(string).or_insert(number) } else { number };
            if let Some(all) = result.as_mut().filter(|_| first < number) {
                let size = all.data.len() / encoded.size();
                all.data.copy_within(first * size..(first + 1) * size, number * size);
                continue;
            }
            let (shape, opened) = open(string)?;
            if shape.iter().zip(known).any(|(&own, size)| size.is_some_and(|size| size != own)) {
                let known: Vec<_> = known.iter().map(|size| size.map_or(-1, |size| size as i64)).collect();
                return Err(Error::invalid(format!("expected a value of shape {known:?}, found {shape:?}")));
            }
            let all = match &mut result {
                Some(all) if all.shape[lead..] != shape[..] => return Err(unlike(&all.shape[lead..], &shape)),
                Some(all) => all,
                None => result.insert(self.budget.array(self.dtype, &[&encoded.shape[..], &shape].concat())?),
            };
            let size = all.data.len() / encoded.size();
            write(opened, string, &mut all.data[number * size..][..size])?;
        }
        let none: Sizes = encoded.shape.iter().copied().chain(known.iter().map(|size| size.unwrap_or(0))).collect();
        result.map_or_else(|| self.budget.array(self.dtype, &none), Ok).map(Tensor::from)
    }

    /// `numbers` are the seed and any bounds of the slices to take before the transform.
    pub fn images(self, encoded: &Tensor, decoder: &Decoder, numbers: &[i64]) -> Result<Tensor> {
        let seed = numbers[0] as u64;
        let open = |string: &[u8]| {
            let (mut decoder, mut nothing) = (decoder.clone(), None);
            if let &[_, top, bottom, left, right] = numbers {
                let [height, width, channels] = decoder.stored_shape(string)?;
                let (rows, columns) =
                    (slice_of(height, Some(top), Some(bottom), 1)?, slice_of(width, Some(left), Some(right), 1)?);
                nothing =
                    Some([rows.1, columns.1, channels]).filter(|it| it.contains(&0) && decoder.transform.is_plain());
                decoder.part = Some(Window { start: [rows.0, columns.0], size: [rows.1, columns.1] });
            }
            let shape = nothing.map_or_else(|| decoder.shape(string, seed), Ok)?;
            Ok((shape[..].into(), decoder))
        };
        self.each(
            encoded,
            open,
            |decoder, string, out| {
                if out.is_empty() { Ok(()) } else { Ok(decoder.decode(string, seed, out)?) }
            },
        )
    }

    pub fn audio(self, encoded: &Tensor, decoder: &audio::Decoder) -> Result<Tensor> {
        self.each(
            encoded,
            |string| Ok((decoder.shape(string)?[..].into(), ())),
            |(), string, out| decoder.decode(string, out),
        )
    }
}

/// The bytes of all the strings of one row, end to end.
pub fn bytes(encoded: &Tensor, budget: &Budget) -> Result<Tensor> {
    let spans = encoded.elements(budget)?;
    let size = strings(encoded, &spans).fold(0, |sum, string| string.len().saturating_add(sum));
    let mut joined = budget.array(DType::UInt8, &[1, size])?;
    strings(encoded, &spans).fold(0, |at, string| {
        joined.data[at..][..string.len()].copy_from_slice(string);
        at + string.len()
    });
    Ok(joined.into())
}

/// The numbers whose little-endian bytes lie along the last axis.
pub fn reinterpret(bytes: &Tensor, dtype: DType, budget: &Budget) -> Result<Tensor> {
    let mut shape = bytes.shape.clone();
    let last = shape.last_mut().ok_or_else(|| Error::invalid("a scalar has no bytes"))?;
    if !last.is_multiple_of(dtype.size()) {
        return Err(Error::invalid(format!("expected a multiple of {} bytes for {dtype}, found {last}", dtype.size())));
    }
    *last /= dtype.size();
    let mut numbers = budget.array(dtype, &shape)?;
    bytes.write(&mut numbers.data, &bytes.shape);
    if dtype == DType::Bool {
        numbers.data.iter_mut().for_each(|flag| *flag = u8::from(*flag != 0));
    }
    Ok(numbers.into())
}

/// What each string holds as a zlib stream.
pub fn inflate(encoded: &Tensor, budget: &Budget) -> Result<Tensor> {
    let (mut result, mut inflated) = (budget.array(DType::String, &encoded.shape)?, Vec::new());
    for (number, string) in strings(encoded, &encoded.elements(budget)?).enumerate() {
        inflated.clear();
        let reader = sirocco::inflate::Reader::new(sirocco::Format::Zlib, string);
        let read = reader.take(budget.limit() as u64 + 1).read_to_end(&mut inflated);
        read.map_err(|error| Error::invalid(format!("the value is no whole zlib stream: {error}")))?;
        budget.admit(DType::UInt8, &[result.text.len() + inflated.len()])?;
        result.values_mut()[number] = intern(&mut result.text, &inflated);
    }
    budget.count(result.text.len());
    Ok(result.into())
}
