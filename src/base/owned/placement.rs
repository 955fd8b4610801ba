//! Where each entry of an update really goes, once the links on its way are followed.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::part::{Part, Wanted, all_entries};
use super::record::Content;
use super::state::{FolderState, Found, Retired};
use crate::base::disk;
use crate::base::error::Result;
use crate::base::tree::path;

const MOST_LINK_HOPS: usize = 40;

/// An update by real paths.
#[derive(Default)]
pub(super) struct Placement<'a> {
    pub entries: BTreeMap<String, PlacedEntry<'a>>,
    /// The files and links that stand where a folder has to be.
    pub in_the_way: Vec<(String, Found)>,
    /// The paths on which two parts differ. The later one counts, as it does for installers.
    pub clashes: Vec<String>,
}

pub(super) struct PlacedEntry<'a> {
    pub wanted: &'a Wanted,
    pub content: Option<Content>,
    /// The names of the parts that hold it.
    pub parts: Vec<&'a str>,
    /// The position of the last of those parts in the update.
    pub order: usize,
    pub is_in_new_folder: bool,
}

impl<'a> Placement<'a> {
    pub fn of(state: &FolderState, parts: &'a [Part], retired: &Retired) -> Result<Self> {
        let mut resolver = LinkResolver {
            state,
            retired,
            wanted: all_entries(parts).collect(),
            resolved: HashMap::new(),
            in_the_way: Vec::new(),
        };

        let mut placement = Self::default();
        for (order, part) in parts.iter().enumerate() {
            for (name, wanted) in &part.entries {
                let folder = resolver.real_folder(path::parent(name), 0)?;
                let entry = PlacedEntry {
                    wanted,
                    content: wanted.content(),
                    parts: vec![&part.name],
                    order,
                    is_in_new_folder: folder.is_new,
                };
                placement.insert(path::join(&folder.path, path::name(name)), entry);
            }
        }

        placement.in_the_way = resolver.in_the_way;
        placement.note_clashes_with_record(state, parts);
        Ok(placement)
    }

    fn insert(&mut self, path: String, mut entry: PlacedEntry<'a>) {
        if let Some(earlier) = self.entries.remove(&path) {
            if earlier.content != entry.content {
                self.clashes.push(path.clone());
            }
            entry.parts.extend(earlier.parts);
        }

        self.entries.insert(path, entry);
    }

    /// Notes the files that the update takes over from parts that are not in it.
    fn note_clashes_with_record(&mut self, state: &FolderState, parts: &[Part]) {
        let updated: HashSet<&String> = parts.iter().map(|part| &part.name).collect();

        for (path, entry) in &self.entries {
            let Some(claim) = state.record.files.get(path) else {
                continue;
            };

            let is_changed = entry.content.as_ref() != Some(&claim.content);
            if is_changed && claim.parts.iter().any(|part| !updated.contains(part)) {
                self.clashes.push(path.clone());
            }
        }
    }
}

/// A folder by its real path, with no link in it.
#[derive(Clone)]
struct RealFolder {
    path: String,
    /// It is yet to be made, so whatever is at its paths before the update does not count.
    is_new: bool,
}

impl RealFolder {
    fn existing(path: String) -> Self {
        Self {
            path,
            is_new: false,
        }
    }

    fn to_be_made(path: String) -> Self {
        Self { path, is_new: true }
    }
}

/// Follows the links that a path will have once the update is made.
struct LinkResolver<'a> {
    state: &'a FolderState<'a>,
    retired: &'a Retired,
    /// What the update names, before any link is followed.
    wanted: HashMap<&'a str, &'a Wanted>,
    resolved: HashMap<String, RealFolder>,
    in_the_way: Vec<(String, Found)>,
}

impl LinkResolver<'_> {
    /// `hops` counts the links that have led here.
    fn real_folder(&mut self, name: &str, hops: usize) -> Result<RealFolder> {
        if name.is_empty() {
            return Ok(RealFolder::existing(String::new()));
        }
        if let Some(known) = self.resolved.get(name) {
            return Ok(known.clone());
        }

        let above = self.real_folder(path::parent(name), hops)?;
        let here = path::join(&above.path, path::name(name));

        let folder = match self.wanted.get(here.as_str()).copied() {
            Some(Wanted::Symlink(target)) => self.follow_new_link(&here, target, hops)?,
            Some(_) => {
                bail!("{here} would be both a file and a folder"; "give each package its own --out")
            }
            None if above.is_new => RealFolder::to_be_made(here),
            None => self.folder_on_disk(here)?,
        };

        self.resolved.insert(name.into(), folder.clone());
        Ok(folder)
    }

    fn follow_new_link(&mut self, link: &str, target: &str, hops: usize) -> Result<RealFolder> {
        match path::resolve(path::parent(link), target) {
            Some(inside) if hops < MOST_LINK_HOPS && !target.starts_with('/') => {
                self.real_folder(&inside, hops + 1)
            }
            _ => bail!(
                "files would be written through {link}, \
                 a link that leaves the folder or goes in a circle"
            ),
        }
    }

    fn folder_on_disk(&mut self, name: String) -> Result<RealFolder> {
        let found = match self.state.look_at(&name)? {
            Found::Folder => return Ok(RealFolder::existing(name)),
            Found::Nothing => return Ok(RealFolder::to_be_made(name)),
            other => other,
        };

        let is_link = matches!(found, Found::Content(Content::Link(_)));
        if is_link
            && !self.retired.contains_key(&name)
            && let Some(target) = self.folder_behind(&name)
        {
            return Ok(RealFolder::existing(target));
        }

        self.in_the_way.push((name.clone(), found));
        Ok(RealFolder::to_be_made(name))
    }

    /// Where a link on disk leads, if that is a folder inside ours.
    fn folder_behind(&self, link: &str) -> Option<String> {
        let root = &self.state.root;
        let target = disk::absolute(&root.join(link));
        if !target.is_dir() {
            return None;
        }

        target.strip_prefix(root).ok().map(disk::slashed)
    }
}
