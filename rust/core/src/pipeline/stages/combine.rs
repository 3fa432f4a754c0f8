//! Stages with several inputs at once: `zip` and `sample_from_datasets`.

use crate::Result;
use crate::pipeline::element::Element;
use crate::pipeline::stage::{Input, Pull, Stage};
use crate::pipeline::state::{self, State};
use crate::random::{mix, unit};

pub struct Zip {
    inputs: Vec<Input>,
    items: Vec<Element>,
    /// Whether this is itself an input of a `zip`.
    paired: bool,
}

impl Zip {
    pub fn new(inputs: Vec<Input>, paired: bool, _: state::Zip, items: Vec<Element>) -> Self {
        Self { inputs, items, paired }
    }
}

impl Stage for Zip {
    fn next(&mut self, pull: &mut Pull<'_>, _: usize) -> Result<Option<Element>> {
        loop {
            while let Some(input) = self.inputs.get_mut(self.items.len()) {
                let Some(element) = input.next(pull, 1)? else {
                    self.items.clear();
                    return Ok(None);
                };
                self.items.push(element);
            }
            let element = Element::List(std::mem::take(&mut self.items));
            if self.paired || !element.has_hole() {
                return Ok(Some(element));
            }
            pull.host.poll()?;
        }
    }

    fn save(&self) -> State {
        State::new(state::Zip {}, self.inputs.iter().map(Input::save)).holding(self.items.iter().map(Element::recipe))
    }
}

pub struct Sample {
    inputs: Vec<Input>,
    /// Zero for an input that has ended.
    weights: Vec<f64>,
    key: u64,
    stop_on_empty: bool,
    draws: u64,
}

impl Sample {
    pub fn new(inputs: Vec<Input>, weights: &[f64], key: u64, stop_on_empty: bool, at: state::Sample) -> Self {
        let weights = weights
            .iter()
            .enumerate()
            .map(|(input, &weight)| if at.ended.get(input) == Some(&true) { 0.0 } else { weight });
        Self { inputs, weights: weights.collect(), key, stop_on_empty, draws: at.draws }
    }

    fn choose(&self) -> Option<usize> {
        let mut point = unit(mix(self.key, self.draws)) * self.weights.iter().sum::<f64>();
        let hit = self.weights.iter().position(|weight| {
            point -= weight;
            point < 0.0
        });
        hit.or_else(|| self.weights.iter().rposition(|&weight| weight > 0.0))
    }
}

impl Stage for Sample {
    fn next(&mut self, pull: &mut Pull<'_>, _: usize) -> Result<Option<Element>> {
        while let Some(chosen) = self.choose() {
            let element = self.inputs[chosen].next(pull, 1)?;
            self.draws += 1;
            match element {
                Some(_) => return Ok(element),
                None if self.stop_on_empty => self.weights.fill(0.0),
                None => self.weights[chosen] = 0.0,
            }
        }
        Ok(None)
    }

    fn save(&self) -> State {
        let ended = self.weights.iter().map(|&weight| weight == 0.0).collect();
        State::new(state::Sample { draws: self.draws, ended }, self.inputs.iter().map(Input::save))
    }
}
