//! NVIDIA's "local repo" installer: one .deb that holds the real ones.

use std::sync::{Mutex, PoisonError};

use crate::base::archive::guard::Guard;
use crate::base::context::Context;
use crate::base::error::{Result, Within};
use crate::base::parallel;
use crate::base::tree::{File, Tree};

/// The files of the packages inside an installer. Any other .deb's files stay as they are.
pub fn without_installer(cx: &Context, tree: Tree, name: &str, guard: Guard) -> Result<Tree> {
    if inner_packages(&tree).next().is_none() {
        return Ok(tree);
    }

    // They share the installer's limits. Each starts from what the finished ones have left.
    let guard = Mutex::new(guard);
    let shared_guard = || guard.lock().unwrap_or_else(PoisonError::into_inner);

    let unpacked = parallel::map(cx.threads, inner_packages(&tree), |(path, file)| {
        let name = format!("{name}: {path}");
        let mut own_guard = shared_guard().clone();

        let tree = cx
            .cache
            .unpacked_within(&file.blob, &name, &mut own_guard)?;
        shared_guard().admit_tree(&tree).within(&name)?;

        Ok(tree)
    })?;

    let mut merged = Tree::default();
    for tree in unpacked {
        if let Some((deeper, _)) = inner_packages(&tree).next() {
            bail!("{name} nests archives past the limit of one inside another, at {deeper}");
        }
        merged.merge(tree).within(name)?;
    }

    Ok(merged)
}

fn inner_packages(tree: &Tree) -> impl Iterator<Item = (&str, &File)> {
    tree.files()
        .filter(|(path, _)| regex!(r"^var/[^/]+/.*\.deb$").is_match(path))
}
