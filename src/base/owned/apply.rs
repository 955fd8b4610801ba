//! Carries out a surveyed update: writes each file aside, then renames them all into place.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::part::{Part, Wanted, all_entries};
use super::record::Content;
use super::state::{FolderState, LARGE};
use super::survey::{Survey, Write};
use crate::base::cleanup::Uninterrupted;
use crate::base::disk::{self, Scratch};
use crate::base::error::Result;
use crate::base::tree::path;

pub(super) fn apply(state: &mut FolderState, survey: &Survey, parts: &[Part]) -> Result<()> {
    let scratch = Scratch::inside(&state.root)?;
    let staged = write_aside(&state.root, &survey.writes, parts, &scratch)?;

    commit(state, survey, parts, &staged)?;

    // A new name changes a file's ctime, so this comes last.
    remember_hashes(state, &survey.writes, parts)
}

/// For each write, the file to rename into place.
fn write_aside(
    root: &Path,
    writes: &[Write],
    parts: &[Part],
    scratch: &Path,
) -> Result<Vec<PathBuf>> {
    // A hard link is made to the folder's own copy, so that an edit in the folder reaches no cache
    // or source.
    let mut copies: BTreeMap<&PathBuf, PathBuf> = BTreeMap::new();
    for (name, wanted) in all_entries(parts) {
        if let Wanted::Copy(original, _) = wanted {
            copies.insert(original, root.join(name));
        }
    }

    let mut staged = Vec::new();
    for (number, write) in writes.iter().enumerate() {
        let mut file = scratch.join(number.to_string());
        match write.wanted {
            Wanted::Staged(ready, _) => file.clone_from(ready),
            Wanted::Copy(original, _) => {
                fs_err::copy(original, &file)?;
                copies.insert(original, file.clone());
            }
            Wanted::HardLink(original, _) => {
                let source = copies.get(original).unwrap_or(original);
                disk::link_or_copy(source, &file)?;
            }
            Wanted::Bytes(bytes) => fs_err::write(&file, bytes)?,
            Wanted::Symlink(target) => disk::symlink(target, &file)?,
            Wanted::Vacant => {}
        }
        staged.push(file);
    }
    Ok(staged)
}

/// The record has both the old content and the new before a file changes, so a kill leaves no
/// orphan.
fn commit(
    state: &mut FolderState,
    survey: &Survey,
    parts: &[Part],
    staged: &[PathBuf],
) -> Result<()> {
    let FolderState { root, record, .. } = state;
    let _uninterrupted = Uninterrupted::begin();

    survey.enter_in(record, parts);

    // With `--overwrite`, a link may stand where the record's own folder will be.
    let record_folder = path::parent(record.location());
    if survey.removals.contains(record_folder) {
        disk::remove(&root.join(record_folder))?;
    }
    record.save(root)?;

    for name in &survey.removals {
        if name != record_folder {
            remove_with_empty_folders(root, name)?;
        }
    }
    rename_into_place(root, &survey.writes, staged)?;

    record.settle(|path| survey.claims(path));
    record.save(root)
}

/// A folder goes with the last of its files.
fn remove_with_empty_folders(root: &Path, name: &str) -> Result<()> {
    disk::remove(&root.join(name))?;

    for above in path::ancestors(path::parent(name)) {
        if std::fs::remove_dir(root.join(above)).is_err() {
            break;
        }
    }
    Ok(())
}

fn rename_into_place(root: &Path, writes: &[Write], staged: &[PathBuf]) -> Result<()> {
    let mut last_folder = "";

    for (write, file) in writes.iter().zip(staged) {
        let destination = root.join(&write.path);

        let folder = path::parent(&write.path);
        if folder != last_folder {
            disk::create_parent(&destination)?;
            last_folder = folder;
        }

        fs_err::rename(file, destination)?;
    }
    Ok(())
}

/// Saves the next run from reading large files again.
fn remember_hashes(state: &FolderState, writes: &[Write], parts: &[Part]) -> Result<()> {
    let cache = &state.cx.cache;
    if !cache.is_lasting() {
        return Ok(());
    }

    let written = writes
        .iter()
        .map(|write| (write.path.as_str(), write.wanted));
    let links = all_entries(parts).filter(|(_, wanted)| matches!(wanted, Wanted::HardLink(..)));

    for (name, wanted) in written.chain(links) {
        let file = state.root.join(name);
        let is_large = file
            .symlink_metadata()
            .is_ok_and(|found| found.len() > LARGE);

        if is_large && let Some(Content::File(hash)) = wanted.content() {
            cache.record_sha256(&file, hash)?;
        }
    }
    Ok(())
}
