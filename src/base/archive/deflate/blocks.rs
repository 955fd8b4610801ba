//! Walks the blocks of a stream that libdeflate wrote, without inflating them (RFC 1951, 3.2).

use std::ops::Range;

use super::bits::{BitReader, word_at};
use super::huffman::{BITS_TO_SKIP, END_OF_BLOCK, FAST_SIZE, Table};

const STORED_BLOCK: usize = 0;
const FIXED_CODE_BLOCK: usize = 1;

const END_OF_BLOCK_SYMBOL: u16 = 256;
/// Literals and lengths share 288 symbols, and distances have 32.
const MAX_SYMBOLS: usize = 288 + 32;

/// The order in which a block gives the code that its code lengths are written in.
const CODE_LENGTH_ORDER: [usize; 19] = [
    16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15,
];
const REPEAT_PREVIOUS: u16 = 16;
const FEW_ZEROS: u16 = 17;
const MANY_ZEROS: u16 = 18;

/// Marks the entry of a match's length, after which a distance comes. As a number, this is where
/// the distances start in the joined table.
const DISTANCE_FOLLOWS: u16 = FAST_SIZE as u16;

/// The bits of a stream that its final block takes.
pub fn find_final(stream: &[u8]) -> Option<Range<usize>> {
    let mut bits = BitReader::new(stream);

    while bits.position < stream.len() * 8 {
        let start = bits.position;
        let is_final = bits.read(1) == 1;
        skip_block(&mut bits)?;

        if is_final {
            let ends_the_stream = bits.position.div_ceil(8) == stream.len();
            return ends_the_stream.then_some(start..bits.position);
        }
    }
    None
}

fn skip_block(bits: &mut BitReader) -> Option<()> {
    match bits.read(2) {
        STORED_BLOCK => skip_stored_bytes(bits),
        FIXED_CODE_BLOCK => skip_codes(bits, &CodeLengths::fixed()),
        _ => {
            let lengths = CodeLengths::read(bits)?;
            skip_codes(bits, &lengths);
        }
    }
    Some(())
}

fn skip_stored_bytes(bits: &mut BitReader) {
    bits.position = bits.position.next_multiple_of(8);

    let size = bits.read(16);
    let _complement = bits.read(16);
    bits.position += 8 * size;
}

/// The length of each symbol's code in one block.
struct CodeLengths {
    /// Of literals, the end of the block, and the lengths of matches.
    literals: Vec<u8>,
    distances: Vec<u8>,
}

impl CodeLengths {
    /// RFC 1951, 3.2.6.
    fn fixed() -> Self {
        Self {
            literals: [&[8; 144][..], &[9; 112], &[7; 24], &[8; 8]].concat(),
            distances: vec![5; 32],
        }
    }

    /// RFC 1951, 3.2.7.
    fn read(bits: &mut BitReader) -> Option<Self> {
        let literal_count = 257 + bits.read(5);
        let distance_count = 1 + bits.read(5);
        let table = read_code_length_table(bits);

        let mut lengths = Vec::with_capacity(MAX_SYMBOLS);
        while lengths.len() < literal_count + distance_count {
            let entry = table.get(bits.peek());
            bits.position += usize::from(entry & BITS_TO_SKIP);

            let (length, repeats) = match entry >> 8 {
                REPEAT_PREVIOUS => (*lengths.last()?, 3 + bits.read(2)),
                FEW_ZEROS => (0, 3 + bits.read(3)),
                MANY_ZEROS => (0, 11 + bits.read(7)),
                length => (length as u8, 1),
            };
            lengths.extend(std::iter::repeat_n(length, repeats));
        }

        let distances = lengths.split_off(literal_count);
        Some(Self {
            literals: lengths,
            distances,
        })
    }
}

