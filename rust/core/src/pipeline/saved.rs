//! A pipeline's state as JSON: positions, and recipes for the elements that stages hold. Never payloads.
//!
//! A site is `[scope, node]`: scope 0 is the root plan, scope n is the nth of `scopes`, and nodes are numbered in
//! preorder. Users store this format, so it may gain cases but not change any.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::element::{Element, Recipe};
use super::plan::{Context, Node, Plan, Scope, Site};
use super::records::{Data, Member, Origin, Records};
use super::stage::{Host, State};
use super::work::Event;
use crate::framing::{self, HEADER, OVERHEAD};
use crate::source::{self, Content, InOrder, Medium, Scanner};
use crate::{Error, Result};

type Place = (usize, usize);

#[derive(Default, Serialize, Deserialize)]
struct Document {
    /// The interleaving site that opened each scope, and the element that it was opened for.
    scopes: Vec<(Place, Item)>,
    /// The source site of each file, and its number there.
    files: Vec<(Place, usize)>,
    /// File, epoch, ordinal, offset, count, bytes, and 1 for padding.
    records: Vec<[u64; 7]>,
    root: Stage,
    /// Records that the root has given but the host has not yet taken.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    rest: Vec<Item>,
}

/// Numbers, held elements and inputs.
#[derive(Default, Serialize, Deserialize)]
struct Stage(Vec<u64>, Vec<Item>, Vec<Stage>);

#[derive(Serialize, Deserialize)]
enum Item {
    #[serde(rename = "n")]
    Number(u64, u64),
    #[serde(rename = "l")]
    List(Vec<Item>),
    #[serde(rename = "d")]
    Derived(Place, Box<Item>),
    #[serde(rename = "a")]
    Again(u64, Box<Item>),
    #[serde(rename = "h")]
    Hole,
    #[serde(untagged)]
    Records(usize),
}

pub fn mismatch() -> Error {
    Error::invalid("the state does not fit this dataset")
}

fn preorder(plan: &Plan) -> Vec<&Plan> {
    std::iter::once(plan).chain(plan.inputs().iter().flat_map(preorder)).collect()
}

fn number_in(plan: &Plan, site: &Site) -> Option<usize> {
    preorder(plan).iter().position(|node| Arc::ptr_eq(node, &site.node))
}

/// The number in `plan` of a site of another plan, which filled a cache that the two share. Below it they are alike.
fn number_through_cache(plan: &Plan, site: &Site) -> Option<usize> {
    preorder(&site.scope.plan).into_iter().find_map(|theirs| {
        let Node::Cache { store, .. } = &**theirs else { return None };
        let shares = |ours: &Plan| matches!(&**ours, Node::Cache { store: own, .. } if own.ptr_eq(store));
        Some(preorder(plan).into_iter().position(shares)? + number_in(theirs, site)?)
    })
}

pub fn dump(state: &State, rest: &[Recipe], plan: &Plan) -> Result<String> {
    let mut writer = Writer { plan, document: Document::default(), scopes: HashMap::new(), files: HashMap::new() };
    writer.document.root = writer.stage(state);
    writer.document.rest = rest.iter().map(|recipe| writer.item(recipe)).collect();
    serde_json::to_string(&writer.document).map_err(|error| Error::invalid(error.to_string()))
}

struct Writer<'a> {
    plan: &'a Plan,
    document: Document,
    scopes: HashMap<*const Scope, usize>,
    files: HashMap<(Place, usize), usize>,
}

impl Writer<'_> {
    fn stage(&mut self, state: &State) -> Stage {
        let held = state.held.iter().map(|recipe| self.item(recipe)).collect();
        Stage(state.numbers.clone(), held, state.inputs.iter().map(|input| self.stage(input)).collect())
    }

    fn item(&mut self, recipe: &Recipe) -> Item {
        match recipe {
            Recipe::Records { origin, count, bytes, padding } => {
                let (file, files) = ((self.place(&origin.member.site), origin.member.number), &mut self.document.files);
                let file = *self.files.entry(file).or_insert_with(|| {
                    files.push(file);
                    files.len() - 1
                });
                let Origin { epoch, ordinal, offset, .. } = *origin;
                self.document.records.push([
                    file as u64,
                    epoch,
                    ordinal,
                    offset,
                    *count as u64,
                    *bytes,
                    (*padding).into(),
                ]);
                Item::Records(self.document.records.len() - 1)
            }
            Recipe::Number { value, stamp } => Item::Number(*value, *stamp),
            Recipe::List(items) => Item::List(items.iter().map(|item| self.item(item)).collect()),
            Recipe::Derived(step) => Item::Derived(self.place(&step.0), Box::new(self.item(&step.1))),
            Recipe::Again(epoch, inner) => Item::Again(*epoch, Box::new(self.item(inner))),
            Recipe::Hole => Item::Hole,
        }
    }

    fn place(&mut self, site: &Site) -> Place {
        let node = number_in(&site.scope.plan, site).unwrap_or(0);
        let Some((parent, element)) = &site.scope.parent else {
            return (0, number_through_cache(self.plan, site).unwrap_or(node));
        };
        if !self.scopes.contains_key(&Arc::as_ptr(&site.scope)) {
            let entry = (self.place(parent), self.item(element));
            self.document.scopes.push(entry);
            self.scopes.insert(Arc::as_ptr(&site.scope), self.document.scopes.len());
        }
        (self.scopes[&Arc::as_ptr(&site.scope)], node)
    }
}

