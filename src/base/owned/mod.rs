//! Every write to a folder of the user's: output folders, sites, downloads and unpacked prefixes.
//!
//! A file there is ours only while it has the content that the folder's record gives for it. An update is first
//! surveyed, and is refused as a whole if anything else is in its way. Then each file arrives by a rename.

mod record;
mod survey;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use self::record::Record;
use self::survey::{LARGE, Survey};
use crate::base::cleanup::Uninterrupted;
use crate::base::context::Context;
use crate::base::digest::Sha256;
use crate::base::disk::{self, Scratch, Turn};
use crate::base::error::Result;
use crate::base::tree::path;

pub use record::{Content, RECORD_NAME};

/// What is to be at a path.
#[derive(Clone)]
pub enum Wanted {
    Bytes(Vec<u8>),
    /// A file in the folder's scratch space, or one that is in its place already.
    Staged(PathBuf, Sha256),
    /// Another name for a file. If the update copies that file into the folder, it is for the copy.
    HardLink(PathBuf, Sha256),
    Copy(PathBuf, Sha256),
    Symlink(String),
    /// Nothing for now: the path is kept free for a file that comes later.
    Vacant,
}

impl Wanted {
    pub fn bytes(content: impl Into<Vec<u8>>) -> Self {
        Wanted::Bytes(content.into())
    }

    fn content(&self) -> Option<Content> {
        match self {
            Wanted::Bytes(bytes) => Some(Content::File(Sha256::of(bytes))),
            Wanted::Staged(_, hash) | Wanted::HardLink(_, hash) | Wanted::Copy(_, hash) => {
                Some(Content::File(*hash))
            }
            Wanted::Symlink(target) => Some(Content::Link(target.clone())),
            Wanted::Vacant => None,
        }
    }
}

/// By path from the folder.
pub type Entries = BTreeMap<String, Wanted>;

/// Files that belong together, such as one index or one unpacked package.
pub struct Part {
    name: String,
    entries: Entries,
    /// What the part held before, and holds no more, is removed.
    is_whole: bool,
}

impl Part {
    pub fn replacing(name: impl Into<String>, entries: Entries) -> Self {
        Self {
            name: name.into(),
            entries,
            is_whole: true,
        }
    }

    pub fn adding(name: impl Into<String>, entries: Entries) -> Self {
        Self {
            name: name.into(),
            entries,
            is_whole: false,
        }
    }

    /// A part that is one file, and is named like it.
    pub fn file(name: &str, wanted: Wanted) -> Self {
        Self::replacing(name, Entries::from([(name.into(), wanted)]))
    }
}

#[derive(Clone, Default)]
pub struct Policy {
    pub overwrite: bool,
    /// An update is surveyed and no more.
    pub dry_run: bool,
    /// The real paths of the files and folders that the run reads. Not even `overwrite` touches them.
    pub inputs: Vec<PathBuf>,
}

pub struct OwnedFolder<'a> {
    cx: &'a Context<'a>,
    root: PathBuf,
    policy: Policy,
    record: Record,
    _turn: Option<Turn>,
}

/// Waits until no other run writes to a folder.
pub fn take_turn(report: &dyn crate::base::report::Report, folder: &Path) -> Turn {
    let shown = folder.display();
    let turn = Turn::take(folder, || {
        report.step(&format!("waiting for another run that is using {shown}"))
    });
    if !turn.is_held() && folder.is_dir() {
        report.step(&format!(
            "{shown} cannot be locked, so start no other run on it until this one has ended"
        ));
    }
    turn
}

