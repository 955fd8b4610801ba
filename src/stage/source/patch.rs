//! Applies a patch file to a tree. Only the files that it names are written out for `git apply`.

use std::path::Path;

use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::tree::{Blob, Entry, Tree, path};
use crate::service::git::git;

pub fn apply(cx: &Context, tree: &mut Tree, patch: &Path, subdir: Option<&str>) -> Result<()> {
    let text = String::from_utf8_lossy(&fs_err::read(patch)?).into_owned();
    let named = regex!(
        r"(?m)^(?:(?:---|\+\+\+|diff --git a/.*) [^/\s]+/|(?:rename|copy) (?:from|to) )([^\t\r\n]+)"
    )
    .captures_iter(&text);
    let named: Vec<String> = named.map(|found| found[1].to_string()).collect();
    // A patch's paths may start at the source's root, or at its `subdir`.
    let base = subdir
        .filter(|_| !named.iter().any(|name| tree.contains_key(name)))
        .map(|folder| super::subdir::find(tree, folder));
    let base = base.transpose()?.unwrap_or_default();
    let touched: Tree = named
        .iter()
        .filter_map(|name| Some((name.clone(), tree.remove(&path::join(&base, name))?)))
        .collect();
    let scratch = cx.cache.scratch()?;
    touched.write_to(&scratch)?;
    git(&scratch).args(["init", "--quiet"]).read()?;
    git(&scratch)
        .args(["apply", "--whitespace=nowarn"])
        .arg(patch)
        .read()
        .map_err(|failure| {
            problem!("the patch does not apply")
                .details(failure.details.clone())
                .help("make it again with `git diff`, against this version of the source")
        })?;
    for (name, mut entry) in Tree::scan(&scratch, &|_, name, _| name == ".git")?.0 {
        if let Entry::File(file) = &mut entry {
            file.blob = Blob::of_bytes(file.blob.bytes()?);
        }
        tree.insert(path::join(&base, &name), entry);
    }
    Ok(())
}
