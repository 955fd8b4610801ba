//! What a folder holds before an update, and which of it is ours.

use std::collections::{BTreeMap, HashSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::part::Part;
use super::record::{Content, Record};
use crate::base::context::Context;
use crate::base::digest::Sha256;
use crate::base::disk;
use crate::base::error::Result;
use crate::base::tree::path;

/// The hash of a file above this size is worth a note in the cache.
pub(super) const LARGE: u64 = 1 << 20;

#[derive(Clone, Default)]
pub struct Policy {
    pub overwrite: bool,
    /// An update is surveyed and no more.
    pub dry_run: bool,
    /// The real paths of the files and folders that the run reads.
    /// Not even `overwrite` touches them.
    pub inputs: Vec<PathBuf>,
}

/// What is at a path.
pub(super) enum Found {
    Nothing,
    /// A file or a link.
    Content(Content),
    Folder,
    /// A pipe, a socket or a device.
    Special,
}

/// Files of ours that only the replaced parts hold, by path.
pub(super) type Retired = BTreeMap<String, Content>;

pub(super) struct FolderState<'a> {
    pub cx: &'a Context<'a>,
    pub root: PathBuf,
    pub policy: Policy,
    pub record: Record,
}

impl FolderState<'_> {
    pub fn look_at(&self, name: &str) -> Result<Found> {
        let path = self.root.join(name);
        let metadata = match fs_err::symlink_metadata(&path) {
            Ok(metadata) => metadata,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Found::Nothing),
            Err(error) => return Err(error.into()),
        };

        let found = if metadata.is_dir() {
            Found::Folder
        } else if metadata.is_symlink() {
            let target = fs_err::read_link(&path)?;
            Found::Content(Content::Link(disk::slashed(&target)))
        } else if metadata.is_file() {
            Found::Content(Content::File(self.hash(&path, metadata.len())?))
        } else {
            Found::Special
        };
        Ok(found)
    }

    fn hash(&self, file: &Path, size: u64) -> Result<Sha256> {
        if size > LARGE {
            self.cx.cache.sha256(file)
        } else {
            Ok(Sha256::of(fs_err::read(file)?))
        }
    }

    pub fn is_ours(&self, name: &str, found: &Found) -> bool {
        matches!(found, Found::Content(content) if self.record.vouches_for(name, content))
    }

    /// A source folder around ours is no input here, since its scan leaves ours out.
    pub fn is_input(&self, name: &str) -> bool {
        self.policy
            .inputs
            .iter()
            .filter_map(|input| input.strip_prefix(&self.root).ok())
            .any(|input| Path::new(name).starts_with(input))
    }

    /// The files that these parts give up, and those that a killed update was about to remove.
    pub fn retired_by(&self, parts: &[Part]) -> Result<Retired> {
        let replacing = parts.iter().filter(|part| part.replaces);
        let replaced: HashSet<&String> = replacing.map(|part| &part.name).collect();

        let Record {
            files, superseded, ..
        } = &self.record;
        let given_up = files
            .iter()
            .filter(|(_, claim)| claim.parts.iter().all(|part| replaced.contains(part)))
            .map(|(name, _)| name);
        let left_over = superseded.keys().filter(|name| !files.contains_key(*name));
        let candidates: Vec<&String> = given_up.chain(left_over).collect();

        candidates
            .into_par_iter()
            .filter_map(|name| self.if_still_ours(name).transpose())
            .collect()
    }

    /// The path with its content, if that is still what we wrote there.
    fn if_still_ours(&self, name: &str) -> Result<Option<(String, Content)>> {
        // Behind a link, a path is not the place that we wrote to.
        let mut folders_above = path::ancestors(path::parent(name));
        if !folders_above.all(|above| disk::is_plain_folder(&self.root.join(above))) {
            return Ok(None);
        }

        match self.look_at(name)? {
            Found::Content(content) if self.record.vouches_for(name, &content) => {
                Ok(Some((name.into(), content)))
            }
            _ => Ok(None),
        }
    }
}
