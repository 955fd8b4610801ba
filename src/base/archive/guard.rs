//! What an archive may hold, along with the archives inside it.

use crate::base::error::Result;
use crate::base::tree::{Tree, path};
use crate::base::{memory, report};

const MAX_UNPACKED_SIZE: u64 = 64 << 30;
/// Any archive may unpack to this size. Past it, it may grow no more than `MAX_GROWTH` times.
const ALWAYS_ALLOWED_SIZE: u64 = 6 << 30;
const MAX_GROWTH: u64 = 500;

const MAX_ENTRIES: u64 = 1_000_000;
/// Of all names and links' targets together, since they are held in memory.
const MAX_NAME_BYTES: u64 = 256 << 20;
/// Under a cap on memory, each entry is allowed this much of it.
const MEMORY_PER_ENTRY: u64 = 4096;
/// Under a cap on memory, each byte of a name is allowed this much of it.
const MEMORY_PER_NAME_BYTE: u64 = 32;

const MAX_PATH_LENGTH: usize = 4096;
const MAX_PATH_DEPTH: usize = 128;
pub(super) const MAX_TARGET_LENGTH: u64 = 4096;

/// How many characters of a name a message shows.
const SHOWN_LENGTH: usize = 200;
const UNPACK_IT_YOURSELF: &str = "if you trust it, unpack it yourself and name the folder";

/// Counts an archive's entries against its limits.
#[derive(Clone)]
pub struct Guard {
    limit: Amounts,
    seen: Amounts,
}

#[derive(Clone, Default)]
struct Amounts {
    size: u64,
    entries: u64,
    name_bytes: u64,
}

impl Guard {
    pub fn new(packed_size: u64) -> Self {
        let grown_size = packed_size.saturating_mul(MAX_GROWTH);
        let limit = Amounts {
            size: grown_size.clamp(ALWAYS_ALLOWED_SIZE, MAX_UNPACKED_SIZE),
            entries: memory::limit(MAX_ENTRIES, MEMORY_PER_ENTRY),
            name_bytes: memory::limit(MAX_NAME_BYTES, MEMORY_PER_NAME_BYTE),
        };

        Self {
            limit,
            seen: Amounts::default(),
        }
    }

    /// Counts an entry by the size that it declares, and returns its clean path.
    pub fn admit(&mut self, name: &[u8], size: u64) -> Result<String> {
        self.count(&String::from_utf8_lossy(name), size)?;
        clean_path(name)
    }

    /// Counts the target of a link that has been admitted.
    pub fn admit_target(&mut self, length: u64) -> Result<()> {
        self.seen.name_bytes = self.seen.name_bytes.saturating_add(length);
        self.check_names()
    }

    /// Counts an unpacked archive as a wheel would hold it: a hard link or a symlink costs as much
    /// as its target.
    pub fn admit_tree(&mut self, tree: &Tree) -> Result<()> {
        for (name, file) in tree.files() {
            self.count(name, file.blob.size)?;
        }

        tree.each_alias(tree, |alias, target| {
            let size = tree.file(target).map_or(0, |file| file.blob.size);
            self.count(alias, size)
        })
    }

    fn count(&mut self, name: &str, size: u64) -> Result<()> {
        self.seen.size = self.seen.size.saturating_add(size);
        self.seen.entries += 1;
        self.seen.name_bytes += name.len() as u64;

        if self.seen.size > self.limit.size {
            let limit = report::bytes(self.limit.size);
            bail!(
                "at {}, it unpacks to more than its limit of {limit}", shorten(name);
                "{UNPACK_IT_YOURSELF}"
            );
        }
        self.check_names()
    }

