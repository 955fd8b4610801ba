//! Content hashes.

use std::fmt;
use std::io::{Read, Write};
use std::path::Path;
use std::str::FromStr;

use sha2::Digest;

use crate::base::error::{Problem, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sha256(pub [u8; 32]);

#[derive(Default)]
pub struct Hasher(sha2::Sha256);

impl Hasher {
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn finish(self) -> Sha256 {
        Sha256(self.0.finalize().into())
    }
}

/// Hashes what is written through it.
pub struct Hashing<W>(W, Hasher);

impl<W: Write> Hashing<W> {
    pub fn new(to: W) -> Self {
        Self(to, Hasher::default())
    }

    pub fn finish(self) -> Sha256 {
        self.1.finish()
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let count = self.0.write(bytes)?;
        self.1.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}

/// A hash that a server lists for a file.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(untagged)]
pub enum Checksum {
    Sha256(Sha256),
    /// In small letters.
    Sha512(String),
}

impl Checksum {
    /// Tells the kind by the number of digits.
    pub fn parse(digits: &str) -> Result<Self> {
        let digits = digits.trim();
        if digits.len() == 128 && digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return Ok(Checksum::Sha512(digits.to_lowercase()));
        }
        digits.parse().map(Checksum::Sha256)
    }

    /// The same kind of hash for a file whose SHA-256 is known.
    pub fn like_it_for(&self, path: &Path, sha256: Sha256) -> Result<Self> {
        if let Checksum::Sha256(_) = self {
            return Ok(Checksum::Sha256(sha256));
        }
        let mut hasher = sha2::Sha512::default();
        each_block(fs_err::File::open(path)?, |block| hasher.update(block))?;
        Ok(Checksum::Sha512(hex(&hasher.finalize())))
    }
}

impl fmt::Display for Checksum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Checksum::Sha256(hash) => hash.fmt(f),
            Checksum::Sha512(digits) => f.write_str(digits),
        }
    }
}

impl Sha256 {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(sha2::Sha256::digest(bytes).into())
    }

    /// The hash of a value's JSON: how cache keys are made.
    pub fn of_value(value: &impl serde::Serialize) -> Self {
        Self::of(serde_json::to_vec(value).expect("plain data"))
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        let mut hasher = Hasher::default();
        each_block(fs_err::File::open(path)?, |block| hasher.update(block))?;
        Ok(hasher.finish())
    }

    pub fn short(&self, digits: usize) -> String {
        self.to_string()[..digits].into()
    }
}

/// Only conda's channels still want MD5.
pub fn md5_of_file(path: &Path) -> Result<String> {
    let mut hasher = md5::Md5::default();
    each_block(fs_err::File::open(path)?, |block| hasher.update(block))?;
    Ok(hex(&hasher.finalize()))
}

fn each_block(mut from: impl Read, mut take: impl FnMut(&[u8])) -> Result<()> {
    let mut buffer = vec![0; 256 << 10];
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(()),
            count => take(&buffer[..count]),
        }
    }
}

fn hex(bytes: &[u8]) -> String {
    let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
    bytes
        .iter()
        .flat_map(|byte| [digit(byte >> 4), digit(byte & 15)])
        .collect()
}

impl fmt::Display for Sha256 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex(&self.0))
    }
}

impl FromStr for Sha256 {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self> {
        let digits = text
            .trim()
            .trim_start_matches("sha256:")
            .chars()
            .map(|c| c.to_digit(16));
        match digits.collect::<Option<Vec<u32>>>() {
            Some(d) if d.len() == 64 => Ok(Self(std::array::from_fn(|i| {
                (d[2 * i] * 16 + d[2 * i + 1]) as u8
            }))),
            _ => {
                bail!("`{text}` is no SHA-256"; "give the 64 hexadecimal digits that `sha256sum` prints")
            }
        }
    }
}

serde_as_text!(Sha256);