/// The code that a block's code lengths are written in. An entry has its symbol in the high byte.
fn read_code_length_table(bits: &mut BitReader) -> Table {
    let count = 4 + bits.read(4);

    let mut lengths = [0; CODE_LENGTH_ORDER.len()];
    for &symbol in &CODE_LENGTH_ORDER[..count] {
        lengths[symbol] = bits.read(3) as u8;
    }
    Table::new(&lengths, |symbol, length| (symbol << 8) | length)
}

/// Counts the extra bits that follow the code of a match's length (RFC 1951, 3.2.5).
fn literal_entry(symbol: u16, code_length: u16) -> u16 {
    match symbol {
        ..END_OF_BLOCK_SYMBOL => code_length,
        END_OF_BLOCK_SYMBOL => code_length | END_OF_BLOCK,
        265..285 => {
            let extra_bits = (symbol - 261) / 4;
            (code_length + extra_bits) | DISTANCE_FOLLOWS
        }
        _ => code_length | DISTANCE_FOLLOWS,
    }
}

fn distance_entry(symbol: u16, code_length: u16) -> u16 {
    let extra_bits = (symbol / 2).saturating_sub(1);
    code_length + extra_bits
}

/// Steps over a block's codes without decoding them: each table entry holds the bits to skip.
///
/// No branch depends on the data, and the refill is off the chain of lookups: that chain sets the
/// speed.
fn skip_codes(bits: &mut BitReader, lengths: &CodeLengths) {
    /// A refill leaves at least this many bits in the word. A length and a distance take at most
    /// 48 together, so two codes can be skipped after each.
    const REFILLED_BITS: usize = 56;
    /// How far past the end the refill may have run while the last codes are still in the word.
    const OVERRUN_BYTES: usize = 16;

    let literals = Table::new(&lengths.literals, literal_entry);
    let distances = Table::new(&lengths.distances, distance_entry);
    let mut joined = [0; 2 * FAST_SIZE];
    joined[..FAST_SIZE].copy_from_slice(&literals.fast);
    joined[FAST_SIZE..].copy_from_slice(&distances.fast);

    let stream = bits.bytes;
    let mut word = bits.peek();
    let mut bits_in_word = REFILLED_BITS - bits.position % 8;
    let mut next_byte = (bits.position + REFILLED_BITS) / 8;
    // Where the table for the next code starts in `joined`.
    let mut table_start = 0;

    while next_byte < stream.len() + OVERRUN_BYTES {
        word |= word_at(stream, next_byte) << bits_in_word;
        next_byte += (63 - bits_in_word) / 8;
        bits_in_word |= REFILLED_BITS;

        for _ in 0..2 {
            let mut entry = joined[(word as usize % FAST_SIZE) | table_start];
            if entry == 0 {
                let table = match table_start {
                    0 => &literals,
                    _ => &distances,
                };
                entry = table.get_long(word);
            }

            word >>= entry & BITS_TO_SKIP;
            bits_in_word -= usize::from(entry & BITS_TO_SKIP);
            table_start = usize::from(entry & DISTANCE_FOLLOWS);

            if entry & END_OF_BLOCK != 0 {
                bits.position = next_byte * 8 - bits_in_word;
                return;
            }
        }
    }
    bits.position = next_byte * 8;
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two stored bytes, not final.
    const STORED: [u8; 7] = [0, 2, 0, 0xfd, 0xff, b'h', b'i'];
    /// A final block with the fixed code: 3 bits of header, 8 for `a`, and 7 to end.
    const FINAL_FIXED: [u8; 3] = [0x4b, 0x04, 0x00];

    #[test]
    fn the_final_block_is_found_to_the_bit() {
        let stream = [&STORED[..], &FINAL_FIXED].concat();

        assert_eq!(find_final(&stream), Some(56..74));
    }

    #[test]
    fn a_stream_must_end_with_its_final_block() {
        assert_eq!(find_final(&STORED), None);
        assert_eq!(find_final(&[&FINAL_FIXED[..], &[0]].concat()), None);
    }
}
