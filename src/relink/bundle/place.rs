//! Puts bundled libraries into a package, and makes its binaries ask for them by their new names.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::base::context::Context;
use crate::base::error::{Result, Within};
use crate::base::parallel;
use crate::base::tree::{File, Handling, Tree, path};
use crate::format::binary::{self, Binary};
use crate::plan::PackageSpec;
use crate::relink::tools::patchelf;

/// `copies` are by soname.
pub fn add_copies(
    cx: &Context,
    tree: &mut Tree,
    spec: &PackageSpec,
    copies: BTreeMap<String, File>,
) -> Result<()> {
    let new_sonames = unique_sonames(tree, &copies)?;

    // Without relocation, only the usual folder is on anyone's RPATH.
    let folder = if spec.linking.relocate {
        format!("lib/{}.libs", spec.conda_name())
    } else {
        "lib".into()
    };

    let mut renamed_copies = HashSet::new();
    for (soname, file) in copies {
        let name = path::join(&folder, new_sonames.get(&soname).unwrap_or(&soname));
        if new_sonames.contains_key(&soname) {
            renamed_copies.insert(name.clone());
        }
        tree.put(name, file);
    }

    let mut edits = Vec::new();
    for (name, file) in tree.files() {
        let Some(binary) = binary::of(name, file) else {
            continue;
        };

        let mut runs = Vec::new();
        if renamed_copies.contains(name) {
            runs.push(vec!["--set-soname".into(), path::name(name).into()]);
        }
        runs.extend(replace_needed(binary, &new_sonames));

        if !runs.is_empty() {
            edits.push((name.to_string(), file.blob.clone(), runs));
        }
    }

    let edited = parallel::map(cx.threads, edits, |(name, blob, runs)| {
        let blob = patchelf(cx, &blob, &runs).within(&name)?;
        Ok((name, blob))
    })?;
    for (name, blob) in edited {
        tree.replace(&name, blob);
    }

    Ok(())
}

/// The new soname of each copy that can take one.
///
/// A name stays where a file that needs it cannot be edited, or where no file needs it, since then
/// only `dlopen` can be asking for it.
fn unique_sonames(tree: &Tree, copies: &BTreeMap<String, File>) -> Result<HashMap<String, String>> {
    let copied_files = copies.iter().map(|(name, file)| (name.as_str(), file));
    let mut needed = HashSet::new();
    let mut needed_by_frozen = HashSet::new();

    for (name, file) in tree.files().chain(copied_files) {
        let Some(binary) = binary::of(name, file) else {
            continue;
        };

        needed.extend(&binary.needed);
        if file.handling == Handling::Frozen {
            needed_by_frozen.extend(&binary.needed);
        }
    }

    let mut new_sonames = HashMap::new();
    for (soname, file) in copies {
        let is_editable = file.handling == Handling::Normal && !needed_by_frozen.contains(soname);
        if is_editable && needed.contains(soname) {
            let hash = file.blob.sha256()?.short(8);
            new_sonames.insert(soname.clone(), with_hash(soname, &hash));
        }
    }

    Ok(new_sonames)
}

fn with_hash(soname: &str, hash: &str) -> String {
    let (stem, ending) = soname.split_at(soname.find(".so").unwrap_or(soname.len()));
    format!("{stem}-{hash}{ending}")
}

/// The arguments of patchelf that rename what a binary needs, if anything that it needs is renamed.
fn replace_needed(binary: &Binary, new_sonames: &HashMap<String, String>) -> Option<Vec<String>> {
    let mut arguments = Vec::new();

    for old in &binary.needed {
        if let Some(new) = new_sonames.get(old) {
            arguments.extend(["--replace-needed".into(), old.clone(), new.clone()]);
        }
    }

    (!arguments.is_empty()).then_some(arguments)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_goes_before_the_ending() {
        assert_eq!(with_hash("libz.so.1", "0123abcd"), "libz-0123abcd.so.1");
        assert_eq!(with_hash("plugin", "0123abcd"), "plugin-0123abcd");
    }
}
