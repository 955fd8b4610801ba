//! `subdir`: picks one folder of a source as its root.

use crate::base::error::Result;
use crate::base::list::{distinct, list, some_of};
use crate::base::tree::path::{self, Pattern};
use crate::base::tree::{Entry, Tree, link};

pub fn find(tree: &Tree, written: &str) -> Result<String> {
    let pattern = Pattern::new(written)?;
    if let Some(real) = tree
        .follow(&path::inside(written)?)
        .filter(|real| tree.is_folder(real))
    {
        return Ok(real);
    }
    match &distinct(
        tree.keys()
            .filter_map(|name| pattern.find(path::parent(name))),
    )[..]
    {
        [folder] => Ok(folder.to_string()),
        [] => {
            let tops = distinct(tree.keys().filter_map(|name| Some(name.split_once('/')?.0)));
            bail!("the source has no folder `{written}`"; "its top folders are {}", some_of(tops, 12))
        }
        several => bail!("`{written}` matches several folders: {}", list(several); "name one"),
    }
}

/// Debian spreads one library over folders and packages, joined by links. A link that leaves the folder, and
/// stays within `all` of the package's archives, brings its target along.
pub fn take(source: &Tree, all: Option<&Tree>, folder: &str) -> Tree {
    let mut taken = source.subtree(folder);
    let Some(all) = all else { return taken };
    for (name, target) in source.subtree(folder).links() {
        let whole = path::join(folder, name);
        let Some(real) = all
            .follow(&whole)
            .filter(|_| path::resolve(path::parent(name), target).is_none())
        else {
            continue;
        };
        if let Some(inside) = path::below(&real, folder) {
            taken.insert(name.into(), link(name, inside));
        } else if let Some(file) = all.file(&real) {
            let beside = path::join(path::parent(name), path::name(&real));
            let is_free = !all.contains_key(&path::join(folder, &beside))
                || all.follow(&path::join(folder, &beside)).as_ref() == Some(&real);
            let home = if is_free { beside } else { name.into() };
            taken.insert(name.into(), link(name, &home));
            taken.put(home, file.clone());
        } else if all.is_folder(&real) && path::below(folder, &real).is_none() {
            taken.remove(name);
            let inner = all.below(&real).map(|(rest, entry)| {
                let leaves =
                    matches!(entry, Entry::Link(target) if path::resolve(path::parent(rest), target).is_none());
                let reached = all.reach(&path::join(&real, rest)).filter(|_| leaves);
                (path::join(name, rest), reached.map_or(entry.clone(), |file| Entry::File(file.clone())))
            });
            taken.extend(inner);
        }
    }
    taken
}
