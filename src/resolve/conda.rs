//! Conda channels, through the user's own micromamba, mamba or conda.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::store::{self, Fetched};
use crate::context::Context;
use crate::error::{Result, list};
use crate::platform::{Os, Target, tag};
use crate::process::{self, Program};
use crate::{disk, net};

pub fn client() -> Result<PathBuf> {
    let by_variable = || ["MAMBA_EXE", "CONDA_EXE"].into_iter().find_map(process::variable).map(PathBuf::from);
    let found = ["micromamba", "mamba", "conda"].into_iter().find_map(process::find).or_else(by_variable);
    found.ok_or_else(|| problem!("there is no micromamba, mamba or conda on PATH").help("install micromamba"))
}

/// The command that makes an environment for a target, still without its specs.
/// It tells the solver what the target has, so that this machine needs neither its system nor its GPU.
pub fn create(prefix: &Path, target: &Target, channels: &[String]) -> Result<Program> {
    let client = client()?;
    let mut create = Program::new(&client).args(["create", "--yes", "--prefix"]).arg(prefix);
    if !channels.is_empty() {
        create = create.arg("--override-channels").args(channels.iter().flat_map(|channel| ["--channel", channel]));
    }
    if disk::file_name(&client).contains("mamba") {
        create = create.args(["--no-pyc", "--platform", &target.platform_or_host().subdir()]);
    }
    create = create
        .set("CONDA_SUBDIR", target.platform_or_host().subdir())
        .set("CONDA_REGISTER_ENVS", "false")
        .set("MAMBA_REGISTER_ENVS", "false");
    if let Some(cuda) = target.driver_cuda() {
        create = create.set("CONDA_OVERRIDE_CUDA", cuda.to_string());
    }
    Ok(match target.os().filter(|_| target.is_cross() || target.glibc.is_some()) {
        Some(Os::Linux) => create
            .set("CONDA_OVERRIDE_GLIBC", tag::glibc_or_current(target).to_string())
            .set("CONDA_OVERRIDE_ARCHSPEC", target.platform_or_host().arch_name()),
        Some(Os::Macos) => create.set("CONDA_OVERRIDE_OSX", tag::macos_or_current(target).to_string()),
        _ => create,
    })
}

/// The records of the packages that the solver picks.
pub fn solve(
    cx: &Context,
    specs: &[String],
    target: &Target,
    channels: &[String],
    with_depends: bool,
) -> Result<Vec<Value>> {
    let scratch = cx.cache.scratch()?;
    let cuda = target
        .cuda
        .as_ref()
        .filter(|_| with_depends)
        .map(|cuda| format!("cuda-version {}.{}.*", cuda.major(), cuda.minor()));
    // conda-forge's CUDA packages name `cuda-version`. Asking for it costs nothing where none does.
    let cuda = cuda.filter(|_| {
        specs.iter().any(|spec| spec.contains("cuda")) && !specs.iter().any(|spec| spec.contains("cuda-version"))
    });
    let create = create(&scratch.join("env"), target, channels)?
        .args(["--dry-run", "--json"])
        .set("CONDA_ADD_PIP_AS_PYTHON_DEPENDENCY", "false");
    let printed =
        create.args((!with_depends).then_some("--no-deps")).args(specs).args(cuda).read().map_err(|failure| {
            problem!("conda cannot supply {} for {}", list(specs), target.platform_or_host().subdir())
                .details(failure.details.clone())
        })?;
    let actions = serde_json::from_str::<Value>(&printed)?["actions"].take();
    let records = |key: &str| actions[key].as_array().cloned().unwrap_or_default();
    let mut linked = records("LINK");
    for record in linked.iter_mut().filter(|record| record["url"].is_null()) {
        // conda gives the address only of what its own cache lacks.
        let fetched = records("FETCH").into_iter().find(|fetched| fetched["name"] == record["name"]);
        *record = fetched
            .ok_or_else(|| problem!("conda does not say where {} is", record["name"]).help("install micromamba"))?;
    }
    linked.sort_by_key(|record| record["name"].to_string());
    Ok(linked)
}

pub fn fetch(
    cx: &Context,
    specs: &[String],
    target: &Target,
    channels: &[String],
    with_depends: bool,
) -> Result<Vec<Fetched>> {
    let records = solve(cx, specs, target, channels, with_depends)?;
    let text = |record: &Value, key: &str| record[key].as_str().unwrap_or("").to_string();
    let cached = |record: &Value| store::cached(cx, &text(record, "fn"), text(record, "sha256").parse().ok()?);
    let missing: Vec<String> =
        records.iter().filter(|record| cached(record).is_none()).map(|record| text(record, "url")).collect();
    let scratch = cx.cache.scratch()?;
    let packages = scratch.join("packages");
    if !missing.is_empty() {
        explicit(&scratch.join("env"), target, &missing, &scratch)?
            .arg("--download-only")
            .set("CONDA_PKGS_DIRS", &packages)
            .read()?;
    }
    let downloaded = crate::tree::Tree::scan(&scratch, &|path, _, is_folder| is_folder && path.join("info").is_dir())?;
    let take = |record: &Value| {
        let name = text(record, "fn");
        let adopt = || {
            let found = downloaded.keys().find(|path| crate::tree::path::name(path) == name);
            store::adopt(cx, &scratch.join(found.ok_or_else(|| problem!("conda did not download {name}"))?), &name)
        };
        let file = cached(record).map_or_else(adopt, Ok)?;
        if text(record, "sha256").parse().is_ok_and(|listed| file.sha256 != listed) {
            bail!("{name} does not have the hash that its channel lists");
        }
        Ok(file.asked_as(format!("{}=={}={}", text(record, "name"), text(record, "version"), text(record, "build"))))
    };
    records.iter().map(take).collect()
}

fn explicit(prefix: &Path, target: &Target, urls: &[String], scratch: &Path) -> Result<Program> {
    let list = scratch.join("explicit.txt");
    disk::write(&list, format!("@EXPLICIT\n{}\n", urls.join("\n")))?;
    Ok(create(prefix, target, &[])?.arg("--file").arg(list))
}

/// Installs exactly these files, with no solver and no network.
pub fn install(cx: &Context, prefix: &Path, target: &Target, files: &[PathBuf]) -> Result<()> {
    let urls: Vec<String> = files.iter().map(|file| Ok(net::file_url(file)?.into())).collect::<Result<_>>()?;
    // Its own package folder, so that a build which edits a hard-linked file harms no cache.
    let scratch = cx.cache.scratch()?;
    explicit(prefix, target, &urls, &scratch)?
        .arg("--offline")
        .set("CONDA_PKGS_DIRS", scratch.join("packages"))
        .read()
        .map(drop)
}