impl<'a> OwnedFolder<'a> {
    /// Waits for other runs that write to the folder, and clears what killed ones have left.
    pub fn take(cx: &'a Context<'a>, root: &Path, policy: Policy) -> Result<Self> {
        let mut turn = None;
        if !policy.dry_run {
            fs_err::create_dir_all(root)?;
            turn = Some(take_turn(cx.report, root));
        }
        let root = disk::absolute(root);

        if turn.as_ref().is_some_and(Turn::is_exclusive) {
            let left = disk::list(&root)?
                .into_iter()
                .filter(|path| disk::is_partial(&disk::file_name(path)));
            left.into_iter().try_for_each(|path| disk::remove(&path))?;
        }

        let record = Record::load(&root, policy.overwrite)?;
        Ok(Self {
            cx,
            root,
            policy,
            record,
            _turn: turn,
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A place from which files can be renamed into the folder.
    pub fn scratch(&self) -> Result<Scratch> {
        if self.policy.dry_run {
            Scratch::new()
        } else {
            Scratch::inside(&self.root)
        }
    }

    /// What the record says that we wrote at a path.
    pub fn recorded(&self, path: &str) -> Option<&Content> {
        self.record.files.get(path).map(|claim| &claim.content)
    }

    /// Counts a file as ours for as long as it has this content, on other evidence than the record.
    pub fn adopt(&mut self, part: &str, path: &str, content: Content) {
        self.record.claim(part, path, content);
    }

    /// Makes all the changes, or names what is in their way and makes none.
    pub fn update(&mut self, parts: &[Part]) -> Result<()> {
        let survey = Survey::of(self, parts)?;
        if self.policy.dry_run {
            return Ok(());
        }

        let scratch = self.scratch()?;
        let staged = self.stage_all(&survey, parts, &scratch)?;

        // The record has both the old content and the new before a file changes, so a kill leaves no orphan.
        let whole = Uninterrupted::begin();
        survey.enter(parts, &mut self.record);
        self.clear_way_for_record(&survey)?;
        self.record.save(&self.root)?;
        self.carry_out(&survey, &staged)?;
        self.record.settle(|path| survey.touches(path));
        self.record.save(&self.root)?;
        drop(whole);

        self.remember_hashes(&survey, parts)
    }

    /// For each write, the file to rename into place.
    fn stage_all(&self, survey: &Survey, parts: &[Part], scratch: &Path) -> Result<Vec<PathBuf>> {
        // A hard link is made to the folder's own copy, so that an edit in the folder reaches no cache or source.
        let mut copies: BTreeMap<&Path, PathBuf> = BTreeMap::new();
        for (name, wanted) in parts.iter().flat_map(|part| &part.entries) {
            if let Wanted::Copy(original, _) = wanted {
                copies.insert(original, self.root.join(name));
            }
        }

        let mut staged = Vec::new();
        for (number, write) in survey.writes.iter().enumerate() {
            let aside = scratch.join(number.to_string());
            match write.wanted {
                Wanted::Staged(path, _) => {
                    staged.push(path.clone());
                    continue;
                }
                Wanted::Copy(original, _) => {
                    fs_err::copy(original, &aside)?;
                    copies.insert(original, aside.clone());
                }
                Wanted::HardLink(original, _) => {
                    disk::link_or_copy(copies.get(original.as_path()).unwrap_or(original), &aside)?;
                }
                Wanted::Bytes(bytes) => fs_err::write(&aside, bytes)?,
                Wanted::Symlink(target) => disk::symlink(target, &aside)?,
                Wanted::Vacant => {}
            }
            staged.push(aside);
        }
        Ok(staged)
    }

    /// With `--overwrite`, a link may stand where the record's own folder will be.
    fn clear_way_for_record(&self, survey: &Survey) -> Result<()> {
        let folder = path::parent(self.record.place());
        if survey.removals.contains(folder) {
            disk::remove(&self.root.join(folder))
        } else {
            Ok(())
        }
    }

    fn carry_out(&self, survey: &Survey, staged: &[PathBuf]) -> Result<()> {
        let own_folder = path::parent(self.record.place());
        for name in survey.removals.iter().filter(|name| *name != own_folder) {
            disk::remove(&self.root.join(name))?;
            // A folder goes with the last of its files.
            let _ = path::ancestors(path::parent(name))
                .try_for_each(|above| std::fs::remove_dir(self.root.join(above)));
        }

        let mut last_folder = "";
        for (write, from) in survey.writes.iter().zip(staged) {
            let to = self.root.join(&write.path);
            if std::mem::replace(&mut last_folder, path::parent(&write.path))
                != path::parent(&write.path)
            {
                disk::create_parent(&to)?;
            }
            fs_err::rename(from, to)?;
        }
        Ok(())
    }

    /// Saves the next run from reading large files again. A new name changes a file's ctime, so this comes last.
    fn remember_hashes(&self, survey: &Survey, parts: &[Part]) -> Result<()> {
        if !self.cx.cache.is_lasting() {
            return Ok(());
        }
        let is_linked = |wanted: &Wanted| matches!(wanted, Wanted::HardLink(..));
        let links = parts
            .iter()
            .flat_map(|part| &part.entries)
            .filter(|(_, wanted)| is_linked(wanted));
        let written = survey
            .writes
            .iter()
            .map(|write| (&write.path, write.wanted));

        for (name, wanted) in written.chain(links) {
            let path = self.root.join(name);
            let is_large = path
                .symlink_metadata()
                .is_ok_and(|found| found.len() > LARGE);
            if let (true, Some(Content::File(hash))) = (is_large, wanted.content()) {
                self.cx.cache.vouch(&path, hash)?;
            }
        }
        Ok(())
    }
}

/// The files of a folder that one part of its record lists, by their real paths. Their content is not checked.
pub fn listed(root: &Path, part: &str) -> Vec<(PathBuf, Content)> {
    let files = Record::load(root, true)
        .unwrap_or_default()
        .files
        .into_iter();
    let of_part = files.filter(|(_, claim)| claim.parts.contains(part));
    of_part
        .map(|(path, claim)| (root.join(path), claim.content))
        .collect()
}
