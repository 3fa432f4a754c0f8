//! TensorFlow's interleaving: slots are visited in turn, and finding an input's end uses up that visit.

use std::collections::VecDeque;

use crate::Result;
use crate::pipeline::element::Element;
use crate::pipeline::recipe::Recipe;
use crate::pipeline::stage::{Input, Pull, Stage};
use crate::pipeline::state::{self, State};
use crate::records::{Early, Picked};

pub type Open = Box<dyn Fn(&Element) -> Result<Input> + Send>;
/// An inner input, and the element that it was opened for.
type Child = (Recipe, Input);

pub struct Turns {
    pub cycle: usize,
    pub block: usize,
    pub early: Early,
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
        let taken = at.taken.min(turns.block - 1);
        let mut stage = Self { input, open, turns, slots, room, turn: 0, taken: 0, upcoming };
        stage.move_to(at.turn);
        Self { taken, ..stage }
    }

    fn next_child(&mut self, pull: &mut Pull<'_>) -> Result<Option<Child>> {
        while self.upcoming.len() <= self.turns.early.files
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
        self.turns.early.grow();
        Ok(self.upcoming.pop_front())
    }

    fn read_across(&mut self, mut room: usize) {
        for (_, child) in self.slots.iter_mut().flatten().chain(&mut self.upcoming) {
            if room > 0 {
                room = room.saturating_sub(child.read_ahead(room));
            }
        }
    }

    fn is_alone(&self) -> bool {
        self.slots.len() == 1 && self.room == 0
    }

    /// As many whole rounds as every slot has at hand, as one run.
    fn weave(&mut self, pull: &mut Pull<'_>, most: usize) -> Result<Option<Element>> {
        let (block, at_hand) = (self.turns.block, |slot: &Option<Child>| slot.as_ref().map_or(0, |it| it.1.at_hand()));
        let rounds = self.slots.iter().map(at_hand).fold(most / self.slots.len(), usize::min) / block;
        if rounds < 2 {
            return Ok(None);
        }
        let mut parts = Vec::with_capacity(self.slots.len());
        for (_, child) in self.slots.iter_mut().flatten() {
            parts.extend(child.next(pull, rounds * block)?.and_then(Element::into_picked));
        }
        Ok(Some(Element::Picked(Picked::woven(parts, block as u64))))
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
        let starts_round = (self.turn, self.taken, self.room) == (0, 0, 0) && self.slots.len() > 1;
        if most > 1
            && starts_round
            && let Some(run) = self.weave(pull, most)?
        {
            return Ok(Some(run));
        }
        loop {
            let alone = self.is_alone();
            if let Some(room) = self.turns.early.bytes.filter(|_| alone && self.at_hand() == 0) {
                self.read_across(room);
            }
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

    fn at_hand(&self) -> usize {
        self.slots.front().filter(|_| self.is_alone()).and_then(Option::as_ref).map_or(0, |(_, child)| child.at_hand())
    }

    fn save(&self) -> State {
        let filled = self.slots.iter().map(Option::is_some).collect();
        let children = || self.slots.iter().flatten().chain(&self.upcoming);
        let inputs = std::iter::once(&self.input).chain(children().map(|(_, input)| input)).map(Input::save);
        let position = state::Interleave { turn: self.turn, taken: self.taken, filled };
        State::new(position, inputs).holding(children().map(|(recipe, _)| recipe.clone()))
    }
}
