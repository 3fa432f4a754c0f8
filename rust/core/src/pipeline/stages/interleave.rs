//! TensorFlow's interleaving: slots are visited in turn, and finding an input's end uses up that visit.

use std::collections::VecDeque;

use crate::Result;
use crate::pipeline::element::Element;
use crate::pipeline::recipe::Recipe;
use crate::pipeline::stage::{Input, Pull, Stage};
use crate::pipeline::state::{self, State};

pub type Open = Box<dyn Fn(&Element) -> Result<Input> + Send>;
/// An inner input, and the element that it was opened for.
type Child = (Recipe, Input);

#[derive(Clone, Copy)]
pub struct Turns {
    pub cycle: usize,
    pub block: usize,
    /// How many children are opened before their turn.
    pub early: usize,
}

pub struct Interleave {
    input: Input,
    open: Open,
    turns: Turns,
    /// They are added as the first round reaches them. Once the input has ended, empty ones are removed.
    slots: VecDeque<Option<Child>>,
    /// How many more may be added.
    room: usize,
    turn: usize,
    /// How much of this turn's block has been given.
    taken: usize,
    upcoming: VecDeque<Child>,
}

impl Interleave {
    pub fn new(input: Input, open: Open, turns: Turns, at: state::Interleave, mut upcoming: VecDeque<Child>) -> Self {
        let slots: VecDeque<_> =
            at.filled.iter().map(|filled| filled.then(|| upcoming.pop_front()).flatten()).collect();
        let room = turns.cycle.saturating_sub(slots.len());
        let mut stage = Self { input, open, turns, slots, room, turn: 0, taken: 0, upcoming };
        stage.move_to(at.turn);
        Self { taken: at.taken.min(turns.block - 1), ..stage }
    }

    fn next_child(&mut self, pull: &mut Pull<'_>) -> Result<Option<Child>> {
        while self.upcoming.len() <= self.turns.early
            && let Some(element) = self.input.next(pull, 1)?
        {
            match (self.open)(&element) {
                Ok(input) => self.upcoming.push_back((element.recipe(), input)),
                Err(error) => {
                    self.input.put_back(element);
                    return Err(error);
                }
            }
        }
        Ok(self.upcoming.pop_front())
    }

    #[inline]
    fn move_to(&mut self, slot: usize) {
        if slot == self.slots.len() && self.room > 0 {
            self.slots.push_back(None);
            self.room -= 1;
        }
        (self.turn, self.taken) = (if slot < self.slots.len() { slot } else { 0 }, 0);
    }
}

impl Stage for Interleave {
    fn next(&mut self, pull: &mut Pull<'_>, most: usize) -> Result<Option<Element>> {
        loop {
            let alone = self.slots.len() == 1 && self.room == 0;
            let Some(slot) = self.slots.get_mut(self.turn) else { return Ok(None) };
            let Some((_, child)) = slot else {
                self.slots[self.turn] = self.next_child(pull)?;
                if self.slots[self.turn].is_none() {
                    self.slots.remove(self.turn);
                    self.room = 0;
                    self.move_to(self.turn);
                }
                continue;
            };
            let element = child.next(pull, if alone { most } else { most.min(self.turns.block - self.taken) })?;
            match &element {
                Some(element) => self.taken += element.count(),
                None => (*slot, self.taken) = (None, self.turns.block),
            }
            if self.taken >= self.turns.block {
                self.move_to(self.turn + 1);
            }
            if element.is_some() {
                return Ok(element);
            }
        }
    }

    fn save(&self) -> State {
        let filled = self.slots.iter().map(Option::is_some).collect();
        let children = || self.slots.iter().flatten().chain(&self.upcoming);
        let inputs = std::iter::once(&self.input).chain(children().map(|(_, input)| input)).map(Input::save);
        let position = state::Interleave { turn: self.turn, taken: self.taken, filled };
        State::new(position, inputs).holding(children().map(|(recipe, _)| recipe.clone()))
    }
}
