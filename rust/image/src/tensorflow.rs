//! What TensorFlow's functions refuse that we could decode, and what they take that we would refuse.

use std::sync::atomic::{AtomicBool, Ordering};

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::image::Image;

static HAS_SALVAGED: AtomicBool = AtomicBool::new(false);

/// Whether any thread has decoded a damaged JPEG since the last call.
#[inline]
pub fn take_salvaged() -> bool {
    HAS_SALVAGED.load(Ordering::Relaxed) && HAS_SALVAGED.swap(false, Ordering::Relaxed)
}

pub(crate) fn note_salvaged() {
    HAS_SALVAGED.store(true, Ordering::Relaxed);
}

/// Each is `decode_` and its name. `Expanded` is `decode_image` with `expand_animations`.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Function {
    Image,
    Expanded,
    #[serde(alias = "png")]
    Jpeg,
    AndCropJpeg,
    Gif,
    Bmp,
    Webp,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rules {
    function: Function,
    /// Gives all frames, one below the other.
    pub all_frames: bool,
    /// Widens the bytes of any format but PNG with a zero, and not by repeating them.
    pub pads: bool,
    /// Decodes a cut JPEG as though it ended there.
    pub try_recover_truncated: bool,
    /// Otherwise, the share of its rows that a cut JPEG must have. The others are black.
    pub acceptable_fraction: f32,
}

impl Rules {
    /// `channels` are those asked for, and `is_wide` says that samples are to have 16 bits.
    pub fn check(&self, image: &Image, channels: usize, is_wide: bool) -> Result<()> {
        use Function::{AndCropJpeg, Bmp, Expanded, Gif, Jpeg, Webp};
        let (refusing, counts): (&[Function], &[usize]) = match image {
            Image::Jpeg(_) => (&[Bmp], &[1, 3]),
            Image::Png(_) => (&[Bmp, AndCropJpeg], &[1, 3, 4]),
            Image::Gif(_) => (&[Bmp, AndCropJpeg, Webp], &[3]),
            Image::Bmp(_) => (&[Jpeg, AndCropJpeg, Gif, Webp], &[3, 4]),
            Image::Webp(_) => (&[AndCropJpeg], &[image.channels()]),
        };
        let (is_gif, is_webp) = (matches!(image, Image::Gif(_)), matches!(image, Image::Webp(_)));
        let has_frames = is_gif && self.function == Expanded || is_webp && self.function != Function::Image;
        let reason = if refusing.contains(&self.function) {
            "is not for this function; decode_image takes every format".into()
        } else if channels != 0 && !counts.contains(&channels) {
            format!("cannot give channels={channels}, but only 0 or one of {counts:?}")
        } else if is_webp && is_wide {
            "gives only uint8".into()
        } else if has_frames && !self.all_frames {
            "would have an axis of frames, and a traced result has one rank; call decode_image with \
             expand_animations=False for the first frame, or decode_gif or decode_webp for all"
                .into()
        } else if self.function == Jpeg && !self.all_frames && image.frames() > 1 {
            format!("has {} frames; call decode_gif or decode_image", image.frames())
        } else {
            return Ok(());
        };
        Err(Error::invalid(format!("this {} image {reason}", image.name())))
    }
}
