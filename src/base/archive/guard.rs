//! What an archive may hold, along with the archives inside it.

use crate::base::error::Result;
use crate::base::memory;
use crate::base::report::bytes;
use crate::base::tree::{Tree, path};

const MOST_BYTES: u64 = 64 << 30;
const MOST_ENTRIES: u64 = 1_000_000;
const MOST_DEPTH: usize = 128;
const MOST_NAME: usize = 4096;
/// Of names and of links' targets, which are held in memory.
const MOST_NAME_BYTES: u64 = 256 << 20;
/// Past this size, an archive may grow no more than `MOST_GROWTH` times.
const ANY_GROWTH_BYTES: u64 = 6 << 30;
const MOST_GROWTH: u64 = 500;
/// Under a cap on memory, each entry is allowed this much of it, and each byte of a name that much.
const MEMORY_PER_ENTRY: u64 = 4096;
const MEMORY_PER_NAME_BYTE: u64 = 32;

const HELP: &str = "if you trust it, unpack it yourself and name the folder";

#[derive(Clone)]
pub struct Guard {
    most_bytes: u64,
    most_entries: u64,
    most_name_bytes: u64,
    bytes: u64,
    entries: u64,
    name_bytes: u64,
}

impl Guard {
    pub fn new(packed_size: u64) -> Self {
        Self {
            most_bytes: packed_size
                .saturating_mul(MOST_GROWTH)
                .clamp(ANY_GROWTH_BYTES, MOST_BYTES),
            most_entries: memory::limit(MOST_ENTRIES, MEMORY_PER_ENTRY),
            most_name_bytes: memory::limit(MOST_NAME_BYTES, MEMORY_PER_NAME_BYTE),
            bytes: 0,
            entries: 0,
            name_bytes: 0,
        }
    }

    /// Counts an entry by the size that it declares, and returns its clean path.
    pub fn admit(&mut self, name: &[u8], size: u64) -> Result<String> {
        let lossy = String::from_utf8_lossy(name);
        self.count(&lossy, size)?;

        if name.len() > MOST_NAME || name.split(|&byte| byte == b'/').count() > MOST_DEPTH {
            bail!("the path {} passes the limit of {MOST_NAME} bytes or {MOST_DEPTH} folders", shown(&lossy); "{HELP}");
        }
        let Ok(name) = str::from_utf8(name) else {
            bail!(
                "the name {} is not UTF-8, so no package can hold it",
                shown(&lossy)
            )
        };
        let escapes = regex!(r"^[/\\]|^[A-Za-z]:[/\\]|(^|[/\\])\.\.([/\\]|$)|\x00").is_match(name);
        match path::resolve("", name) {
            Some(clean) if !escapes => Ok(clean),
            _ => bail!("the entry {} leaves the archive", shown(name)),
        }
    }

    /// Counts the target of a link that has been admitted.
    pub fn admit_target(&mut self, length: u64) -> Result<()> {
        self.name_bytes = self.name_bytes.saturating_add(length);
        self.check_names()
    }

    /// Counts an unpacked archive as a wheel would hold it: a hard link or a symlink costs as much as its target.
    pub fn admit_tree(&mut self, tree: &Tree) -> Result<()> {
        for (name, file) in tree.files() {
            self.count(name, file.blob.size)?;
        }
        tree.each_alias(tree, |alias, real| {
            self.count(alias, tree.file(real).map_or(0, |file| file.blob.size))
        })
    }

    fn count(&mut self, name: &str, size: u64) -> Result<()> {
        self.bytes = self.bytes.saturating_add(size);
        self.entries += 1;
        self.name_bytes += name.len() as u64;
        if self.bytes > self.most_bytes {
            bail!("at {}, it unpacks to more than its limit of {}", shown(name), bytes(self.most_bytes); "{HELP}");
        }
        self.check_names()
    }

    fn check_names(&self) -> Result<()> {
        if self.entries <= self.most_entries && self.name_bytes <= self.most_name_bytes {
            return Ok(());
        }
        let names = bytes(self.most_name_bytes);
        let problem = problem!(
            "it holds more than the limit of {} entries, or of {names} of names",
            self.most_entries
        );
        let is_capped = self.most_entries < MOST_ENTRIES || self.most_name_bytes < MOST_NAME_BYTES;
        Err(problem.help(if is_capped {
            "these follow the cap on this process's memory; raise that"
        } else {
            HELP
        }))
    }
}

fn shown(name: &str) -> String {
    name.chars().take(200).collect()
}
