//! The one error type.

use std::fmt;

/// Why an image could not be read, transformed or written.
#[derive(Debug)]
pub struct Error {
    message: String,
    is_limit: bool,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    #[cold]
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_limit: false }
    }

    #[cold]
    pub(crate) fn limit(message: String) -> Self {
        Self { message, is_limit: true }
    }

    pub(crate) fn too_short(format: &str, encoded: &[u8], [height, width]: [usize; 2]) -> Self {
        let len = encoded.len();
        Self::invalid(format!("the {format} image is cut short: {len} bytes cannot hold {height} by {width} pixels"))
    }

    /// Whether the image was refused for its size alone.
    pub fn is_limit(&self) -> bool {
        self.is_limit
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Runs a codec from another crate, so that a panic on hostile bytes costs one image and not the process.
pub(crate) fn contain<T>(codec: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(codec))
        .unwrap_or_else(|_| Err(Error::invalid("the image codec failed unexpectedly on this image")))
}
