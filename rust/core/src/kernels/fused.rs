//! Chains of elementwise loops, run a block at a time so that what lies between them stays in the first-level cache.

use std::ops::Range;

use super::elementwise::Loop;
use crate::buffer::Buffer;
use crate::dtype::DType;
use crate::tensor::{Budget, Elements, Sizes, Tensor};
use crate::{Error, Result, strided};

/// In elements. Those of a pixel are never parted, which the loops of [`super::colour`] rely on.
const BLOCK: usize = 3 * 512;
/// Each link of a chain may need a block for a constant, and a frame on the stack.
const MOST_LINKS: usize = 16;
/// As `where` has.
const MOST_OPERANDS: usize = 3;
const _: () = assert!(BLOCK.is_multiple_of(3) && MOST_LINKS < u32::BITS as usize);

pub enum Operand {
    Ready(Tensor),
    Pending(Box<Chain>),
}

/// A loop that has not run yet.
pub struct Chain {
    function: Loop,
    dtype: DType,
    shape: Sizes,
    operands: Vec<Operand>,
    links: usize,
}

impl Operand {
    fn shape(&self) -> &[usize] {
        match self {
            Self::Ready(tensor) => &tensor.shape,
            Self::Pending(chain) => &chain.shape,
        }
    }

    pub fn into_tensor(self, budget: &Budget) -> Result<Tensor> {
        match self {
            Self::Ready(tensor) => Ok(tensor),
            Self::Pending(chain) => chain.run(budget),
        }
    }
}

/// The shape that operands of one rank broadcast to.
pub fn common_shape<'a>(shapes: impl Iterator<Item = &'a [usize]> + Clone) -> Result<Sizes> {
    let mut common = Sizes::from(shapes.clone().next().unwrap_or_default());
    for (axis, &size) in shapes.clone().flat_map(|shape| shape.iter().enumerate()) {
        if common[axis] == 1 {
            common[axis] = size;
        } else if size != 1 && size != common[axis] {
            let shapes: Vec<_> = shapes.map(|shape| &shape[1..]).collect();
            return Err(Error::invalid(format!("operands of the shapes {shapes:?} cannot be broadcast together")));
        }
    }
    Ok(common)
}

impl Chain {
    pub fn new(function: Loop, dtype: DType, operands: Vec<Operand>, budget: &Budget) -> Result<Self> {
        let (shape, mut links) = (common_shape(operands.iter().map(Operand::shape))?, 1);
        budget.admit(dtype, &shape)?;
        let link = |operand: Operand| match operand {
            // One that is broadcast would be computed again for each repeat.
            Operand::Pending(chain) if chain.shape == shape && links + chain.links <= MOST_LINKS => {
                links += chain.links;
                Ok(Operand::Pending(chain))
            }
            other => other.into_tensor(budget)?.broadcast(&shape).map(Operand::Ready),
        };
        let operands = operands.into_iter().map(link).collect::<Result<_>>()?;
        Ok(Self { function, dtype, shape, operands, links })
    }

    /// Whether it is large enough to gain by waiting for the loop after it.
    pub fn is_worth_fusing(&self) -> bool {
        self.shape.iter().product::<usize>() > 2 * BLOCK
    }

    pub fn run(self, budget: &Budget) -> Result<Tensor> {
        let (mut result, size) = (budget.array(self.dtype, &self.shape)?, self.dtype.size());
        if result.data.is_empty() {
            return Ok(result.into());
        }
        let mut links = Vec::with_capacity(self.links - 1);
        let mut last = Link::of(&self, &mut links, 0, budget)?;
        let widest = links.iter().map(|link| link.size).max().unwrap_or(1);
        let count = links.iter().map(|link| link.block + 1).max().unwrap_or(0);
        let mut memory = if count > 0 { Buffer::new(count * BLOCK * widest)? } else { Buffer::default() };
        let mut blocks: Vec<_> = memory.chunks_mut(BLOCK * widest).collect();
        for (start, out) in (0..).step_by(BLOCK).zip(result.data.chunks_mut(BLOCK * size)) {
            let range = start..start + out.len() / size;
            for link in &mut links {
                let block = std::mem::take(&mut blocks[link.block]);
                link.write(range.clone(), &blocks, &mut block[..range.len() * link.size]);
                blocks[link.block] = block;
            }
            last.write(range, &blocks, out);
        }
        Ok(result.into())
    }
}

