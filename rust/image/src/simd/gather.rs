//! What a resize tells the kernel that stretches a row.

/// How the kernel makes eight samples of a row from bytes: four from each of two short runs.
#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
pub(crate) struct Gather {
    /// For each sample, the byte before it and the byte after it in its run, each followed by a mark that gives zero.
    pub picks: [[u8; 4]; 8],
    pub weights: [f32; 8],
    pub starts: [u32; 2],
}

impl Gather {
    /// The bytes in a run.
    pub const REACH: usize = 16;
}
