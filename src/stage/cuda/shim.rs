//! `cuda.nvcc-shim`: an `nvcc` that runs the machine's own, and conda's scripts to activate it.

use serde_json::json;

use crate::base::error::Result;
use crate::base::text::fill;
use crate::base::tree::{Blob, File, Tree, path};
use crate::plan::PackageSpec;

const SHIM: &str = include_str!("../../../templates/nvcc.sh");
const ACTIVATE: &str = include_str!("../../../templates/nvcc_activate.sh");
const DEACTIVATE: &str = include_str!("../../../templates/nvcc_deactivate.sh");

pub fn add_shim(tree: &mut Tree, spec: &PackageSpec, siblings: &[&Tree]) -> Result<()> {
    let Some(cuda) = &spec.target.cuda else {
        bail!(
            "an nvcc shim is for one CUDA version, and {} has none", spec.target.name;
            "set the target's `cuda`"
        )
    };

    let is_bin_taken = siblings.iter().any(|tree| tree.contains_key("bin/nvcc"));
    let folder = if is_bin_taken {
        "libexec/nvcc-shim"
    } else {
        "bin"
    };
    let values = json!({ "cuda": cuda, "folder": folder, "up": path::relative(folder, "") });

    let shim = File::executable(Blob::of_bytes(fill(SHIM, &values)));
    tree.put(format!("{folder}/nvcc"), shim);

    for (event, template) in [("activate", ACTIVATE), ("deactivate", DEACTIVATE)] {
        let name = format!("etc/conda/{event}.d/{}.sh", spec.conda_name());
        tree.put(name, File::of_bytes(fill(template, &values)));
    }

    Ok(())
}
