//! The closed set of operations, and the kernel of each. The host builds all else from them.

use std::num::NonZeroU64;
use std::sync::OnceLock;

use serde::Deserialize;
use smallvec::SmallVec;
use tfrio_image::{Decoder, Transform};

use crate::array::View;
use crate::dtype::DType;
use crate::kernels::arrange::{self, integers, size_from, slice_of};
use crate::kernels::decode::{self, Stacking};
use crate::kernels::reduce::{self, Reduction, Scan};
use crate::kernels::strings::{self, Vocabulary};
use crate::kernels::{audio, cast, image, warp};
use crate::parse;
use crate::tensor::{Budget, Sizes, Tensor};
use crate::{Error, Result};

/// Axes leave out that of the rows. Sizes and bounds are inputs, each an int64 scalar.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    Constant(usize),
    /// One array of a value of the element.
    Input {
        value: usize,
        part: usize,
    },
    /// The number that the element's random draws follow from.
    Key,
    /// The rows in which the input has this truth. Nodes within it run for those alone.
    Rows(bool),
    /// For each row, the one of its inputs that has a value there.
    Merge,
    /// Gives its input, if that has the node's shape.
    Ensure,
    Call(Call),
    /// One of the results of a call. No other node picks the same.
    Pick(usize),
    /// A loop of [`crate::kernels::elementwise`].
    Elementwise(String),
    #[serde(untagged)]
    Kernel(Kernel),
}

