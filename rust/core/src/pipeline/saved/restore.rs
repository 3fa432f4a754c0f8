//! Hands each stage its part of a document, with the elements that it held made again.
//!
//! An element is made again by the plan at hand: from its sources, through whatever work lies between them and the
//! stage that held it.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, hash_map};
use std::ops::Range;
use std::sync::Arc;

use super::document::{Document, Item, Scope, Source, Stage};
use crate::framing::{self, HEADER, OVERHEAD};
use crate::pipeline::element::Element;
use crate::pipeline::event::Event;
use crate::pipeline::packable::Row;
use crate::pipeline::packing::run_of;
use crate::pipeline::parts::Parts;
use crate::pipeline::plan::{Cursor, Node};
use crate::pipeline::state::{Position, Since, mismatch};
use crate::records::{Copied, Data, Member, Origin, Records};
use crate::runtime::Host;
use crate::source::{self, Compression, Content, InOrder, Medium, Opened, ReadAt, ReadOptions, Scanner, Stored};
use crate::{Error, Result};

/// What one stage starts from.
#[derive(Clone, Copy)]
pub struct Start<'a>(Option<(&'a Restorer<'a>, usize)>);

impl<'a> Start<'a> {
    pub const FRESH: Self = Self(None);

    pub fn host(self) -> &'a dyn Host {
        self.0.map_or(&(), |(restorer, _)| restorer.host)
    }

    /// What `read` takes from the saved stage, or the default for a fresh one.
    fn saved<T: Default>(self, read: impl FnOnce(&Restorer<'_>, &Stage) -> Result<T>) -> Result<T> {
        let Some((restorer, number)) = self.0 else { return Ok(T::default()) };
        read(restorer, restorer.document.stages.get(number).ok_or_else(mismatch)?)
    }

    pub fn position<T: Default + TryFrom<Position, Error = Error>>(self) -> Result<T> {
        self.saved(|_, stage| stage.position.clone().try_into())
    }

    pub fn input(self, which: usize) -> Result<Self> {
        let number = self.saved(|_, stage| stage.inputs.get(which).copied().ok_or_else(mismatch))?;
        Ok(Self(self.0.map(|(restorer, _)| (restorer, number))))
    }

    /// The elements that the stage held, which `input` had given.
    pub fn held(self, input: &Cursor) -> Result<Vec<Element>> {
        self.saved(|restorer, stage| restorer.elements(input, &stage.held))
    }

    /// As [`Start::held`], with one element from each of the first inputs.
    pub fn held_of_each(self, inputs: &[Cursor]) -> Result<Vec<Element>> {
        self.saved(|restorer, stage| restorer.of_each(inputs, &stage.held))
    }

    pub fn since(self, stage: &Cursor) -> Result<Vec<Since<Element>>> {
        self.saved(|restorer, saved| {
            let restore = |since: &Since<Item>| match since {
                Since::Passed(count) => Ok(Since::Passed(*count)),
                Since::PutBack(items) => restorer.elements(stage, items).map(Since::PutBack),
            };
            saved.since.iter().map(restore).collect()
        })
    }
}

/// The records of a compressed file that a state names, by offset.
type Inflated = BTreeMap<u64, Data>;

/// A file that a state names records of.
type Reopened = (Arc<Member>, Option<Inflated>);

pub struct Restorer<'a> {
    pub document: Document,
    host: &'a dyn Host,
    /// The plans that interleaves have made, by the number of their scope.
    inners: RefCell<HashMap<usize, Cursor>>,
    files: RefCell<HashMap<usize, Reopened>>,
}

impl<'a> Restorer<'a> {
    pub fn new(document: Document, host: &'a dyn Host) -> Self {
        Self { document, host, inners: RefCell::default(), files: RefCell::default() }
    }

