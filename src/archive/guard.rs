//! What an archive may hold.

use crate::error::Result;
use crate::report::bytes;
use crate::tree::path;

const MOST_BYTES: u64 = 64 << 30;
const MOST_ENTRIES: u64 = 1_000_000;
const MOST_DEPTH: usize = 128;
const MOST_NAME: usize = 4096;
const MOST_NAME_BYTES: usize = 256 << 20;
/// Past this size, an archive may grow no more than `MOST_GROWTH` times.
const ANY_GROWTH_BYTES: u64 = 6 << 30;
const MOST_GROWTH: u64 = 500;

pub struct Guard {
    most_bytes: u64,
    bytes: u64,
    entries: u64,
    name_bytes: usize,
}

impl Guard {
    pub fn new(packed_size: u64) -> Self {
        let most_bytes = packed_size.saturating_mul(MOST_GROWTH).clamp(ANY_GROWTH_BYTES, MOST_BYTES);
        Self { most_bytes, bytes: 0, entries: 0, name_bytes: 0 }
    }

    /// Counts an entry by the size that it declares, and returns its clean path.
    pub fn admit(&mut self, name: &[u8], size: u64) -> Result<String> {
        const HELP: &str = "if you trust it, unpack it yourself and name the folder";
        let shown: String = String::from_utf8_lossy(name).chars().take(200).collect();
        self.bytes = self.bytes.saturating_add(size);
        self.entries += 1;
        self.name_bytes += name.len();
        if self.bytes > self.most_bytes {
            bail!("at {shown}, it unpacks to more than its limit of {}", bytes(self.most_bytes); "{HELP}");
        }
        if self.entries > MOST_ENTRIES || self.name_bytes > MOST_NAME_BYTES {
            bail!("it holds more than the limit of {MOST_ENTRIES} entries, or of 256 MiB of names"; "{HELP}");
        }
        if name.len() > MOST_NAME || name.split(|&byte| byte == b'/').count() > MOST_DEPTH {
            bail!("the path {shown} passes the limit of {MOST_NAME} bytes or {MOST_DEPTH} folders"; "{HELP}");
        }
        let Ok(name) = str::from_utf8(name) else { bail!("the name {shown} is not UTF-8, so no package can hold it") };
        let escapes = regex!(r"^[/\\]|^[A-Za-z]:[/\\]|(^|[/\\])\.\.([/\\]|$)|\x00").is_match(name);
        path::resolve("", name).filter(|_| !escapes).ok_or_else(|| problem!("the entry {shown} leaves the archive"))
    }
}
