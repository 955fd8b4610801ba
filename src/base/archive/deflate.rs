//! Deflates a file in independent chunks that join into one stream.
//!
//! libdeflate ends every chunk with a final block. To join chunks, we walk a chunk's codes to find that block,
//! clear its "final" bit, and pad to a whole byte with an empty stored block.

use libdeflater::{CompressionLvl, Compressor};

use crate::base::error::Result;

/// The fastest level that gives smaller wheels than zlib's default does.
const LEVEL: i32 = 5;
/// For data that is compressed already, as most GPU code is, where a deeper search finds nothing more.
const QUICK_LEVEL: i32 = 1;
const SAMPLE: usize = 4 << 10;
const SAMPLE_EVERY: usize = 256 << 10;

pub struct Deflater {
    usual: Compressor,
    quick: Compressor,
    buffer: Vec<u8>,
}

impl Default for Deflater {
    fn default() -> Self {
        let [usual, quick] = [LEVEL, QUICK_LEVEL]
            .map(|level| Compressor::new(CompressionLvl::new(level).unwrap_or_default()));
        Self {
            usual,
            quick,
            buffer: Vec::new(),
        }
    }
}

impl Deflater {
    fn is_dense(&mut self, data: &[u8]) -> bool {
        let samples = data.chunks_exact(SAMPLE_EVERY).map(|part| &part[..SAMPLE]);
        let packed: usize = samples
            .map(|sample| {
                self.quick
                    .deflate_compress(sample, &mut self.buffer)
                    .unwrap_or(SAMPLE)
            })
            .sum();
        packed * 10 > data.len() / SAMPLE_EVERY * SAMPLE * 8
    }

    /// One chunk's stream. More can follow unless it is the `last`.
    pub fn chunk(&mut self, data: &[u8], last: bool) -> Result<Vec<u8>> {
        self.buffer.resize(
            self.usual
                .deflate_compress_bound(data.len())
                .max(self.buffer.len()),
            0,
        );
        let compressor = if self.is_dense(data) {
            &mut self.quick
        } else {
            &mut self.usual
        };
        let size = compressor
            .deflate_compress(data, &mut self.buffer)
            .map_err(|error| problem!("deflate: {error}"))?;
        let mut out = Vec::with_capacity(size + 5);
        out.extend_from_slice(&self.buffer[..size]);
        if !last {
            let Some((block, end)) = final_block(&out) else {
                bail!("deflate: a chunk has no final block")
            };
            out[block / 8] &= !(1 << (block % 8));
            // The empty block's three header bits are zeros, as the padding is; they may need one more byte.
            out.resize((end + 3).div_ceil(8), 0);
            out.extend([0, 0, 0xff, 0xff]);
        }
        Ok(out)
    }
}

/// Eight bytes, with zeros past the end.
#[inline(always)]
fn word_at(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(match bytes.get(at..at + 8) {
        Some(word) => word.try_into().unwrap_or_default(),
        None => std::array::from_fn(|i| bytes.get(at + i).copied().unwrap_or(0)),
    })
}

struct Bits<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Bits<'_> {
    fn peek(&self) -> u64 {
        word_at(self.bytes, self.at / 8) >> (self.at % 8)
    }

    fn take(&mut self, count: usize) -> usize {
        let value = self.peek() as usize & ((1 << count) - 1);
        self.at += count;
        value
    }
}

/// Most codes are this short, and are found in one step in a table that fits the first-level cache.
const FAST_BITS: usize = 12;
/// A distance comes next. As a number, this is where the distances' table starts.
const IS_MATCH: u16 = 1 << FAST_BITS;
const IS_END: u16 = 1 << 7;

/// A Huffman code, from the next bits of the stream to a value that is never zero.
struct Table {
    fast: [u16; 1 << FAST_BITS],
    /// Mask, bits and value of each longer code.
    long: Vec<(u64, u64, u16)>,
}

impl Table {
    fn new(lengths: &[u8], value: impl Fn(usize, u16) -> u16) -> Self {
        let mut table = Self {
            fast: [0; 1 << FAST_BITS],
            long: Vec::new(),
        };
        let mut next = [0u32; 17];
        lengths
            .iter()
            .filter(|&&length| length > 0)
            .for_each(|&length| next[usize::from(length) + 1] += 1);
        (1..16).for_each(|length| next[length + 1] = (next[length] + next[length + 1]) << 1);
        for (symbol, &length) in lengths
            .iter()
            .enumerate()
            .filter(|(_, length)| **length > 0)
        {
            let (value, length) = (value(symbol, length.into()), usize::from(length));
            let bits = (next[length].reverse_bits() >> (32 - length)) as usize;
            next[length] += 1;
            match length {
                ..=FAST_BITS => table.fast[bits..]
                    .iter_mut()
                    .step_by(1 << length)
                    .for_each(|slot| *slot = value),
                _ => table.long.push(((1 << length) - 1, bits as u64, value)),
            }
        }
        table
    }

    fn get(&self, bits: u64) -> u16 {
        match self.fast[bits as usize & ((1 << FAST_BITS) - 1)] {
            0 => self.get_long(bits),
            value => value,
        }
    }

    #[cold]
    fn get_long(&self, bits: u64) -> u16 {
        self.long
            .iter()
            .find(|(mask, code, _)| bits & mask == *code)
            .map_or(IS_END, |found| found.2)
    }
}

/// The code lengths of a block's literals and of its distances (RFC 1951, 3.2.7).
fn read_lengths(bits: &mut Bits) -> Option<(Vec<u8>, Vec<u8>)> {
    let (literals, distances, given) = (bits.take(5) + 257, bits.take(5) + 1, bits.take(4) + 4);
    let mut code = [0; 19];
    for &symbol in &[
        16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15,
    ][..given]
    {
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
    let distances = Table::new(distances, |symbol, length| {
        length + (symbol as u16 / 2).saturating_sub(1)
    });
    let mut both = [0; 2 << FAST_BITS];
    both[..1 << FAST_BITS].copy_from_slice(&literals.fast);
    both[1 << FAST_BITS..].copy_from_slice(&distances.fast);
    // No branch depends on the data, and the refill is off the chain of lookups: that chain sets the speed.
    let (mut next, mut held, mut table) = (bits.at / 8 + 7, 56 - bits.at % 8, 0);
    let mut word = bits.peek();
    while next < bits.bytes.len() + 16 {
        word |= word_at(bits.bytes, next) << held;
        next += (63 - held) / 8;
        held |= 56;
        // A length and a distance take at most 48 bits together.
        for _ in 0..2 {
            let mut entry = both[word as usize & ((1 << FAST_BITS) - 1) | table];
            if entry == 0 {
                entry = if table == 0 { &literals } else { &distances }.get_long(word);
            }
            word >>= entry & 63;
            held -= usize::from(entry & 63);
            table = usize::from(entry & IS_MATCH);
            if entry & IS_END != 0 {
                bits.at = next * 8 - held;
                return;
            }
        }
    }
    bits.at = next * 8;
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
            1 => skip_codes(
                &mut bits,
                &[&[8; 144][..], &[9; 112], &[7; 24], &[8; 8]].concat(),
                &[5; 32],
            ),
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
