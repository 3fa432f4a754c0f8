//! What to parse and how to lay it out, as the host describes it.

use serde::Deserialize;
use tfrio_image::{Decoder, Transform};

use crate::array::Literal;
use crate::dtype::DType;
use crate::kernels::audio;
use crate::kernels::pad::Padding;

pub type Key = Vec<u8>;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    pub columns: Vec<ColumnSpec>,
    /// Whether each record is a result of its own, with no batch axis.
    pub single: bool,
    /// Whether a feature that no column reads is an error.
    pub exhaustive: bool,
    /// Whether to add a result that tells which rows only fill up a rank's share.
    pub mark_padding: bool,
    /// Each entry takes these results out and appends them laid side by side.
    pub stacks: Vec<Vec<usize>>,
    pub bucket: Option<BucketSpec>,
    pub max_batch_bytes: usize,
    pub max_nesting: usize,
}

/// Which column's length sorts records into buckets.
#[derive(Clone, Deserialize)]
pub struct BucketSpec {
    pub column: usize,
    pub axis: usize,
    /// If given, free axes are padded to one less than the batch's boundary.
    pub pad_to_boundaries: Option<Vec<usize>>,
}

/// One feature. It gives one result, and a second if its layout asks for lengths.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ColumnSpec {
    pub key: Key,
    /// Whether the key names a feature list.
    pub in_lists: bool,
    /// Whether a list of any number of strings is decoded, and not just one.
    #[serde(default)]
    pub each: bool,
    pub dtype: DType,
    pub source: Source,
    pub layout: Layout,
    /// Types that the values are converted to, in turn.
    pub casts: Vec<DType>,
    /// The same for the lengths.
    pub length_casts: Vec<DType>,
}

impl ColumnSpec {
    /// If its values are one list in each record: the shape of an item, and whether the key must be there.
    pub fn plain_list(&self) -> Option<(&[usize], bool)> {
        match &self.source {
            Source::List { shape, required } => Some((shape, *required)),
            Source::Nested { partitions, shape } if partitions.is_empty() && !self.in_lists => Some((shape, false)),
            _ => None,
        }
    }
}

/// What one record contributes.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Fixed {
        shape: Vec<usize>,
        default: Option<Literal>,
        unset_is_missing: bool,
    },
    /// Any number of items of one shape.
    List {
        shape: Vec<usize>,
        /// Whether the key must be there.
        #[serde(default)]
        required: bool,
    },
    /// A feature list whose steps have one shape.
    Steps {
        shape: Vec<usize>,
        allow_missing: bool,
    },
    /// Values, or steps of values, divided by partitions (outermost first) into items of one shape.
    Nested {
        partitions: Vec<Partition>,
        shape: Vec<usize>,
    },
    Sparse {
        index_keys: Vec<Key>,
        size: Vec<usize>,
        sorted: bool,
    },
    Raw {
        stored: DType,
        shape: Vec<Size>,
        transform: Option<Transform>,
        seed: u64,
    },
    Tensor {
        shape: Option<Vec<Option<usize>>>,
    },
    Image {
        decoder: Decoder,
        seed: u64,
    },
    Audio {
        decoder: audio::Decoder,
    },
    /// What the record's random crops and flips follow from.
    Seed {
        seed: u64,
    },
}

impl Source {
    /// Whether each record gives one array.
    pub fn is_dense(&self) -> bool {
        !matches!(self, Self::Nested { .. } | Self::Sparse { .. })
    }

    /// Whether one record is work enough to give to another thread. Such values are never strings.
    pub fn is_heavy(&self) -> bool {
        matches!(self, Self::Image { .. } | Self::Audio { .. } | Self::Raw { transform: Some(_), .. })
    }

    /// Whether its values come from decoding strings.
    pub fn decodes(&self) -> bool {
        matches!(self, Self::Raw { .. } | Self::Tensor { .. } | Self::Image { .. } | Self::Audio { .. })
    }

    /// What is known of a shape without a record or a string, and 0 for the rest.
    pub fn shape_of_none(&self) -> Vec<usize> {
        match self {
            Self::Fixed { shape, .. } => shape.clone(),
            Self::List { shape, .. } | Self::Steps { shape, .. } => [&[0], &shape[..]].concat(),
            Self::Raw { shape, transform, .. } => {
                let stored: Vec<_> = shape.iter().map(|size| size.fixed().unwrap_or(0)).collect();
                let as_image = [0, 1, 2].map(|axis| stored.get(axis).copied().unwrap_or(1));
                transform.as_ref().map_or(stored, |transform| transform.shape_of_none(as_image).into())
            }
            Self::Tensor { shape } => shape.iter().flatten().map(|size| size.unwrap_or(0)).collect(),
            Self::Image { decoder, .. } => decoder.transform.shape_of_none([0, 0, decoder.channels]).into(),
            Self::Audio { decoder } => vec![0, decoder.channels.unwrap_or(0)],
            Self::Nested { .. } | Self::Sparse { .. } | Self::Seed { .. } => Vec::new(),
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Size {
    Fixed(usize),
    /// Whatever the data's length leaves.
    Free,
    /// The value of another feature.
    Feature(Key),
    /// As many sizes as another feature has values.
    Features(Key),
}

impl Size {
    pub fn fixed(&self) -> Option<usize> {
        if let Self::Fixed(size) = self { Some(*size) } else { None }
    }

    pub fn key(&self) -> Option<&Key> {
        if let Self::Feature(key) | Self::Features(key) = self { Some(key) } else { None }
    }
}

#[derive(Clone, Deserialize)]
pub enum Partition {
    RowLengths(Key),
    RowSplits(Key),
    RowStarts(Key),
    RowLimits(Key),
    ValueRowIds(Key),
    UniformRowLength(usize),
}

impl Partition {
    pub fn key(&self) -> Option<&Key> {
        use Partition::*;
        match self {
            RowLengths(key) | RowSplits(key) | RowStarts(key) | RowLimits(key) | ValueRowIds(key) => Some(key),
            UniformRowLength(_) => None,
        }
    }
}

/// How the records of a batch are put together.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    /// All have the same shape.
    Stack,
    Pad(Padding),
    /// With row splits of this type.
    Ragged(DType),
    Sparse,
}

impl Layout {
    pub fn padding(&self) -> Option<&Padding> {
        if let Self::Pad(padding) = self { Some(padding) } else { None }
    }
}
