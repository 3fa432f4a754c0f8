//! Reads the positions of version 1 states. **This is frozen**: new code changes nothing here.
//!
//! Such a position mirrors the plan that ran: a stage is a list of numbers, held elements and inputs, work is a stage
//! too, and a node is named by its scope and its number in preorder. So it is read beside a plan of that shape, which
//! the host makes with the passes of that time, and rewritten into today's document.
//!
//! The drop-in did its work in other places then. So that shape is never run, and a second plan is, which differs from
//! it only in its work, and in having no interleave after a bucket. A state says nothing of the plans inside an
//! interleave, so the work in those is told from the form of its stages.

use std::cmp::Ordering;
use std::sync::Arc;

use serde::Deserialize;

use super::build::{Context, Tuning};
use super::plan::{Cursor, Node, Plan};
use super::saved::Restorer;
use super::saved::document::{self, Document, File, Item, Run, Source};
use super::stage::Pull;
use super::stages::Order;
use super::state::{self, Position, Since, mismatch};
use super::work::{Role, Work};
use crate::Result;
use crate::runtime::{Host, Workers, guarded};

type Place = (usize, usize);

#[derive(Deserialize)]
struct Old {
    /// The interleave that opened each scope, and the element that it was opened for.
    scopes: Vec<(Place, OldItem)>,
    /// The source of each file, and its number there.
    files: Vec<(Place, usize)>,
    /// File, epoch, record, offset, count, bytes, and 1 for padding.
    records: Vec<[u64; 7]>,
    root: OldStage,
    /// What the root had given but the host had not taken.
    #[serde(default)]
    rest: Vec<OldItem>,
}

#[derive(Deserialize)]
struct OldStage(Vec<u64>, Vec<OldItem>, Vec<OldStage>);

impl OldStage {
    /// Whether it has the form of work on the pulling thread, of a filter or of a batch.
    fn is_plain(&self) -> bool {
        self.0.is_empty() && self.2.len() == 1
    }

    /// Whether it has the form of work that ran ahead.
    fn is_ahead(&self) -> bool {
        self.0.len() == 1 && self.1.is_empty() && self.2.len() == 1
    }

    /// Whether it is work on top of the stage of `node`.
    fn is_work_on(&self, node: &Node) -> bool {
        match node {
            Node::Batch { .. } | Node::Map { .. } => self.is_ahead() || (self.is_plain() && self.2[0].is_ahead()),
            Node::Shuffle { .. } | Node::Distribute { .. } if self.is_ahead() => {
                let below = std::iter::successors(self.2.first(), |stage| stage.2.first());
                below.take_while(|stage| stage.0.len() < 2).any(|stage| stage.0.len() == 1 && !stage.1.is_empty())
            }
            _ => self.is_plain() || self.is_ahead(),
        }
    }
}

#[derive(Deserialize)]
enum OldItem {
    #[serde(rename = "n")]
    Number(u64, u64),
    #[serde(rename = "l")]
    List(Vec<OldItem>),
    #[serde(rename = "d")]
    Derived(Place, Box<OldItem>),
    #[serde(rename = "a")]
    Again(u64, Box<OldItem>),
    #[serde(untagged)]
    Records(usize),
}

/// Today's position for one of version 1.
pub fn upgrade(text: &str, plan: &Plan, shape: &Plan, epoch: u64, tuning: Tuning, host: &dyn Host) -> Result<String> {
    let (old, workers): (Old, _) = (document::from_json(text)?, Workers::new(tuning.threads));
    let context = Context::root(Cursor::root(plan), epoch, Arc::clone(&workers), tuning.group_bytes);
    let mut document = Document { files: vec![File::default(); old.files.len()], ..Document::default() };
    for &[file, epoch, record, offset, count, bytes, padding] in &old.records {
        document.records.push(Run { file: file as usize, epoch, record, offset, count, bytes, padding: padding != 0 });
    }
    let (new, scopes) =
        (Restorer::new(document, host), vec![Scope::Plan(0, context.cursor.clone(), Arc::clone(shape))]);
    let mut reader = Reader { old: &old, new, scopes, files_named: vec![false; old.files.len()], host, guesses: false };
    guarded(|| {
        for (place, item) in &old.scopes {
            let ((parent, cursor), element) = (reader.find(*place)?, reader.item(item)?);
            if !matches!(*cursor.node, Node::Interleave { .. }) {
                reader.scopes.push(Scope::Bucket(element));
                continue;
            }
            let (inner, _) = cursor.open(&reader.new.element(&cursor.input()?, &element)?, false)?;
            let scope = reader.add_scope(document::Scope::Inner { parent, element });
            reader.scopes.push(Scope::Plan(scope, inner.clone(), inner.node));
        }
        let root = reader.stage(&context, shape, &old.root)?;
        reader.put_back(root, &old.rest)?;
        reader.new.document.to_json()
    })
}