/// Reads a state, making again every element that its stages held.
pub fn load(text: &str, context: &Context, host: &dyn Host) -> Result<(State<Element>, Vec<Element>)> {
    let document: Document =
        serde_json::from_str(text).map_err(|error| Error::invalid(format!("the state is damaged: {error}")))?;
    let mut reader =
        Reader { document: &document, host, scopes: vec![Arc::clone(&context.scope)], files: HashMap::new() };
    for (place, item) in &document.scopes {
        let scope = reader.site(*place)?.open(&reader.element(item)?)?;
        reader.scopes.push(scope);
    }
    Ok((reader.stage(&document.root)?, reader.elements(&document.rest)?))
}

/// The records of a compressed file that a state names, by offset.
type Inflated = BTreeMap<u64, Data>;

struct Reader<'a> {
    document: &'a Document,
    host: &'a dyn Host,
    scopes: Vec<Arc<Scope>>,
    files: HashMap<u64, (Arc<Member>, Option<Inflated>)>,
}

impl Reader<'_> {
    fn stage(&mut self, Stage(numbers, held, inputs): &Stage) -> Result<State<Element>> {
        let inputs = inputs.iter().map(|input| self.stage(input)).collect::<Result<_>>()?;
        Ok(State { numbers: numbers.clone(), held: self.elements(held)?, inputs })
    }

    fn site(&self, (scope, node): Place) -> Result<Arc<Site>> {
        let scope = self.scopes.get(scope).ok_or_else(mismatch)?;
        Ok(Site::new(scope, preorder(&scope.plan).get(node).ok_or_else(mismatch)?))
    }

    fn element(&mut self, item: &Item) -> Result<Element> {
        self.elements(std::slice::from_ref(item))?.pop().ok_or_else(mismatch)
    }

    fn elements(&mut self, items: &[Item]) -> Result<Vec<Element>> {
        let mut elements = Vec::with_capacity(items.len());
        for item in items {
            self.host.poll()?;
            match item {
                Item::Records(index) => self.records(*index, &mut elements)?,
                Item::Number(value, stamp) => elements.push(Element::Number { value: *value, stamp: *stamp }),
                Item::List(items) => elements.push(Element::List(self.elements(items)?)),
                Item::Again(epoch, inner) => elements.push(self.element(inner)?.again_in(*epoch)),
                Item::Hole => elements.push(Element::Hole),
                Item::Derived(place, input) => {
                    match self.site(*place)?.run(vec![self.element(input)?], None).into_iter().next() {
                        Some(Event::Element(element) | Event::Partial(element)) => elements.push(element),
                        Some(Event::Failed(error)) => return Err(error),
                        _ => {
                            return Err(Error::invalid(
                                "an element of the state cannot be made again; is every function pure?",
                            ));
                        }
                    }
                }
            }
        }
        Ok(elements)
    }

    fn records(&mut self, index: usize, out: &mut Vec<Element>) -> Result<()> {
        let [file, epoch, first, mut offset, count, bytes, padding] =
            *self.document.records.get(index).ok_or_else(mismatch)?;
        if !self.files.contains_key(&file) {
            let (place, number) = *self.document.files.get(file as usize).ok_or_else(mismatch)?;
            let member = Member::new(&self.site(place)?, number)?;
            let inflated = self.inflate(&member, file).map_err(|error| error.in_file(member.storage.name()))?;
            self.files.insert(file, (member, inflated));
        }
        let (member, inflated) = &self.files[&file];
        for ordinal in first..first.saturating_add(count) {
            let data = match inflated {
                Some(inflated) => inflated.get(&offset).cloned(),
                None if count == 1 => bytes.checked_sub(OVERHEAD as u64).map(|len| Data::Stored { len }),
                None => {
                    let mut header = [0; HEADER];
                    member.seekable()?.read_exact_at(&mut header, offset)?;
                    framing::length(&header).map(|len| Data::Stored { len })
                }
            };
            let origin = Origin { member: Arc::clone(member), epoch, ordinal, offset };
            let records = Records { padding: padding != 0, ..Records::new(origin, data.ok_or_else(mismatch)?) };
            offset += records.bytes();
            out.push(Element::Records(records));
        }
        Ok(())
    }

    /// One pass over a compressed file, for all the records that the state names in it. `None` for a plain file.
    fn inflate(&self, member: &Member, file: u64) -> Result<Option<Inflated>> {
        if member.storage.medium() == Medium::Pipe {
            return Err(Error::precondition("a pipe cannot be read again"));
        }
        let content = source::open(&*member.storage, &member.options, &Arc::default(), InOrder::boxed)?;
        if let Content::Plain(_) = content {
            return Ok(None);
        }
        let of_file = self.document.records.iter().filter(|entry| entry[0] == file);
        let mut wanted: Vec<_> = of_file.map(|entry| entry[3]..entry[3].saturating_add(entry[5])).collect();
        wanted.sort_by_key(|range| std::cmp::Reverse(range.start));
        let (mut scanner, mut inflated) = (Scanner::new(content, member.options, 0), Inflated::new());
        while !wanted.is_empty() {
            self.host.poll()?;
            let chunk = scanner.next(1 << 20, true);
            for &frame in &chunk.frames {
                let offset = chunk.base + (frame.start - HEADER) as u64;
                while wanted.pop_if(|range| range.end <= offset).is_some() {}
                if wanted.last().is_some_and(|range| range.contains(&offset)) {
                    inflated.insert(offset, Data::copy_of(chunk.data(frame), None));
                }
            }
            if chunk.last {
                break;
            }
        }
        Ok(Some(inflated))
    }
}
