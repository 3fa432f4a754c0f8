//! The description of a pipeline, and how its stages are made from it.

use std::sync::{Arc, Weak};

use super::element::{Element, Foreign, Recipe};
use super::read::Index;
use super::stage::{Input, Resume};
use super::stages::{self, CacheStore};
use super::work::Work;
use super::workers::Workers;
use crate::Result;
use crate::random::{apart, mix};
use crate::source::{ReadOptions, Storage};

pub type Plan = Arc<Node>;

/// The host's function of one element.
pub type Function = Box<dyn Fn(&Element) -> Result<Reply> + Send + Sync>;
/// Gives the plan that an element stands for.
pub type Expand = Box<dyn Fn(&Element) -> Result<Plan> + Send + Sync>;
/// Gives an element's bucket, and how many elements fill that bucket.
pub type Classify = Arc<dyn Fn(&Element) -> Result<(i64, usize)> + Send + Sync>;

pub enum Reply {
    Value(Foreign),
    Keep,
    Drop,
    End,
}

pub struct Files {
    pub storages: Vec<Arc<dyn Storage>>,
    pub options: ReadOptions,
}

/// How much a reader does to a record before it hands it on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Reads and checks it.
    Checked,
    /// Leaves a large one in its file, for the parser to read.
    Deferred,
    /// Only finds it. The file must be plain.
    Positions,
}

/// The order in which an index gives out its records.
#[derive(Clone, Copy)]
pub enum Order {
    /// As [`Node::Files`] would.
    Files { cycle: usize },
    /// Such that dealing them to `hands` in turn gives each hand one contiguous range.
    Dealt { hands: u64 },
    /// A permutation of runs of `block` records. With `reshuffle`, it is new each epoch.
    Shuffled { seed: u64, block: u64, reshuffle: bool },
}

/// What becomes of a last round that does not reach every rank.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remainder {
    Drop,
    Pad,
    Uneven,
}

/// A count of `u64::MAX` is endless.
pub enum Node {
    Range {
        count: u64,
    },
    /// One number: the epoch.
    Epoch,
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
    Repeat {
        input: Plan,
        count: u64,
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
    Interleave {
        input: Plan,
        expand: Expand,
        cycle: usize,
        block: usize,
    },
    /// With `tell`, each element is paired with 1 if it is padding and 0 if not.
    Distribute {
        input: Plan,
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
        work: Work,
    },
    /// Does `work` ahead of time. With `background`, a thread of its own pulls the input.
    Ahead {
        input: Plan,
        work: Work,
        background: bool,
    },
}

impl Node {
    pub fn inputs(&self) -> &[Plan] {
        use Node::*;
        match self {
            Range { .. } | Epoch | Files { .. } | Indexed { .. } => &[],
            Concatenate { inputs } | Zip { inputs, .. } | Sample { inputs, .. } => inputs,
            Slice { input, .. } | Repeat { input, .. } | Shuffle { input, .. } | Batch { input, .. } => {
                std::slice::from_ref(input)
            }
            Bucket { input, .. } | Interleave { input, .. } | Distribute { input, .. } => std::slice::from_ref(input),
            Cache { input, .. } | Map { input, .. } | Ahead { input, .. } => std::slice::from_ref(input),
        }
    }

    pub fn files(&self) -> Option<&Files> {
        match self {
            Self::Files { files, .. } => Some(files),
            Self::Indexed { index, .. } => Some(&index.files),
            _ => None,
        }
    }

    /// Adds to `count` the sources that come before `node`, and tells whether it is in this plan. Plans share a cache,
    /// so inside one, where it stands must not matter, and the count starts anew.
    fn count_sources_before(&self, node: &Self, count: &mut u64) -> bool {
        match self {
            _ if std::ptr::eq(self, node) => return true,
            Self::Range { .. } | Self::Epoch | Self::Files { .. } | Self::Indexed { .. } => {}
            Self::Cache { input, .. } => {
                let mut inside = 0;
                if input.count_sources_before(node, &mut inside) {
                    *count = inside;
                    return true;
                }
            }
            // The numbers of `enumerate` leave its elements as they were.
            Self::Zip { inputs, .. } if inputs.first().is_some_and(|first| matches!(**first, Self::Range { .. })) => {
                return inputs[1..].iter().any(|input| input.count_sources_before(node, count));
            }
            _ => return self.inputs().iter().any(|input| input.count_sources_before(node, count)),
        }
        *count += 1;
        false
    }
}

/// The root plan, or one that an interleaving stage got for an element.
pub struct Scope {
    pub plan: Plan,
    pub parent: Option<(Arc<Site>, Recipe)>,
    /// Keeps the randomness of one scope apart from another's.
    pub salt: u64,
    /// Keeps it apart from that of a scope that another source's element opened.
    pub source: u64,
}

/// A node in its scope.
pub struct Site {
    pub scope: Arc<Scope>,
    pub node: Plan,
    /// Keeps the randomness of each input of a plan apart. It is 0 for the first.
    pub source: u64,
}

impl Site {
    pub fn root(plan: &Plan) -> Arc<Self> {
        Self::new(&Arc::new(Scope { plan: Arc::clone(plan), parent: None, salt: 0, source: 0 }), plan)
    }

