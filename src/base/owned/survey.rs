//! What an update would write and remove, and what is in its way. Nothing here changes the folder.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use rayon::prelude::*;

use super::record::{Content, Record};
use super::{OwnedFolder, Part, Wanted};
use crate::base::digest::Sha256;
use crate::base::disk;
use crate::base::error::{Problem, Result};
use crate::base::list::some_of;
use crate::base::tree::{Tree, path};

/// The hash of a file above this size is worth a note in the cache.
pub const LARGE: u64 = 1 << 20;
const MOST_LINK_HOPS: usize = 40;
const MOST_NAMED: usize = 20;

pub struct Write<'a> {
    pub path: String,
    pub wanted: &'a Wanted,
}

#[derive(Default)]
pub struct Survey<'a> {
    /// In the order of their parts.
    pub writes: Vec<Write<'a>>,
    pub removals: BTreeSet<String>,
    /// The paths that will be ours, with their content and their parts.
    claims: BTreeMap<String, (Content, Vec<&'a str>)>,
}

enum Found {
    Nothing,
    Entry(Content),
    Folder,
    /// A pipe, a socket or a device.
    Special,
}

/// A folder by its real path, with no link in it.
#[derive(Clone, Default)]
struct Folder {
    path: String,
    /// It is yet to be made, so whatever is at its paths now does not count.
    is_new: bool,
}

/// One path of an update.
struct Entry<'a> {
    wanted: &'a Wanted,
    content: Option<Content>,
    parts: Vec<&'a str>,
    order: usize,
    is_in_new_folder: bool,
}

struct Surveyor<'a, 'f> {
    folder: &'f OwnedFolder<'f>,
    /// What the update names, before any link is followed.
    named: HashMap<&'a str, &'a Wanted>,
    /// Files of ours that only the replaced parts hold.
    retired: BTreeMap<String, Content>,
    folders: HashMap<String, Folder>,
    survey: Survey<'a>,
    foreign_files: BTreeSet<String>,
    foreign_folders: BTreeSet<String>,
}

impl<'a> Survey<'a> {
    pub fn of(folder: &OwnedFolder, parts: &'a [Part]) -> Result<Self> {
        let entries = parts.iter().flat_map(|part| &part.entries);
        let mut surveyor = Surveyor {
            folder,
            named: entries
                .map(|(name, wanted)| (name.as_str(), wanted))
                .collect(),
            retired: retired(folder, parts)?,
            folders: HashMap::new(),
            survey: Survey::default(),
            foreign_files: BTreeSet::new(),
            foreign_folders: BTreeSet::new(),
        };

        let entries = surveyor.place(parts)?;
        let unwanted = surveyor
            .retired
            .keys()
            .filter(|path| !entries.contains_key(*path) && !folder.is_input(path));
        surveyor.survey.removals.extend(unwanted.cloned());

        let mut entries: Vec<(String, Entry)> = entries.into_iter().collect();
        entries.sort_by_key(|(_, entry)| entry.order);
        let found: Vec<Found> = entries
            .par_iter()
            .map(|(path, entry)| surveyor.look(path, entry))
            .collect::<Result<_>>()?;
        for ((path, entry), found) in entries.into_iter().zip(found) {
            surveyor.decide(path, entry, found)?;
        }
        surveyor.finish()
    }

    pub fn touches(&self, path: &str) -> bool {
        self.claims.contains_key(path)
    }

    /// Makes the record say what the folder will hold.
    pub fn enter(&self, parts: &[Part], record: &mut Record) {
        for part in parts.iter().filter(|part| part.is_whole) {
            record.release(&part.name);
        }
        for (path, (content, parts)) in &self.claims {
            parts
                .iter()
                .for_each(|part| record.claim(part, path, content.clone()));
        }
    }
}

fn retired(folder: &OwnedFolder, parts: &[Part]) -> Result<BTreeMap<String, Content>> {
    let record = &folder.record;
    let is_replaced = |name: &String| parts.iter().any(|part| part.is_whole && part.name == *name);
    let given_up = record
        .files
        .iter()
        .filter(|(_, claim)| claim.parts.iter().all(is_replaced))
        .map(|(path, _)| path);
    let left_over = record
        .superseded
        .keys()
        .filter(|path| !record.files.contains_key(*path));

    // Behind a link, a path is no longer the place that we wrote to.
    let is_in_place = |name: &&String| {
        path::ancestors(path::parent(name))
            .all(|above| disk::is_plain_folder(&folder.root.join(above)))
    };
    let candidates: Vec<&String> = given_up.chain(left_over).collect();
    let checked = candidates.into_par_iter().filter(is_in_place).map(|path| {
        Ok(match folder.look(path)? {
            Found::Entry(content) if record.vouches_for(path, &content) => {
                Some((path.clone(), content))
            }
            _ => None,
        })
    });
    checked.filter_map(Result::transpose).collect()
}

