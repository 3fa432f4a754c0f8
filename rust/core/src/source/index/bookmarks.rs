//! Lets a compressed file with no index inflate on all cores from its second pass on.
//!
//! The first pass copies its inflater now and then, which costs next to nothing. Access points would be smaller, but only
//! the slower codec can find them.

use std::io::{self, Read};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::format::trailer;
use super::inflated::{Inflated, PIECE};
use crate::process::{PerProcess, lock, usable_cores};
use crate::source::inflate::{Inflater, Paused};
use crate::source::options::Compression;
use crate::source::storage::{InOrder, ReadAt, Stamp};

/// A bookmark comes a little late, and what lies between two is still one piece.
const SPACING: u64 = PIECE * 3 / 4;
/// Smaller files share the cores by starting early.
const SMALLEST_FILE: u64 = 8 << 20;
/// A book gives way only when it has been idle so long. In a round of files, the oldest is the next to be wanted.
const IDLE: Duration = Duration::from_secs(600);

#[derive(PartialEq)]
struct Version {
    stamp: Stamp,
    /// Some file systems tell the time only to the second.
    trailer: Vec<u8>,
    compression: Compression,
}

struct Book {
    version: Version,
    /// Each with the number of bytes that inflate before it.
    marks: Vec<(u64, Paused)>,
    bytes: u64,
}

struct Shelf {
    /// Each with the time of its last use.
    books: Mutex<Vec<(Arc<Book>, Instant)>>,
    /// In all of them together.
    most_marks: usize,
}

impl Default for Shelf {
    fn default() -> Self {
        Self { books: Mutex::default(), most_marks: usable_cores().max(8) * (4 << 20) / Paused::BYTES }
    }
}

static SHELF: PerProcess<Shelf> = PerProcess::new();

fn version(file: &dyn ReadAt, compression: Compression) -> Option<Version> {
    let is_worthwhile = (SMALLEST_FILE..SHELF.get().most_marks as u64 * SPACING).contains(&file.size());
    let stamp = file.stamp().filter(|_| is_worthwhile)?;
    Some(Version { stamp, trailer: trailer(file, compression).ok()?, compression })
}

/// The content of a file that [`bookmarking`] has read to its end, and that has not changed since.
pub fn bookmarked(file: &Arc<dyn ReadAt>, compression: Compression) -> Option<Inflated> {
    let (version, file) = (version(&**file, compression)?, Arc::clone(file));
    let mut books = lock(&SHELF.get().books);
    let (book, used) = books.iter_mut().find(|(book, _)| book.version == version)?;
    let book = Arc::clone(book);
    *used = Instant::now();
    let bounds = book.marks.iter().map(|(offset, _)| *offset).chain([book.bytes]).collect();
    Some(Inflated::new(bounds, move |number| {
        let (paused, next) = (&book.marks[number].1, book.marks.get(number + 1));
        let range = paused.consumed..next.map_or(file.size(), |(_, next)| next.consumed);
        Ok(paused.resume(Box::new(InOrder::within(Arc::clone(&file), range)) as Box<dyn Read + Send>))
    }))
}

/// Inflates a file from its start, and keeps bookmarks if that is worthwhile.
pub fn bookmarking(file: Arc<dyn ReadAt>, compression: Compression) -> Box<dyn Read + Send> {
    let book = version(&*file, compression).map(|version| Book { version, marks: Vec::new(), bytes: 0 });
    Box::new(FirstPass { inflater: Inflater::new(InOrder::boxed(file), compression), book })
}

struct FirstPass {
    inflater: Inflater<Box<dyn Read + Send>>,
    book: Option<Book>,
}

impl Read for FirstPass {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.book.take_if(|book| book.marks.len() >= SHELF.get().most_marks);
        let Some(book) = &mut self.book else { return self.inflater.read(out) };
        if book.marks.last().is_none_or(|(offset, _)| book.bytes >= offset + SPACING) {
            book.marks.extend(self.inflater.paused().map(|paused| (book.bytes, paused)));
        }
        let count = self.inflater.read(out)?;
        book.bytes += count as u64;
        self.book.take_if(|_| count == 0 && !out.is_empty()).into_iter().for_each(shelve);
        Ok(count)
    }
}

fn shelve(book: Book) {
    let (shelf, inode) = (SHELF.get(), |book: &Book| book.version.stamp.file);
    let mut books = lock(&shelf.books);
    let has_room = |books: &[(Arc<Book>, Instant)]| {
        books.iter().map(|(other, _)| other.marks.len()).sum::<usize>() + book.marks.len() <= shelf.most_marks
    };
    let is_full = !has_room(&books);
    books.retain(|(other, used)| inode(other) != inode(&book) && !(is_full && used.elapsed() > IDLE));
    if has_room(&books) {
        books.push((Arc::new(book), Instant::now()));
    }
}
