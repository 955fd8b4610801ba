//! `subdir`: picks one folder of a source as its root.

use crate::base::error::{Problem, Result};
use crate::base::list::{distinct, list, some_of};
use crate::base::tree::path::{self, Pattern};
use crate::base::tree::{Entry, File, Tree, link};

/// The one folder that a path or a pattern names.
pub fn find(tree: &Tree, written: &str) -> Result<String> {
    let pattern = Pattern::new(written)?;
    if let Some(real) = tree.follow(&path::inside(written)?)
        && tree.is_folder(&real)
    {
        return Ok(real);
    }

    let folders = tree.keys().map(|name| path::parent(name));
    let matches = distinct(folders.filter_map(|folder| pattern.find(folder)));
    match &matches[..] {
        [folder] => Ok(folder.to_string()),
        [] => Err(no_such_folder(tree, written)),
        several => bail!("`{written}` matches several folders: {}", list(several); "name one"),
    }
}

fn no_such_folder(tree: &Tree, written: &str) -> Problem {
    let top_folders = tree
        .keys()
        .filter_map(|name| name.split_once('/'))
        .map(|(top, _)| top);
    let top_folders = some_of(distinct(top_folders), 12);

    problem!("the source has no folder `{written}`")
        .help(format!("its top folders are {top_folders}"))
}

/// The files of `folder`, with that folder as their root.
///
/// Debian spreads one library over folders and packages, joined by symlinks. So for a source that
/// is an archive, `archives` has the files of all the package's archives, and a symlink that leaves
/// the folder brings its target along from there.
pub fn take(source: &Tree, archives: Option<&Tree>, folder: &str) -> Tree {
    let mut taken = source.subtree(folder);
    let Some(archives) = archives else {
        return taken;
    };

    for (name, entry) in source.below(folder) {
        if leaves_root(name, entry) {
            bring_target(&mut taken, name, archives, folder);
        }
    }
    taken
}

/// Whether an entry is a symlink that climbs out of the folder that its name starts from.
fn leaves_root(name: &str, entry: &Entry) -> bool {
    match entry {
        Entry::Link(target) => path::resolve(path::parent(name), target).is_none(),
        Entry::File(_) => false,
    }
}

/// Makes the symlink at `name` lead to something in `taken`, if the archives hold its target.
fn bring_target(taken: &mut Tree, name: &str, archives: &Tree, folder: &str) {
    let Some(real) = archives.follow(&path::join(folder, name)) else {
        return;
    };
    let leads_above_folder = path::below(folder, &real).is_some();

    if let Some(inside) = path::below(&real, folder) {
        taken.insert(name.into(), link(name, inside));
    } else if let Some(file) = archives.file(&real) {
        let beside_link = path::join(path::parent(name), path::name(&real));
        if is_free_for(&real, &path::join(folder, &beside_link), archives) {
            put_behind_link(taken, name, beside_link, file);
        } else {
            taken.put(name, file.clone());
        }
    } else if archives.is_folder(&real) && !leads_above_folder {
        replace_with_folder(taken, name, archives, &real);
    }
}

/// Whether nothing is at `place`, or only a symlink to `real`.
fn is_free_for(real: &str, place: &str, archives: &Tree) -> bool {
    !archives.contains_key(place) || archives.follow(place).as_deref() == Some(real)
}

/// Where the file has the symlink's own name, it takes the symlink's place.
fn put_behind_link(taken: &mut Tree, link_name: &str, file_name: String, file: &File) {
    taken.insert(link_name.into(), link(link_name, &file_name));
    taken.put(file_name, file.clone());
}

/// Puts the files of the archives' folder `real` in place of the symlink at `name`. A symlink that
/// leaves that folder in turn becomes a copy of its file.
fn replace_with_folder(taken: &mut Tree, name: &str, archives: &Tree, real: &str) {
    taken.remove(name);

    for (inner, entry) in archives.below(real) {
        let place = path::join(name, inner);
        if leaves_root(inner, entry)
            && let Some(file) = archives.follow_to_file(&path::join(real, inner))
        {
            taken.put(place, file.clone());
        } else {
            taken.insert(place, entry.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(files: &[&str], links: &[(&str, &str)]) -> Tree {
        let mut tree = Tree::default();
        for name in files {
            tree.put(*name, File::of_bytes(*name));
        }
        for &(name, target) in links {
            tree.insert(name.into(), Entry::Link(target.into()));
        }
        tree
    }

    #[test]
    fn a_pattern_must_match_exactly_one_folder() {
        let source = tree(&["foo-1.0/a.c", "bar-1/a.c", "bar-2/a.c"], &[]);

        assert_eq!(find(&source, "foo-*").unwrap(), "foo-1.0");
        assert_eq!(
            find(&source, "bar-*").unwrap_err().message,
            "`bar-*` matches several folders: bar-1, bar-2"
        );
        assert_eq!(
            find(&source, "baz").unwrap_err().message,
            "the source has no folder `baz`"
        );
    }

    #[test]
    fn a_symlink_that_leaves_the_folder_brings_its_file_or_folder_along() {
        let archives = tree(
            &["lib/liba.so.1", "opt/headers/a.h"],
            &[
                ("usr/lib/liba.so", "../../lib/liba.so.1"),
                ("usr/include", "../opt/headers"),
            ],
        );

        let taken = take(&archives, Some(&archives), "usr");

        let files: Vec<&str> = taken.files().map(|(name, _)| name).collect();
        assert_eq!(files, ["include/a.h", "lib/liba.so.1"]);
        assert_eq!(
            Vec::from_iter(taken.links()),
            [("lib/liba.so", "liba.so.1")]
        );
    }
}