#[derive(Clone)]
enum Scope {
    /// Its new number, its plan and its shape.
    Plan(usize, Cursor, Plan),
    /// It only made a batch of this list.
    Bucket(Item),
}

/// Whether it leaves each element in its place.
fn is_work(node: &Node) -> bool {
    matches!(node, Node::Map { work, .. } | Node::Ahead { work, .. } if !matches!(**work, Work::Call { role: Role::Filter, .. }))
}

/// Compares the work at the top of a plan with that of its shape. The two are matched from below.
fn compare_work(plan: &Node, shape: &Node) -> Ordering {
    fn below_work(mut node: &Node) -> (usize, &Node) {
        let mut count = 0;
        while is_work(node) {
            (count, node) = (count + 1, &node.inputs()[0]);
        }
        (count, node)
    }
    match (below_work(plan), below_work(shape)) {
        ((_, Node::Bucket { .. }), (_, Node::Interleave { .. })) => Ordering::Less,
        ((own, _), (theirs, _)) => own.cmp(&theirs),
    }
}

struct Reader<'a> {
    old: &'a Old,
    new: Restorer<'a>,
    scopes: Vec<Scope>,
    files_named: Vec<bool>,
    host: &'a dyn Host,
    /// Whether the stages that are being read have no shape.
    guesses: bool,
}

