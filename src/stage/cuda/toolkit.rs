//! `cuda.toolkit`: from Debian's `/usr/local/cuda-X.Y/targets/...` to `bin`, `include` and `lib`.

use crate::base::error::Result;
use crate::base::tree::{Entry, Tree, path};
use crate::format::binary;
use crate::model::libraries;
use crate::model::staged::StagedPackage;
use crate::plan::PackageSpec;

pub fn lay_out_toolkit(package: &mut StagedPackage, spec: &PackageSpec) -> Result<()> {
    let tree = &package.tree;

    let license = regex!(r"^(usr/local/cuda[^/]*/)?(doc/)?(EULA\.txt|LICENSE)$");
    for (name, file) in tree.files().filter(|(name, _)| license.is_match(name)) {
        package.licenses.put(path::name(name), file.clone());
    }

    let target_folder = format!("targets/{}/", spec.target.cuda_folder());
    let new_name = |name: &str| place_in_prefix(name, &target_folder);

    let wanted: Tree = tree
        .iter()
        .filter(|(name, _)| is_toolkit_folder(&new_name(name)))
        .filter(|(name, entry)| !is_link_to_folder(tree, name, entry) && !is_real_driver(name))
        .map(|(name, entry)| (name.clone(), entry.clone()))
        .collect();
    package.tree = wanted.rename(new_name)?;

    if package.licenses.is_empty() && spec.description.license_files.is_empty() {
        bail!(
            "NVIDIA's licence must travel with the toolkit, and the sources hold none";
            "name its text under `license-files`"
        );
    }

    Ok(())
}

fn place_in_prefix(name: &str, target_folder: &str) -> String {
    let name = regex!(r"^usr/(local/cuda[^/]*/)?").replace(name, "");
    let name = name.strip_prefix(target_folder).unwrap_or(&name);

    regex!(r"^(lib64|lib/[\w]+-linux-gnu)(/|$)")
        .replace(name, "lib$2")
        .into_owned()
}

fn is_toolkit_folder(name: &str) -> bool {
    regex!(r"^(bin|include|lib|nvvm|extras|compute-sanitizer|targets)/").is_match(name)
}

/// Such links only join the places that this layout makes one.
fn is_link_to_folder(tree: &Tree, name: &str, entry: &Entry) -> bool {
    entry.file().is_none() && tree.follow_to_file(name).is_none()
}

/// The driver must match the user's kernel. Its stub is only for linking against.
fn is_real_driver(name: &str) -> bool {
    libraries::is_driver(path::name(name)) && !binary::is_in_stubs(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debians_folders_become_those_of_a_prefix() {
        let place = |name| place_in_prefix(name, "targets/aarch64-linux/");

        assert_eq!(place("usr/local/cuda-12.6/bin/nvcc"), "bin/nvcc");
        assert_eq!(
            place("usr/local/cuda/targets/aarch64-linux/lib/a.so"),
            "lib/a.so"
        );
        assert_eq!(
            place("usr/lib/aarch64-linux-gnu/libcudnn.so"),
            "lib/libcudnn.so"
        );
        assert_eq!(
            place("targets/sbsa-linux/lib/a.so"),
            "targets/sbsa-linux/lib/a.so"
        );
    }
}
