//! What stands in an update's way and is not ours to replace.

use std::collections::BTreeSet;
use std::path::Path;

use super::state::{FolderState, Found};
use crate::base::error::{Problem, Result};
use crate::base::list::some_of;
use crate::base::tree::{Tree, path};

const MOST_NAMED: usize = 20;

#[derive(Default)]
pub(super) struct Conflicts {
    files: BTreeSet<String>,
    folders: BTreeSet<String>,
}

impl Conflicts {
    /// Notes it if what is at a path may not make way. `removals` are the paths that go anyway.
    pub fn check(
        &mut self,
        state: &FolderState,
        name: &str,
        found: &Found,
        removals: &BTreeSet<String>,
    ) -> Result<()> {
        if state.is_input(name) {
            let input = state.root.join(name);
            bail!("{} is an input of this run, and would be an output too", input.display();
                "name another folder with --out, or move the input; nothing was written");
        }

        match found {
            Found::Nothing => {}
            Found::Folder => {
                if !will_be_empty(&state.root, name, removals) {
                    self.folders.insert(name.into());
                }
            }
            Found::Content(_) | Found::Special => {
                if !state.policy.overwrite && !state.is_ours(name, found) {
                    self.files.insert(name.into());
                }
            }
        }
        Ok(())
    }

    /// Fails with all the conflicts at once, if there is any.
    pub fn into_result(self, root: &Path) -> Result<()> {
        let mut problems = Vec::new();
        if !self.files.is_empty() {
            problems.push(foreign_files(root, &self.files));
        }
        if !self.folders.is_empty() {
            problems.push(foreign_folders(root, &self.folders));
        }

        Problem::all(problems)
    }
}

fn will_be_empty(root: &Path, folder: &str, removals: &BTreeSet<String>) -> bool {
    let Ok(held) = Tree::scan(&root.join(folder), &|_, _, _| false) else {
        return false;
    };

    held.keys()
        .all(|inside| removals.contains(&path::join(folder, inside)))
}

fn foreign_files(root: &Path, files: &BTreeSet<String>) -> Problem {
    let root = root.display();
    let files = some_of(files, MOST_NAMED);

    problem!("{root} holds {files}, which we did not write, or which has been changed since")
        .detail("nothing was written")
        .help("name another folder, move what is in the way, or pass --overwrite to replace it")
}

fn foreign_folders(root: &Path, folders: &BTreeSet<String>) -> Problem {
    let root = root.display();
    let folders = some_of(folders, MOST_NAMED);
    let help = "name another folder, or move this one away; \
                --overwrite replaces files, and no folder";

    problem!("{root} holds the folder {folders}, where a file is to go")
        .detail("nothing was written")
        .help(help)
}
