//! Every key of a recipe. The comments here are the text of the JSON Schema and of the key reference.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::format::Format;

macro_rules! tables {
    ($($table:item)*) => {$(
        #[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
        #[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
        $table
    )*};
}

tables! {
    /// A recipe for l4trelease.
    pub struct Document {
        /// What is released, and where.
        pub release: Release,
        /// The packages, by name.
        pub package: BTreeMap<String, Package>,
        /// Targets of your own, and changes to the built-in ones.
        pub target: BTreeMap<String, TargetKeys>,
        /// Third-party versions that the packages share.
        pub pins: BTreeMap<String, Pin>,
        /// The generated workflow.
        pub ci: Ci,
    }

    /// `[release]`
    pub struct Release {
        /// The version of the release, and of each package that has none of its own. Required.
        pub version: Option<String>,
        /// The targets to build for. Default: this machine.
        pub targets: Vec<String>,
        /// `OWNER/REPO` to publish to. Without it, the release is the output folder.
        pub repository: Option<String>,
        /// The release's tag. Default: `v{{ version }}`.
        pub tag: Option<String>,
        /// One tag holds many versions.
        pub rolling: bool,
        /// The rolling tag that `--nightly` publishes to. Default: `nightly`.
        pub nightly_tag: Option<String>,
        /// Keep a conda channel on the repository's releases. Default: true.
        pub channel: Option<bool>,
        /// More pip indexes in which to find dependencies.
        pub indexes: Vec<String>,
        /// More conda channels in which to find dependencies, ahead of conda-forge.
        pub channels: Vec<String>,
        /// Other files in which `bump` updates the version.
        pub version_files: Vec<String>,
        /// You have read NVIDIA's terms, and they allow you to publish the toolkit files that you package.
        pub accept_nvidia_license: bool,
    }

    /// `[package.NAME]`
    pub struct Package {
        /// Default: the release's version.
        pub version: Option<String>,
        /// Tells a rebuild of one version apart.
        pub build_number: u32,
        /// One line about the package.
        pub summary: Option<String>,
        /// A file that describes the package.
        pub readme: Option<String>,
        /// An SPDX expression. Vendor terms are `LicenseRef-NAME`.
        pub license: Option<String>,
        /// Licence texts: patterns beside the recipe, in the sources or in the staged prefix.
        pub license_files: Vec<String>,
        /// The project's home page.
        pub homepage: Option<String>,
        /// More links, by label.
        pub urls: BTreeMap<String, String>,
        /// Where the files come from. A list merges. Without a source, a build or `from`, this is a metapackage.
        pub source: Vec<Source>,
        /// How the sources become a prefix. Without it, they are one already.
        pub build: Option<Build>,
        /// Makes this a second output of that package: its `files` leave the first.
        pub from: Option<String>,
        /// Patterns to keep. Default: everything.
        pub files: Vec<String>,
        /// Patterns to leave out.
        pub exclude: Vec<String>,
        /// Renames. What a pattern with wildcards matches goes into the new folder.
        pub r#move: BTreeMap<String, String>,
        /// What the package needs to run.
        pub depends: Vec<Dependency>,
        /// What it needs to build, and not to run.
        pub build_depends: Vec<BuildDependency>,
        /// Conda specs that packages built against this one get. Default, for shared libraries: its own major version.
        pub run_exports: Option<Vec<String>>,
        /// Default: wheel and conda.
        pub formats: Vec<Format>,
        /// Builds it only for these targets, systems or bases. `any` builds it once, for all targets.
        pub targets: Vec<String>,
        /// False keeps it out of the release. Default: true.
        pub publish: Option<bool>,
        /// The wheel's Python package. Default: the name, with `_` for `-` and `.`.
        pub import_name: Option<String>,
        /// Builds it once for each of these Python versions. Default: the target's, else this machine's.
        pub python: Vec<String>,
        /// Its modules use the stable ABI, so one build for the oldest `python` serves all.
        pub abi3: bool,
        /// A version range for Python.
        pub requires_python: Option<String>,
        /// False keeps the target's platform tag and subdir when the package holds no binary. Default: true.
        pub noarch: Option<bool>,
        /// False leaves every binary's bytes as they are, but for `cuda.slim`. Default: true.
        pub relocate: Option<bool>,
        /// Removes symbols that running does not need from ELF programs and shared libraries.
        pub strip: bool,
        /// Libraries to copy in, with what they need: names, patterns or paths.
        pub bundle: Vec<String>,
        /// Libraries that the user's machine supplies: names or patterns.
        pub external: Vec<String>,
        /// Files that are only data, so that they are not audited, edited or tested.
        pub foreign: Vec<String>,
        /// Names of a library that stay real files in a wheel, because something passes them to `dlopen`.
        pub keep_real: Vec<String>,
        /// The libraries that `load_library()` loads, and the only ones that are tested. Default: all that are directly in a library folder.
        pub load: Option<Vec<String>>,
        /// Binaries in which conda replaces the build prefix when it installs them.
        pub replace_prefix: Vec<String>,
        /// CUDA options.
        pub cuda: Cuda,
        /// Commands to run with the package installed.
        pub test: Vec<String>,
        /// Test commands that need a GPU. Without one, they are reported as not run.
        pub gpu_test: Vec<String>,
        /// Modules and libraries that the install test leaves out: patterns. The result is then `partial`.
        pub test_skip: Vec<String>,
        /// A folder of Python files that run in the modules of the same name, right after those are imported.
        pub patches: Option<String>,
        /// Keys that differ for a target, a base, `jetpack`, or a system (`linux`, `macos`, `windows`).
        pub target: BTreeMap<String, Package>,
    }

    /// `source`. A bare string is a `path`.
    pub struct Source {
        /// A folder, or a tar, zip, wheel, conda or .deb archive. Wildcards in its last part merge several.
        pub path: Option<String>,
        /// An archive or a single file to download. It needs `sha256`.
        pub url: Option<String>,
        /// The hash of the `url`'s file.
        pub sha256: Option<String>,
        /// A repository's address or folder. Submodules come along.
        pub git: Option<String>,
        /// The tag, branch or commit of `git`. Default: `HEAD`.
        pub rev: Option<String>,
        /// Requirements that your pip fetches for the target, without their dependencies.
        pub pypi: Vec<String>,
        /// Fetches source archives for `pypi`. Default: true if the package has a Python build.
        pub sdist: Option<bool>,
        /// Specs that your micromamba or conda fetches for the target, without their dependencies.
        pub conda: Vec<String>,
        /// Debian packages for the target, as `NAME` or `NAME=VERSION`, from your apt or from `repository`.
        pub apt: Vec<String>,
        /// The address of an apt repository to read directly.
        pub repository: Option<String>,
        /// Its suite, such as `r36.4`. Without it, the repository is flat.
        pub suite: Option<String>,
        /// Its component. Default: `main`.
        pub component: Option<String>,
        /// Also takes their `Depends` and `Pre-Depends`, as far as `repository` has them, and names the rest.
        pub with_depends: bool,
        /// Components of NVIDIA's redistributable archives, such as `cuda_cudart`.
        pub nvidia: Vec<String>,
        /// The address or path of the `redistrib_VERSION.json` for `nvidia`.
        pub index: Option<String>,
        /// A published release: `OWNER/REPO@TAG`, an address or a folder.
        pub release: Option<String>,
        /// The requirement to take from `release`. Default: the package's own name.
        pub package: Option<String>,
        /// The folder of the source that is the root.
        pub subdir: Option<String>,
        /// The folder that the source is put in.
        pub into: Option<String>,
        /// Patterns that are not read from this source.
        pub ignore: Vec<String>,
        /// Patch files to apply, as `git apply` does.
        pub patches: Vec<String>,
        /// The absolute prefix that these files were built for, where it cannot be told from them.
        pub prefix: Option<String>,
    }

    /// `build`. It takes one of `cmake`, `script` and `python`.
    pub struct Build {
        /// Builds with CMake and Ninja: `true`, or a table of cache variables.
        pub cmake: Option<BTreeMap<String, serde_json::Value>>,
        /// Commands for bash, which install into `$PREFIX`.
        pub script: Vec<String>,
        /// Builds a wheel through PEP 517: `true`, or a table of config settings.
        pub python: Option<BTreeMap<String, serde_json::Value>>,
        /// False builds Python in the environment of `build-depends`, where pip fetches nothing. Default: true.
        pub isolation: Option<bool>,
        /// The folder of the sources that holds the project. Default: their root.
        pub folder: Option<String>,
        /// More variables for the build.
        pub env: BTreeMap<String, String>,
        /// Files of the source tree, as the build leaves it, and where they go in the prefix.
        pub stage: BTreeMap<String, String>,
        /// What one compiler may need, such as `8GiB`. Default: 1GiB.
        pub memory_per_job: Option<String>,
        /// Links Windows' C runtime statically.
        pub static_runtime: bool,
    }

    /// An item of `depends`. A bare string is a `name`.
    pub struct Dependency {
        /// A requirement for both formats, as pip writes it.
        pub name: Option<String>,
        /// The requirement for wheels.
        pub wheel: Option<String>,
        /// The spec for conda packages.
        pub conda: Option<String>,
        /// A condition on the target, such as `cuda == 12 and os == linux`.
        pub when: Option<String>,
    }

    /// An item of `build-depends`. A bare string is a `name`.
    pub struct BuildDependency {
        /// A sibling, or else a conda spec. With `release`, a requirement.
        pub name: Option<String>,
        /// A conda spec, even if a sibling has that name.
        pub conda: Option<String>,
        /// The published release to take `name` from.
        pub release: Option<String>,
        /// The build runs it, so it is for the building machine and goes on PATH.
        pub host: bool,
        /// A condition on the target.
        pub when: Option<String>,
    }

    /// `cuda`
    pub struct Cuda {
        /// Ends the wheel's name in the target's CUDA major, as in `-cu12`.
        pub suffix: bool,
        /// Drops GPU code that the target's GPUs would not pick.
        pub slim: bool,
        /// Depends on the packages that let run-time compilation work with an older driver.
        pub jit: bool,
        /// The sources are NVIDIA's toolkit: lays them out as a prefix, unmodified and without the driver.
        pub toolkit: bool,
        /// Makes this an `nvcc` shim, with activation scripts and a run export on its `depends`.
        pub nvcc_shim: bool,
        /// The oldest GPU that the code supports. A target with an older one is refused before any work.
        pub min_gpu: Option<String>,
    }

    /// `[target.NAME]`
    pub struct TargetKeys {
        /// The built-in target to start from. Default: NAME itself.
        pub base: Option<String>,
        /// The oldest glibc to run on.
        pub glibc: Option<String>,
        /// The newest GLIBCXX version that the target has. Default: that of the manylinux tag for `glibc`.
        pub glibcxx: Option<String>,
        /// The oldest macOS to run on.
        pub macos: Option<String>,
        /// The CUDA version, such as `12.6`.
        pub cuda: Option<String>,
        /// The newest CUDA version that the driver supports. Default: `cuda`.
        pub driver: Option<String>,
        /// The GPUs that all code must run on, such as `sm_90`.
        pub gpus: Vec<String>,
        /// The default Python versions.
        pub python: Vec<String>,
        /// Tells this target's packages apart. Default: made from its JetPack, CUDA and GPUs.
        pub label: Option<String>,
        /// The compilers that build for it.
        pub toolchain: Toolchain,
        /// The labels of its GitHub Actions runner.
        pub runner: Vec<String>,
        /// The container image that its job runs in.
        pub container: Option<String>,
        /// Its job first removes the large SDKs of a hosted Ubuntu runner.
        pub free_disk_space: bool,
    }

    /// `toolchain`. A bare string is a `triple`.
    pub struct Toolchain {
        /// The start of the compilers' names, such as `aarch64-linux-gnu`. Default: Debian's, for a cross build.
        pub triple: Option<String>,
        /// The C compiler.
        pub cc: Option<String>,
        /// The C++ compiler.
        pub cxx: Option<String>,
        /// The target's root folder, for compiling and for tests under qemu.
        pub sysroot: Option<String>,
        /// The CUDA toolkit. Default: one in `build-depends`, else `CUDA_HOME`, else the nvcc on PATH.
        pub cuda_home: Option<String>,
    }

    /// An entry of `[pins]`. A bare string is a `pin`.
    pub struct Pin {
        /// The exact version that a release depends on.
        pub pin: Option<String>,
        /// The range that nightlies depend on, and that `pin` picks from.
        pub track: Option<String>,
        /// Its names in conda. Default: the same name.
        pub conda: Option<Vec<String>>,
    }

    /// `[ci]`
    pub struct Ci {
        /// What pip installs to get l4trelease, or `git+ADDRESS` for cargo. Default: this version, by name.
        pub install: Option<String>,
        /// Commands that each build job runs first, such as installing compilers.
        pub setup: Vec<String>,
        /// When to cut a nightly, as a cron line. Default: `17 3 * * *`. Empty turns nightlies off.
        pub schedule: Option<String>,
        /// How many nightlies to keep. Default: 14.
        pub keep: Option<u32>,
        /// Deploys the static site to GitHub Pages.
        pub pages: bool,
    }
}
