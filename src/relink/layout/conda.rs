//! Where conda puts a prefix: at the environment's root, and on Windows under `Library/`.

use crate::base::error::{Problem, Result};
use crate::base::tree::{SITE_PACKAGES, Tree, path};
use crate::model::platform::Os;

/// `site` is the folder in which the environment keeps modules.
pub fn arrange(staged: &Tree, os: Option<Os>, site: &str) -> Result<Tree> {
    let is_windows = os == Some(Os::Windows);

    let mut tree = if is_windows || staged.is_folder(SITE_PACKAGES) {
        staged.rename(|name| place(os, site, name))?
    } else {
        staged.clone()
    };

    // Making a link on Windows takes a privilege that most users lack.
    if is_windows {
        tree = with_copies_for_links(&tree)?;
    }

    let reserved = ["info", "conda-meta"].into_iter();
    Problem::all(reserved.filter(|folder| tree.has(folder)).map(|folder| {
        problem!("conda keeps the folder {folder}/ for itself").help("`move` it, or `exclude` it")
    }))?;

    Ok(tree)
}

/// Where a staged file is, from the environment's root.
pub fn place(os: Option<Os>, site: &str, staged: &str) -> String {
    if let Some(module) = path::below(staged, SITE_PACKAGES) {
        return path::join(site, module);
    }

    let is_condas_own_folder = || regex!("^(Library|Scripts|etc/conda|Menu)/").is_match(staged);
    if os == Some(Os::Windows) && !is_condas_own_folder() {
        path::join("Library", staged)
    } else {
        staged.into()
    }
}

fn with_copies_for_links(tree: &Tree) -> Result<Tree> {
    let mut copied = tree.clone();
    copied.retain(|_, entry| entry.file().is_some());

    tree.each_alias(tree, |alias, real| {
        copied.insert(alias.into(), tree[real].clone());
        Ok(())
    })?;

    Ok(copied)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_windows_native_files_go_under_library() {
        let on_windows = |staged| place(Some(Os::Windows), "Lib/site-packages", staged);

        assert_eq!(on_windows("bin/a.dll"), "Library/bin/a.dll");
        assert_eq!(on_windows("Scripts/a.bat"), "Scripts/a.bat");
        assert_eq!(on_windows("site-packages/a.py"), "Lib/site-packages/a.py");
        assert_eq!(
            place(Some(Os::Linux), "lib/python3/site-packages", "bin/a"),
            "bin/a"
        );
    }
}
