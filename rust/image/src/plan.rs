//! The geometry that a transform gives one image.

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
