//! Keeps the elements of the first complete pass in memory.

use std::sync::{Arc, OnceLock};

use crate::Result;
use crate::pipeline::element::Element;
use crate::pipeline::stage::{Input, Pull, Stage};
use crate::pipeline::state::{self, State};
use crate::runtime::Host;

pub type CacheStore = OnceLock<Vec<Element>>;

pub struct Cache {
    store: Arc<CacheStore>,
    /// Absent if the store was complete at the start.
    input: Option<Input>,
    gathered: Vec<Element>,
    position: usize,
    /// Keeps the randomness of this pass, and of this input of the plan, apart.
    stamp: u64,
}

impl Cache {
    pub fn new(
        input: Option<Input>,
        store: Arc<CacheStore>,
        stamp: u64,
        at: state::Cache,
        host: &dyn Host,
    ) -> Result<Self> {
        let mut cache = Self { store, input, gathered: Vec::new(), position: 0, stamp };
        let mut pull = Pull { host, skipped: &mut Vec::new() };
        while (cache.position as u64) < at.given && cache.next(&mut pull, 1)?.is_some() {}
        Ok(cache)
    }
}

impl Stage for Cache {
    fn next(&mut self, pull: &mut Pull<'_>, _: usize) -> Result<Option<Element>> {
        let element = match &mut self.input {
            None => self.store.get().and_then(|elements| elements.get(self.position)).cloned(),
            Some(input) => {
                let element = input.next(pull, 1)?.map(Element::detached);
                match &element {
                    Some(element) => self.gathered.push(element.clone()),
                    None => drop(self.store.set(std::mem::take(&mut self.gathered))),
                }
                element
            }
        };
        self.position += usize::from(element.is_some());
        Ok(element.map(|element| element.again_in(self.stamp)))
    }

    fn save(&self) -> State {
        State::new(state::Cache { given: self.position as u64 }, [])
    }
}
