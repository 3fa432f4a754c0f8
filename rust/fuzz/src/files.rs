//! Framing, and finding the next record after damage.

use std::io::Cursor;
use std::sync::Arc;

use tfrio_core::framing;
use tfrio_core::source::{self, Content, Memory, ReadOptions, Scanner};

/// The good records of some content. Records and gaps must tile it.
fn scan(content: Content, options: ReadOptions) -> Vec<Vec<u8>> {
    let (mut records, mut offset) = (Vec::new(), 0);
    let mut take = |chunk: source::Chunk| {
        assert_eq!(chunk.covers.start, offset);
        offset = chunk.covers.end;
        records.extend(chunk.frames.iter().map(|&frame| chunk.data(frame).bytes().to_vec()));
        (!chunk.last).then_some(offset)
    };
    match content {
        Content::Plain(file) => {
            let mut next = Some(0);
            while let Some(at) = next.filter(|&at| at < file.size()) {
                let length = (file.size() - at).min(64) as usize;
                next = take(Scanner::new(Content::Plain(Arc::clone(&file)), options, at).range(length, 0, true));
                assert_ne!(next, Some(at), "the scan stands still");
            }
        }
        stream => {
            let mut scanner = Scanner::new(stream, options, 0);
            while take(scanner.next(64, false)).is_some() {}
        }
    }
    records
}

/// Any bytes as a file, compressed or not: the records that come out of a plain one are a prefix of it.
pub fn framing(data: &[u8]) {
    let options = ReadOptions::default();
    let Ok(content) = source::open(&Memory(Arc::new(data.to_vec())), &options) else { return };
    let plain = matches!(content, Content::Plain(_));
    let mut framed = Vec::new();
    scan(content, options).iter().for_each(|record| framing::append(&mut framed, record));
    assert!(!plain || data.starts_with(&framed));
}

/// Records with some bytes overwritten: every untouched record survives, in a file and in a stream.
pub fn resync(data: &[u8]) {
    let (mut file, mut untouched) = (Vec::new(), Vec::new());
    for part in data.split(|&byte| byte == b'\n') {
        let (damage, payload) = part.split_first_chunk().map_or(([0; 3], part), |(damage, rest)| (*damage, rest));
        let (start, [count, at, change]) = (file.len(), damage);
        framing::append(&mut file, payload);
        let frame = &mut file[start..];
        let at = usize::from(at) % frame.len();
        frame[at..].iter_mut().take(usize::from(count % 16)).for_each(|byte| *byte ^= change);
        // A payload that holds a header of its own may mislead the search once the outer length is lost.
        if framing::find_header(&file[start + 1..], u64::MAX).is_some() {
            return;
        }
        untouched.extend((count % 16 == 0 || change == 0).then(|| payload.to_vec()));
    }
    let options = ReadOptions { skip: true, ..ReadOptions::default() };
    for content in [Content::Plain(Arc::new(file.clone())), Content::Stream(Box::new(Cursor::new(file)))] {
        let mut found = scan(content, options).into_iter();
        assert!(untouched.iter().all(|record| found.any(|other| other == *record)));
    }
}