impl OwnedFolder<'_> {
    fn look(&self, name: &str) -> Result<Found> {
        let path = self.root.join(name);
        let found = match fs_err::symlink_metadata(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                return Ok(Found::Nothing);
            }
            found => found?,
        };
        Ok(if found.is_dir() {
            Found::Folder
        } else if found.is_symlink() {
            Found::Entry(Content::Link(disk::slashed(&fs_err::read_link(&path)?)))
        } else if !found.is_file() {
            Found::Special
        } else if found.len() > LARGE {
            Found::Entry(Content::File(self.cx.cache.sha256(&path)?))
        } else {
            Found::Entry(Content::File(Sha256::of(fs_err::read(&path)?)))
        })
    }

    /// A source folder around ours is no input here, since its scan leaves ours out.
    fn is_input(&self, name: &str) -> bool {
        let mut inside = self
            .policy
            .inputs
            .iter()
            .filter_map(|input| input.strip_prefix(&self.root).ok());
        inside.any(|input| Path::new(name).starts_with(input))
    }
}

impl<'a> Surveyor<'a, '_> {
    /// The update by real paths. Where two parts differ on a path, the later one counts, as it does for installers.
    fn place(&mut self, parts: &'a [Part]) -> Result<BTreeMap<String, Entry<'a>>> {
        let mut entries: BTreeMap<String, Entry> = BTreeMap::new();
        let mut clashes = Vec::new();

        for (order, part) in parts.iter().enumerate() {
            for (name, wanted) in &part.entries {
                let folder = self.real_folder(path::parent(name), 0)?;
                let real = path::join(&folder.path, path::name(name));
                let content = wanted.content();

                let earlier = entries.remove(&real);
                if earlier
                    .as_ref()
                    .is_some_and(|earlier| earlier.content != content)
                {
                    clashes.push(real.clone());
                }
                let mut parts = earlier.map(|earlier| earlier.parts).unwrap_or_default();
                parts.push(&part.name);
                entries.insert(
                    real,
                    Entry {
                        wanted,
                        content,
                        parts,
                        order,
                        is_in_new_folder: folder.is_new,
                    },
                );
            }
        }

        let is_rewritten = |name: &String| parts.iter().any(|part| part.name == *name);
        let taken_over = entries.iter().filter(|(path, entry)| {
            let claim = self.folder.record.files.get(*path);
            claim.is_some_and(|claim| {
                Some(&claim.content) != entry.content.as_ref()
                    && !claim.parts.iter().all(is_rewritten)
            })
        });
        clashes.extend(taken_over.map(|(path, _)| path.clone()));
        if !clashes.is_empty() {
            let problem = problem!(
                "several packages hold {}, and the last one's is kept",
                some_of(clashes, 5)
            );
            self.folder
                .cx
                .report
                .warn(&problem.help("give each its own --out to have them all"));
        }
        Ok(entries)
    }

    /// Follows the links that a path will have once the update is made.
    fn real_folder(&mut self, name: &str, hops: usize) -> Result<Folder> {
        if name.is_empty() {
            return Ok(Folder::default());
        }
        if let Some(known) = self.folders.get(name) {
            return Ok(known.clone());
        }

        let above = self.real_folder(path::parent(name), hops)?;
        let here = path::join(&above.path, path::name(name));
        let folder = match self.named.get(here.as_str()) {
            Some(Wanted::Symlink(target)) => match path::resolve(&above.path, target) {
                Some(real) if hops < MOST_LINK_HOPS && !target.starts_with('/') => {
                    self.real_folder(&real, hops + 1)?
                }
                _ => bail!(
                    "files would be written through {here}, a link that leaves the folder or goes in a circle"
                ),
            },
            Some(_) => {
                bail!("{here} would be both a file and a folder"; "give each package its own --out")
            }
            None if above.is_new => Folder {
                path: here,
                is_new: true,
            },
            None => self.existing_folder(here)?,
        };
        self.folders.insert(name.into(), folder.clone());
        Ok(folder)
    }

    fn existing_folder(&mut self, name: String) -> Result<Folder> {
        let root = &self.folder.root;
        let found = self.folder.look(&name)?;
        match &found {
            Found::Folder => {
                return Ok(Folder {
                    path: name,
                    is_new: false,
                });
            }
            Found::Nothing => {
                return Ok(Folder {
                    path: name,
                    is_new: true,
                });
            }
            Found::Entry(Content::Link(_)) if !self.retired.contains_key(&name) => {
                let real = disk::absolute(&root.join(&name));
                if let (true, Ok(inside)) = (real.is_dir(), real.strip_prefix(root)) {
                    return Ok(Folder {
                        path: disk::slashed(inside),
                        is_new: false,
                    });
                }
            }
            _ => {}
        }

        self.displace(&name, &found)?;
        self.survey.removals.insert(name.clone());
        Ok(Folder {
            path: name,
            is_new: true,
        })
    }

    fn look(&self, path: &str, entry: &Entry) -> Result<Found> {
        match self.retired.get(path) {
            _ if entry.is_in_new_folder => Ok(Found::Nothing),
            Some(content) => Ok(Found::Entry(content.clone())),
            None => self.folder.look(path),
        }
    }

    fn decide(&mut self, path: String, entry: Entry<'a>, found: Found) -> Result<()> {
        let is_same =
            matches!(&found, Found::Entry(content) if Some(content) == entry.content.as_ref());
        // The same bytes are no conflict, but neither do they make the user's file ours.
        if is_same && !self.is_ours(&path, &found) {
            return Ok(());
        }

        // An unpacked file may differ from the one that is there in its mode alone.
        let place = self.folder.root.join(&path);
        let is_restaged = matches!(entry.wanted, Wanted::Staged(from, _) if *from != place && !same_mode(from, &place));
        let is_written = !is_same || is_restaged;
        if is_written {
            self.displace(&path, &found)?;
        }

        let Some(content) = entry.content else {
            self.survey
                .removals
                .extend((!matches!(found, Found::Nothing)).then_some(path));
            return Ok(());
        };
        if is_written {
            self.survey
                .removals
                .extend(matches!(found, Found::Folder).then(|| path.clone()));
            self.survey.writes.push(Write {
                path: path.clone(),
                wanted: entry.wanted,
            });
        }
        self.survey.claims.insert(path, (content, entry.parts));
        Ok(())
    }

    fn is_ours(&self, path: &str, found: &Found) -> bool {
        matches!(found, Found::Entry(content) if self.folder.record.vouches_for(path, content))
    }

    /// Notes it if what is at a path may not make way.
    fn displace(&mut self, name: &str, found: &Found) -> Result<()> {
        let path = self.folder.root.join(name);
        if self.folder.is_input(name) {
            bail!("{} is an input of this run, and would be an output too", path.display();
                "name another folder with --out, or move the input; nothing was written");
        }

        match found {
            Found::Nothing => {}
            Found::Folder => {
                let is_removed =
                    |inside: &String| self.survey.removals.contains(&path::join(name, inside));
                if !Tree::scan(&path, &|_, _, _| false)
                    .is_ok_and(|held| held.keys().all(is_removed))
                {
                    self.foreign_folders.insert(name.into());
                }
            }
            _ if self.folder.policy.overwrite || self.is_ours(name, found) => {}
            _ => drop(self.foreign_files.insert(name.into())),
        }
        Ok(())
    }

    fn finish(self) -> Result<Survey<'a>> {
        let root = self.folder.root.display();
        let files = (!self.foreign_files.is_empty()).then(|| {
            problem!(
                "{root} holds {}, which we did not write, or which has been changed since",
                some_of(&self.foreign_files, MOST_NAMED)
            )
            .detail("nothing was written")
            .help("name another folder, move what is in the way, or pass --overwrite to replace it")
        });
        let folders = (!self.foreign_folders.is_empty()).then(|| {
            problem!("{root} holds the folder {}, where a file is to go", some_of(&self.foreign_folders, MOST_NAMED))
                .detail("nothing was written")
                .help("name another folder, or move this one away; --overwrite replaces files, and no folder")
        });
        Problem::all(files.into_iter().chain(folders))?;
        Ok(self.survey)
    }
}

fn same_mode(one: &Path, other: &Path) -> bool {
    let is_executable = |path: &Path| {
        path.metadata()
            .is_ok_and(|found| disk::is_executable(&found))
    };
    is_executable(one) == is_executable(other)
}