    fn check_names(&self) -> Result<()> {
        let Self { limit, seen } = self;
        if seen.entries <= limit.entries && seen.name_bytes <= limit.name_bytes {
            return Ok(());
        }

        let is_memory_capped = limit.entries < MAX_ENTRIES || limit.name_bytes < MAX_NAME_BYTES;
        let help = if is_memory_capped {
            "these follow the cap on this process's memory; raise that"
        } else {
            UNPACK_IT_YOURSELF
        };
        bail!(
            "it holds more than the limit of {} entries, or of {} of names",
            limit.entries,
            report::bytes(limit.name_bytes);
            "{help}"
        )
    }
}

/// An entry's name as a path of a tree.
fn clean_path(name: &[u8]) -> Result<String> {
    let shown = || shorten(&String::from_utf8_lossy(name));

    let depth = name.split(|&byte| byte == b'/').count();
    if name.len() > MAX_PATH_LENGTH || depth > MAX_PATH_DEPTH {
        bail!(
            "the path {} passes the limit of {MAX_PATH_LENGTH} bytes or {MAX_PATH_DEPTH} folders",
            shown();
            "{UNPACK_IT_YOURSELF}"
        );
    }

    let Ok(name) = str::from_utf8(name) else {
        bail!(
            "the name {} is not UTF-8, so no package can hold it",
            shown()
        );
    };

    match path::resolve("", name) {
        Some(clean) if !could_escape(name) => Ok(clean),
        _ => bail!("the entry {} leaves the archive", shown()),
    }
}

/// Whether a name could lead out of a folder on any system.
fn could_escape(name: &str) -> bool {
    let dangers = regex!(
        r"(?x)
          ^[/\\]                    # absolute
        | ^[A-Za-z]:[/\\]           # on a Windows drive
        | (^|[/\\]) \.\. ([/\\]|$)  # climbs
        | \x00                      # ends early for the system
        "
    );
    dangers.is_match(name)
}

fn shorten(name: &str) -> String {
    name.chars().take(SHOWN_LENGTH).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::{Entry, File};

    fn admit(name: impl AsRef<[u8]>) -> Result<String> {
        Guard::new(0).admit(name.as_ref(), 0)
    }

    #[test]
    fn a_name_is_cleaned() {
        assert_eq!(admit("./usr//lib/").unwrap(), "usr/lib");
        assert_eq!(admit("a..b/..c d").unwrap(), "a..b/..c d");
    }

    #[test]
    fn a_name_that_could_escape_on_any_system_is_refused() {
        for name in [
            "/a", r"\a", "C:/a", r"c:\a", "..", "a/../b", r"a\..\b", "a\0",
        ] {
            let message = admit(name).unwrap_err().message.clone();
            assert_eq!(message, format!("the entry {name} leaves the archive"));
        }
    }

    #[test]
    fn a_name_is_bounded_and_utf8() {
        assert!(admit("a".repeat(4096)).is_ok());
        assert!(admit("a".repeat(4097)).is_err());
        assert!(admit(["a"; 128].join("/")).is_ok());
        assert!(admit(["a"; 129].join("/")).is_err());
        assert!(admit(b"caf\xe9").is_err());
    }

    #[test]
    fn the_limit_on_size_grows_with_the_archive() {
        assert_eq!(Guard::new(1).limit.size, 6 << 30);
        assert_eq!(Guard::new(100 << 20).limit.size, 50_000 << 20);
        assert_eq!(Guard::new(u64::MAX).limit.size, 64 << 30);
    }

    #[test]
    fn sizes_add_up_to_the_limit() {
        let mut guard = Guard::new(0);

        assert!(guard.admit(b"a", 6 << 30).is_ok());
        assert!(guard.admit(b"b", 1).is_err());
    }

    #[test]
    fn a_symlink_costs_as_much_as_its_target() {
        let mut tree = Tree::default();
        tree.put("file", File::of_bytes("12345"));
        tree.insert("link".into(), Entry::Link("file".into()));
        let mut guard = Guard::new(0);

        guard.admit_tree(&tree).unwrap();

        assert_eq!(guard.seen.size, 10);
    }
}
