//! What a caller says about the files that it reads.

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Compression {
    #[serde(rename = "")]
    Plain,
    #[serde(rename = "GZIP")]
    Gzip,
    #[serde(rename = "ZLIB")]
    Zlib,
}

impl Compression {
    /// As an argument spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "",
            Self::Gzip => "GZIP",
            Self::Zlib => "ZLIB",
        }
    }

    /// What follows a stream's last block: a checksum, and for GZIP a size.
    pub fn trailer_bytes(self) -> usize {
        match self {
            Self::Plain => 0,
            Self::Gzip => 8,
            Self::Zlib => 4,
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct ReadOptions {
    /// What the caller says that the files are. Their content decides; a disagreement is an error.
    pub compression: Option<Compression>,
    /// Whether to check the data's checksum. The length's is always checked.
    pub verify: bool,
    /// Whether to go on after damage.
    pub skip: bool,
    pub max_record_bytes: u64,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self { compression: None, verify: true, skip: false, max_record_bytes: 1 << 31 }
    }
}
