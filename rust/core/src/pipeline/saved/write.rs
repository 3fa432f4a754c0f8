//! Turns the state of the running stages into a document.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::document::{self, Document, File, Item, Run, Source};
use crate::Result;
use crate::pipeline::plan::{Cursor, Node, Plan};
use crate::pipeline::recipe::{Parent, Producer, Recipe, Scope};
use crate::pipeline::state::{Since, State};

/// The first plan that an interleave has made in this pass.
pub struct FirstInner {
    pub interleave: Plan,
    pub element: Recipe,
    pub description: Option<String>,
}

pub fn dump(state: &State, root: &Cursor, first_inners: &[FirstInner]) -> Result<String> {
    let cache = |cursor: Cursor| match &*cursor.node {
        Node::Cache { store, .. } => Some((store.as_ptr().addr(), cursor.producer.sources.start)),
        _ => None,
    };
    let caches = root.outside_caches().into_iter().filter_map(cache).collect();
    let mut writer = Writer { caches, ..Writer::default() };
    writer.stage(state);
    for (interleave, cursor) in root.interleaves().into_iter().enumerate() {
        let first = first_inners.iter().find(|first| Arc::ptr_eq(&first.interleave, &cursor.node));
        if let Some(FirstInner { element, description: Some(description), .. }) = first {
            let (element, description) = (writer.item(element, &ANYWHERE), description.clone());
            writer.document.first_inners.push(document::FirstInner { interleave, element, description });
        }
    }
    writer.document.to_json()
}

/// The sources of the root plan that an element may have come from.
type Within = Range<u64>;
const ANYWHERE: Within = 0..u64::MAX;

#[derive(Default)]
struct Writer {
    document: Document,
    /// The store and the source number of each cache in the root plan.
    caches: Vec<(usize, u64)>,
    scopes: HashMap<(*const Scope, u64), usize>,
    files: HashMap<File, usize>,
}

impl Writer {
    fn stage(&mut self, state: &State) -> usize {
        let inputs = state.inputs.iter().map(|input| self.stage(input)).collect();
        let held = self.items(&state.held, &ANYWHERE);
        let since = state.since.iter().map(|since| match since {
            Since::Passed(count) => Since::Passed(*count),
            Since::PutBack(recipes) => Since::PutBack(self.items(recipes, &ANYWHERE)),
        });
        let stage = document::Stage { position: state.position.clone(), inputs, held, since: since.collect() };
        self.document.stages.push(stage);
        self.document.stages.len() - 1
    }

    fn items(&mut self, recipes: &[Recipe], within: &Within) -> Vec<Item> {
        Recipe::spread(recipes).map(|recipe| self.item(&recipe, within)).collect()
    }

    fn item(&mut self, recipe: &Recipe, within: &Within) -> Item {
        match recipe {
            Recipe::Records { origin, count, bytes, padding } => {
                let file = File { of: self.source(Producer::of(&origin.member), within), number: origin.member.number };
                let files = &mut self.document.files;
                let file = *self.files.entry(file).or_insert_with(|| {
                    files.push(file);
                    files.len() - 1
                });
                let (epoch, record, offset, count) = (origin.epoch, origin.ordinal, origin.offset, *count as u64);
                Item::Run(self.document.records.push(Run {
                    file,
                    epoch,
                    record,
                    offset,
                    count,
                    bytes: *bytes,
                    padding: *padding,
                }))
            }
            &Recipe::Number { value, stamp } => Item::Number { of: None, value, stamp },
            Recipe::Derived(step) => match &**step {
                &(ref producer, Recipe::Number { value, stamp }) => {
                    Item::Number { of: Some(self.source(producer, within)), value, stamp }
                }
                (producer, input) => {
                    self.item(input, if producer.scope.depth == 0 { &producer.sources } else { within })
                }
            },
            Recipe::List(items) => match self.items(items, within) {
                items if items.iter().any(|item| matches!(item, Item::Hole)) => Item::Hole,
                items => Item::List(items),
            },
            Recipe::Again(stamp, inner) => Item::Cached { stamp: *stamp, element: Box::new(self.item(inner, within)) },
            Recipe::Parts(..) => self.item(&recipe.row(0), within),
            Recipe::Hole => Item::Hole,
        }
    }

    fn source(&mut self, producer: &Producer, within: &Within) -> Source {
        Source { scope: self.scope(&producer.scope, within), source: producer.sources.start }
    }

    fn scope(&mut self, scope: &Arc<Scope>, within: &Within) -> usize {
        let key = (Arc::as_ptr(scope), within.start);
        let entry = match &scope.parent {
            Parent::None => return 0,
            _ if self.scopes.contains_key(&key) => return self.scopes[&key],
            Parent::Interleave { scope, element } => {
                document::Scope::Inner { parent: self.scope(scope, within), element: self.item(element, within) }
            }
            Parent::Cache { scope, source, store } => {
                // Another plan, or another branch of this one, may have filled the cache.
                let ours = self.caches.iter().find(|(own, source)| own == store && within.contains(source));
                let source = ours.filter(|_| scope.depth == 0).map_or(*source, |&(_, source)| source);
                document::Scope::Cache { parent: self.scope(scope, within), source }
            }
        };
        self.document.scopes.push(entry);
        self.scopes.insert(key, self.document.scopes.len());
        self.document.scopes.len()
    }
}
