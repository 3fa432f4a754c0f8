//! Stages that decide what goes into a batch. Filling its arrays is [`crate::pipeline::Work`].

use std::collections::BTreeMap;

use super::{Element, Input, Pull, Resume, Stage, State};
use crate::Result;
use crate::pipeline::element::Recipe;
use crate::pipeline::plan::Classify;

pub struct Batch {
    input: Input,
    size: usize,
    drop_remainder: bool,
    items: Vec<Element>,
    count: usize,
}

impl Batch {
    pub fn new(input: Input, size: usize, drop_remainder: bool, from: Resume<'_>) -> Self {
        Self { input, size, drop_remainder, count: from.held.len(), items: from.held }
    }
}

impl Stage for Batch {
    fn next(&mut self, pull: &mut Pull<'_>, _: usize) -> Result<Option<Element>> {
        while self.count < self.size {
            match self.input.next_before_fault(pull, self.size - self.count)? {
                Some(element) => {
                    self.count += element.count();
                    self.items.push(element);
                }
                None if self.drop_remainder || self.count == 0 => return self.input.end(),
                None => break,
            }
        }
        let next = Vec::with_capacity(self.items.len());
        self.count = 0;
        Ok(Some(Element::List(std::mem::replace(&mut self.items, next))))
    }

    fn save(&self) -> State {
        State::of(&[], [&self.input]).holding(&self.items)
    }
}

/// A batch leaves when its bucket is full. Leftovers follow in the order of their buckets.
pub struct Bucket {
    input: Input,
    classify: Classify,
    drop_remainder: bool,
    buckets: BTreeMap<i64, Vec<Element>>,
    /// Pulled but not yet classified.
    pending: Option<Element>,
}

impl Bucket {
    pub fn new(input: Input, classify: Classify, drop_remainder: bool, from: Resume<'_>) -> Self {
        let mut held = from.held.into_iter();
        let items = |element| if let Element::List(items) = element { items } else { Vec::new() };
        let buckets = from.numbers.iter().zip(&mut held).map(|(&key, element)| (key as i64, items(element))).collect();
        Self { input, classify, drop_remainder, buckets, pending: held.next() }
    }
}

impl Stage for Bucket {
    fn next(&mut self, pull: &mut Pull<'_>, _: usize) -> Result<Option<Element>> {
        loop {
            if self.pending.is_none() {
                self.pending = self.input.next_before_fault(pull, 1)?;
            }
            let Some(element) = &self.pending else { break };
            element.refuse_hole("bucketing")?;
            let (key, size) = (self.classify)(element)?;
            let bucket = self.buckets.entry(key).or_default();
            bucket.extend(self.pending.take().map(Element::detached));
            if bucket.len() >= size {
                return Ok(self.buckets.remove(&key).map(Element::List));
            }
        }
        match self.buckets.pop_first() {
            Some((_, items)) if !self.drop_remainder => Ok(Some(Element::List(items))),
            _ => self.input.end(),
        }
    }

    fn save(&self) -> State {
        let keys: Vec<u64> = self.buckets.keys().map(|&key| key as u64).collect();
        let buckets = self.buckets.values().map(|items| Recipe::List(items.iter().map(Element::recipe).collect()));
        State {
            held: buckets.chain(self.pending.iter().map(Element::recipe)).collect(),
            ..State::of(&keys, [&self.input])
        }
    }
}
