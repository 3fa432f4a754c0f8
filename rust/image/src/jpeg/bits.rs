//! Reads the bits of a scan.

/// The zero bytes that follow unstuffed data, so that its last bits can be loaded as part of a word.
pub(super) const PADDING: usize = 8;

/// Copies `input` up to its next marker into `buffer`, without the zero that follows each 0xff, and moves `input` on
/// to that marker. Doing this first leaves the reader with no branch that depends on the data.
pub(super) fn unstuff<'a>(input: &mut &[u8], buffer: &'a mut [u8]) -> Bits<'a> {
    let mut len = 0;
    loop {
        let plain = memchr::memchr(0xff, input).unwrap_or(input.len());
        buffer[len..len + plain].copy_from_slice(&input[..plain]);
        len += plain;
        *input = &input[plain..];
        while let [0xff, 0xff, ..] = input {
            *input = &input[1..];
        }
        let [0xff, 0, rest @ ..] = input else { break };
        buffer[len] = 0xff;
        len += 1;
        *input = rest;
    }
    buffer[len..len + PADDING].fill(0);
    Bits { data: &buffer[..len + PADDING], position: 0, word: 0, count: 0 }
}

/// Past the end it gives zeros, and callers ask [`Bits::overran`] now and then.
#[derive(Clone, Copy)]
pub(super) struct Bits<'a> {
    data: &'a [u8],
    position: usize,
    /// The next bits, from the top.
    word: u64,
    count: u32,
}

impl Bits<'_> {
    /// Makes at least 56 bits ready.
    #[inline(always)]
    pub fn refill(&mut self) {
        if self.data.len().checked_sub(PADDING).is_some_and(|last| self.position <= last) {
            let bytes = bytemuck::pod_read_unaligned(&self.data[self.position..self.position + PADDING]);
            self.word |= u64::from_be_bytes(bytes) >> self.count;
        }
        self.position += (self.count as usize ^ 63) >> 3;
        self.count |= 56;
    }

    /// The next `count` bits, where `count` may be 0.
    #[inline(always)]
    pub fn peek(&self, count: u32) -> u32 {
        (self.word >> 1 >> (63 - count)) as u32
    }

    #[inline(always)]
    pub fn skip(&mut self, count: u32) {
        self.word <<= count;
        self.count -= count;
    }

    #[inline(always)]
    pub fn take(&mut self, count: u32) -> u32 {
        let bits = self.peek(count);
        self.skip(count);
        bits
    }

    /// Takes a coefficient of `size` bits.
    #[inline(always)]
    pub fn take_signed(&mut self, size: u32) -> i16 {
        signed(self.take(size), size)
    }

    pub fn overran(&self) -> bool {
        self.position * 8 - self.count as usize > (self.data.len() - PADDING) * 8
    }
}

/// The value of `size` bits: as they are if the first is set, and else the negative of their complement.
#[inline(always)]
pub(super) fn signed(bits: u32, size: u32) -> i16 {
    let all = (1 << size) - 1;
    std::hint::select_unpredictable(bits > all >> 1, bits, bits.wrapping_sub(all)) as i16
}
