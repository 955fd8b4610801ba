//! Deflates a file in independent chunks that join into one stream.
//!
//! libdeflate ends every chunk with a final block. To join chunks, we walk a chunk's codes to find that block,
//! clear its "final" bit, and pad to a whole byte with an empty stored block.

use libdeflater::{CompressionLvl, Compressor};

use crate::error::Result;

/// The fastest level that still gives smaller wheels than zlib's default.
const LEVEL: i32 = 4;

pub struct Deflater(Compressor);

impl Default for Deflater {
    fn default() -> Self {
        Self(Compressor::new(CompressionLvl::new(LEVEL).unwrap_or_default()))
    }
}

impl Deflater {
    /// Appends one chunk's stream to `out`. More can follow unless it is the `last`.
    pub fn chunk(&mut self, data: &[u8], last: bool, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        out.resize(start + self.0.deflate_compress_bound(data.len()), 0);
        let size = self.0.deflate_compress(data, &mut out[start..]).map_err(|error| problem!("deflate: {error}"))?;
        out.truncate(start + size);
        if !last {
            let Some((block, end)) = final_block(&out[start..]) else { bail!("deflate: a chunk has no final block") };
            out[start + block / 8] &= !(1 << (block % 8));
            // The empty block's three header bits are zeros, as the padding is; they may need one more byte.
            out.resize(start + (end + 3).div_ceil(8), 0);
            out.extend([0, 0, 0xff, 0xff]);
        }
        Ok(())
    }
}

struct Bits<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Bits<'_> {
    /// At least 57 bits from the current position, with zeros past the end.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let word = match self.bytes.get(self.at / 8..self.at / 8 + 8) {
            Some(word) => word.try_into().unwrap_or_default(),
            None => std::array::from_fn(|i| self.bytes.get(self.at / 8 + i).copied().unwrap_or(0)),
        };
        u64::from_le_bytes(word) >> (self.at % 8)
    }

    fn take(&mut self, count: usize) -> usize {
        let value = self.peek() as usize & ((1 << count) - 1);
        self.at += count;
        value
    }
}

/// Most codes are this short, and are found in one step in a table that fits the first-level cache.
const FAST_BITS: usize = 12;
const IS_MATCH: u16 = 1 << 6;
const IS_END: u16 = 1 << 7;

/// A Huffman code, from the next bits of the stream to a value that is never zero.
struct Table {
    fast: [u16; 1 << FAST_BITS],
    /// Mask, bits and value of each longer code.
    long: Vec<(u64, u64, u16)>,
}

impl Table {
    fn new(lengths: &[u8], value: impl Fn(usize, u16) -> u16) -> Self {
        let mut table = Self { fast: [0; 1 << FAST_BITS], long: Vec::new() };
        let mut next = [0u32; 17];
        lengths.iter().filter(|&&length| length > 0).for_each(|&length| next[usize::from(length) + 1] += 1);
        (1..16).for_each(|length| next[length + 1] = (next[length] + next[length + 1]) << 1);
        for (symbol, &length) in lengths.iter().enumerate().filter(|(_, length)| **length > 0) {
            let (value, length) = (value(symbol, length.into()), usize::from(length));
            let bits = (next[length].reverse_bits() >> (32 - length)) as usize;
            next[length] += 1;
            match length {
                ..=FAST_BITS => table.fast[bits..].iter_mut().step_by(1 << length).for_each(|slot| *slot = value),
                _ => table.long.push(((1 << length) - 1, bits as u64, value)),
            }
        }
        table
    }

    #[inline(always)]
    fn get(&self, bits: u64) -> u16 {
        match self.fast[bits as usize & ((1 << FAST_BITS) - 1)] {
            0 => self.get_long(bits),
            value => value,
        }
    }

    #[cold]
    fn get_long(&self, bits: u64) -> u16 {
        self.long.iter().find(|(mask, code, _)| bits & mask == *code).map_or(IS_END, |found| found.2)
    }
}

/// The code lengths of a block's literals and of its distances (RFC 1951, 3.2.7).
fn read_lengths(bits: &mut Bits) -> Option<(Vec<u8>, Vec<u8>)> {
    let (literals, distances, given) = (bits.take(5) + 257, bits.take(5) + 1, bits.take(4) + 4);
    let mut code = [0; 19];
    for &symbol in &[16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15][..given] {
        code[symbol] = bits.take(3) as u8;
    }
    let table = Table::new(&code, |symbol, length| (symbol as u16) << 8 | length);
    let mut lengths = Vec::with_capacity(320);
    while lengths.len() < literals + distances {
        let entry = table.get(bits.peek());
        bits.at += usize::from(entry & 63);
        let (length, count) = match entry >> 8 {
            16 => (*lengths.last()?, 3 + bits.take(2)),
            17 => (0, 3 + bits.take(3)),
            18 => (0, 11 + bits.take(7)),
            length => (length as u8, 1),
        };
        lengths.extend(std::iter::repeat_n(length, count));
    }
    let distances = lengths.split_off(literals);
    Some((lengths, distances))
}

/// Steps over a block's codes without decoding them: each table entry holds the bits to skip.
fn skip_codes(bits: &mut Bits, literals: &[u8], distances: &[u8]) {
    let literals = Table::new(literals, |symbol, length| match symbol {
        ..256 => length,
        256 => length | IS_END,
        265..285 => (length + (symbol as u16 - 261) / 4) | IS_MATCH,
        _ => length | IS_MATCH,
    });
    let distances = Table::new(distances, |symbol, length| length + (symbol as u16 / 2).saturating_sub(1));
    while bits.at < bits.bytes.len() * 8 {
        let (mut word, mut used) = (bits.peek(), 0);
        // A literal takes at most 15 bits and a match 48, of the 57 at hand.
        while used <= 37 {
            let entry = literals.get(word);
            word >>= entry & 63;
            used += usize::from(entry & 63);
            if entry & IS_END != 0 {
                bits.at += used;
                return;
            }
            if entry & IS_MATCH != 0 {
                if used > 42 {
                    bits.at += used;
                    (word, used) = (bits.peek(), 0);
                }
                let skip = distances.get(word) & 63;
                word >>= skip;
                used += usize::from(skip);
            }
        }
        bits.at += used;
    }
}

/// The bit at which a stream's final block starts, and the bit at which it ends.
fn final_block(bytes: &[u8]) -> Option<(usize, usize)> {
    let mut bits = Bits { bytes, at: 0 };
    while bits.at < bytes.len() * 8 {
        let (start, last) = (bits.at, bits.take(1) == 1);
        match bits.take(2) {
            0 => {
                bits.at = bits.at.next_multiple_of(8);
                let size = bits.take(16);
                bits.at += 16 + 8 * size;
            }
            1 => skip_codes(&mut bits, &[&[8; 144][..], &[9; 112], &[7; 24], &[8; 8]].concat(), &[5; 32]),
            _ => {
                let (literals, distances) = read_lengths(&mut bits)?;
                skip_codes(&mut bits, &literals, &distances);
            }
        }
        if last {
            return (bits.at.div_ceil(8) == bytes.len()).then_some((start, bits.at));
        }
    }
    None
}
