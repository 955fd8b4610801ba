//! Compresses bzip2 blocks in parallel, and joins them bit by bit into the single stream that old condas need.

use std::io::{Read, Write};

use crate::base::error::Result;
use crate::base::parallel;

/// bzip2's first stage can grow data by a quarter. This much still fits one 900 kB block.
const BLOCK: u64 = 700_000;
const END_MARK: u64 = 0x1772_4538_5090;

struct BitWriter<'a> {
    out: &'a mut dyn Write,
    /// Not yet written. The last byte has room for `spare` more bits.
    bytes: Vec<u8>,
    spare: usize,
}

impl BitWriter<'_> {
    fn push(&mut self, source: &[u8], bits: usize) -> Result<()> {
        let total = self.bytes.len() * 8 - self.spare + bits;
        for &byte in &source[..bits.div_ceil(8)] {
            let wide = u16::from(byte) << self.spare;
            if let Some(last) = self.bytes.last_mut() {
                *last |= (wide >> 8) as u8;
            }
            self.bytes.push(wide as u8);
        }
        self.bytes.truncate(total.div_ceil(8));
        self.spare = self.bytes.len() * 8 - total;
        let last = self.bytes.pop().unwrap_or(0) & (0xff << self.spare);
        self.out.write_all(&self.bytes)?;
        self.bytes = vec![last];
        Ok(())
    }
}

/// A stream of one block: its bytes, the bits of the block after the 4-byte header, and its CRC.
fn compress(data: &[u8]) -> Result<(Vec<u8>, usize, u32)> {
    let mut stream = Vec::new();
    bzip2::bufread::BzEncoder::new(data, bzip2::Compression::best()).read_to_end(&mut stream)?;
    let number = |bytes: &[u8]| {
        bytes
            .iter()
            .fold(0u128, |all, &byte| all << 8 | u128::from(byte))
    };
    let (crc, tail) = (
        number(&stream[10..14]),
        number(&stream[stream.len() - 11..]),
    );
    let end = u128::from(END_MARK) << 32 | crc;
    let padding = (0..8).find(|padding| tail >> padding & ((1 << 80) - 1) == end);
    let bits = stream.len() * 8
        - 32
        - 80
        - padding.ok_or_else(|| problem!("bzip2: a block has no end mark"))?;
    Ok((stream, bits, crc as u32))
}

/// Compresses what `fill` writes.
pub fn write(
    threads: usize,
    out: &mut dyn Write,
    fill: impl FnOnce(&mut dyn Write) -> Result<()> + Send,
) -> Result<()> {
    let (mut plain, mut pipe) = std::io::pipe()?;
    std::thread::scope(|scope| {
        let filler = scope.spawn(move || fill(&mut pipe));
        let blocks = std::iter::from_fn(move || {
            let mut block = Vec::with_capacity(BLOCK as usize);
            match (&mut plain).take(BLOCK).read_to_end(&mut block) {
                Ok(0) => None,
                read => Some(read.map(|_| block).map_err(Into::into)),
            }
        });
        let (mut joined, mut total) = (
            BitWriter {
                out,
                bytes: b"BZh9".to_vec(),
                spare: 0,
            },
            0u32,
        );
        parallel::in_order(
            threads,
            blocks,
            |(): &mut (), block| compress(&block),
            |(stream, bits, crc)| {
                total = total.rotate_left(1) ^ crc;
                joined.push(&stream[4..], bits)
            },
        )?;
        filler.join().map_err(|_| problem!("a worker stopped"))??;
        joined.push(
            &[&END_MARK.to_be_bytes()[2..], &total.to_be_bytes()].concat(),
            80,
        )?;
        Ok(joined.out.write_all(&joined.bytes)?)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_of_single_streams_gets_all_blocks() {
        // Runs of four are the worst case of bzip2's first stage.
        let data: Vec<u8> = (0..3_000_000u32)
            .map(|n| ((n / 4).wrapping_mul(2_654_435_761) >> 24) as u8)
            .collect();
        let (mut packed, mut back) = (Vec::new(), Vec::new());
        write(3, &mut packed, |out| Ok(out.write_all(&data)?)).unwrap();
        bzip2::read::BzDecoder::new(&packed[..])
            .read_to_end(&mut back)
            .unwrap();
        assert!(back == data);
    }
}
