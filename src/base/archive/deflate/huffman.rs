//! Tables that find a Huffman code from the next bits of a deflate stream.

/// Most codes are this short, and are found in one step in a table that fits the first-level cache.
const FAST_BITS: usize = 12;
pub const FAST_SIZE: usize = 1 << FAST_BITS;

const MAX_CODE_LENGTH: usize = 15;

/// The part of an entry that says how many bits to step over.
pub const BITS_TO_SKIP: u16 = 63;
/// Marks the entry that ends a block. Bits that match no code end it too.
pub const END_OF_BLOCK: u16 = 1 << 7;

/// A Huffman code, from the next bits of the stream to an entry that is never zero.
pub struct Table {
    /// By the next `FAST_BITS` bits. Zero where the code is longer than that.
    pub fast: [u16; FAST_SIZE],
    long: Vec<LongCode>,
}

struct LongCode {
    mask: u64,
    bits: u64,
    entry: u16,
}

impl Table {
    /// `lengths` has the length of each symbol's code, or zero for a symbol that is not used.
    /// `entry_for` takes a symbol and that length.
    pub fn new(lengths: &[u8], entry_for: impl Fn(u16, u16) -> u16) -> Self {
        let mut table = Self {
            fast: [0; FAST_SIZE],
            long: Vec::new(),
        };

        let mut next_code = first_codes(lengths);
        for (symbol, &length) in lengths.iter().enumerate() {
            if length == 0 {
                continue;
            }
            let entry = entry_for(symbol as u16, length.into());
            let length = usize::from(length);

            table.insert(next_code[length], length, entry);
            next_code[length] += 1;
        }
        table
    }

    fn insert(&mut self, code: u32, length: usize, entry: u16) {
        // The stream holds a code from its highest bit, and is read from the lowest.
        let bits = code.reverse_bits() >> (32 - length);

        if length <= FAST_BITS {
            for slot in self.fast[bits as usize..].iter_mut().step_by(1 << length) {
                *slot = entry;
            }
        } else {
            self.long.push(LongCode {
                mask: (1 << length) - 1,
                bits: bits.into(),
                entry,
            });
        }
    }

    #[inline]
    pub fn get(&self, bits: u64) -> u16 {
        match self.fast[bits as usize % FAST_SIZE] {
            0 => self.get_long(bits),
            entry => entry,
        }
    }

    #[cold]
    pub fn get_long(&self, bits: u64) -> u16 {
        let found = self.long.iter().find(|code| bits & code.mask == code.bits);
        found.map_or(END_OF_BLOCK, |code| code.entry)
    }
}

/// The lowest code of each length (RFC 1951, 3.2.2).
fn first_codes(lengths: &[u8]) -> [u32; MAX_CODE_LENGTH + 1] {
    let mut counts = [0; MAX_CODE_LENGTH + 1];
    for &length in lengths {
        counts[usize::from(length)] += 1;
    }

    let mut first = [0; MAX_CODE_LENGTH + 1];
    for length in 1..MAX_CODE_LENGTH {
        first[length + 1] = (first[length] + counts[length]) << 1;
    }
    first
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_and_long_codes_are_found() {
        // The code of symbol n is n ones and a zero.
        let lengths: Vec<u8> = (1..=15).collect();
        let table = Table::new(&lengths, |symbol, _| 100 + symbol);

        for symbol in 0..15 {
            assert_eq!(table.get((1 << symbol) - 1), 100 + symbol);
        }
        assert_eq!(table.get(u64::MAX), END_OF_BLOCK);
    }
}
