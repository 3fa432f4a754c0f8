//! The description of a pipeline that the host has lowered, and a way to walk it.

use std::sync::{Arc, Weak};

use super::element::Element;
use super::parsed::Foreign;
use super::recipe::{Producer, Scope};
use super::stages::{CacheStore, Classify, Fitting, Order, Remainder};
use super::state::mismatch;
use super::work::{Job, Work};
use crate::Result;
use crate::records::{Access, Files, Index, Member};

pub type Plan = Arc<Node>;

/// Gives the plan that an element stands for, and describes it if asked to.
pub type Expand = Box<dyn Fn(&Element, bool) -> Result<Inner> + Send + Sync>;

pub struct Inner {
    pub plan: Plan,
    /// What a saved state must agree with, if the user's code has made the plan.
    pub description: Option<String>,
}

/// A count of `u64::MAX` is endless.
pub enum Node {
    Range {
        count: u64,
    },
    /// One number: the epoch.
    Epoch,
    /// Those of one element, which is a [`super::parts::Whole`] or a value of the host's.
    Rows {
        whole: Foreign,
        count: u64,
    },
    Files {
        files: Arc<Files>,
        cycle: usize,
        access: Access,
    },
    /// With `checked`, each record is read at once, so that a damaged one is dropped before any stage counts it.
    Indexed {
        index: Arc<Index>,
        order: Order,
        checked: bool,
    },
    /// Passes over `skip` elements, then keeps `block` of every `period`, and ends after `take`.
    Slice {
        input: Plan,
        skip: u64,
        block: u64,
        period: u64,
        take: u64,
    },
    /// Fails unless its input has `count` elements.
    Counted {
        input: Plan,
        count: u64,
    },
    /// An endless one ends at an empty pass: the first of all, or one that follows `patience` empty ones.
    Repeat {
        input: Plan,
        count: u64,
        patience: u32,
    },
    Shuffle {
        input: Plan,
        size: usize,
        seed: u64,
        reshuffle: bool,
    },
    Batch {
        input: Plan,
        size: usize,
        drop_remainder: bool,
    },
    Bucket {
        input: Plan,
        classify: Classify,
        drop_remainder: bool,
    },
    Pack {
        input: Plan,
        fitting: Fitting,
    },
    Interleave {
        input: Plan,
        expand: Expand,
        cycle: usize,
        block: usize,
    },
    /// Deals runs of `block`. With `tell`, each element is paired with 1 if it is padding and 0 if not.
    Distribute {
        input: Plan,
        block: u64,
        rank: u64,
        world: u64,
        remainder: Remainder,
        tell: bool,
    },
    /// Weak, since cached records point back to their plan.
    Cache {
        input: Plan,
        store: Weak<CacheStore>,
    },
    Concatenate {
        inputs: Vec<Plan>,
    },
    /// An element that is skipped in an input that is `paired` takes its partners with it.
    Zip {
        inputs: Vec<Plan>,
        paired: Vec<bool>,
    },
    Sample {
        inputs: Vec<Plan>,
        weights: Vec<f64>,
        seed: u64,
        reshuffle: bool,
        stop_on_empty: bool,
    },
    /// Does `work` on the pulling thread.
    Map {
        input: Plan,
        work: Arc<Work>,
    },
    /// Does `work` ahead of time. With `background`, a thread of its own pulls the input.
    Ahead {
        input: Plan,
        work: Arc<Work>,
        background: bool,
    },
}

impl Node {
    pub fn inputs(&self) -> &[Plan] {
        use Node::*;
        match self {
            Range { .. } | Epoch | Rows { .. } | Files { .. } | Indexed { .. } => &[],
            Concatenate { inputs } | Zip { inputs, .. } | Sample { inputs, .. } => inputs,
            Slice { input, .. } | Repeat { input, .. } | Shuffle { input, .. } | Batch { input, .. } => {
                std::slice::from_ref(input)
            }
            Bucket { input, .. } | Interleave { input, .. } | Distribute { input, .. } | Counted { input, .. } => {
                std::slice::from_ref(input)
            }
            Cache { input, .. } | Map { input, .. } | Ahead { input, .. } | Pack { input, .. } => {
                std::slice::from_ref(input)
            }
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Range { .. } | Self::Epoch => "range",
            Self::Rows { .. } => "rows",
            Self::Files { .. } => "read",
            Self::Indexed { .. } => "index",
            Self::Slice { .. } | Self::Counted { .. } => "slice",
            Self::Repeat { .. } => "repeat",
            Self::Shuffle { .. } => "shuffle",
            Self::Batch { .. } => "batch",
            Self::Bucket { .. } => "bucket",
            Self::Pack { .. } => "pack",
            Self::Interleave { .. } => "interleave",
            Self::Distribute { .. } => "distribute",
            Self::Cache { .. } => "cache",
            Self::Concatenate { .. } => "concatenate",
            Self::Zip { .. } => "zip",
            Self::Sample { .. } => "sample",
            Self::Map { work, .. } | Self::Ahead { work, .. } => work.kind(),
        }
    }

