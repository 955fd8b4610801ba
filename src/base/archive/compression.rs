//! Reads gzip, bzip2, xz and zstd streams, told apart by their first bytes.

use std::io::{self, BufRead, BufReader, Read};

use liblzma::stream::{CONCATENATED, Stream};

use crate::base::error::Result;
use crate::base::memory;

const MAGICS: [&[u8]; 4] = [b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"];
const READ_BUFFER_SIZE: usize = 256 << 10;
/// An xz stream says how much memory it wants, and can ask for gigabytes.
const MAX_XZ_MEMORY: u64 = 1 << 30;

pub fn is_compressed(head: &[u8]) -> bool {
    MAGICS.iter().any(|magic| head.starts_with(magic))
}

/// A stream that is not compressed passes through as it is.
pub fn decompress<'a>(from: impl Read + 'a) -> Result<Box<dyn Read + 'a>> {
    let mut from = BufReader::with_capacity(READ_BUFFER_SIZE, from);

    Ok(match from.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(from)),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(from)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::with_buffer(from)?),
        [0xfd, b'7', b'z', ..] => Box::new(xz_decoder(from)?),
        _ => Box::new(from),
    })
}

fn xz_decoder(from: impl BufRead) -> io::Result<impl Read> {
    let stream = Stream::new_stream_decoder(memory::limit(MAX_XZ_MEMORY, 2), CONCATENATED)?;
    Ok(liblzma::bufread::XzDecoder::new_stream(from, stream))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compressed_by(mut encoder: impl Read) -> Vec<u8> {
        let mut bytes = Vec::new();
        encoder.read_to_end(&mut bytes).unwrap();
        bytes
    }

    #[test]
    fn each_format_is_read_to_the_end_of_its_last_stream() {
        let text = &b"text"[..];
        let streams = [
            compressed_by(flate2::read::GzEncoder::new(text, Default::default())),
            compressed_by(bzip2::read::BzEncoder::new(text, Default::default())),
            compressed_by(liblzma::read::XzEncoder::new(text, 0)),
            zstd::encode_all(text, 1).unwrap(),
        ];

        for stream in streams {
            let twice = stream.repeat(2);
            assert!(is_compressed(&twice));

            let plain = io::read_to_string(decompress(&twice[..]).unwrap());
            assert_eq!(plain.unwrap(), "texttext");
        }
    }
}
