//! CUDA in a prefix: the toolkit's layout, the nvcc shim, and slimming.

use serde_json::json;

use crate::base::error::Result;
use crate::base::text::fill;
use crate::base::tree::{Entry, File, Handling, Patch, Tree, path};
use crate::format::binary;
use crate::model::libraries;
use crate::model::staged::StagedPackage;
use crate::plan::Node;

/// From Debian's `/usr/local/cuda-X.Y/targets/...` to `bin`, `include` and `lib`.
pub fn lay_out_toolkit(staged: &mut StagedPackage, node: &Node) -> Result<()> {
    let own = node.target.cuda_folder();
    let place = |name: &str| {
        let name = regex!(r"^usr/(local/cuda[^/]*/)?").replace(name, "");
        let name = name
            .strip_prefix(&format!("targets/{own}/"))
            .unwrap_or(&name);
        regex!(r"^(lib64|lib/[\w]+-linux-gnu)(/|$)")
            .replace(name, "lib$2")
            .into_owned()
    };
    let tree = &staged.tree;
    for (name, file) in tree.files().filter(|(name, _)| {
        regex!(r"^(usr/local/cuda[^/]*/)?(doc/)?(EULA\.txt|LICENSE)$").is_match(name)
    }) {
        staged.licenses.put(path::name(name), file.clone());
    }
    let is_wanted = |name: &str, entry: &Entry| {
        let is_stub = binary::is_in_stubs(name);
        // Links to folders only join the places that this layout makes one.
        let is_shortcut = entry.file().is_none() && tree.reach(name).is_none();
        regex!(r"^(bin|include|lib|nvvm|extras|compute-sanitizer|targets)/").is_match(&place(name))
            && !is_shortcut
            && (is_stub || !libraries::is_driver(path::name(name)))
    };
    let kept: Tree = tree
        .iter()
        .filter(|(name, entry)| is_wanted(name, entry))
        .map(|(name, entry)| (name.clone(), entry.clone()))
        .collect();
    staged.tree = kept.rename(place)?;
    if staged.licenses.is_empty() && node.keys.license_files.is_empty() {
        bail!("NVIDIA's licence must travel with the toolkit, and the sources hold none";
            "name its text under `license-files`");
    }
    Ok(())
}

/// `beside_compiler` says that the toolkit has its own `bin/nvcc`, so the shim needs another place.
pub fn add_shim(tree: &mut Tree, node: &Node, beside_compiler: bool) -> Result<()> {
    let Some(cuda) = &node.target.cuda else {
        bail!("an nvcc shim is for one CUDA version, and {} has none", node.target.name; "set the target's `cuda`")
    };
    let folder = if beside_compiler {
        "libexec/nvcc-shim"
    } else {
        "bin"
    };
    let values = json!({ "cuda": cuda, "folder": folder, "up": path::relative(folder, "") });
    tree.put(
        format!("{folder}/nvcc"),
        File {
            executable: true,
            ..File::of_bytes(fill(include_str!("../../templates/nvcc.sh"), &values))
        },
    );
    for (when, template) in [
        ("activate", include_str!("../../templates/nvcc_activate.sh")),
        (
            "deactivate",
            include_str!("../../templates/nvcc_deactivate.sh"),
        ),
    ] {
        tree.put(
            format!("etc/conda/{when}.d/{}.sh", node.conda_name()),
            File::of_bytes(fill(template, &values)),
        );
    }
    Ok(())
}

/// Drops the GPU code that none of the target's GPUs would pick. Returns the bytes dropped.
pub fn slim(tree: &mut Tree, node: &Node) -> u64 {
    let (mut dropped, gpus, driver) = (0, &node.target.gpus, node.target.driver_cuda());
    for (name, entry) in tree.iter_mut() {
        let Entry::File(file) = entry else { continue };
        // `relocate = false` is about search paths, and `slim` is asked for by name. NVIDIA's own files never change.
        let is_protected = file.handling == Handling::Frozen
            && (node.is_toolkit() || libraries::is_toolkit(path::name(name)));
        let Some(binary) = binary::of(name, file).filter(|_| !is_protected) else {
            continue;
        };
        let edits: Vec<_> = binary
            .gpu
            .iter()
            .flat_map(|container| container.slim(gpus, driver))
            .collect();
        dropped += edits
            .iter()
            .map(|edit| {
                if let Patch::Zeros(size) = edit.with {
                    size
                } else {
                    0
                }
            })
            .sum::<u64>();
        if !edits.is_empty() {
            file.blob = file.blob.edited(edits);
        }
    }
    dropped
}
