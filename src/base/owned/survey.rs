//! Decides what an update writes and removes. Nothing here changes the folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rayon::prelude::*;

use super::conflicts::Conflicts;
use super::part::{Part, Wanted};
use super::placement::{PlacedEntry, Placement};
use super::record::{Content, Record};
use super::state::{FolderState, Found, Retired};
use crate::base::disk;
use crate::base::error::Result;
use crate::base::list::some_of;

const MOST_CLASHES_NAMED: usize = 5;

#[derive(Default)]
pub(super) struct Survey<'a> {
    /// In the order of their parts.
    pub writes: Vec<Write<'a>>,
    pub removals: BTreeSet<String>,
    /// The paths that will be ours.
    claims: BTreeMap<String, NewClaim<'a>>,
    conflicts: Conflicts,
}

pub(super) struct Write<'a> {
    pub path: String,
    pub wanted: &'a Wanted,
}

struct NewClaim<'a> {
    content: Content,
    parts: Vec<&'a str>,
}

impl<'a> Survey<'a> {
    /// Fails if anything that is not ours is in the way.
    pub fn of(state: &FolderState, parts: &'a [Part]) -> Result<Self> {
        let retired = state.retired_by(parts)?;
        let placement = Placement::of(state, parts, &retired)?;

        let mut survey = Self::default();
        for (path, found) in placement.in_the_way {
            survey.check_replaceable(state, &path, &found)?;
            survey.removals.insert(path);
        }
        for path in retired.keys() {
            if !placement.entries.contains_key(path) && !state.is_input(path) {
                survey.removals.insert(path.clone());
            }
        }
        warn_of_clashes(state, &placement.clashes);

        let mut entries = Vec::from_iter(placement.entries);
        entries.sort_by_key(|(_, entry)| entry.order);
        let all_found: Vec<Found> = entries
            .par_iter()
            .map(|(path, entry)| found_before(state, &retired, path, entry))
            .collect::<Result<_>>()?;

        for ((path, entry), found) in entries.into_iter().zip(all_found) {
            survey.decide(state, path, entry, &found)?;
        }

        std::mem::take(&mut survey.conflicts).into_result(&state.root)?;
        Ok(survey)
    }

    pub fn claims(&self, path: &str) -> bool {
        self.claims.contains_key(path)
    }

    /// Makes the record say what the folder will hold.
    pub fn enter_in(&self, record: &mut Record, parts: &[Part]) {
        for part in parts.iter().filter(|part| part.replaces) {
            record.release(&part.name);
        }

        for (path, claim) in &self.claims {
            for part in &claim.parts {
                record.claim(part, path, claim.content.clone());
            }
        }
    }

    fn decide(
        &mut self,
        state: &FolderState,
        path: String,
        entry: PlacedEntry<'a>,
        found: &Found,
    ) -> Result<()> {
        let Some(content) = entry.content else {
            return self.vacate(state, path, found);
        };

        // The same bytes are no conflict, but neither do they make the user's file ours.
        let is_same = matches!(found, Found::Content(present) if *present == content);
        if is_same && !state.is_ours(&path, found) {
            return Ok(());
        }

        if !is_same || differs_in_mode(entry.wanted, &state.root.join(&path)) {
            self.check_replaceable(state, &path, found)?;

            // A rename replaces a file, but no folder.
            if matches!(found, Found::Folder) {
                self.removals.insert(path.clone());
            }
            self.writes.push(Write {
                path: path.clone(),
                wanted: entry.wanted,
            });
        }

        let parts = entry.parts;
        self.claims.insert(path, NewClaim { content, parts });
        Ok(())
    }

    fn vacate(&mut self, state: &FolderState, path: String, found: &Found) -> Result<()> {
        self.check_replaceable(state, &path, found)?;

        if !matches!(found, Found::Nothing) {
            self.removals.insert(path);
        }
        Ok(())
    }

    fn check_replaceable(&mut self, state: &FolderState, path: &str, found: &Found) -> Result<()> {
        self.conflicts.check(state, path, found, &self.removals)
    }
}

/// What an entry would replace. The disk is read only where that is not known yet.
fn found_before(
    state: &FolderState,
    retired: &Retired,
    path: &str,
    entry: &PlacedEntry,
) -> Result<Found> {
    if entry.is_in_new_folder {
        return Ok(Found::Nothing);
    }

    match retired.get(path) {
        Some(content) => Ok(Found::Content(content.clone())),
        None => state.look_at(path),
    }
}

/// An unpacked file may differ from the one that is there in its mode alone.
fn differs_in_mode(wanted: &Wanted, present: &Path) -> bool {
    let Wanted::Staged(staged, _) = wanted else {
        return false;
    };

    staged != present && is_executable(staged) != is_executable(present)
}

fn is_executable(file: &Path) -> bool {
    let metadata = file.metadata();
    metadata.is_ok_and(|metadata| disk::is_executable(&metadata))
}

fn warn_of_clashes(state: &FolderState, clashes: &[String]) {
    if clashes.is_empty() {
        return;
    }

    let paths = some_of(clashes, MOST_CLASHES_NAMED);
    let warning = problem!("several packages hold {paths}, and the last one's is kept")
        .help("give each its own --out to have them all");
    state.cx.report.warn(&warning);
}