    pub fn new(scope: &Arc<Scope>, node: &Plan) -> Arc<Self> {
        let mut before = 0;
        scope.plan.count_sources_before(node, &mut before);
        let source = scope.source.wrapping_add(apart(before));
        Arc::new(Self { scope: Arc::clone(scope), node: Arc::clone(node), source })
    }

    /// The scope that this interleaving site opens for `element`.
    pub fn open(self: &Arc<Self>, element: &Element) -> Result<Arc<Scope>> {
        let Node::Interleave { expand, .. } = &*self.node else { return Err(super::saved::mismatch()) };
        element.refuse_hole("interleave or unbatch")?;
        let recipe = element.recipe();
        let key = recipe.order_key();
        let (salt, source) = (mix(self.scope.salt, key), recipe.identity() ^ key);
        Ok(Arc::new(Scope { plan: expand(element)?, parent: Some((Arc::clone(self), recipe)), salt, source }))
    }
}

/// What a stage is made in.
#[derive(Clone)]
pub struct Context {
    pub scope: Arc<Scope>,
    pub workers: Arc<Workers>,
    pub epoch: u64,
    /// How many readers share the memory for reading ahead.
    pub width: usize,
    /// Whether an element that is skipped leaves a hole.
    pub paired: bool,
}

impl Context {
    pub fn root(plan: &Plan, epoch: u64, workers: Arc<Workers>) -> Self {
        Self { scope: Arc::clone(&Site::root(plan).scope), workers, epoch, width: 1, paired: false }
    }

    pub fn site(&self, node: &Plan) -> Arc<Site> {
        Site::new(&self.scope, node)
    }

    /// For each of `count` inputs that run side by side.
    pub fn shared_by(&self, count: usize) -> Self {
        Self { width: self.width.saturating_mul(count.max(1)), ..self.clone() }
    }

    /// The key of a stage's random stream.
    pub fn key(&self, seed: u64, reshuffle: bool) -> u64 {
        mix(seed, if reshuffle { self.epoch } else { 0 })
    }

    pub fn build(&self, node: &Plan, mut from: Resume<'_>) -> Result<Input> {
        use stages::*;
        let mut build = |input: &Plan| self.build(input, from.input());
        Ok(match &**node {
            Node::Range { count } => Input::new(Range::new(*count, mix(self.scope.salt, self.epoch), &from)),
            Node::Epoch => Input::new(Range::new(1, self.scope.salt, &from).starting_at(self.epoch)),
            Node::Files { cycle, access, .. } => Input::new(super::read::files(self, node, *cycle, *access, from)?),
            Node::Indexed { index, order, checked } => super::read::indexed(self, node, index, *order, *checked, from)?,
            Node::Slice { input, skip, block, period, take } => {
                Input::new(Slice::new(build(input)?, *skip, *block, *period, *take, &from))
            }
            Node::Repeat { input, count } => Input::new(Sequence::repeat(self, input, *count, from)?),
            Node::Concatenate { inputs } => Input::new(Sequence::concatenate(self, inputs, from)?),
            Node::Shuffle { input, size, seed, reshuffle } => {
                Input::new(Shuffle::new(build(input)?, *size, self.key(*seed, *reshuffle), self.width, from))
            }
            Node::Batch { input, size, drop_remainder } => {
                Input::new(Batch::new(build(input)?, *size, *drop_remainder, from))
            }
            Node::Bucket { input, classify, drop_remainder } => {
                Input::new(Bucket::new(build(input)?, Arc::clone(classify), *drop_remainder, from))
            }
            Node::Interleave { input, cycle, block, .. } => {
                let (context, site) = (self.shared_by(*cycle), self.site(node));
                let open = move |element: &Element, from: Resume<'_>| {
                    let scope = site.open(element)?;
                    Self { scope: Arc::clone(&scope), ..context.clone() }.build(&scope.plan, from)
                };
                Input::new(Interleave::new(build(input)?, Box::new(open), *cycle, *block, 0, from)?)
            }
            Node::Distribute { input, rank, world, remainder, tell } => {
                Input::new(Distribute::new(build(input)?, *rank, *world, *remainder, *tell, from))
            }
            Node::Cache { input, store } => {
                Input::new(Cache::new(self, node, input, store.upgrade().unwrap_or_default(), &from)?)
            }
            Node::Zip { inputs, paired } => {
                let build = |(input, &paired)| Self { paired, ..self.clone() }.build(input, from.input());
                Input::new(Zip::new(inputs.iter().zip(paired).map(build).collect::<Result<_>>()?, self.paired, from))
            }
            Node::Sample { inputs, weights, seed, reshuffle, stop_on_empty } => {
                let shared = self.shared_by(inputs.len());
                let inputs = inputs.iter().map(|input| shared.build(input, from.input())).collect::<Result<_>>()?;
                Input::new(Sample::new(inputs, weights, self.key(*seed, *reshuffle), *stop_on_empty, &from))
            }
            Node::Map { input, .. } => Input::new(Map::new(build(input)?, self.site(node), self.paired, from)),
            Node::Ahead { input, background, .. } => {
                Input::new(Ahead::new(build(input)?, self, node, *background, &from)?)
            }
        })
    }
}
