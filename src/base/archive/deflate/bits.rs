//! Reads a deflate stream bit by bit, from the lowest bit of each byte.

pub struct BitReader<'a> {
    pub bytes: &'a [u8],
    /// In bits.
    pub position: usize,
}

impl<'a> BitReader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    /// The next 57 bits or more, with zeros past the end.
    #[inline]
    pub fn peek(&self) -> u64 {
        word_at(self.bytes, self.position / 8) >> (self.position % 8)
    }

    /// The next bits, as a number.
    #[inline]
    pub fn read(&mut self, count: usize) -> usize {
        let value = self.peek() as usize & ((1 << count) - 1);
        self.position += count;
        value
    }
}

/// Eight bytes, with zeros past the end.
#[inline(always)]
pub fn word_at(bytes: &[u8], at: usize) -> u64 {
    let word = match bytes.get(at..at + 8) {
        Some(word) => word.try_into().unwrap_or_default(),
        None => std::array::from_fn(|index| bytes.get(at + index).copied().unwrap_or(0)),
    };
    u64::from_le_bytes(word)
}
