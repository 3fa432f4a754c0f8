//! An image of any format, told by its content.

use crate::bmp::{self, Bmp};
use crate::error::{Error, Result};
use crate::gif::{self, Gif};
use crate::jpeg::{self, Jpeg};
use crate::png::{self, Png};
use crate::webp::{self, Webp};

/// A file whose header has been read.
pub(crate) enum Image<'a> {
    Jpeg(Jpeg<'a>),
    Png(Box<Png<'a>>),
    Gif(Gif<'a>),
    Bmp(Bmp<'a>),
    Webp(Box<Webp<'a>>),
}

impl<'a> Image<'a> {
    /// `admit` sees the height and width before anything is allocated for them.
    pub fn open(encoded: &'a [u8], as_tensorflow: bool, admit: impl FnOnce([usize; 2]) -> Result<()>) -> Result<Self> {
        Ok(if encoded.starts_with(jpeg::SIGNATURE) {
            Self::Jpeg(Jpeg::open(encoded, as_tensorflow, admit)?)
        } else if encoded.starts_with(png::SIGNATURE) {
            Self::Png(Box::new(Png::open(encoded, admit)?))
        } else if encoded.starts_with(gif::SIGNATURE) {
            Self::Gif(Gif::open(encoded, admit)?)
        } else if encoded.starts_with(bmp::SIGNATURE) {
            Self::Bmp(Bmp::open(encoded, as_tensorflow, admit)?)
        } else if webp::has_signature(encoded) {
            Self::Webp(Box::new(Webp::open(encoded, admit)?))
        } else {
            let found = describe(encoded);
            return Err(Error::invalid(format!("expected a JPEG, PNG, GIF, BMP or WebP image, found {found}")));
        })
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Jpeg(_) => "JPEG",
            Self::Png(_) => "PNG",
            Self::Gif(_) => "GIF",
            Self::Bmp(_) => "BMP",
            Self::Webp(_) => "WebP",
        }
    }

    /// Of one frame. `ratio` shrinks only a JPEG.
    pub fn size(&self, ratio: usize) -> [usize; 2] {
        match self {
            Self::Jpeg(jpeg) => jpeg.size(ratio),
            Self::Png(png) => png.size(),
            Self::Gif(gif) => gif.size,
            Self::Bmp(bmp) => bmp.size,
            Self::Webp(webp) => webp.size,
        }
    }

    /// What `channels=0` gives.
    pub fn channels(&self) -> usize {
        match self {
            Self::Jpeg(jpeg) => jpeg.channels(),
            Self::Png(png) => png.channels(),
            Self::Gif(_) => 3,
            Self::Bmp(bmp) => bmp.channels,
            Self::Webp(webp) => webp.channels(),
        }
    }

    pub fn frames(&self) -> usize {
        match self {
            Self::Gif(gif) => gif.frames,
            Self::Webp(webp) => webp.frames(),
            _ => 1,
        }
    }
}

/// Says what bytes of no format of ours look like.
fn describe(encoded: &[u8]) -> String {
    let base64 = [&b"/9j/"[..], b"_9j_", b"iVBORw0KGg", b"R0lGOD", b"data:image/"];
    match encoded {
        [] => "no bytes".into(),
        [b'I', b'I', b'*', 0, ..] | [b'M', b'M', 0, b'*', ..] => "a TIFF image".into(),
        _ if base64.iter().any(|start| encoded.starts_with(start)) => {
            "an image as base64 text; decode that first, and store the bytes".into()
        }
        _ => {
            let start = encoded[..encoded.len().min(8)].escape_ascii();
            format!("{} bytes that start with b\"{start}\" (RawFeature reads bare pixels)", encoded.len())
        }
    }
}
