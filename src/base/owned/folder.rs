//! A folder of the user's that this run has locked, and can update.

use std::path::{Path, PathBuf};

use super::apply::apply;
use super::part::Part;
use super::record::{Content, IfUnreadable, Record};
use super::state::{FolderState, Policy};
use super::survey::Survey;
use crate::base::context::Context;
use crate::base::disk::{self, FolderLock, Scratch};
use crate::base::error::Result;
use crate::base::report::Report;

pub struct OwnedFolder<'a> {
    state: FolderState<'a>,
    /// A dry run takes no lock.
    _folder_lock: Option<FolderLock>,
}

impl<'a> OwnedFolder<'a> {
    /// Waits for other runs that write to the folder, and clears what killed ones have left.
    pub fn take(cx: &'a Context<'a>, root: &Path, policy: Policy) -> Result<Self> {
        let mut folder_lock = None;
        if !policy.dry_run {
            fs_err::create_dir_all(root)?;
            folder_lock = Some(lock_folder(cx.report, root));
        }

        let root = disk::absolute(root);
        if folder_lock.as_ref().is_some_and(FolderLock::is_exclusive) {
            remove_partial_files(&root)?;
        }

        let if_unreadable = if policy.overwrite {
            IfUnreadable::Ignore
        } else {
            IfUnreadable::Fail
        };
        let record = Record::load(&root, if_unreadable)?;

        let state = FolderState {
            cx,
            root,
            policy,
            record,
        };
        Ok(Self {
            state,
            _folder_lock: folder_lock,
        })
    }

    pub fn root(&self) -> &Path {
        &self.state.root
    }

    /// A place from which files can be renamed into the folder.
    pub fn scratch(&self) -> Result<Scratch> {
        if self.state.policy.dry_run {
            Scratch::new()
        } else {
            Scratch::inside(self.root())
        }
    }

    /// What the record says that we wrote at a path.
    pub fn recorded(&self, path: &str) -> Option<&Content> {
        let claim = self.state.record.files.get(path)?;
        Some(&claim.content)
    }

    /// Counts a file as ours for as long as it has this content, on other evidence than the record.
    pub fn adopt(&mut self, part: &str, path: &str, content: Content) {
        self.state.record.claim(part, path, content);
    }

    /// Makes all the changes, or names what is in their way and makes none.
    pub fn update(&mut self, parts: &[Part]) -> Result<()> {
        let survey = Survey::of(&self.state, parts)?;
        if self.state.policy.dry_run {
            return Ok(());
        }

        apply(&mut self.state, &survey, parts)
    }
}

/// Waits until no other run writes to a folder.
pub fn lock_folder(report: &dyn Report, folder: &Path) -> FolderLock {
    let shown = folder.display();
    let folder_lock = FolderLock::acquire(folder, || {
        report.step(&format!("waiting for another run that is using {shown}"));
    });

    if !folder_lock.is_held() && folder.is_dir() {
        report.step(&format!(
            "{shown} cannot be locked, so start no other run on it until this one has ended"
        ));
    }
    folder_lock
}

fn remove_partial_files(root: &Path) -> Result<()> {
    for path in disk::list(root)? {
        if disk::is_partial(&disk::file_name(&path)) {
            disk::remove(&path)?;
        }
    }
    Ok(())
}

/// The files of a folder that one part of its record lists, by their real paths.
/// Their content is not checked.
pub fn listed(root: &Path, part: &str) -> Vec<(PathBuf, Content)> {
    let record = Record::load(root, IfUnreadable::Ignore).unwrap_or_default();

    record
        .files
        .into_iter()
        .filter(|(_, claim)| claim.parts.contains(part))
        .map(|(path, claim)| (root.join(path), claim.content))
        .collect()
}
