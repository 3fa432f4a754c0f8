//! Stages that decide what goes into a batch. Filling its arrays is [`crate::pipeline::Work`].

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::Result;
use crate::pipeline::element::Element;
use crate::pipeline::stage::{Input, Pull, Stage};
use crate::pipeline::state::{self, State};

pub struct Batch {
    input: Input,
    size: usize,
    drop_remainder: bool,
    items: Vec<Element>,
    count: usize,
}

impl Batch {
    pub fn new(input: Input, size: usize, drop_remainder: bool, _: state::Batch, items: Vec<Element>) -> Self {
        Self { input, size, drop_remainder, count: items.len(), items }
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
                None if self.drop_remainder || self.count == 0 => {
                    // A state that held what is dropped would suit no other rank.
                    return self.input.end().inspect(|_| (self.items, self.count) = (Vec::new(), 0));
                }
                None => break,
            }
        }
        let next = Vec::with_capacity(self.items.len());
        self.count = 0;
        Ok(Some(Element::List(std::mem::replace(&mut self.items, next))))
    }

    fn save(&self) -> State {
        State::new(state::Batch {}, [self.input.save()]).holding(Element::recipes(self.items.iter()))
    }
}

/// Gives an element's bucket, and how many elements fill that bucket.
pub type Classify = Arc<dyn Fn(&Element) -> Result<(i64, usize)> + Send + Sync>;

/// A batch leaves when its bucket is full. Leftovers follow in the order of their buckets.
pub struct Bucket {
    input: Input,
    classify: Classify,
    drop_remainder: bool,
    buckets: BTreeMap<i64, Vec<Element>>,
}

impl Bucket {
    pub fn new(input: Input, classify: Classify, drop_remainder: bool, at: state::Bucket, held: Vec<Element>) -> Self {
        let mut held = held.into_iter();
        let buckets = at.keys.into_iter().zip(at.sizes).map(|(key, size)| (key, held.by_ref().take(size).collect()));
        Self { input, classify, drop_remainder, buckets: buckets.collect() }
    }
}

impl Stage for Bucket {
    fn next(&mut self, pull: &mut Pull<'_>, _: usize) -> Result<Option<Element>> {
        while let Some(element) = self.input.next_before_fault(pull, 1)? {
            let (key, size) = match element.refuse_hole("bucketing").and_then(|()| (self.classify)(&element)) {
                Ok(bucket) => bucket,
                Err(error) => {
                    self.input.put_back(element);
                    return Err(error);
                }
            };
            let bucket = self.buckets.entry(key).or_default();
            bucket.push(element.detached());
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
        let (keys, sizes) = self.buckets.iter().map(|(&key, items)| (key, items.len())).unzip();
        let held = self.buckets.values().flatten().map(Element::recipe);
        State::new(state::Bucket { keys, sizes }, [self.input.save()]).holding(held)
    }
}
