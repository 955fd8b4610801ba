//! How the cache stores a tree: one file of all contents, and a listing of where each lies.
//!
//! No stored name reaches the file system, so none can escape.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::base::digest::{Hasher, Sha256};
use crate::base::disk::Stamp;
use crate::base::error::Result;
use crate::base::tree::{Blob, Entry, File, Tree};

const WRITE_BUFFER_SIZE: usize = 1 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub enum StoredEntry {
    File(StoredFile),
    Link(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredFile {
    offset: u64,
    size: u64,
    executable: bool,
    sha256: Sha256,
}

/// The entries of a stored tree, by their path.
#[derive(Default, Serialize, Deserialize)]
pub struct Listing(BTreeMap<String, StoredEntry>);

impl Listing {
    /// The tree over a file of contents, with the listed hashes taken on trust.
    pub fn trusted_tree(&self, contents: &Path) -> Result<Tree> {
        self.tree(contents, |blob, listed| blob.learn_sha256(listed))
    }

    /// The tree over a file of contents, if each file can be read and has its listed hash.
    pub fn verified_tree(&self, contents: &Path) -> Option<Tree> {
        let tree = self.tree(contents, |_, _| ()).ok()?;

        let is_intact = |(path, entry): (&String, &StoredEntry)| match (entry, tree.file(path)) {
            (StoredEntry::File(listed), Some(file)) => file.blob.sha256() == Ok(listed.sha256),
            _ => true,
        };
        if !self.0.par_iter().all(is_intact) {
            return None;
        }
        Some(tree)
    }

    /// `on_file` is given each file's content and its listed hash.
    fn tree(&self, contents: &Path, on_file: impl Fn(&Blob, Sha256)) -> Result<Tree> {
        let stamp = Stamp::of_file(contents)?;
        let contents: Arc<Path> = contents.into();

        let restore = |stored: &StoredEntry| match stored {
            StoredEntry::Link(target) => Entry::Link(target.clone()),
            StoredEntry::File(file) => {
                let blob = Blob::of_range(contents.clone(), stamp, file.offset, file.size);
                on_file(&blob, file.sha256);
                Entry::File(File::new(blob, file.executable))
            }
        };
        let entries = self.0.iter();
        Ok(entries
            .map(|(path, stored)| (path.clone(), restore(stored)))
            .collect())
    }
}

/// Writes the file of contents, and builds its listing.
pub struct TreeWriter {
    contents: BufWriter<fs_err::File>,
    offset: u64,
    /// Of the file that is being added.
    hasher: Hasher,
    listing: Listing,
}

impl TreeWriter {
    pub fn create(contents: &Path) -> Result<Self> {
        let file = fs_err::File::create(contents)?;
        Ok(Self {
            contents: BufWriter::with_capacity(WRITE_BUFFER_SIZE, file),
            offset: 0,
            hasher: Hasher::default(),
            listing: Listing::default(),
        })
    }

    /// Adds a file with the content that `fill` writes.
    pub fn add(
        &mut self,
        path: String,
        executable: bool,
        fill: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let offset = self.offset;
        fill(self)?;

        let file = StoredFile {
            offset,
            size: self.offset - offset,
            executable,
            sha256: std::mem::take(&mut self.hasher).finish(),
        };
        self.add_entry(path, StoredEntry::File(file));
        Ok(())
    }

    pub fn add_link(&mut self, path: String, target: String) {
        self.add_entry(path, StoredEntry::Link(target));
    }

    /// Lists an entry without writing content: a link, or a second name for a file.
    pub(super) fn add_entry(&mut self, path: String, entry: StoredEntry) {
        self.listing.0.insert(path, entry);
    }

    pub fn add_tree(&mut self, tree: &Tree) -> Result<()> {
        for (path, entry) in tree.iter() {
            match entry {
                Entry::Link(target) => self.add_link(path.clone(), target.clone()),
                Entry::File(file) => {
                    self.add(path.clone(), file.executable, |out| file.blob.copy_to(out))?;
                }
            }
        }
        Ok(())
    }

    /// What has been added so far.
    pub(super) fn entries(&self) -> &BTreeMap<String, StoredEntry> {
        &self.listing.0
    }

    pub fn finish(mut self) -> Result<Listing> {
        self.contents.flush()?;
        Ok(self.listing)
    }
}

impl Write for TreeWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.contents.write_all(bytes)?;
        self.hasher.update(bytes);
        self.offset += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.contents.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn store_example(contents: &Path) -> Listing {
        let mut tree = Tree::default();
        tree.put("a", File::of_bytes("text"));
        tree.insert("b".into(), Entry::Link("a".into()));

        let mut writer = TreeWriter::create(contents).unwrap();
        writer.add_tree(&tree).unwrap();
        writer.finish().unwrap()
    }

    #[test]
    fn the_listing_keeps_its_stored_format() {
        let contents = tempfile::NamedTempFile::new().unwrap();

        let json = serde_json::to_string(&store_example(contents.path())).unwrap();

        let hash = Sha256::of("text");
        let file = format!(r#"{{"offset":0,"size":4,"executable":false,"sha256":"{hash}"}}"#);
        assert_eq!(
            json,
            format!(r#"{{"a":{{"File":{file}}},"b":{{"Link":"a"}}}}"#)
        );
    }

    #[test]
    fn verifying_finds_changed_content() {
        let contents = tempfile::NamedTempFile::new().unwrap();
        let listing = store_example(contents.path());

        let tree = listing.verified_tree(contents.path()).unwrap();
        assert_eq!(
            tree.follow_to_file("b").unwrap().blob.bytes().unwrap(),
            b"text"
        );

        std::fs::write(&contents, "next").unwrap();
        assert!(listing.verified_tree(contents.path()).is_none());
    }
}
