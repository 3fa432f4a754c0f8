//! TensorFlow's interleaving: slots are visited in turn, and finding an input's end uses up that visit.

use std::collections::VecDeque;

use super::{Element, Input, Pull, Resume, Stage, State};
use crate::Result;
use crate::pipeline::element::Recipe;

pub type Open = Box<dyn Fn(&Element, Resume<'_>) -> Result<Input> + Send>;

struct Child {
    /// Of the element that it was opened for.
    recipe: Recipe,
    input: Input,
}

pub struct Interleave {
    input: Input,
    open: Open,
    block: usize,
    /// They are added as the first round reaches them. Once the input has ended, empty ones are removed.
    slots: VecDeque<Option<Child>>,
    /// How many more may be added.
    room: usize,
    cursor: usize,
    /// How much of this visit's block has been given.
    taken: usize,
    /// How many children are opened before their turn.
    early: usize,
    upcoming: VecDeque<Child>,
    /// Pulled but not yet opened.
    pending: Option<Element>,
}

impl Interleave {
    pub fn new(
        input: Input,
        open: Open,
        cycle: usize,
        block: usize,
        early: usize,
        mut from: Resume<'_>,
    ) -> Result<Self> {
        let (cursor, taken, mut held) =
            (from.number(0) as usize, from.number(1) as usize, std::mem::take(&mut from.held));
        let pending = held.pop_if(|_| from.number(2) != 0);
        let reopen = |element: &Element| Ok(Child { recipe: element.recipe(), input: open(element, from.input())? });
        let mut upcoming = held.iter().map(reopen).collect::<Result<VecDeque<_>>>()?;
        let filled = from.numbers.get(3..).unwrap_or(&[0]);
        let slots = filled.iter().map(|&filled| (filled != 0).then(|| upcoming.pop_front()).flatten()).collect();
        let room = cycle.saturating_sub(filled.len());
        Ok(Self { input, open, block, slots, room, cursor, taken, early, upcoming, pending })
    }

    fn next_child(&mut self, pull: &mut Pull<'_>) -> Result<Option<Child>> {
        while self.upcoming.len() <= self.early {
            if self.pending.is_none() {
                self.pending = self.input.next(pull, 1)?;
            }
            let Some(element) = &self.pending else { break };
            self.upcoming.push_back(Child { recipe: element.recipe(), input: (self.open)(element, Resume::fresh())? });
            self.pending = None;
        }
        Ok(self.upcoming.pop_front())
    }

    #[inline]
    fn move_to(&mut self, slot: usize) {
        if slot == self.slots.len() && self.room > 0 {
            self.slots.push_back(None);
            self.room -= 1;
        }
        (self.cursor, self.taken) = (if slot < self.slots.len() { slot } else { 0 }, 0);
    }
}

impl Stage for Interleave {
    fn next(&mut self, pull: &mut Pull<'_>, most: usize) -> Result<Option<Element>> {
        loop {
            let alone = self.slots.len() == 1 && self.room == 0;
            let Some(slot) = self.slots.get_mut(self.cursor) else { return Ok(None) };
            let Some(child) = slot else {
                self.slots[self.cursor] = self.next_child(pull)?;
                if self.slots[self.cursor].is_none() {
                    self.slots.remove(self.cursor);
                    self.room = 0;
                    self.move_to(self.cursor);
                }
                continue;
            };
            let element = child.input.next(pull, if alone { most } else { most.min(self.block - self.taken) })?;
            match &element {
                Some(element) => self.taken += element.count(),
                None => (*slot, self.taken) = (None, self.block),
            }
            if self.taken >= self.block {
                self.move_to(self.cursor + 1);
            }
            if element.is_some() {
                return Ok(element);
            }
        }
    }

    fn save(&self) -> State {
        let mut numbers = vec![self.cursor as u64, self.taken as u64, self.pending.is_some().into()];
        numbers.extend(self.slots.iter().map(|slot| u64::from(slot.is_some())));
        let children = || self.slots.iter().flatten().chain(&self.upcoming);
        let held =
            children().map(|child| child.recipe.clone()).chain(self.pending.iter().map(Element::recipe)).collect();
        State { held, ..State::of(&numbers, std::iter::once(&self.input).chain(children().map(|child| &child.input))) }
    }
}
