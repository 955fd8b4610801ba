//! Reads tar files, compressed or not, within a guard's limits.

use std::cell::Cell;
use std::io::{self, Read};
use std::ops::ControlFlow;

use tar::EntryType;

use super::compression::decompress;
use super::guard::{Guard, MAX_TARGET_LENGTH};
use super::stored_tree::{StoredEntry, TreeWriter};
use crate::base::error::Result;
use crate::base::tree::path;

/// The most that a tar may spend on the headers of one entry, which the reader holds in memory.
const MAX_HEADER_BYTES: u64 = 1 << 20;
const OWNER_EXECUTES: u32 = 0o100;

/// What becomes of a symlink with an absolute target.
#[derive(Clone, Copy, PartialEq)]
pub enum AbsoluteLinks {
    Keep,
    /// The archive stands for `/`, so the link stays inside it.
    MakeRelative,
}

/// Stores every file and link of a tar.
pub fn unpack(
    from: impl Read,
    absolute_links: AbsoluteLinks,
    guard: &mut Guard,
    out: &mut TreeWriter,
) -> Result<()> {
    let mut unpacker = Unpacker {
        out,
        absolute_links,
        copied_targets: guard.clone(),
    };

    each_entry(from, guard, |name, entry| {
        unpacker.add(name, entry)?;
        Ok(ControlFlow::Continue(()))
    })
}

/// Calls `take` with each entry and its clean path, until it breaks off.
pub fn each_entry(
    from: impl Read,
    guard: &mut Guard,
    mut take: impl FnMut(String, &mut tar::Entry<LimitedReader>) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let allowance = Cell::new(MAX_HEADER_BYTES);
    let mut archive = tar::Archive::new(LimitedReader {
        inner: decompress(from)?,
        allowance: &allowance,
    });

    for entry in archive.entries()? {
        let mut entry = entry?;
        let name = guard.admit(&entry.path_bytes(), entry.size())?;
        let target_length = entry.link_name_bytes().map_or(0, |target| target.len());
        guard.admit_target(target_length as u64)?;

        allowance.set(entry.size().saturating_add(MAX_HEADER_BYTES));
        if take(name, &mut entry)?.is_break() {
            return Ok(());
        }

        // Content that was not wanted must not count as the next entry's headers.
        io::copy(&mut entry, &mut io::sink())?;
        allowance.set(MAX_HEADER_BYTES);
    }

    // A compressed stream's checksum comes at its very end.
    let mut rest = archive.into_inner().inner.take(MAX_HEADER_BYTES);
    io::copy(&mut rest, &mut io::sink())?;
    Ok(())
}

/// Fails once it has given more than an allowance, which is set anew for each entry.
pub struct LimitedReader<'a> {
    inner: Box<dyn Read + 'a>,
    allowance: &'a Cell<u64>,
}

impl Read for LimitedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;

        let Some(left) = self.allowance.get().checked_sub(count as u64) else {
            return Err(problem!("the headers of an entry pass the limit of 1 MiB").into());
        };
        self.allowance.set(left);
        Ok(count)
    }
}

struct Unpacker<'a> {
    out: &'a mut TreeWriter,
    absolute_links: AbsoluteLinks,
    /// A hard link to a symlink brings that one's target along, which its own header does not show.
    copied_targets: Guard,
}