impl Reader<'_> {
    fn add_scope(&mut self, scope: document::Scope) -> usize {
        self.new.document.scopes.push(scope);
        self.new.document.scopes.len()
    }

    /// A node, and the number of its new scope.
    fn find(&mut self, (scope, mut number): Place) -> Result<(usize, Cursor)> {
        fn size(node: &Node) -> usize {
            1 + node.inputs().iter().map(|input| size(input)).sum::<usize>()
        }
        let Some(Scope::Plan(mut scope, mut cursor, mut shape)) = self.scopes.get(scope).cloned() else {
            return Err(mismatch());
        };
        loop {
            match compare_work(&cursor.node, &shape) {
                Ordering::Greater => cursor = cursor.input()?,
                _ if number == 0 => return Ok((scope, cursor)),
                Ordering::Less => (number, shape) = (number - 1, Arc::clone(&shape.inputs()[0])),
                Ordering::Equal => {
                    number -= 1;
                    if let Node::Cache { .. } = *cursor.node {
                        let source = cursor.producer.sources.start;
                        scope = self.add_scope(document::Scope::Cache { parent: scope, source });
                    }
                    let mut inputs = cursor.inputs().into_iter().zip(shape.inputs().to_vec());
                    (cursor, shape) = inputs.next().ok_or_else(mismatch)?;
                    while let Some(beyond) = number.checked_sub(size(&shape)) {
                        (number, (cursor, shape)) = (beyond, inputs.next().ok_or_else(mismatch)?);
                    }
                }
            }
        }
    }

    fn source(&mut self, place: Place) -> Result<Source> {
        if let Some(Scope::Plan(scope @ 1.., top, _)) = self.scopes.get(place.0)
            && top.producer.sources == (0..1)
            && !top.outside_caches().iter().any(|cursor| matches!(*cursor.node, Node::Cache { .. }))
        {
            return Ok(Source { scope: *scope, source: 0 });
        }
        self.find(place).map(|(scope, cursor)| Source { scope, source: cursor.producer.sources.start })
    }

    fn items(&mut self, items: &[OldItem]) -> Result<Vec<Item>> {
        items.iter().map(|item| self.item(item)).collect()
    }

    fn item(&mut self, item: &OldItem) -> Result<Item> {
        Ok(match item {
            &OldItem::Number(value, stamp) => Item::Number { of: None, value, stamp },
            OldItem::List(items) => match items.first().and_then(|first| self.bucket_of(first)) {
                Some(list) => list,
                None => Item::List(self.items(items)?),
            },
            OldItem::Derived(place, input) => match **input {
                OldItem::Number(value, stamp) => Item::Number { of: Some(self.source(*place)?), value, stamp },
                _ => self.item(input)?,
            },
            OldItem::Again(stamp, inner) => Item::Cached { stamp: *stamp, element: Box::new(self.item(inner)?) },
            &OldItem::Records(row) => {
                let file = self.old.records.get(row).ok_or_else(mismatch)?[0] as usize;
                let (place, number) = *self.old.files.get(file).ok_or_else(mismatch)?;
                if !std::mem::replace(&mut self.files_named[file], true) {
                    self.new.document.files[file] = File { of: self.source(place)?, number };
                }
                Item::Run(row)
            }
        })
    }

    /// The list that an element of a batch was taken from, if an interleave after a bucket did that.
    fn bucket_of(&self, item: &OldItem) -> Option<Item> {
        let OldItem::Derived((scope, _), input) = item else { return None };
        match (self.scopes.get(*scope), &**input) {
            (Some(Scope::Bucket(list)), OldItem::Number(..)) => Some(list.clone()),
            (_, input) => self.bucket_of(input),
        }
    }

    fn add(&mut self, position: impl Into<Position>, held: Vec<Item>, inputs: Vec<usize>) -> usize {
        self.new.document.stages.push(document::Stage { position: position.into(), inputs, held, since: Vec::new() });
        self.new.document.stages.len() - 1
    }

    fn put_back(&mut self, stage: usize, items: &[OldItem]) -> Result<usize> {
        let items = self.items(items)?;
        self.new.document.stages[stage].since.extend((!items.is_empty()).then_some(Since::PutBack(items)));
        Ok(stage)
    }

    fn inner_stage(&mut self, context: &Context, old: &OldStage) -> Result<usize> {
        self.stage(context, &context.cursor.node, old).or_else(|_| {
            let before = std::mem::replace(&mut self.guesses, true);
            let stage = self.stage(context, &context.cursor.node, old);
            self.guesses = before;
            stage
        })
    }

    fn stage(&mut self, context: &Context, shape: &Node, old: &OldStage) -> Result<usize> {
        match (&old.0[..], &old.2[..]) {
            _ if !self.guesses => self.shaped(context, shape, old),
            _ if is_work(shape) => self.stage(&context.input()?, &shape.inputs()[0], old),
            ([], [input]) if old.is_work_on(shape) => {
                let stage = self.stage(context, shape, input)?;
                self.put_back(stage, &old.1)
            }
            (&[count], [input]) if old.is_work_on(shape) => {
                let is_next = input.is_plain() && matches!(shape, Node::Batch { .. } | Node::Map { .. });
                let stage =
                    if is_next { self.shaped(context, shape, input) } else { self.stage(context, shape, input) };
                self.pass_over(context, stage?, count)
            }
            _ => self.shaped(context, shape, old),
        }
    }

    fn shaped(&mut self, context: &Context, shape: &Node, old: &OldStage) -> Result<usize> {
        let OldStage(numbers, held, old_inputs) = old;
        let number = |at: usize| numbers.get(at).copied().ok_or_else(mismatch);
        let (node, mut shapes) = (shape, shape.inputs());
        let inputs = match node {
            _ if compare_work(&context.cursor.node, shape).is_gt() => return self.stage(&context.input()?, shape, old),
            Node::Interleave { input, .. } if compare_work(&context.cursor.node, shape).is_lt() => {
                let ([lists, children @ ..], pending) = (&old_inputs[..], number(2)? as usize) else {
                    return Err(mismatch());
                };
                let stage = self.stage(context, input, lists)?;
                return self.put_back(stage, held.get(children.len()..children.len() + pending).ok_or_else(mismatch)?);
            }
            _ if compare_work(&context.cursor.node, shape).is_lt() => vec![context.clone()],
            Node::Files { .. } | Node::Indexed { order: Order::Files { cycle: 2.. }, .. } | Node::Interleave { .. } => {
                return self.interleave(context, shape, old);
            }
            Node::Repeat { .. } | Node::Concatenate { .. } if !old_inputs.is_empty() => {
                shapes = shapes.get(number(0)? as usize..).filter(|_| shapes.len() > 1).unwrap_or(shapes);
                vec![context.pass(number(0)?)?]
            }
            Node::Repeat { .. } | Node::Concatenate { .. } | Node::Cache { .. } => Vec::new(),
            _ => context.inputs(),
        };
        if inputs.len() != old_inputs.len() {
            return Err(mismatch());
        }
        let below = inputs.iter().zip(shapes).zip(old_inputs);
        let stages: Vec<_> = below.map(|((input, shape), old)| self.stage(input, shape, old)).collect::<Result<_>>()?;
        let position: Position = match (node, &numbers[..]) {
            (Node::Map { .. }, []) => return self.put_back(stages[0], held),
            (Node::Ahead { .. }, &[count]) => return self.pass_over(&inputs[0], stages[0], count),
            (Node::Bucket { .. }, keys) => return self.bucket(keys, held, stages[0]),
            (Node::Range { .. }, &[given]) => state::Range { given }.into(),
            (Node::Indexed { .. }, &[given]) => state::Indexed { given }.into(),
            (Node::Slice { .. }, &[pulled, given]) => state::Slice { pulled, given }.into(),
            (Node::Repeat { .. } | Node::Concatenate { .. }, &[pass, has_given]) => {
                state::Sequence { pass, has_given: has_given != 0 }.into()
            }
            (Node::Shuffle { .. }, &[draws]) => state::Shuffle { draws }.into(),
            (Node::Batch { .. }, []) => state::Batch {}.into(),
            (Node::Distribute { .. }, &[dealt]) => state::Distribute { dealt }.into(),
            (Node::Cache { .. }, &[given]) => state::Cache { given }.into(),
            (Node::Zip { .. }, []) => state::Zip {}.into(),
            (Node::Sample { .. }, &[draws, ref ended @ ..]) => state::Sample { draws, ended: flags(ended) }.into(),
            _ => return Err(mismatch()),
        };
        let held = self.items(held)?;
        Ok(self.add(position, held, stages))
    }

    /// Work that ran ahead counted its own input. Today the stage below counts, before any filter in between.
    fn pass_over(&mut self, input: &Context, stage: usize, mut count: u64) -> Result<usize> {
        if count > 0 && input.cursor.job().is_some() {
            let mut running = input.build(self.new.start_at(stage))?;
            let before = running.progress();
            running.pass_over(&mut Pull { host: self.host, skipped: &mut Vec::new() }, count)?;
            count = running.progress().wrapping_sub(before);
        }
        self.new.document.stages[stage].since.extend((count > 0).then_some(Since::Passed(count)));
        Ok(stage)
    }

    fn bucket(&mut self, keys: &[u64], held: &[OldItem], input: usize) -> Result<usize> {
        let (buckets, pending) = held.split_at_checked(keys.len()).ok_or_else(mismatch)?;
        let (mut sizes, mut held) = (Vec::new(), Vec::new());
        for bucket in buckets {
            let Item::List(items) = self.item(bucket)? else { return Err(mismatch()) };
            sizes.push(items.len());
            held.extend(items);
        }
        let (keys, input) = (keys.iter().map(|&key| key as i64).collect(), self.put_back(input, pending)?);
        Ok(self.add(state::Bucket { keys, sizes }, held, vec![input]))
    }

    /// An interleave, or the one that a source keeps of its files.
    fn interleave(&mut self, context: &Context, shape: &Node, old: &OldStage) -> Result<usize> {
        let OldStage(numbers, held, inputs) = old;
        let (&[turn, taken, is_pending, ref filled @ ..], [input, children @ ..]) = (&numbers[..], &inputs[..]) else {
            return Err(mismatch());
        };
        let (held, pending) = held.split_at_checked(children.len()).ok_or_else(mismatch)?;
        let (held, node) = (self.items(held)?, &*context.cursor.node);
        let input = match (node, &input.0[..]) {
            _ if pending.len() as u64 != is_pending => return Err(mismatch()),
            (Node::Interleave { .. }, _) => self.stage(&context.input()?, &shape.inputs()[0], input)?,
            (_, &[given]) => self.add(state::Range { given }, Vec::new(), Vec::new()),
            _ => return Err(mismatch()),
        };
        let mut stages = vec![self.put_back(input, pending)?];
        for (item, child) in held.iter().zip(children) {
            stages.push(match (node, &child.0[..]) {
                (Node::Files { .. }, &[record, offset]) => {
                    self.add(state::File { record, offset }, Vec::new(), Vec::new())
                }
                (Node::Indexed { .. }, &[given]) => self.add(state::Indexed { given }, Vec::new(), Vec::new()),
                _ => {
                    let inner = context.open(&self.new.element(&context.cursor.input()?, item)?)?;
                    self.inner_stage(&inner, child)?
                }
            });
        }
        let position = state::Interleave { turn: turn as usize, taken: taken as usize, filled: flags(filled) };
        Ok(self.add(position, held, stages))
    }
}

fn flags(numbers: &[u64]) -> Vec<bool> {
    numbers.iter().map(|&number| number != 0).collect()
}