/// One loop of a chain that is running.
struct Link<'a> {
    function: Loop,
    /// Each with the size of its elements.
    sources: Vec<(Source<'a>, usize)>,
    /// The block that it writes, and the size of the elements there.
    block: usize,
    size: usize,
}

enum Source<'a> {
    Whole(Elements<'a>),
    /// A few elements that repeat, such as a scalar or a mean for each channel, laid out for more than a block.
    Repeating {
        values: Buffer,
        period: usize,
    },
    /// Each element stands `times` in a row, as a mask's does for the channels. Then they start again.
    Spread {
        values: Buffer,
        times: usize,
        block: Buffer,
    },
    /// The block that an earlier link has written.
    Computed(usize),
}

impl<'a> Link<'a> {
    /// Adds the links that must run before it to `earlier`. It takes the first block that is not `taken` by a result
    /// which still waits, so a straight chain of any length goes back and forth between two.
    fn of(chain: &'a Chain, earlier: &mut Vec<Self>, mut taken: u32, budget: &Budget) -> Result<Self> {
        let mut source = |operand: &'a Operand| match operand {
            Operand::Ready(tensor) => Ok((Source::of(tensor, budget)?, tensor.dtype().size())),
            Operand::Pending(inner) => {
                let link = Self::of(inner, earlier, taken, budget)?;
                taken |= 1 << link.block;
                let source = (Source::Computed(link.block), link.size);
                earlier.push(link);
                Ok(source)
            }
        };
        let sources = chain.operands.iter().map(&mut source).collect::<Result<_>>()?;
        Ok(Self { function: chain.function, sources, block: taken.trailing_ones() as usize, size: chain.dtype.size() })
    }

    #[inline(always)]
    fn write(&mut self, range: Range<usize>, blocks: &[&mut [u8]], out: &mut [u8]) {
        let (mut operands, count) = ([&[][..]; MOST_OPERANDS], self.sources.len());
        for ((source, size), operand) in self.sources.iter_mut().zip(&mut operands) {
            let from = match source {
                Source::Whole(elements) => &elements[range.start * *size..],
                Source::Repeating { values, period } => &values[range.start % *period * *size..],
                Source::Spread { values, times, block } => {
                    strided::spread(values, *times, range.start, &mut block[..range.len() * *size], *size);
                    block
                }
                Source::Computed(block) => blocks[*block],
            };
            *operand = &from[..range.len() * *size];
        }
        (self.function)(&operands[..count], out);
    }
}

impl<'a> Source<'a> {
    fn of(tensor: &'a Tensor, budget: &Budget) -> Result<Self> {
        let part = tensor.period();
        let (period, size) = (part.size(), tensor.dtype().size());
        let distinct = part.distinct();
        if distinct.size() < period && period > BLOCK && size <= 8 {
            let mut values = Buffer::new(distinct.size() * size)?;
            distinct.write(&mut values, &distinct.shape);
            return Ok(Self::Spread { values, times: period / distinct.size(), block: Buffer::new(BLOCK * size)? });
        }
        if period == tensor.size() {
            return tensor.elements(budget).map(Self::Whole);
        }
        let mut values = Buffer::new(tensor.size().min(period + BLOCK) * size)?;
        part.write(&mut values, &part.shape);
        let mut filled = period * size;
        while filled < values.len() {
            let more = filled.min(values.len() - filled);
            values.copy_within(..more, filled);
            filled += more;
        }
        Ok(Self::Repeating { values, period })
    }
}
