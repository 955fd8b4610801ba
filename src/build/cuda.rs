//! What a build needs to know of the target's CUDA.

use std::path::PathBuf;

use super::Folders;
use super::environment::append;
use super::toolchain::Toolchain;
use crate::base::disk::{absolute, slashed};
use crate::base::process::{self, Env};
use crate::model::platform::Platform;
use crate::plan::Node;

fn nvcc_in(home: PathBuf) -> Option<PathBuf> {
    Some(
        home.join("bin")
            .join(format!("nvcc{}", std::env::consts::EXE_SUFFIX)),
    )
    .filter(|nvcc| nvcc.is_file())
}

/// The nvcc that a build gets if its `build-depends` bring none.
pub(super) fn nvcc_of_machine(node: &Node) -> Option<PathBuf> {
    let cuda = node.target.cuda.as_ref()?;
    let named = node.builder.toolchain.cuda_home.clone().into_iter().chain(
        ["CUDA_HOME", "CUDA_PATH"]
            .into_iter()
            .filter_map(process::variable),
    );
    let mut homes = named
        .chain([format!("/usr/local/cuda-{cuda}")])
        .map(PathBuf::from);
    homes
        .find_map(nvcc_in)
        .or_else(|| process::find("nvcc"))
        .or_else(|| nvcc_in("/usr/local/cuda".into()))
}

pub(super) fn add_settings(
    node: &Node,
    toolchain: &Toolchain,
    folders: &Folders,
    path_map: &str,
    env: &mut Env,
    cmake: &mut Vec<String>,
) {
    let Some(cuda) = &node.target.cuda else {
        return;
    };
    env.insert("CUDA_VERSION".into(), cuda.to_string());
    let gpus = &node.target.gpus;
    if !gpus.is_empty() {
        // Real code for every GPU, and PTX of the newest for those that come later.
        let real = gpus
            .iter()
            .map(|gpu| {
                format!(
                    "{}{}",
                    gpu.0,
                    if Some(gpu) == gpus.last() {
                        ""
                    } else {
                        "-real"
                    }
                )
            })
            .collect::<Vec<_>>()
            .join(";");
        let ptx = gpus
            .last()
            .map(|gpu| format!("-gencode arch=compute_{0},code=compute_{0}", gpu.0));
        let flags = gpus
            .iter()
            .map(|gpu| format!("-gencode arch=compute_{0},code=sm_{0}", gpu.0))
            .chain(ptx);
        env.insert("NVCC_GENCODE".into(), flags.collect::<Vec<_>>().join(" "));
        cmake.push(format!("-DCMAKE_CUDA_ARCHITECTURES={real}"));
        env.insert("CUDAARCHS".into(), real);
    }
    let is_named = node.builder.toolchain.cuda_home.is_some();
    let brought = [
        Some(&folders.tools),
        Some(&folders.prefix).filter(|_| !node.target.is_cross()),
    ]
    .into_iter()
    .flatten()
    .filter(|home| !is_named && home.join("nvvm").exists());
    let Some(nvcc) = brought
        .cloned()
        .find_map(nvcc_in)
        .or_else(|| nvcc_of_machine(node))
    else {
        return;
    };
    let Some(home) = absolute(&nvcc).ancestors().nth(2).map(PathBuf::from) else {
        return;
    };
    env.extend(
        [
            ("CUDACXX", slashed(&nvcc)),
            ("CUDA_HOME", slashed(&home)),
            ("CUDA_PATH", slashed(&home)),
            ("CUDAHOSTCXX", toolchain.cxx.clone()),
        ]
        .map(|(name, value)| (name.into(), value)),
    );
    // These names would otherwise hold a process id.
    append(env, "CUDAFLAGS", "--objdir-as-tempdir");
    if !path_map.is_empty() {
        append(env, "CUDAFLAGS", &format!("-Xcompiler {path_map}"));
    }
    let own = node.target.cuda_folder();
    let host = crate::model::target::Target::of(Platform::HOST).cuda_folder();
    if node.target.is_cross() && home.join("targets").is_dir() {
        // The headers are the same for every platform, so a toolkit without the target's own folder can still compile.
        append(
            env,
            "CUDAFLAGS",
            &format!(
                "--target-directory {}",
                if home.join("targets").join(&own).is_dir() {
                    own
                } else {
                    host
                }
            ),
        );
    }
}