/// The first input of one that runs a program is the number that the program's draws follow from.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    Host(usize),
    /// Runs for each item of the next `count` inputs, and stacks the results. Any later inputs serve every item.
    Each {
        body: usize,
        count: usize,
    },
    /// Replaces the next inputs by the results of `body` while `condition` holds.
    While {
        condition: usize,
        body: usize,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kernel {
    /// A change of type that refuses what does not fit.
    Narrow,
    /// Gives its first input if the second is true, and else fails with this reason. Any others fill its `{}`.
    Require(String),
    /// Gives its first input, if all of that lies from 0 to below the second. It says what the values are.
    Within(String),
    Size(usize),
    Axes(Vec<Option<usize>>),
    Reshape,
    Broadcast,
    /// Its inputs are the array, the step, and then the start and the stop if it has them.
    Slice {
        axis: usize,
        bounds: [bool; 2],
    },
    Concatenate(usize),
    Take(usize),
    /// Of a list of numbers.
    Repeat,
    Put,
    /// As `Put`, but combines each value with what is there.
    Accumulate(Reduction),
    Nonzero,
    Arange,
    Reduce {
        how: Reduction,
        first: usize,
        last: usize,
    },
    Scan(Scan),
    SearchSorted {
        right: bool,
    },
    Matmul,
    CompareStrings,
    StringLength,
    HashBucket(NonZeroU64),
    /// Its second input is a constant.
    LookUp(#[serde(skip)] OnceLock<Vocabulary>),
    ImageShape(Decoder),
    /// Its inputs are strings and a seed. Four more are the bounds of the slices to take before the transform.
    /// This and the next may have a last input, of the strings that theirs were chosen from.
    Decode(Decoder),
    DecodeAudio(audio::Decoder),
    WavFormat,
    Bytes,
    Inflate,
    /// Bytes as numbers.
    Reinterpret,
    /// What a string holds as a `TensorProto`, of any rank.
    ParseTensor,
    /// Its inputs are pixels and a seed, and then each side of the size that is given as `true`.
    Transform {
        transform: Transform,
        sides: [bool; 2],
    },
    /// Its inputs are the image, the matrix, the fill, and the result's height and width.
    Warp(warp::Warp),
}

impl Kernel {
    /// Whether it can do all the rows of these inputs in one call. If not, it is called for each.
    pub fn takes_all_rows(&self, inputs: &[Tensor]) -> bool {
        let alike = |inputs: &[Tensor]| inputs.iter().all(|input| input.rows() == 1);
        match self {
            Self::Reshape | Self::Broadcast | Self::Slice { .. } | Self::Within(_) => alike(&inputs[1..]),
            Self::Nonzero | Self::Arange | Self::Repeat | Self::ImageShape(_) | Self::WavFormat | Self::Inflate => {
                alike(inputs)
            }
            Self::Decode(_) | Self::DecodeAudio(_) | Self::Bytes | Self::ParseTensor => alike(inputs),
            Self::Transform { .. } | Self::Warp(_) => alike(inputs),
            _ => true,
        }
    }

    /// `shape` is what is known of a row of the result, if it is decoded.
    pub fn apply(&self, inputs: &[Tensor], dtype: DType, shape: &[Option<usize>], budget: &Budget) -> Result<Tensor> {
        let (first, rest) = (&inputs[0], &inputs[1..]);
        let chosen_from = rest.last().filter(|last| last.dtype() == DType::String);
        let stacking = || Stacking { dtype, shape, chosen_from, budget };
        let numbers = || {
            let own = &rest[..rest.len() - usize::from(chosen_from.is_some())];
            own.iter().map(Tensor::integer).collect::<SmallVec<[i64; 5]>>()
        };
        match self {
            Self::Narrow => {
                budget.admit(dtype, &first.shape)?;
                let from = View { dtype: first.dtype(), shape: &first.shape, data: &first.elements(budget)? };
                cast::array(from, dtype).map(Tensor::from).map_err(|fault| fault.error)
            }
            Self::Require(reason) if rest[0].elements(budget)?.contains(&0) => Err(unmet(reason, &rest[1..], budget)?),
            Self::Require(_) => Ok(first.clone()),
            Self::Within(what) => match arrange::first_outside(first, rest[0].integer(), budget)? {
                Some(index) => Err(Error::invalid(format!("{what} {index} is not in [0, {})", rest[0].integer()))),
                None => Ok(first.clone()),
            },
            Self::Size(axis) => integers(&[1], [first.shape[axis + 1] as i64].into_iter(), budget),
            Self::Axes(order) => {
                let result = first.with_axes([Some(0)].into_iter().chain(order.iter().map(|at| at.map(|at| at + 1))));
                let dropped = (1..first.shape.len()).filter(|axis| !order.contains(&Some(axis - 1)));
                match dropped.map(|axis| first.shape[axis]).find(|&size| size != 1) {
                    Some(size) => Err(Error::invalid(format!("expected an axis of size 1, found one of size {size}"))),
                    None => Ok(result),
                }
            }
            Self::Reshape => arrange::reshape(first.clone(), &numbers(), budget),
            Self::Broadcast => {
                let shape = [Ok(first.rows())].into_iter().chain(numbers().into_iter().map(size_from));
                let shape = shape.collect::<Result<Sizes>>()?;
                budget.admit(dtype, &shape).and_then(|()| first.clone().broadcast(&shape))
            }
            Self::Slice { axis, bounds } => {
                let (step, [start, stop]) = (rest[0].integer(), given(*bounds, &rest[1..]));
                let (start, count) = slice_of(first.shape[axis + 1], start, stop, step)?;
                Ok(first.clone().narrowed(axis + 1, start, step as isize, count))
            }
            Self::Concatenate(axis) => arrange::concatenate(inputs, axis + 1, budget).map(Tensor::from),
            Self::Take(axis) => arrange::take(first.clone(), &rest[0], axis + 1, budget),
            Self::Put => arrange::put(first, &rest[0], &rest[1], budget),
            Self::Accumulate(how) => reduce::accumulate(first, &rest[0], &rest[1], *how, budget),
            Self::Nonzero => arrange::nonzero(first, budget),
            Self::Arange => arrange::arange(size_from(first.integer())?, dtype, budget),
            Self::Repeat => arrange::repeat(first, &rest[0], budget),
            Self::Reduce { how, first: from, last } => reduce::reduce(first, *how, from + 1, last + 1, budget),
            Self::Scan(how) => reduce::scan(first, *how, budget),
            Self::SearchSorted { right } => reduce::search_sorted(first, &rest[0], *right, budget),
            Self::Matmul => reduce::matmul(first, &rest[0], budget),
            Self::CompareStrings => strings::compare(first, &rest[0], budget),
            Self::StringLength => strings::lengths(first, budget),
            Self::HashBucket(count) => strings::hash_bucket(first, *count, budget),
            Self::LookUp(known) => match known.get() {
                Some(vocabulary) => vocabulary.look_up(first, budget),
                None => {
                    Vocabulary::new(&rest[0], budget).and_then(|new| known.get_or_init(|| new).look_up(first, budget))
                }
            },
            Self::ImageShape(decoder) => {
                let shape =
                    decoder.shape(strings::strings(first, &first.elements(budget)?).next().unwrap_or(&[]), 0)?;
                integers(&[1, 3], shape.into_iter().map(|size| size as i64), budget)
            }
            Self::Decode(decoder) => stacking().images(first, decoder, &numbers()),
            Self::DecodeAudio(decoder) => stacking().audio(first, decoder),
            Self::WavFormat => {
                let format =
                    audio::wav_format(strings::strings(first, &first.elements(budget)?).next().unwrap_or(&[]))?;
                integers(&[1, 2], format.into_iter().map(i64::from), budget)
            }
            Self::Bytes => decode::bytes(first, budget),
            Self::Inflate => decode::inflate(first, budget),
            Self::Reinterpret => decode::reinterpret(first, dtype, budget),
            Self::ParseTensor => {
                let spans = first.elements(budget)?;
                let message = strings::strings(first, &spans).next().unwrap_or(&[]);
                let array = parse::tensor::array_of(message, dtype, budget.limit())?;
                budget.count(array.data.len());
                Ok(Tensor::row_of(array))
            }
            Self::Transform { transform, sides } => {
                let [height, width] = given(*sides, &rest[1..]).map(|side| side.map(size_from).transpose());
                let (transform, seed) = (transform.clone().with_size([height?, width?]), rest[0].integer() as u64);
                let pixels = View { dtype: first.dtype(), shape: &first.shape[1..], data: &first.elements(budget)? };
                let mut result = budget.array(dtype, &image::transformed_shape(pixels.shape, &transform, seed)?)?;
                image::transform_into(pixels, &transform, seed, &mut result.data).map(|()| Tensor::row_of(result))
            }
            Self::Warp(how) => {
                let size = [size_from(rest[2].integer())?, size_from(rest[3].integer())?];
                warp::warp(first, &rest[0], &rest[1], size, *how, budget)
            }
        }
    }
}

/// The error of a `Require`. Each of `numbers` is of int64.
fn unmet(reason: &str, numbers: &[Tensor], budget: &Budget) -> Result<Error> {
    let fill = |text: String, numbers: &Tensor| {
        let shown = match numbers.shape.len() {
            1 => numbers.integer().to_string(),
            _ => format!("{:?}", numbers.some_rows(0, 1).elements(budget)?.values::<i64>()),
        };
        Ok(text.replacen("{}", &shown, 1))
    };
    numbers.iter().try_fold(reason.to_owned(), fill).map(Error::invalid)
}

/// The next of `inputs` for each of two numbers that is `present`.
pub fn given(present: [bool; 2], inputs: &[Tensor]) -> [Option<i64>; 2] {
    let mut numbers = inputs.iter().map(Tensor::integer);
    present.map(|is_present| if is_present { numbers.next() } else { None })
}