    /// How many sources it has. Plans share a cache, so each counts as one, and what fills it is numbered apart.
    fn sources(&self) -> u64 {
        match self {
            Self::Range { .. } | Self::Epoch | Self::Rows { .. } => 1,
            Self::Files { .. } | Self::Indexed { .. } | Self::Cache { .. } => 1,
            _ => self.inputs().iter().map(|input| self.sources_in(input)).sum(),
        }
    }

    fn sources_in(&self, input: &Self) -> u64 {
        // The numbers of `enumerate` leave its elements as they were.
        if matches!((self, input), (Self::Zip { .. }, Self::Range { .. })) { 0 } else { input.sources() }
    }
}

/// A node, and where it stands.
#[derive(Clone)]
pub struct Cursor {
    pub node: Plan,
    pub producer: Arc<Producer>,
}

impl Cursor {
    pub fn root(plan: &Plan) -> Self {
        Self::keyed(plan, 0)
    }

    pub fn keyed(plan: &Plan, key: u64) -> Self {
        Self::top_of(Scope::root(key), plan)
    }

    fn top_of(scope: Arc<Scope>, plan: &Plan) -> Self {
        Self { node: Arc::clone(plan), producer: Producer::new(scope, 0..plan.sources()) }
    }

    pub fn inputs(&self) -> Vec<Self> {
        let Producer { scope, sources, .. } = &*self.producer;
        match &*self.node {
            Node::Cache { input, store } => {
                vec![Self::top_of(scope.for_cache(sources.start, store.as_ptr().addr()), input)]
            }
            node if node.inputs().len() == 1 => vec![Self { node: Arc::clone(&node.inputs()[0]), ..self.clone() }],
            node => {
                let mut end = sources.start;
                let place = |input: &Plan| {
                    let start = end;
                    end += node.sources_in(input);
                    Self { node: Arc::clone(input), producer: Producer::new(Arc::clone(scope), start..end) }
                };
                node.inputs().iter().map(place).collect()
            }
        }
    }

    /// The first input.
    pub fn input(&self) -> Result<Self> {
        self.inputs().into_iter().next().ok_or_else(mismatch)
    }

    /// The plan that this interleave makes of `element`, and with `describe`, the host's words for it.
    pub fn open(&self, element: &Element, describe: bool) -> Result<(Self, Option<String>)> {
        let Node::Interleave { expand, .. } = &*self.node else { return Err(mismatch()) };
        element.refuse_hole("interleave or unbatch")?;
        let Inner { plan, description } = expand(element, describe)?;
        Ok((Self::top_of(self.producer.scope.for_element(element.recipe()), &plan), description))
    }

    /// The file of this number, if this is a source of records.
    pub fn member(&self, number: usize) -> Result<Arc<Member>> {
        let files = match &*self.node {
            Node::Files { files, .. } => files,
            Node::Indexed { index, .. } => &index.files,
            _ => return Err(mismatch()),
        };
        self.producer.member(files, number).ok_or_else(mismatch)
    }

    /// The work of a node that has some.
    pub fn job(&self) -> Option<Job> {
        let (Node::Map { work, .. } | Node::Ahead { work, .. }) = &*self.node else { return None };
        Some(Job { work: Arc::clone(work), producer: Arc::clone(&self.producer) })
    }

    /// This node and those below it that are not inside a cache, parents first.
    pub fn outside_caches(&self) -> Vec<Self> {
        let (mut found, mut waiting) = (Vec::new(), vec![self.clone()]);
        while let Some(cursor) = waiting.pop() {
            if !matches!(*cursor.node, Node::Cache { .. }) {
                waiting.extend(cursor.inputs().into_iter().rev());
            }
            found.push(cursor);
        }
        found
    }

    pub fn interleaves(&self) -> Vec<Self> {
        self.outside_caches().into_iter().filter(|cursor| matches!(*cursor.node, Node::Interleave { .. })).collect()
    }
}
