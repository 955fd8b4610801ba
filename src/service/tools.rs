//! Programs that we need: the user's own if there is one, else one fetched into the cache.

use std::path::PathBuf;
use std::sync::OnceLock;

use crate::base::cache::key;
use crate::base::context::Context;
use crate::base::disk;
use crate::base::error::{Result, Within};
use crate::base::process::{self, Program};
use crate::base::secret::Redacted;
use crate::model::platform::Platform;
use crate::model::target::Target;
use crate::model::version::Dotted;
use crate::service::{conda, pip};

/// A Python's own file and version. Shims of version managers exist even where they cannot run.
fn probe(name: &str) -> Option<(PathBuf, Dotted)> {
    let code = "import sys; print('%d.%d' % sys.version_info[:2]); print(sys.executable)";
    let printed = Program::new(process::find(name)?)
        .args(["-S", "-c", code])
        .read()
        .ok()?;
    let (version, path) = printed.split_once('\n')?;
    Some((
        path.into(),
        version
            .parse()
            .ok()
            .filter(|version: &Dotted| version.major() == 3)?,
    ))
}

fn host_python() -> Result<&'static (PathBuf, Dotted)> {
    static FOUND: OnceLock<Option<(PathBuf, Dotted)>> = OnceLock::new();
    let found = FOUND
        .get_or_init(|| probe("python3").or_else(|| probe("python")))
        .as_ref();
    found.ok_or_else(|| problem!("there is no Python 3 on PATH").help("install Python with pip"))
}

pub fn host_python_version() -> Result<Dotted> {
    Ok(host_python()?.1.clone())
}

/// A Python for this machine: any, or one version.
pub fn python(cx: &Context, version: Option<&Dotted>, channels: &[Redacted]) -> Result<PathBuf> {
    let Some(version) = version else {
        return Ok(host_python()?.0.clone());
    };
    let found = host_python()
        .ok()
        .cloned()
        .filter(|found| found.1 == *version)
        .or_else(|| probe(&format!("python{version}")));
    if let Some((path, _)) = found {
        return Ok(path);
    }
    let prefix = python_prefix(cx, version, &Target::of(Platform::HOST), channels)?;
    Ok(prefix.join(if cfg!(windows) {
        "python.exe"
    } else {
        "bin/python"
    }))
}

/// A conda environment with just Python, for any platform.
pub fn python_prefix(
    cx: &Context,
    version: &Dotted,
    target: &Target,
    channels: &[Redacted],
) -> Result<PathBuf> {
    let made = cx
        .cache
        .installed(key(&("python", version, target.subdir())), |prefix| {
            cx.report.step(&format!(
                "fetching Python {version} for {}",
                target.subdir()
            ));

            // Hard links would share each file, and any damage to it, with conda's own cache and its other environments.
            let create = || {
                let create =
                    conda::create(prefix, target, channels)?.arg(format!("python={version}"));
                Ok(create
                    .set("CONDA_ALWAYS_COPY", "true")
                    .set("MAMBA_ALWAYS_COPY", "true"))
            };
            let created = conda::run(prefix, create);

            // Conda's records hold the channels' addresses, logins and all.
            disk::remove(&prefix.join("conda-meta"))?;
            created.map(drop)
        });
    made.within(format!(
        "Python {version} for {} is not on PATH, and conda cannot supply it",
        target.subdir()
    ))
}

/// patchelf, cmake or ninja.
pub fn program(cx: &Context, name: &str) -> Result<PathBuf> {
    // Our own wheel keeps us in site-packages, a few folders below its environment's bin/.
    let beside_us = || {
        std::env::current_exe()
            .ok()?
            .ancestors()
            .take(7)
            .find_map(|folder| process::find_in(name, folder.join("bin").to_str()?))
    };
    if let Some(found) = process::find(name).or_else(beside_us) {
        return Ok(found);
    }
    let file = format!(
        "{}/{name}{}",
        if name == "cmake" {
            "cmake/data/bin"
        } else {
            "bin"
        },
        std::env::consts::EXE_SUFFIX
    );
    let folder = cx.cache.installed(key(&("tool", name)), |folder| {
        cx.report.step(&format!("fetching {name} with pip"));
        let install = || {
            disk::remove(folder)?;
            Ok(pip::pip()?
                .args([
                    "install",
                    "--quiet",
                    "--only-binary=:all:",
                    "--no-deps",
                    name,
                    "--target",
                ])
                .arg(folder))
        };
        pip::run(install).map(drop)
    });
    Ok(folder
        .within(format!("{name} is not on PATH, and pip cannot supply it"))?
        .join(file))
}
