//! The tree: a sorted list of files and links. Sources and builds make one, and each format lays it out.

mod blob;
mod folder;
mod links;
pub mod path;

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;

use crate::base::digest::Sha256;
use crate::base::error::{Problem, Result};

pub use blob::{Blob, Edit, Patch, Reader};

/// The folder of a staged tree that holds Python modules.
pub const SITE: &str = "site-packages";

#[derive(Clone)]
pub struct File {
    pub blob: Arc<Blob>,
    pub executable: bool,
    pub handling: Handling,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Handling {
    #[default]
    Normal,
    /// Audited, and never edited.
    Frozen,
    /// Plain data, whatever it looks like.
    Opaque,
}

impl File {
    pub fn new(blob: Arc<Blob>, executable: bool) -> Self {
        Self {
            blob,
            executable,
            handling: Handling::Normal,
        }
    }

    pub fn of_bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(Blob::of_bytes(bytes), false)
    }
}

#[derive(Clone)]
pub enum Entry {
    File(File),
    Link(String),
}

impl Entry {
    pub fn file(&self) -> Option<&File> {
        match self {
            Entry::File(file) => Some(file),
            Entry::Link(_) => None,
        }
    }
}

/// Folders are implied by what they hold, so an empty one is not kept.
#[derive(Clone, Default)]
pub struct Tree(pub BTreeMap<String, Entry>);

impl std::ops::Deref for Tree {
    type Target = BTreeMap<String, Entry>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl std::ops::DerefMut for Tree {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl FromIterator<(String, Entry)> for Tree {
    fn from_iter<T: IntoIterator<Item = (String, Entry)>>(entries: T) -> Self {
        Self(entries.into_iter().collect())
    }
}

impl Tree {
    pub fn files(&self) -> impl Iterator<Item = (&str, &File)> {
        self.iter()
            .filter_map(|(path, entry)| Some((path.as_str(), entry.file()?)))
    }

    pub fn links(&self) -> impl Iterator<Item = (&str, &str)> {
        self.iter().filter_map(|(path, entry)| match entry {
            Entry::Link(target) => Some((path.as_str(), target.as_str())),
            Entry::File(_) => None,
        })
    }

    pub fn file(&self, path: &str) -> Option<&File> {
        self.get(path)?.file()
    }

    pub fn text(&self, path: &str) -> Result<Option<String>> {
        self.file(path).map_or(Ok(None), |file| file.blob.text())
    }

    pub fn put(&mut self, path: impl Into<String>, file: File) {
        self.insert(path.into(), Entry::File(file));
    }

    /// Gives a file other content, and keeps its mode.
    pub fn replace(&mut self, path: &str, blob: Arc<Blob>) {
        if let Some(Entry::File(file)) = self.get_mut(path) {
            file.blob = blob;
        }
    }

    /// The entries in a folder, at any depth, by their path from there.
    pub fn below<'a>(
        &'a self,
        folder: &str,
    ) -> impl Iterator<Item = (&'a str, &'a Entry)> + use<'a> {
        let start = if folder.is_empty() {
            String::new()
        } else {
            format!("{folder}/")
        };
        self.range(start.clone()..)
            .map_while(move |(path, entry)| Some((path.strip_prefix(&start)?, entry)))
    }

    pub fn subtree(&self, folder: &str) -> Tree {
        self.below(folder)
            .map(|(path, entry)| (path.to_string(), entry.clone()))
            .collect()
    }

    pub fn is_folder(&self, path: &str) -> bool {
        self.below(path).next().is_some()
    }

    pub fn has(&self, path: &str) -> bool {
        self.contains_key(path) || self.is_folder(path)
    }

    pub fn size(&self) -> u64 {
        self.files().map(|(_, file)| file.blob.size).sum()
    }

    /// Adds an entry. One that is already there must be the same.
    pub fn add(&mut self, path: String, entry: Entry) -> Result<()> {
        let same = match (self.get(&path), &entry) {
            (None, _) => true,
            (Some(Entry::Link(old)), Entry::Link(new)) => old == new,
            (Some(Entry::File(old)), Entry::File(new)) => {
                old.blob.size == new.blob.size && old.blob.identity()? == new.blob.identity()?
            }
            _ => false,
        };
        if !same {
            bail!("two different files would be at {path}"; "keep one of them out, or `move` it elsewhere");
        }
        self.entry(path).or_insert(entry);
        Ok(())
    }

    /// Adds all of another tree, and names every clash.
    pub fn merge(&mut self, other: Tree) -> Result<()> {
        if self.is_empty() {
            *self = other;
            return Ok(());
        }
        Problem::all(
            other
                .0
                .into_iter()
                .filter_map(|(path, entry)| self.add(path, entry).err()),
        )
    }

    /// Gives every entry a new path. Links keep pointing at what they pointed at.
    pub fn rename(&self, to: impl Fn(&str) -> String) -> Result<Tree> {
        let mut renamed = Tree::default();
        let clashes = self.iter().filter_map(|(old, entry)| {
            let new = to(old);
            let entry = match entry {
                Entry::Link(target) => match self.first_hop(old, target) {
                    Some(target) => link(&new, &to(&target)),
                    None => entry.clone(),
                },
                Entry::File(_) => entry.clone(),
            };
            renamed.add(new, entry).err()
        });
        Problem::all(clashes)?;
        Ok(renamed)
    }

    /// What a link names, which may be another link. `None` if it leaves the tree.
    fn first_hop(&self, link: &str, target: &str) -> Option<String> {
        let whole = path::join(path::parent(link), target.trim_end_matches('/'));
        let folder = self
            .follow(path::parent(&whole))
            .filter(|_| !target.starts_with('/'))?;
        path::resolve(&folder, path::name(&whole))
    }

    /// Where a path leads through all links. It may name nothing; it is `None` if it leaves the tree or loops.
    pub fn follow(&self, start: &str) -> Option<String> {
        let mut ahead: Vec<&str> = start.rsplit('/').collect();
        let (mut here, mut hops) = (String::new(), 0);
        while let Some(part) = ahead.pop() {
            let next = path::resolve(&here, part)?;
            match self.get(&next) {
                Some(Entry::Link(target)) if target.starts_with('/') || hops == 40 => return None,
                Some(Entry::Link(target)) => {
                    hops += 1;
                    ahead.extend(target.rsplit('/'));
                }
                _ => here = next,
            }
        }
        Some(here)
    }

    /// The file that a path leads to.
    pub fn reach(&self, start: &str) -> Option<&File> {
        self.file(&self.follow(start)?)
    }

    /// A hash of all names, modes and contents.
    pub fn digest(&self) -> Result<Sha256> {
        let entries: Vec<_> = self.iter().collect();
        let described = entries.into_par_iter().map(|(path, entry)| match entry {
            Entry::File(file) => Ok((path, Some(file.executable), file.blob.identity()?)),
            Entry::Link(target) => Ok((path, None, Sha256::of(target))),
        });
        Ok(Sha256::of_value(&described.collect::<Result<Vec<_>>>()?))
    }
}

/// A link at one path of a tree to another.
pub fn link(at: &str, to: &str) -> Entry {
    let way = path::relative(path::parent(at), to);
    Entry::Link(if way.is_empty() { ".".into() } else { way })
}
