//! The geometry that a transform gives one image.

use serde::Deserialize;

use crate::crop::Window;

/// The choices made for one image.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    pub window: Window,
    /// The height and width of the output.
    pub size: [usize; 2],
    pub channels: usize,
    pub flip: bool,
}

/// Where in the source an output pixel lies, and which pixels there it is made of.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
pub(crate) enum Method {
    /// `tf.image.resize`.
    #[serde(rename = "bilinear")]
    HalfPixel,
    /// TensorFlow 1's `resize_images`.
    #[serde(rename = "bilinear_legacy")]
    Legacy,
    #[serde(rename = "bilinear_align_corners")]
    AlignCorners,
    #[serde(rename = "nearest")]
    Nearest,
    #[serde(rename = "bicubic")]
    Bicubic,
    #[serde(rename = "area")]
    Area,
}
