//! Applies a patch file to a tree. Only the files that it names are written out for `git apply`.

use std::path::Path;

use super::subdir;
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::tree::{Blob, Entry, Tree, path};
use crate::service::git::git;

pub fn apply(cx: &Context, tree: &mut Tree, patch: &Path, subdir: Option<&str>) -> Result<()> {
    let bytes = fs_err::read(patch)?;
    let text = String::from_utf8_lossy(&bytes);
    let names = files_named(&text);

    // A patch's paths may start at the source's root, or at its `subdir`.
    let starts_at_root = names.iter().any(|name| tree.contains_key(*name));
    let base = match subdir {
        Some(written) if !starts_at_root => subdir::find(tree, written)?,
        _ => String::new(),
    };

    let mut originals = Tree::default();
    for name in names {
        if let Some(entry) = tree.remove(&path::join(&base, name)) {
            originals.insert(name.into(), entry);
        }
    }

    let Tree(patched) = git_apply(cx, &originals, patch)?;
    for (name, entry) in patched {
        tree.insert(path::join(&base, &name), entry);
    }
    Ok(())
}

/// The paths in a patch's headers, without their `a/` or `b/`.
fn files_named(patch: &str) -> Vec<&str> {
    let header = regex!(concat!(
        r"(?m)^(?:(?:---|\+\+\+|diff --git a/.*) [^/\s]+/|(?:rename|copy) (?:from|to) )",
        r"([^\t\r\n]+)",
    ));
    header
        .captures_iter(patch)
        .filter_map(|found| found.get(1))
        .map(|name| name.as_str())
        .collect()
}

/// Returns the files as the patch leaves them.
fn git_apply(cx: &Context, files: &Tree, patch: &Path) -> Result<Tree> {
    let scratch = cx.cache.scratch()?;
    files.write_to(&scratch)?;

    git(&scratch).args(["init", "--quiet"]).read()?;
    let apply = git(&scratch).args(["apply", "--whitespace=nowarn"]);
    apply.arg(patch).read().map_err(|failure| {
        problem!("the patch does not apply")
            .details(failure.details.clone())
            .help("make it again with `git diff`, against this version of the source")
    })?;

    // They are read into memory, since the scratch folder goes.
    let mut patched = Tree::scan(&scratch, &|_, name, _| name == ".git")?;
    for entry in patched.values_mut() {
        if let Entry::File(file) = entry {
            file.blob = Blob::of_bytes(file.blob.bytes()?);
        }
    }
    Ok(patched)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changed_new_and_renamed_files_are_named() {
        let patch = "--- old/src/a.c\t2020-01-01\n\
                     +++ new/src/a.c\n\
                     --- /dev/null\n\
                     +++ b/added.h\n\
                     rename from one\n\
                     rename to two\n";

        assert_eq!(
            files_named(patch),
            ["src/a.c", "src/a.c", "added.h", "one", "two"]
        );
    }
}
