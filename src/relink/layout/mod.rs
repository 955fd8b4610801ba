//! Lays a staged prefix out as each format installs it.

mod links;

use crate::base::error::{Problem, Result};
use crate::base::tree::{SITE, Tree, path};
use crate::format::binary::loader::Installed;
use crate::format::extras::Extras;
use crate::model::platform::Os;
use crate::plan::Node;

/// Those of Python's own modules that native packages are likely to be named like.
fn is_standard_module(name: &str) -> bool {
    regex!(
        r"(?x)^( array | ast | base64 | bz2 | cmd | code | copy | crypt | csv | ctypes | curses | dbm | gettext | gzip | html
        | http | io | json | logging | lzma | math | mmap | os | platform | queue | random | re | readline | resource
        | select | signal | site | socket | sqlite3 | ssl | string | struct | sys | test | time | token | trace | types
        | uuid | xml | zlib
        | atexit | errno | faulthandler | gc | itertools | marshal | posix | pwd )$"
    )
    .is_match(name)
}

/// The wheel's folder for the prefix: the import name, unless a module of the user's or of Python's has that name.
pub fn wheel_root(node: &Node, tree: &Tree) -> Option<String> {
    let is_module = |name: &str| {
        name.strip_prefix(&node.import_name)
            .is_some_and(|rest| regex!(r"^\.([\w-]+\.)?(py|so|pyd)$").is_match(rest))
    };
    let is_shadowed =
        is_standard_module(&node.import_name) || tree.below(SITE).any(|(name, _)| is_module(name));
    tree.keys()
        .any(|name| path::below(name, SITE).is_none())
        .then(|| {
            format!(
                "{}{}",
                node.import_name,
                if is_shadowed { "_prefix" } else { "" }
            )
        })
}

pub fn in_wheel(root: &str, staged: &str) -> String {
    path::below(staged, SITE).map_or_else(|| path::join(root, staged), String::from)
}

/// A wheel's files, from `site-packages`. `siblings` are the staged trees that links may lead into.
pub fn wheel(node: &Node, tree: &Tree, siblings: &[(&Node, &Tree)]) -> Result<(Installed, Extras)> {
    let root = wheel_root(node, tree);
    let folder = root.as_deref().unwrap_or("");
    let (flat, mut extras) = links::flatten(node, folder, tree, siblings)?;
    extras.python = tree
        .below(&path::join(SITE, folder))
        .filter(|_| root.is_some())
        .map(|(name, _)| name.into())
        .collect();
    let tree = flat.rename(|name| in_wheel(folder, name))?;
    Ok((
        Installed {
            name: node.wheel_name.clone(),
            tree,
            root: root.clone(),
        },
        Extras { root, ..extras },
    ))
}

pub fn in_conda(os: Option<Os>, site: &str, staged: &str) -> String {
    match path::below(staged, SITE) {
        Some(module) => path::join(site, module),
        None if os == Some(Os::Windows)
            && !regex!("^(Library|Scripts|etc/conda|Menu)/").is_match(staged) =>
        {
            path::join("Library", staged)
        }
        None => staged.into(),
    }
}

/// A conda package's files, from the environment's root.
pub fn conda(node: &Node, tree: &Tree, site: &str) -> Result<Installed> {
    let os = node.target.os();
    let stays = os != Some(Os::Windows) && !tree.is_folder(SITE);
    let mut tree = if stays {
        tree.clone()
    } else {
        tree.rename(|name| in_conda(os, site, name))?
    };
    if os == Some(Os::Windows) {
        // Making a link on Windows takes a privilege that most users lack.
        tree = links::copied(&tree)?;
    }
    let reserved = ["info", "conda-meta"]
        .into_iter()
        .filter(|folder| tree.has(folder));
    Problem::all(reserved.map(|folder| {
        problem!("conda keeps the folder {folder}/ for itself").help("`move` it, or `exclude` it")
    }))?;
    Ok(Installed {
        name: node.conda_name(),
        tree,
        root: None,
    })
}
