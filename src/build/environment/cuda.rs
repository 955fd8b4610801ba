//! What a build needs to know of the target's CUDA.

use std::path::{Path, PathBuf};

use super::builder::EnvBuilder;
use crate::build::folders::Folders;
use crate::build::spec::BuildSpec;
use crate::build::tools::{nvcc_in, toolkit_of};
use crate::model::gpu::Gpu;
use crate::model::platform::Platform;
use crate::model::target::Target;

/// `prefix_map` is the flag that keeps the work folder's path out of what is compiled.
pub(super) fn add(env: &mut EnvBuilder, spec: &BuildSpec, folders: &Folders, prefix_map: &str) {
    let Some(cuda) = &spec.target.cuda else {
        return;
    };
    env.set("CUDA_VERSION", cuda);

    let gpus = &spec.target.gpus;
    if !gpus.is_empty() {
        let architectures = cmake_architectures(gpus);
        env.set("NVCC_GENCODE", gencode_flags(gpus));
        env.set("CUDAARCHS", &architectures);
        env.define_for_cmake("CMAKE_CUDA_ARCHITECTURES", &architectures);
    }

    if let Some(nvcc) = nvcc(spec, folders) {
        add_toolkit(env, spec, &nvcc, prefix_map);
    }
}

/// Real code for every GPU, and PTX of the newest for those that come later.
fn cmake_architectures(gpus: &[Gpu]) -> String {
    let numbers: Vec<String> = gpus.iter().map(|gpu| gpu.0.to_string()).collect();
    numbers.join("-real;")
}

/// The same choice as [`cmake_architectures`], for nvcc's command line.
fn gencode_flags(gpus: &[Gpu]) -> String {
    let mut flags: Vec<String> = gpus
        .iter()
        .map(|Gpu(sm)| format!("-gencode arch=compute_{sm},code=sm_{sm}"))
        .collect();
    if let Some(Gpu(sm)) = gpus.last() {
        flags.push(format!("-gencode arch=compute_{sm},code=compute_{sm}"));
    }
    flags.join(" ")
}

/// A toolkit that the dependencies bring goes before this machine's, unless the recipe names one.
fn nvcc(spec: &BuildSpec, folders: &Folders) -> Option<PathBuf> {
    if spec.toolchain.cuda_home.is_none() {
        let of_dependencies = folders
            .runnable_prefixes(spec)
            .into_iter()
            .filter(|prefix| prefix.join("nvvm").exists())
            .find_map(nvcc_in);
        if of_dependencies.is_some() {
            return of_dependencies;
        }
    }

    let of_machine = spec.tools.nvcc.as_ref()?;
    Some(of_machine.program.path.clone())
}

fn add_toolkit(env: &mut EnvBuilder, spec: &BuildSpec, nvcc: &Path, prefix_map: &str) {
    let Some(toolkit) = toolkit_of(nvcc) else {
        return;
    };
    env.set_path("CUDACXX", nvcc);
    env.set_path("CUDA_HOME", &toolkit);
    env.set_path("CUDA_PATH", &toolkit);
    env.set("CUDAHOSTCXX", &spec.toolchain.cxx);

    // The names of nvcc's temporary files would otherwise hold a process id.
    env.append_flags("CUDAFLAGS", "--objdir-as-tempdir");
    if !prefix_map.is_empty() {
        env.append_flags("CUDAFLAGS", &format!("-Xcompiler {prefix_map}"));
    }

    let targets = toolkit.join("targets");
    if spec.target.is_cross() && targets.is_dir() {
        let folder = target_directory(&targets, &spec.target);
        env.append_flags("CUDAFLAGS", &format!("--target-directory {folder}"));
    }
}

/// The headers are the same for every platform, so a toolkit without the target's own folder can
/// still compile.
fn target_directory(targets: &Path, target: &Target) -> String {
    let own = target.cuda_folder();
    if targets.join(&own).is_dir() {
        own
    } else {
        Target::of(Platform::HOST).cuda_folder()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_gpu_gets_real_code_and_only_the_newest_gets_ptx() {
        let gpus = [Gpu(72), Gpu(87)];

        assert_eq!(cmake_architectures(&gpus), "72-real;87");
        assert_eq!(
            gencode_flags(&gpus),
            "-gencode arch=compute_72,code=sm_72 \
             -gencode arch=compute_87,code=sm_87 \
             -gencode arch=compute_87,code=compute_87"
        );
    }
}
