//! A tree stored as one file of contents and a list. No stored name reaches the file system, so none can escape.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::digest::{Hasher, Sha256};
use crate::base::disk::Stamp;
use crate::base::error::Result;
use crate::base::tree::{Blob, Entry, File, Tree};

#[derive(Clone, Serialize, Deserialize)]
pub enum Item {
    File {
        offset: u64,
        size: u64,
        executable: bool,
        sha256: Sha256,
    },
    Link(String),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Listing(pub BTreeMap<String, Item>);

impl Listing {
    /// Reads the contents from `pack`. With `trust`, their hashes are taken from the list.
    pub fn tree(&self, pack: &Path, trust: bool) -> Result<Tree> {
        let (stamp, pack): (_, Arc<Path>) = (Stamp::of_file(pack)?, pack.into());
        let entries = self.0.iter().map(|(path, item)| match *item {
            Item::Link(ref target) => (path.clone(), Entry::Link(target.clone())),
            Item::File {
                offset,
                size,
                executable,
                sha256,
            } => {
                let blob = Blob::of_range(pack.clone(), stamp, offset, size);
                if trust {
                    blob.learn_sha256(sha256);
                }
                (path.clone(), Entry::File(File::new(blob, executable)))
            }
        });
        Ok(entries.collect())
    }
}

pub struct PackWriter {
    file: BufWriter<fs_err::File>,
    offset: u64,
    hasher: Hasher,
    pub listing: Listing,
}

impl PackWriter {
    pub fn create(path: &Path) -> Result<Self> {
        let file = BufWriter::with_capacity(1 << 20, fs_err::File::create(path)?);
        Ok(Self {
            file,
            offset: 0,
            hasher: Hasher::default(),
            listing: Listing::default(),
        })
    }

    pub fn add(
        &mut self,
        path: String,
        executable: bool,
        fill: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let offset = self.offset;
        fill(self)?;
        let sha256 = std::mem::take(&mut self.hasher).finish();
        self.listing.0.insert(
            path,
            Item::File {
                offset,
                size: self.offset - offset,
                executable,
                sha256,
            },
        );
        Ok(())
    }

    pub fn add_tree(&mut self, tree: &Tree) -> Result<()> {
        self.listing.0.extend(
            tree.links()
                .map(|(path, target)| (path.into(), Item::Link(target.into()))),
        );
        tree.files().try_for_each(|(path, file)| {
            self.add(path.into(), file.executable, |pack| file.blob.copy_to(pack))
        })
    }

    pub fn finish(mut self) -> Result<Listing> {
        self.file.flush()?;
        Ok(self.listing)
    }
}

impl Write for PackWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_all(bytes)?;
        self.hasher.update(bytes);
        self.offset += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
