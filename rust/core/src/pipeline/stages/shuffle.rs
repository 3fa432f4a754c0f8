//! A shuffle buffer.

use crate::Result;
use crate::pipeline::element::{Element, Loose};
use crate::pipeline::stage::{Input, Pull, Stage};
use crate::pipeline::state::{self, State};
use crate::prefetch::prefetch;
use crate::random::{below, mix};

/// How many draws a fetch from memory takes.
const LEAD: u64 = 4;

pub struct Shuffle {
    input: Input,
    size: usize,
    key: u64,
    draws: u64,
    #[expect(clippy::vec_box, reason = "a draw moves a pointer, and leaves the element in the cache of its maker")]
    buffer: Vec<Box<Element>>,
    /// Whether the input gives [`Loose`] runs, which are then shuffled as runs.
    in_bulk: bool,
    /// The size of recent records, in bulk.
    bytes_each: usize,
}

impl Shuffle {
    pub fn new(input: Input, size: usize, key: u64, in_bulk: bool, at: state::Shuffle, held: Vec<Element>) -> Self {
        let bytes_each = held.first().map_or(0, |element| element.size().1);
        Self {
            input,
            size,
            key,
            draws: at.draws,
            buffer: held.into_iter().map(Box::new).collect(),
            in_bulk,
            bytes_each,
        }
    }

    /// The place that the draw after `skipped` others takes, among `count`.
    #[inline]
    fn choice(&self, skipped: u64, count: usize) -> usize {
        below(mix(self.key, self.draws + skipped), count as u64) as usize
    }

    #[inline]
    fn draw(&mut self) -> Box<Element> {
        // Draws are known beforehand, so the cache can fetch the element in time.
        prefetch(&*self.buffer[self.choice(LEAD, self.buffer.len())]);
        let element = self.buffer.swap_remove(self.choice(0, self.buffer.len()));
        self.draws += 1;
        element
    }

    /// As if each joined a buffer that lacks only one, and a draw followed.
    fn exchange(&mut self, run: &mut Loose) {
        for elements in run.elements.make_contiguous().chunks_mut(64) {
            // All places first, so that the cache fetches them side by side.
            let choices: [usize; 64] = std::array::from_fn(|skipped| self.choice(skipped as u64, self.size));
            choices.iter().filter_map(|&choice| self.buffer.get(choice)).for_each(prefetch);
            for (element, choice) in elements.iter_mut().zip(choices) {
                self.buffer.get_mut(choice).into_iter().for_each(|drawn| std::mem::swap(drawn, element));
            }
            self.draws += elements.len() as u64;
        }
    }
}

impl Stage for Shuffle {
    fn next(&mut self, pull: &mut Pull<'_>, most: usize) -> Result<Option<Element>> {
        while let lacking @ 1.. = self.size.saturating_sub(self.buffer.len()) {
            let wanted = match lacking {
                _ if !self.in_bulk => 1,
                1 => most,
                _ => lacking - 1,
            };
            match self.input.next_before_fault(pull, wanted)? {
                Some(Element::Loose(mut run)) if lacking == 1 => {
                    self.exchange(&mut run);
                    self.bytes_each = run.bytes_each;
                    return Ok(Some(Element::Loose(run)));
                }
                Some(Element::Loose(run)) => {
                    self.bytes_each = run.bytes_each;
                    self.buffer.extend(run.elements);
                }
                Some(element) => self.buffer.push(element.detached().boxed()),
                None if self.in_bulk && most.min(self.buffer.len()) > 1 => {
                    let elements = (0..most.min(self.buffer.len())).map(|_| self.draw()).collect();
                    return Ok(Some(Element::Loose(Loose { elements, bytes_each: self.bytes_each })));
                }
                None => break,
            }
        }
        if self.buffer.is_empty() { self.input.end() } else { Ok(Some(Element::unboxed(self.draw()))) }
    }

    fn save(&self) -> State {
        let state = State::new(state::Shuffle { draws: self.draws }, [self.input.save()]);
        let rarity = if self.in_bulk { State::rarity_in_bulk(self.bytes_each) } else { 1 };
        let recipe = |(at, element): (usize, &Element)| {
            self.buffer.get(at + 4 * LEAD as usize).inspect(|later| prefetch::<Element>(later));
            element.recipe()
        };
        State { rarity, ..state.holding(self.buffer.iter().map(|element| &**element).enumerate().map(recipe)) }
    }
}