impl Unpacker<'_> {
    fn add(&mut self, name: String, entry: &mut tar::Entry<impl Read>) -> Result<()> {
        match entry.header().entry_type() {
            EntryType::Directory | EntryType::XGlobalHeader => Ok(()),
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                self.add_file(name, entry)
            }
            EntryType::Symlink => self.add_symlink(name, link_target(entry)),
            EntryType::Link => self.add_hard_link(name, &link_target(entry)),
            _ => bail!("{name} is a pipe, socket or device, which no package can hold"),
        }
    }

    fn add_file(&mut self, name: String, entry: &mut tar::Entry<impl Read>) -> Result<()> {
        // Old tars tell a folder only by its last character.
        if entry.path_bytes().ends_with(b"/") {
            return Ok(());
        }

        let executable = entry.header().mode()? & OWNER_EXECUTES != 0;
        self.out.add(name.clone(), executable, |out| {
            if io::copy(entry, out)? != entry.size() {
                bail!("it ends in the middle of {name}");
            }
            Ok(())
        })
    }

    fn add_symlink(&mut self, name: String, mut target: String) -> Result<()> {
        if target.len() as u64 > MAX_TARGET_LENGTH {
            bail!("the link {name} has a target of over {MAX_TARGET_LENGTH} bytes");
        }

        if self.absolute_links == AbsoluteLinks::MakeRelative
            && target.starts_with('/')
            && let Some(from_root) = path::resolve("", &target)
        {
            target = path::relative(path::parent(&name), &from_root);
        }
        self.out.add_link(name, target);
        Ok(())
    }

    fn add_hard_link(&mut self, name: String, target: &str) -> Result<()> {
        let Some(original) = self.earlier_entry(target) else {
            bail!("the hard link {name} points to {target}, outside the archive");
        };

        if let StoredEntry::Link(copied) = &original {
            self.copied_targets.admit_target(copied.len() as u64)?;
        }
        self.out.add_entry(name, original);
        Ok(())
    }

    fn earlier_entry(&self, name: &str) -> Option<StoredEntry> {
        if name.starts_with('/') {
            return None;
        }
        self.out.entries().get(&path::resolve("", name)?).cloned()
    }
}

fn link_target(entry: &tar::Entry<impl Read>) -> String {
    String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each row is a link's type, name and target. Returns the stored links as `name -> target`.
    fn unpack_links(rows: &[(EntryType, &str, &str)], mode: AbsoluteLinks) -> Result<Vec<String>> {
        let mut builder = tar::Builder::new(Vec::new());
        for &(kind, name, target) in rows {
            let mut header = tar::Header::new_gnu();
            header.set_entry_type(kind);
            header.set_size(0);
            builder.append_link(&mut header, name, target)?;
        }
        let bytes = builder.into_inner()?;

        let contents = tempfile::NamedTempFile::new()?;
        let mut out = TreeWriter::create(contents.path())?;
        unpack(&bytes[..], mode, &mut Guard::new(0), &mut out)?;

        let tree = out.finish()?.trusted_tree(contents.path())?;
        let describe = |(name, target)| format!("{name} -> {target}");
        Ok(tree.links().map(describe).collect())
    }

    #[test]
    fn an_absolute_link_stays_inside_an_archive_that_stands_for_the_root() {
        let rows = [(EntryType::Symlink, "usr/lib/a", "/lib/a")];

        let kept = unpack_links(&rows, AbsoluteLinks::Keep).unwrap();
        let relative = unpack_links(&rows, AbsoluteLinks::MakeRelative).unwrap();

        assert_eq!(kept, ["usr/lib/a -> /lib/a"]);
        assert_eq!(relative, ["usr/lib/a -> ../../lib/a"]);
    }

    #[test]
    fn a_hard_link_repeats_an_earlier_entry_and_nothing_else() {
        let hard_link_to = |target| {
            let rows = [
                (EntryType::Symlink, "a", "x"),
                (EntryType::Link, "b", target),
            ];
            unpack_links(&rows, AbsoluteLinks::Keep)
        };

        assert_eq!(hard_link_to("./a").unwrap(), ["a -> x", "b -> x"]);
        for target in ["/a", "../a", "later"] {
            assert!(hard_link_to(target).is_err(), "{target}");
        }
    }

    #[test]
    fn headers_are_not_read_past_their_limit() {
        let target = "t".repeat(2 << 20);

        let outcome = unpack_links(&[(EntryType::Symlink, "a", &target)], AbsoluteLinks::Keep);

        assert!(outcome.unwrap_err().message.contains("limit of 1 MiB"));
    }
}
