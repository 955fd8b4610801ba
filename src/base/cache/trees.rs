//! Whole trees in the cache: unpacked archives, checkouts, build results and edited files.

use std::path::Path;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Area, Cache, key, make_way_for_file};
use crate::base::archive::guard::Guard;
use crate::base::archive::pack::{Item, Listing, PackWriter};
use crate::base::archive::unpack::unpack;
use crate::base::digest::Sha256;
use crate::base::disk::{self, Stamp};
use crate::base::error::{Result, Within};
use crate::base::tree::{Blob, Tree};

#[derive(Serialize, Deserialize)]
struct Stored {
    stamp: Stamp,
    listing: Listing,
}

impl Cache {
    /// The tree under a key, made by `fill` if it is absent or damaged.
    pub fn tree(
        &self,
        area: Area,
        key: Sha256,
        fill: impl FnOnce(&mut PackWriter) -> Result<()>,
    ) -> Result<Tree> {
        let (pack, _lock) = (self.path(area, key), self.lock(key)?);
        if let Some(tree) = self.layers().find_map(|cache| cache.sound_tree(area, key)) {
            return Ok(tree);
        }
        let scratch = self.scratch()?;
        let mut writer = PackWriter::create(&scratch.join("pack"))?;
        fill(&mut writer)?;
        let listing = writer.finish()?;
        make_way_for_file(&pack)?;
        fs_err::rename(scratch.join("pack"), &pack)?;
        let stored = Stored {
            stamp: Stamp::of_file(&pack)?,
            listing,
        };
        self.remember(area, key, &stored)?;
        stored.listing.tree(&pack, true)
    }

    /// Contents are read again only if the file's stamp has changed, as it does when a CI cache is restored.
    fn sound_tree(&self, area: Area, key: Sha256) -> Option<Tree> {
        let pack = &self.path(area, key);
        if !disk::is_plain_file(pack) {
            return None;
        }
        let (Stored { stamp, listing }, now) =
            (self.recall(area, key)?, Stamp::of_file(pack).ok()?);
        let tree = listing.tree(pack, stamp == now).ok()?;
        if stamp != now {
            let intact = listing
                .0
                .par_iter()
                .all(|(name, item)| match (item, tree.file(name)) {
                    (Item::File { sha256, .. }, Some(file)) => {
                        file.blob.sha256().is_ok_and(|found| found == *sha256)
                    }
                    _ => true,
                });
            intact
                .then(|| {
                    self.remember(
                        area,
                        key,
                        &Stored {
                            stamp: now,
                            listing,
                        },
                    )
                })?
                .ok()?;
        }
        Some(tree)
    }

    pub fn unpacked(&self, archive: &Blob, name: &str) -> Result<Tree> {
        self.unpacked_within(archive, name, &mut Guard::new(archive.size))
    }

    /// Counts the archive against a guard that may have counted others before it.
    pub fn unpacked_within(&self, archive: &Blob, name: &str, guard: &mut Guard) -> Result<Tree> {
        if let Some((path, _)) = archive
            .whole_file()
            .filter(|_| archive.known_sha256().is_none())
        {
            archive.learn_sha256(self.sha256(path)?);
        }
        let key = key(&("unpacked", archive.identity()?));
        let tree = self
            .tree(Area::Sources, key, |pack| {
                unpack(archive, guard.clone(), pack)
            })
            .within(name)?;
        guard.admit_tree(&tree).within(name)?;
        Ok(tree)
    }

    pub fn unpacked_file(&self, archive: &Path, name: &str) -> Result<Tree> {
        self.unpacked(&*Blob::of_file(archive)?, name)
    }
}
