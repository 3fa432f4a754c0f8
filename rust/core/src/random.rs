//! Counter-based randomness. Seeds and saved states depend on every value here, so golden tests freeze them.

/// The finaliser of SplitMix64.
#[inline]
fn scramble(mut x: u64) -> u64 {
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

/// The `counter`th value of the stream named `key`. The result names a stream in turn.
#[inline]
pub fn mix(key: u64, counter: u64) -> u64 {
    scramble(scramble(key).wrapping_add(counter.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)))
}

/// A far-off value for each number but 0, which stays 0.
pub fn apart(number: u64) -> u64 {
    scramble(number)
}

/// Maps a random value to `0..bound`, with a bias below `bound / 2^64`.
#[inline]
pub fn below(value: u64, bound: u64) -> u64 {
    ((u128::from(value) * u128::from(bound)) >> 64) as u64
}

/// Maps a random value to `[0, 1)`.
pub fn unit(value: u64) -> f64 {
    (value >> 11) as f64 / (1u64 << 53) as f64
}

/// A permutation of `0..len` in constant memory: a Feistel network, applied until its result is in range.
pub struct Permutation {
    len: u64,
    bits: u32,
    keys: [u64; 8],
}

impl Permutation {
    pub fn new(len: u64, key: u64) -> Self {
        // A network on very few bits reaches too few permutations.
        let bits = (u64::BITS - len.saturating_sub(1).leading_zeros()).max(6);
        Self { len, bits, keys: std::array::from_fn(|round| mix(key, round as u64)) }
    }

    pub fn get(&self, position: u64) -> u64 {
        let (low_bits, high_bits) = (self.bits / 2, self.bits - self.bits / 2);
        let (mut high, mut low) = (position >> low_bits, position & ((1 << low_bits) - 1));
        loop {
            for [first, second] in self.keys.as_chunks().0 {
                high ^= scramble(low ^ first) >> (64 - high_bits);
                low ^= scramble(high ^ second) >> (64 - low_bits);
            }
            let value = high << low_bits | low;
            if value < self.len {
                return value;
            }
        }
    }
}

#[cfg(test)]
pub(crate) mod testing {
    /// A seeded generator for property tests.
    pub struct Dice(pub u64);

    impl Dice {
        pub fn any(&mut self) -> u64 {
            self.0 = super::mix(self.0, 0);
            self.0
        }

        pub fn below(&mut self, bound: usize) -> usize {
            super::below(self.any(), bound as u64) as usize
        }

        pub fn bytes(&mut self, longest: usize) -> Vec<u8> {
            (0..self.below(longest + 1)).map(|_| self.any() as u8).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stream_of_key_zero_is_splitmix64() {
        assert_eq!([mix(0, 0), mix(0, 1)], [0xe220_a839_7b1d_cdaf, 0x6e78_9e6a_a1b9_65f4]);
    }

    #[test]
    fn a_permutation_holds_each_position_once() {
        for len in [1, 2, 3, 63, 64, 65, 1000, 4097] {
            let permutation = Permutation::new(len, len);
            let mut values: Vec<u64> = (0..len).map(|position| permutation.get(position)).collect();
            values.sort_unstable();
            assert!(values.into_iter().eq(0..len));
        }
    }

    #[test]
    fn small_permutations_are_equally_likely() {
        let mut counts = std::collections::HashMap::<_, u32>::new();
        for key in 0..24_000 {
            let permutation = Permutation::new(4, key);
            *counts.entry([0, 1, 2, 3].map(|position| permutation.get(position))).or_default() += 1;
        }
        assert!(counts.len() == 24 && counts.values().all(|count| (880..1120).contains(count)), "{counts:?}");
    }
}
