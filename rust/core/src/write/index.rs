//! The index that is written with a file.

use std::ffi::OsStr;

use super::sink::{IndexPlace, Naming, Opener, Sink};
use crate::Result;
use crate::source::index::{Builder, Packed, Places};

pub struct Index {
    pub place: IndexPlace,
    pub sink: Box<dyn Sink>,
    pub frames: Builder,
}

impl Index {
    pub fn open(open: &mut Opener, place: IndexPlace, name: &OsStr, naming: Naming) -> Result<Self> {
        Ok(Self { place, sink: open(&place.of(name), naming)?, frames: Builder::default() })
    }

    pub fn seal(&mut self, packed: Option<Packed>) -> Result<()> {
        let places = Places::new(std::mem::take(&mut self.frames), packed, Vec::new());
        self.sink.write(&if self.place == IndexPlace::Dali { places.to_dali() } else { places.to_bytes() }?)?;
        self.sink.seal()
    }
}