    /// The start of the whole plan, if its interleaves make what they made when the state was saved.
    pub fn start(&self, root: &Cursor) -> Result<Start<'_>> {
        let interleaves = root.interleaves();
        for first in &self.document.first_inners {
            let cursor = interleaves.get(first.interleave).ok_or_else(mismatch)?;
            let (_, ours) = cursor.open(&self.element(&cursor.input()?, &first.element)?, true)?;
            if ours.as_ref() != Some(&first.description) {
                let (theirs, ours) = (&first.description, ours.unwrap_or_default());
                return Err(Error::invalid(format!(
                    "the state is of another pipeline: its function made {theirs}, not {ours}"
                )));
            }
        }
        Ok(self.start_at(self.document.stages.len().checked_sub(1).ok_or_else(mismatch)?))
    }

    pub fn start_at(&self, stage: usize) -> Start<'_> {
        Start(Some((self, stage)))
    }

    pub fn element(&self, cursor: &Cursor, item: &Item) -> Result<Element> {
        self.make(cursor, item)?.pop().ok_or_else(mismatch)
    }

    /// Numbers are made in order, since those of a generator are found by running it from its start.
    fn elements(&self, cursor: &Cursor, items: &[Item]) -> Result<Vec<Element>> {
        fn number(item: &Item) -> Option<u64> {
            match item {
                Item::Number { value, .. } => Some(*value),
                Item::List(items) => items.first().and_then(number),
                _ => None,
            }
        }
        let mut made: Vec<_> = items.iter().map(|item| (item, Vec::new())).collect();
        let mut in_order: Vec<_> = made.iter_mut().collect();
        in_order.sort_by_key(|(item, _)| number(item));
        for (item, elements) in in_order {
            *elements = self.make(cursor, item)?;
        }
        Ok(made.into_iter().flat_map(|(_, elements)| elements).collect())
    }

    fn of_each(&self, cursors: &[Cursor], items: &[Item]) -> Result<Vec<Element>> {
        cursors.iter().zip(items).map(|(cursor, item)| self.element(cursor, item)).collect()
    }

    /// The element that `item` was when this node gave it, or for a run of records, each of them.
    fn make(&self, cursor: &Cursor, item: &Item) -> Result<Vec<Element>> {
        self.host.poll()?;
        let depth = cursor.producer.scope.depth;
        let element = match (&*cursor.node, item) {
            (_, Item::Hole) => Element::Hole,
            (Node::Range { count }, Item::Number { value, .. }) if value >= count => return Err(mismatch()),
            (Node::Batch { .. } | Node::Bucket { .. } | Node::Pack { .. }, Item::List(items)) if items.is_empty() => {
                return Err(mismatch());
            }
            (Node::Range { .. } | Node::Epoch, &Item::Number { value, stamp, .. }) => Element::Number { value, stamp },
            (Node::Rows { whole, count }, &Item::Number { value, stamp, .. }) if value < *count => {
                let (whole, producer) = (Arc::clone(whole), Arc::clone(&cursor.producer));
                Element::part(Parts { whole, rows: value..value + 1, producer, stamp })
            }
            (Node::Files { .. } | Node::Indexed { .. }, &Item::Run(row)) => return self.records(cursor, row),
            (Node::Batch { .. } | Node::Bucket { .. }, Item::List(items)) => {
                Element::List(self.elements(&cursor.input()?, items)?)
            }
            (Node::Pack { .. }, Item::List(items)) => match items.split_first() {
                Some((&Item::Number { value, .. }, items @ [_, ..])) => {
                    let runs = self.elements(&cursor.input()?, items)?.into_iter().map(run_of);
                    Element::Row(Row { offset: value as usize, runs: runs.collect::<Result<_>>()? })
                }
                _ => return Err(mismatch()),
            },
            (Node::Zip { inputs, .. }, Item::List(items)) if items.len() == inputs.len() => {
                Element::List(self.of_each(&cursor.inputs(), items)?)
            }
            (Node::Distribute { tell: true, .. }, Item::List(items)) => match &items[..] {
                &[ref element, Item::Number { value, stamp, .. }] => {
                    Element::List(vec![self.element(&cursor.input()?, element)?, Element::Number { value, stamp }])
                }
                _ => return Err(mismatch()),
            },
            (Node::Cache { .. }, Item::Cached { stamp, element }) => {
                self.element(&cursor.input()?, element)?.again_in(*stamp)
            }
            (Node::Concatenate { .. } | Node::Sample { .. }, _) => {
                let source = self.source_at(item, depth)?;
                let branch = cursor.inputs().into_iter().find(|input| input.producer.sources.contains(&source));
                return self.make(&branch.ok_or_else(mismatch)?, item);
            }
            (Node::Interleave { .. }, _) => {
                return self.make(&self.inner(cursor, self.scope_at(item, depth + 1)?)?, item);
            }
            (Node::Batch { .. } | Node::Bucket { .. } | Node::Pack { .. } | Node::Zip { .. }, _) => {
                return Err(mismatch());
            }
            _ => {
                let elements = self.make(&cursor.input()?, item)?;
                let Some(job) = cursor.job().filter(|job| job.makes_values()) else { return Ok(elements) };
                let made = job.run(elements, None).into_iter().map(made_again).collect::<Result<Vec<_>>>()?;
                return Ok(made.into_iter().flat_map(Element::singles).collect());
            }
        };
        Ok(vec![element])
    }

    fn inner(&self, interleave: &Cursor, scope: usize) -> Result<Cursor> {
        if let Some(inner) = self.inners.borrow().get(&scope) {
            return Ok(inner.clone());
        }
        let Scope::Inner { element, .. } = self.scope(scope)? else { return Err(mismatch()) };
        let (inner, _) = interleave.open(&self.element(&interleave.input()?, element)?, false)?;
        self.inners.borrow_mut().insert(scope, inner.clone());
        Ok(inner)
    }

    fn scope(&self, number: usize) -> Result<&Scope> {
        self.document.scopes.get(number.wrapping_sub(1)).ok_or_else(mismatch)
    }

    /// The source of the first record or number in `item`.
    fn source(&self, item: &Item) -> Option<Source> {
        match item {
            Item::Run(row) => Some(self.document.files.get(self.document.records.get(*row)?.file)?.of),
            Item::Number { of, .. } => *of,
            Item::List(items) => items.iter().find_map(|item| self.source(item)),
            Item::Cached { element, .. } => self.source(element),
            Item::Hole => None,
        }
    }

    /// The scopes that `item` has come through, from the root's to its own.
    fn scopes_of(&self, item: &Item) -> Result<Vec<usize>> {
        let mut scopes = vec![self.source(item).ok_or_else(mismatch)?.scope];
        while let scope @ 1.. = scopes[0] {
            let (Scope::Inner { parent, .. } | Scope::Cache { parent, .. }) = self.scope(scope)?;
            scopes.insert(0, Some(*parent).filter(|&parent| parent < scope).ok_or_else(mismatch)?);
        }
        Ok(scopes)
    }

    fn scope_at(&self, item: &Item, depth: usize) -> Result<usize> {
        self.scopes_of(item)?.get(depth).copied().ok_or_else(mismatch)
    }

    /// The source through which `item` has entered the scope of this depth.
    fn source_at(&self, item: &Item, depth: usize) -> Result<u64> {
        let (mut item, mut bound) = (item, usize::MAX);
        while let Some(&below) = self.scopes_of(item)?.get(depth + 1) {
            // An element is older than the scope that it opened, so a damaged state cannot lead round in a circle.
            match self.scope(below)? {
                Scope::Cache { source, .. } => return Ok(*source),
                Scope::Inner { element, .. } if below < bound => (item, bound) = (element, below),
                Scope::Inner { .. } => return Err(mismatch()),
            }
        }
        self.source(item).map(|of| of.source).ok_or_else(mismatch)
    }

    fn records(&self, cursor: &Cursor, row: usize) -> Result<Vec<Element>> {
        let run = self.document.records.get(row).ok_or_else(mismatch)?;
        let file = self.document.files.get(run.file).filter(|file| file.of.source == cursor.producer.sources.start);
        let (number, mut files) = (file.ok_or_else(mismatch)?.number, self.files.borrow_mut());
        if let hash_map::Entry::Vacant(place) = files.entry(run.file) {
            let member = cursor.member(number)?;
            let inflated = self.inflate(&member, run.file).map_err(|error| error.in_file(member.storage.name()))?;
            place.insert((member, inflated));
        }
        let ((member, inflated), mut offset) = (&files[&run.file], run.offset);
        // Lengths are added up, so those of a damaged state must not come near overflowing.
        let stored = |len: u64| (len < 1 << 40).then_some(Data::Stored { len });
        let record = |ordinal| {
            let data = match inflated {
                Some(inflated) => inflated.get(&offset).cloned(),
                None if run.count == 1 => run.bytes.checked_sub(OVERHEAD as u64).and_then(stored),
                None => {
                    let mut header = [0; HEADER];
                    member.seekable()?.read_exact_at(&mut header, offset)?;
                    framing::length(&header).and_then(stored)
                }
            };
            let origin = Origin { member: Arc::clone(member), epoch: run.epoch, ordinal, offset };
            let records = Records { padding: run.padding, ..Records::new(origin, data.ok_or_else(mismatch)?) };
            offset = offset.saturating_add(records.bytes());
            Ok(Element::Records(records))
        };
        (run.record..run.record.saturating_add(run.count)).map(record).collect()
    }

    /// One pass over a compressed file, for all the records that the state names in it. `None` for a plain file.
    fn inflate(&self, member: &Member, file: usize) -> Result<Option<Inflated>> {
        if member.storage.medium() == Medium::Pipe {
            return Err(Error::precondition("a pipe cannot be read again"));
        }
        let stored = source::open_stored(&*member.storage, &member.options)?;
        let Stored(Opened::Seekable(compressed), Compression::Gzip | Compression::Zlib) = &stored else {
            return Ok(None);
        };
        let of_file = (0..).map_while(|row| self.document.records.get(row)).filter(|run| run.file == file);
        let mut wanted: Vec<_> = of_file.map(|run| run.offset..run.offset.saturating_add(run.bytes)).collect();
        wanted.sort_by_key(|range| std::cmp::Reverse(range.start));
        if let Some(content) = member.inflated(compressed)?
            && let Some(inflated) = self.by_index(Arc::new(content), member.options, &wanted)?
        {
            return Ok(Some(inflated));
        }
        let (mut scanner, mut inflated) =
            (Scanner::new(stored.content(InOrder::boxed), member.options, 0), Inflated::new());
        while !wanted.is_empty() {
            self.host.poll()?;
            let chunk = scanner.next(1 << 20, true);
            for &frame in &chunk.frames {
                let offset = chunk.base + (frame.start - HEADER) as u64;
                while wanted.pop_if(|range| range.end <= offset).is_some() {}
                if wanted.last().is_some_and(|range| range.contains(&offset)) {
                    inflated.insert(offset, Data::Own(Copied::of(chunk.data(frame))?));
                }
            }
            if chunk.last {
                break;
            }
        }
        Ok(Some(inflated))
    }

    /// The records of these ranges, last first, unless the file or its index is damaged there.
    fn by_index(
        &self,
        content: Arc<dyn ReadAt>,
        options: ReadOptions,
        wanted: &[Range<u64>],
    ) -> Result<Option<Inflated>> {
        let (options, mut inflated) = (ReadOptions { verify: true, ..options }, Inflated::new());
        for range in wanted.iter().rev().filter(|range| range.end <= content.size()) {
            self.host.poll()?;
            let scanner = Scanner::new(Content::Plain(Arc::clone(&content)), options, range.start);
            let chunk = scanner.range((range.end - range.start) as usize, 0, true);
            if !chunk.gaps.is_empty() {
                return Ok(None);
            }
            for &frame in &chunk.frames {
                let copy = Copied::of(chunk.data(frame))?;
                inflated.insert(chunk.base + (frame.start - HEADER) as u64, Data::Own(copy));
            }
        }
        Ok(Some(inflated))
    }
}

fn made_again(event: Event) -> Result<Element> {
    match event {
        Event::Element(element) | Event::Partial(element) => Ok(element),
        Event::Sifted(run, used) if used.iter().all(|&count| count == 1) => Ok(run),
        Event::Failed(error) => Err(error),
        _ => Err(Error::invalid("an element of the state cannot be made again; is every function pure?")),
    }
}
