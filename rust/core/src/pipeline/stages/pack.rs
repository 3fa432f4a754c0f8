//! Decides which elements share a packed row. Filling it is [`crate::pipeline::Work`].

use std::collections::VecDeque;
use std::sync::Arc;

use crate::pipeline::element::Element;
use crate::pipeline::event::Event;
use crate::pipeline::packing::{Lengths, Packable};
use crate::pipeline::stage::{Input, Pull, Stage};
use crate::pipeline::state::{self, State, mismatch};
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct Fitting {
    /// Whether elements are joined in order, and cut where rows end.
    pub split: bool,
    pub truncate: bool,
    pub open_rows: usize,
    /// Whether an element that cannot be packed is dropped.
    pub skips: bool,
}

struct OpenRow {
    elements: Vec<Element>,
    /// How many items of the first element have gone with an earlier row.
    offset: usize,
    used: Lengths,
}

impl OpenRow {
    fn add(&mut self, element: Element, lengths: &[usize]) {
        self.used.iter_mut().zip(lengths).for_each(|(used, length)| *used += length);
        self.elements.push(element);
    }

    fn starting_with(element: Element, offset: usize, lengths: &[usize]) -> Self {
        let mut elements = Vec::with_capacity(8);
        elements.push(element);
        Self { elements, offset, used: lengths.iter().map(|length| length - offset).collect() }
    }

    fn closed(mut self) -> Element {
        self.elements.insert(0, Element::Number { value: self.offset as u64, stamp: 0 });
        Element::List(self.elements)
    }
}

pub struct Pack {
    input: Input,
    fitting: Fitting,
    /// Oldest first.
    rows: VecDeque<OpenRow>,
}

impl Pack {
    pub fn new(input: Input, fitting: Fitting, at: state::Pack, held: Vec<Element>) -> Result<Self> {
        let (mut stage, mut held) = (Self { input, fitting, rows: VecDeque::new() }, held.into_iter());
        for size in at.sizes {
            let first = held.next().ok_or_else(mismatch)?;
            let lengths = Some(stage.measure(&first)?).filter(|all| all.iter().all(|&length| length >= at.offset));
            let mut row = OpenRow::starting_with(first, at.offset, &lengths.ok_or_else(mismatch)?);
            for element in held.by_ref().take(size.saturating_sub(1)) {
                let lengths = stage.measure(&element)?;
                row.add(element, &lengths);
            }
            stage.rows.push_back(row);
        }
        Ok(stage)
    }

    /// How much room the element takes under each key.
    fn measure(&self, element: &Element) -> Result<Lengths> {
        let (packing, mut lengths) = (&Packable::of(element)?.packing, Packable::of(element)?.lengths()?);
        if lengths.iter().all(|&length| length == 0) {
            return Ok(lengths);
        }
        if self
            .rows
            .front()
            .is_some_and(|row| !Packable::of(&row.elements[0]).is_ok_and(|own| Arc::ptr_eq(&own.packing, packing)))
        {
            return Err(Error::invalid("pack needs elements that are alike in their keys, dtypes and ranks"));
        }
        if self.fitting.split && lengths.iter().any(|&length| length != lengths[0]) {
            return Err(Error::invalid(format!(
                "with split=True an element's lists must be equally long, found {lengths:?}"
            )));
        }
        for (length, key) in lengths.iter_mut().zip(&packing.keys).filter(|_| !self.fitting.split) {
            if *length > key.length && !self.fitting.truncate {
                let reason = format!("a list of {length} does not fit a row of {}", key.length);
                return Err(Error::invalid(reason)
                    .with_advice("pass truncate=True or split=True")
                    .in_feature(key.name.as_bytes()));
            }
            *length = key.length.min(*length);
        }
        Ok(lengths)
    }

    /// Gives the row that has had to leave, if one has.
    fn place(&mut self, element: Element, lengths: &[usize]) -> Result<Option<OpenRow>> {
        let keys = &Packable::of(&element)?.packing.keys;
        let fits = |row: &OpenRow| (0..keys.len()).all(|key| row.used[key] + lengths[key] <= keys[key].length);
        match self.rows.iter().position(|row| self.fitting.split || fits(row)) {
            Some(place) => self.rows[place].add(element, lengths),
            None => self.rows.push_back(OpenRow::starting_with(element, 0, lengths)),
        }
        Ok((self.rows.len() > self.fitting.open_rows).then(|| self.rows.pop_front()).flatten())
    }

    /// Under `split`, the open row if it is full. What is left of its last element starts the next.
    fn cut(&mut self) -> Result<Option<OpenRow>> {
        let Some(row) = self.rows.front().filter(|_| self.fitting.split) else { return Ok(None) };
        let last = &row.elements[row.elements.len() - 1];
        let Some(left) = row.used[0].checked_sub(Packable::of(last)?.packing.keys[0].length) else { return Ok(None) };
        if left > 0 {
            let lengths = Packable::of(last)?.lengths()?;
            let offset = lengths[0].checked_sub(left).ok_or_else(mismatch)?;
            self.rows.push_back(OpenRow::starting_with(last.clone(), offset, &lengths));
        }
        Ok(self.rows.pop_front())
    }
}

impl Stage for Pack {
    fn next(&mut self, pull: &mut Pull<'_>, _: usize) -> Result<Option<Element>> {
        loop {
            if let Some(row) = self.cut()? {
                return Ok(Some(row.closed()));
            }
            let Some(element) = self.input.next_before_fault(pull, 1)? else {
                return self.rows.pop_front().map_or_else(|| self.input.end(), |row| Ok(Some(row.closed())));
            };
            element.refuse_hole("pack")?;
            match self.measure(&element).map_err(|error| Event::rejection(&element.recipe(), error, self.fitting.skips))
            {
                Ok(lengths) if lengths.iter().any(|&length| length > 0) => {
                    if let Some(row) = self.place(element, &lengths)? {
                        return Ok(Some(row.closed()));
                    }
                }
                Err(Event::Failed(error)) => {
                    self.input.put_back(element);
                    return Err(error);
                }
                Err(Event::Dropped(skipped)) => pull.skipped.extend(skipped),
                _ => pull.host.poll()?,
            }
        }
    }

    fn save(&self) -> State {
        let sizes = self.rows.iter().map(|row| row.elements.len()).collect();
        let position = state::Pack { sizes, offset: self.rows.front().map_or(0, |row| row.offset) };
        let held = self.rows.iter().flat_map(|row| &row.elements).map(Element::recipe);
        State::new(position, [self.input.save()]).holding(held)
    }
}
