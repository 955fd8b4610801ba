//! Finds the licence texts that a package carries.

use crate::base::disk;
use crate::base::error::Result;
use crate::base::tree::path::{self, Pattern};
use crate::base::tree::{Blob, File, Tree};
use crate::model::staged::StagedPackage;
use crate::plan::Node;
use crate::recipe::Recipe;

/// Each of `license-files` is looked for beside the recipe, then in the sources, then in the prefix.
pub fn gather(
    staged: &mut StagedPackage,
    sources: &Tree,
    recipe: &Recipe,
    node: &Node,
) -> Result<()> {
    for (written, at) in node
        .keys
        .license_files
        .iter()
        .zip(node.at.near("license-files").items())
    {
        let (place, name) = (
            recipe.path(written),
            Pattern::new(&disk::file_name(&recipe.path(written))).map_err(at.blame())?,
        );
        let beside = disk::children(place.parent().unwrap_or(&place))
            .into_iter()
            .filter(|file| file.is_file() && name.matches(&disk::file_name(file)));
        let mut found: Vec<(String, File)> = beside
            .map(|file| {
                Ok((
                    disk::file_name(&file),
                    File::new(Blob::of_file(&file)?, false),
                ))
            })
            .collect::<Result<_>>()?;
        for tree in [sources, &staged.tree, &staged.licenses] {
            if let Some(pattern) = Pattern::new(written).ok().filter(|_| found.is_empty()) {
                found.extend(
                    tree.keys()
                        .filter(|name| pattern.matches(name))
                        .filter_map(|name| Some((name.clone(), tree.reach(name)?.clone()))),
                );
            }
        }
        if found.is_empty() {
            return Err(problem!("there is no licence file `{written}`")
                .help("it is looked for beside the recipe, in the sources and in the prefix")
                .at(at.place()));
        }
        for (name, file) in found {
            let short = path::name(&name);
            staged.licenses.put(
                if staged.licenses.contains_key(short) {
                    &name
                } else {
                    short
                },
                File::new(file.blob, false),
            );
        }
    }
    Ok(())
}
