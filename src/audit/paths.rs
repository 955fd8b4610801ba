//! Paths of the build machine that a binary's text constants and debug strings hold.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use memchr::memmem;
use regex::bytes::{Match, Regex};

use crate::base::error::Result;
use crate::base::tree::Blob;
use crate::format::binary::Binary;

/// Of each section, this much is read.
const MOST_READ: u64 = 32 << 20;
const BLOCK: u64 = 1 << 20;
/// Blocks overlap, so that a path across a border is seen whole.
const OVERLAP: u64 = 512;
const LONGEST_PATH: usize = 256;

/// The top folders in which builds usually happen. A Windows path is matched from its colon on.
static USUAL_ROOTS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"(?-u)/(?:home|Users|root|tmp|builds?|work|workspace|project|src|io|__w|mnt|scratch)/",
        r"|/opt/conda/conda-bld/",
        r"|:[\\/](?:Users|a|b|bld|build|src)[\\/]",
    );
    Regex::new(pattern).expect("a valid pattern")
});

/// The first few folders of each path that lies where builds usually happen, and those of `also`
/// that the binary holds.
pub fn embedded(blob: &Blob, binary: &Binary, also: &[&str]) -> Result<BTreeSet<String>> {
    let reader = blob.open()?;
    let mut buffer = Vec::new();

    let mut found = BTreeSet::new();
    for section in &binary.strings {
        let end = section.end.min(section.start + MOST_READ);
        for offset in (section.start..end).step_by(BLOCK as usize) {
            buffer.resize((section.end - offset).min(BLOCK + OVERLAP) as usize, 0);
            reader.read_at(offset, &mut buffer)?;

            let block = Block {
                bytes: &buffer,
                starts_section: offset == section.start,
            };
            let held = also.iter().filter(|path| block.holds(path));
            found.extend(held.map(|path| path.to_string()));
            found.extend(block.build_folders());
        }
    }
    Ok(found)
}

/// A piece of a section of strings.
struct Block<'a> {
    bytes: &'a [u8],
    starts_section: bool,
}

impl Block<'_> {
    fn holds(&self, text: &str) -> bool {
        memmem::find(self.bytes, text.as_bytes()).is_some()
    }

    fn build_folders(&self) -> impl Iterator<Item = String> {
        USUAL_ROOTS
            .find_iter(self.bytes)
            .filter_map(|root| self.start_of_path(root))
            .filter_map(|start| first_folders(&self.bytes[start..]))
    }

    /// `None` if the match is in the middle of a path.
    fn start_of_path(&self, root: Match) -> Option<usize> {
        let drive_letters = usize::from(root.as_bytes().starts_with(b":"));
        let before = self.bytes[..root.start()].iter().rev().take(2);
        if before.take_while(|&&byte| is_path_byte(byte)).count() != drive_letters {
            return None;
        }

        // What stands before a later block is unknown here. The block before has seen both.
        let start = root.start() - drive_letters;
        if start == 0 && !self.starts_section {
            return None;
        }
        Some(start)
    }
}

fn is_path_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"/\\:._+-~@".contains(&byte)
}

/// Two to four folders of the path that `bytes` start with.
fn first_folders(bytes: &[u8]) -> Option<String> {
    let candidates = bytes.iter().take(LONGEST_PATH);
    let length = candidates.take_while(|&&byte| is_path_byte(byte)).count();
    let path = String::from_utf8_lossy(&bytes[..length]);

    let found = regex!(r"^((?:\w:)?(?:[/\\][^/\\]+){2,4})[/\\]").captures(&path)?;
    Some(found[1].to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_folders(strings: &str) -> Vec<String> {
        let block = Block {
            bytes: strings.as_bytes(),
            starts_section: true,
        };
        block.build_folders().collect()
    }

    #[test]
    fn a_path_is_cut_to_its_first_folders() {
        assert_eq!(
            build_folders("/home/me/code/foo/lib/a.c\0C:\\Users\\me\\a.c\0"),
            ["/home/me/code/foo", "C:\\Users\\me"]
        );
    }

    #[test]
    fn a_usual_folder_inside_another_path_does_not_count() {
        assert!(build_folders("/usr/src/foo/a.c\0../build/foo/a.c\0/tmp/file\0").is_empty());
    }
}
