//! Enters a compressed file at the access points of its index.

use std::io::{Cursor, Read};
use std::sync::Arc;

use super::inflated::{Inflated, Reader};
use super::places::{Places, damaged_index};
use crate::checksum::crc32c;
use crate::source::inflate::{Fast, Inflater, Point, WINDOW};
use crate::source::storage::{InOrder, Medium, Opened, ReadAt, Stop, Storage};
use crate::{Error, Result};

const LARGEST_READ: u64 = 4 << 20;

/// A compressed file and its index, which open as [`Inflated`].
pub struct Inflating {
    pub storage: Arc<dyn Storage>,
    pub places: Arc<Places>,
}

impl Storage for Inflating {
    fn name(&self) -> &str {
        self.storage.name()
    }

    fn medium(&self) -> Medium {
        self.storage.medium()
    }

    fn open(&self, stop: &Stop) -> Result<Opened> {
        match self.storage.open(stop)? {
            Opened::Seekable(file) if file.size() == self.places.footer.file_size => {
                Ok(Opened::Seekable(Arc::new(Entrances::new(file, Arc::clone(&self.places))?.content())))
            }
            _ => Err(Error::data_loss("the file has changed since its index was made")),
        }
    }
}

pub struct Entrances {
    file: Arc<dyn ReadAt>,
    places: Arc<Places>,
    points: Vec<Point>,
}

impl Entrances {
    pub fn new(file: Arc<dyn ReadAt>, places: Arc<Places>) -> Result<Arc<Self>> {
        let bytes = places.read(places.footer.points_at())?;
        let points: Vec<Point> = bytemuck::pod_collect_to_vec(&bytes);
        let rise = |a: &Point, b: &Point| a.offset < b.offset && a.bit < b.bit && a.window_end < b.window_end;
        let is_sound = crc32c(&bytes) == places.footer.points_checksum
            && points.is_sorted_by(rise)
            && points.first().map_or(places.bytes() == 0, |first| first.offset == 0)
            && points
                .last()
                .is_none_or(|last| last.window_end == places.footer.window_bytes && last.bit / 8 < file.size());
        if !is_sound {
            return Err(damaged_index());
        }
        Ok(Arc::new(Self { file, places, points }))
    }

    pub fn content(self: &Arc<Self>) -> Inflated {
        let (bounds, this) =
            (self.points.iter().map(|point| point.offset).chain([self.places.bytes()]), Arc::clone(self));
        Inflated::new(bounds.collect(), move |number| this.reader(number))
    }

    /// Whether the file starts with the content that the windows were cut from, and ends where the index does.
    pub(super) fn ends_fit(&self, content: &Inflated) -> Result<bool> {
        let Some(last) = self.points.len().checked_sub(1) else { return Ok(false) };
        if let Some(second) = self.points.get(1) {
            let window = self.window(1)?;
            if content.read_range(second.offset.saturating_sub(window.len() as u64)..second.offset)? != window {
                return Ok(false);
            }
        }
        let rest = std::io::copy(&mut self.reader(last)?, &mut std::io::sink())?;
        Ok(self.points[last].offset + rest == content.size())
    }

    fn window(&self, number: usize) -> Result<Vec<u8>> {
        let start = number.checked_sub(1).map_or(0, |before| self.points[before].window_end);
        let window = self.places.read(start..self.points[number].window_end)?;
        sirocco::decompress(sirocco::Format::Zlib, &window, WINDOW).map_err(|_| damaged_index())
    }

    fn reader(&self, number: usize) -> Result<Reader> {
        let (point, next, window) = (self.points[number], self.points.get(number + 1), self.window(number)?);
        let (start, end) = (point.bit / 8, next.map_or(self.file.size(), |next| next.bit / 8 + 1));
        let mut head = self.file.read_range(start..end.min(start + LARGEST_READ))?;
        let (codec, first) = Fast::resumed(self.places.footer.compression(), &window, head[0], point.bit as u32 % 8)?;
        head[0] = first;
        let rest = InOrder::within(Arc::clone(&self.file), start + head.len() as u64..end);
        let length = head.len();
        Ok(Inflater::with(Box::new(Cursor::new(head).chain(rest)), length, codec))
    }
}
