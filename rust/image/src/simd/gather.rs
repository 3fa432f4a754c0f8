//! What a resize tells the kernel that stretches a row.

/// A sample of the output: the bytes before and after it in the source, and how far it lies towards the second.
pub(crate) type Between = (usize, usize, f32);

/// How a kernel makes some samples of a row from bytes: an equal share from each of a few short runs.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(crate) struct Gather<const SAMPLES: usize, const RUNS: usize> {
    /// For each sample, the byte before it and the byte after it in its run, each followed by a mark that gives zero.
    pub picks: [[u8; 4]; SAMPLES],
    pub weights: [f32; SAMPLES],
    pub starts: [u32; RUNS],
}

impl<const SAMPLES: usize, const RUNS: usize> Gather<SAMPLES, RUNS> {
    const SHARE: usize = SAMPLES / RUNS;
    /// The bytes in a run.
    const REACH: usize = 4 * Self::SHARE;

    /// `None` if the source is shorter than a run, or shrinks so much that a run does not span its share.
    pub fn plan(samples: &[Between], source_len: usize) -> Option<Vec<Self>> {
        let last_start = source_len.checked_sub(Self::REACH)?;
        let blank = Self { picks: [[0; 4]; SAMPLES], weights: [0.0; SAMPLES], starts: [0; RUNS] };
        let mut gathers = vec![blank; samples.len().div_ceil(SAMPLES)];
        for (i, share) in samples.chunks(Self::SHARE).enumerate() {
            let (gather, run) = (&mut gathers[i / RUNS], i % RUNS);
            let start = share.iter().fold(last_start, |start, sample| start.min(sample.0));
            gather.starts[run] = start.try_into().ok()?;
            for (lane, &(before, after, weight)) in (Self::SHARE * run..).zip(share) {
                if after - start >= Self::REACH {
                    return None;
                }
                gather.picks[lane] = [(before - start) as u8, 0x80, (after - start) as u8, 0x80];
                gather.weights[lane] = weight;
            }
        }
        Some(gathers)
    }
}

/// Those for the widest kernel that can take the row, if any can.
#[derive(Default)]
pub(crate) struct Gathers {
    pub narrow: Vec<Gather<8, 2>>,
    pub wide: Vec<Gather<16, 1>>,
}

impl Gathers {
    /// A kernel writes whole gathers, so a row needs room for a multiple of this many samples.
    pub const MOST_SAMPLES: usize = 16;
}
