//! The rows of one element. `unbatch` is an interleave of these.

use std::sync::Arc;

use crate::Result;
use crate::pipeline::element::Element;
use crate::pipeline::parsed::Foreign;
use crate::pipeline::parts::{Parts, Whole};
use crate::pipeline::plan::{Expand, Inner, Node};
use crate::pipeline::stage::{Pull, Stage};
use crate::pipeline::state::{self, State};
use crate::pipeline::work::{Role, Work};

pub struct Rows {
    rest: Parts,
    longest_run: usize,
}

impl Rows {
    pub fn new(mut all: Parts, at: state::Range) -> Self {
        all.rows.start = at.given.min(all.rows.end);
        Self { longest_run: all.arrays().map_or(usize::MAX, Whole::longest_run), rest: all }
    }
}

impl Stage for Rows {
    fn next(&mut self, _: &mut Pull<'_>, most: usize) -> Result<Option<Element>> {
        let count = most.min(self.longest_run).min(self.rest.count());
        let run = (count > 0).then(|| self.rest.split_front(count));
        Ok(run.map(|run| if most == 1 { Element::part(run) } else { Element::Parts(run) }))
    }

    fn save(&self) -> State {
        State::new(state::Range { given: self.rest.rows.start }, [])
    }
}

/// Takes apart elements that the core has made. With `skips`, one that has no rows to give is reported and dropped.
pub fn unbatching(levels: Vec<usize>, label: Foreign, skips: bool) -> Expand {
    Box::new(move |element, _| {
        let node = match Whole::of(element.parsed(), &levels, &label).map_err(|error| element.recipe().blame(error).0) {
            Ok(whole) => Node::Rows { count: whole.count as u64, whole: Arc::new(whole) },
            Err(error) if skips => {
                let function = Box::new(move |_: &Element| Err(error.clone()));
                let work = Arc::new(Work::Call { function, role: Role::Map, skip: true, threads: 0 });
                Node::Map { input: Arc::new(Node::Range { count: 1 }), work }
            }
            Err(error) => return Err(error),
        };
        Ok(Inner { plan: Arc::new(node), description: None })
    })
}
