//! The compilers for a target, and the CMake toolchain file that names them.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::Folders;
use crate::base::context::Context;
use crate::base::digest::Sha256;
use crate::base::disk;
use crate::base::error::Result;
use crate::base::process::{self, Program, variable};
use crate::model::platform::{Arch, Os, Platform};
use crate::plan::Node;

pub(super) struct Toolchain {
    pub cc: String,
    pub cxx: String,
    /// The start of the names of a cross toolchain's programs.
    pub triple: Option<String>,
    pub sysroot: Option<String>,
    platform: Platform,
}

fn locate(command: &str) -> Option<PathBuf> {
    let whole = Some(PathBuf::from(command)).filter(|path| path.is_absolute() && path.is_file());
    // With a launcher, as in `ccache gcc`, the compiler is the last word that is no flag.
    whole.or_else(|| {
        process::find(
            command
                .split_whitespace()
                .rfind(|word| !word.starts_with('-'))?,
        )
    })
}

impl Toolchain {
    pub fn of(node: &Node) -> Result<Self> {
        let (keys, platform) = (&node.builder.toolchain, node.target.platform_or_host());
        let triple = keys.triple.clone().or(platform.cross_triple());
        let named = |key: &Option<String>, gnu: &str, name: &str, usual: &str| {
            let native =
                || variable(name).unwrap_or(if cfg!(windows) { "cl" } else { usual }.into());
            key.clone()
                .or(triple.as_ref().map(|triple| format!("{triple}-{gnu}")))
                .unwrap_or_else(native)
        };
        let toolchain = Self {
            cc: named(&keys.cc, "gcc", "CC", "cc"),
            cxx: named(&keys.cxx, "g++", "CXX", "c++"),
            triple,
            sysroot: keys.sysroot.clone(),
            platform,
        };
        let has_compiler = locate(&toolchain.cc).is_some()
            && (platform.os == Platform::HOST.os
                || toolchain.triple.is_some()
                || keys.cc.is_some());
        let needs_compiler = node.keys.build.as_ref().is_some_and(|build| {
            build.script.is_empty() && (build.cmake.is_some() || build.python.is_some())
        });
        if node.target.is_cross() && needs_compiler && !has_compiler && node.build_inputs.is_empty()
        {
            bail!("there is no compiler for {} here", node.target.name;
                "install {}, name one under [target.{}] toolchain, or build on such a machine", toolchain.triple.as_ref().map_or("one".into(), |_| toolchain.cc.clone()), node.target.name);
        }
        Ok(toolchain)
    }

    pub fn compilers(&self) -> impl Iterator<Item = PathBuf> {
        [&self.cc, &self.cxx]
            .into_iter()
            .filter_map(|command| locate(command))
    }

    /// Flags that keep a folder's path out of what is compiled. GCC before 8 can do that for debug information alone.
    pub fn path_map(&self, folder: &Path, name: &str) -> String {
        let flag = |kind: &str| format!("-f{kind}-prefix-map={}={name}", disk::slashed(folder));
        let takes = |flag: &String| {
            Program::script(&format!("{} {flag} -E -x c /dev/null", self.cc))
                .read()
                .is_ok()
        };
        [flag("file"), flag("debug")]
            .into_iter()
            .find(|flag| !cfg!(windows) && takes(flag))
            .unwrap_or_default()
    }

    /// Writes the file for a cross build, and returns its path.
    pub fn cmake_file(&self, folders: &Folders) -> Result<PathBuf> {
        let system = match self.platform.os {
            Os::Linux => "Linux",
            Os::Macos => "Darwin",
            Os::Windows => "Windows",
        };
        let processor = if self.platform
            == (Platform {
                os: Os::Windows,
                arch: Arch::X86_64,
            }) {
            "AMD64"
        } else {
            self.platform.arch_name()
        };
        let roots = [disk::slashed(&folders.prefix)]
            .into_iter()
            .chain(self.sysroot.clone())
            .chain(self.triple.iter().map(|triple| format!("/usr/{triple}")));
        let values = json!({
            "system": system,
            "processor": processor,
            "sysroot": self.sysroot,
            "roots": roots.collect::<Vec<_>>(),
        });
        let file = folders.work.join("toolchain.cmake");
        disk::write(
            &file,
            crate::base::text::fill(include_str!("../../templates/toolchain.cmake"), values),
        )?;
        Ok(file)
    }
}

/// What tells one build of each program from another, wherever it is installed.
pub(super) fn identities(
    cx: &Context,
    programs: impl Iterator<Item = PathBuf>,
) -> Vec<(Option<Sha256>, Option<String>)> {
    let identity = |program: PathBuf| {
        // A launcher that pip wrote names its own folder, so only what it prints counts.
        let is_launcher = crate::base::tree::Blob::of_file(&program)
            .and_then(|blob| blob.head(512))
            .is_ok_and(|head| {
                head.starts_with(b"#!") && String::from_utf8_lossy(&head).contains("python")
            });
        (
            cx.cache.sha256(&program).ok().filter(|_| !is_launcher),
            Program::new(&program).arg("--version").read().ok(),
        )
    };
    programs.map(identity).collect()
}
