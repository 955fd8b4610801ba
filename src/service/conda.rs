//! Conda channels, through the user's own micromamba, mamba or conda.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::base::context::Context;
use crate::base::error::{Kind, Result};
use crate::base::list::list;
use crate::base::process::{self, Program};
use crate::base::secret::Redacted;
use crate::base::{disk, net};
use crate::model::platform::Os;
use crate::model::tag;
use crate::model::target::Target;
use crate::service::client;
use crate::service::store::{self, Fetched};

pub fn client() -> Result<PathBuf> {
    let by_variable = || {
        ["MAMBA_EXE", "CONDA_EXE"]
            .into_iter()
            .find_map(process::variable)
            .map(PathBuf::from)
    };
    let found = ["micromamba", "mamba", "conda"]
        .into_iter()
        .find_map(process::find)
        .or_else(by_variable);
    found.ok_or_else(|| {
        problem!("there is no micromamba, mamba or conda on PATH").help("install micromamba")
    })
}

/// The command that makes an environment for a target, still without its specs.
/// It tells the solver what the target has, so that this machine needs neither its system nor its GPU.
pub fn create(prefix: &Path, target: &Target, channels: &[Redacted]) -> Result<Program> {
    let client = client()?;
    let mut create = Program::new(&client)
        .args(["create", "--yes", "--prefix"])
        .arg(prefix);
    if !channels.is_empty() {
        create = create.arg("--override-channels").args(
            channels
                .iter()
                .flat_map(|channel| ["--channel", channel.expose()]),
        );
    }
    if disk::file_name(&client).contains("mamba") {
        create = create.args([
            "--no-pyc",
            "--platform",
            &target.platform_or_host().subdir(),
        ]);
    }
    create = create
        .set("CONDA_SUBDIR", target.platform_or_host().subdir())
        .set("CONDA_REGISTER_ENVS", "false")
        .set("MAMBA_REGISTER_ENVS", "false");
    if let Some(cuda) = target.driver_cuda() {
        create = create.set("CONDA_OVERRIDE_CUDA", cuda.to_string());
    }
    Ok(
        match target
            .os()
            .filter(|_| target.is_cross() || target.glibc.is_some())
        {
            Some(Os::Linux) => create
                .set(
                    "CONDA_OVERRIDE_GLIBC",
                    tag::glibc_or_current(target).to_string(),
                )
                .set(
                    "CONDA_OVERRIDE_ARCHSPEC",
                    target.platform_or_host().arch_name(),
                ),
            Some(Os::Macos) => create.set(
                "CONDA_OVERRIDE_OSX",
                tag::macos_or_current(target).to_string(),
            ),
            _ => create,
        },
    )
}

/// Runs a command of [`create`] that may ask a channel, and returns what it printed.
///
/// mamba goes on without a subdir that fails, and takes a namesake from the next channel. Only a warning tells.
pub fn run(prefix: &Path, mut command: impl FnMut() -> Result<Program>) -> Result<String> {
    net::with_retries(|| {
        disk::remove(prefix)?;
        let patience = client::patience_in_seconds();
        let settings = [
            ("MAMBA_REMOTE_MAX_RETRIES", "0"),
            ("MAMBA_REMOTE_CONNECT_TIMEOUT_SECS", &patience),
            ("MAMBA_LOG_LEVEL", "warning"),
            ("CONDA_REMOTE_MAX_RETRIES", "0"),
            ("CONDA_REMOTE_CONNECT_TIMEOUT_SECS", &patience),
            ("CONDA_REMOTE_READ_TIMEOUT_SECS", &patience),
        ];
        let conda = settings
            .into_iter()
            .fold(command()?, |conda, (name, value)| conda.set(name, value));
        let finished = conda.finish(Some(net::patience()))?;

        let warning = regex!(r"Retrying in \d+ seconds");
        let has_skipped = warning.is_match(&finished.stdout) || warning.is_match(&finished.stderr);
        let printed = client::answer(finished)?;
        if has_skipped {
            return Err(problem!("a conda channel did not answer")
                .detail("a channel did not answer, and another may have a package of the same name")
                .help("run again when every channel answers")
                .of_kind(Kind::Unreachable));
        }
        Ok(printed)
    })
}

/// The records of the packages that the solver picks.
pub fn solve(
    cx: &Context,
    specs: &[String],
    target: &Target,
    channels: &[Redacted],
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
        specs.iter().any(|spec| spec.contains("cuda"))
            && !specs.iter().any(|spec| spec.contains("cuda-version"))
    });
    let prefix = scratch.join("env");
    let command = || {
        Ok(create(&prefix, target, channels)?
            .args(["--dry-run", "--json"])
            .set("CONDA_ADD_PIP_AS_PYTHON_DEPENDENCY", "false")
            .args((!with_depends).then_some("--no-deps"))
            .args(
                specs
                    .iter()
                    .map(|spec| Redacted::text(spec).expose().to_string()),
            )
            .args(&cuda))
    };
    let printed = run(&prefix, command).map_err(|failure| {
        problem!(
            "conda cannot supply {} for {}",
            list(specs),
            target.platform_or_host().subdir()
        )
        .because(&failure)
    })?;
    let actions = serde_json::from_str::<Value>(&printed)?["actions"].take();
    let records = |key: &str| actions[key].as_array().cloned().unwrap_or_default();
    let mut linked = records("LINK");
    for record in linked.iter_mut().filter(|record| record["url"].is_null()) {
        // conda gives the address only of what its own cache lacks.
        let fetched = records("FETCH")
            .into_iter()
            .find(|fetched| fetched["name"] == record["name"]);
        *record = fetched.ok_or_else(|| {
            problem!("conda does not say where {} is", record["name"]).help("install micromamba")
        })?;
    }
    linked.sort_by_key(|record| record["name"].to_string());
    Ok(linked)
}

pub fn fetch(
    cx: &Context,
    specs: &[String],
    target: &Target,
    channels: &[Redacted],
    with_depends: bool,
) -> Result<Vec<Fetched>> {
    let records = solve(cx, specs, target, channels, with_depends)?;
    let text = |record: &Value, key: &str| record[key].as_str().unwrap_or("").to_string();
    let cached = |record: &Value| {
        store::cached(
            cx,
            &text(record, "fn"),
            text(record, "sha256").parse().ok()?,
        )
    };
    let missing: Vec<String> = records
        .iter()
        .filter(|record| cached(record).is_none())
        .map(|record| text(record, "url"))
        .collect();
    let scratch = cx.cache.scratch()?;
    let packages = scratch.join("packages");
    if !missing.is_empty() {
        let prefix = scratch.join("env");
        run(&prefix, || {
            Ok(explicit(&prefix, target, &missing, &scratch)?
                .arg("--download-only")
                .set("CONDA_PKGS_DIRS", &packages))
        })?;
    }
    let downloaded = crate::base::tree::Tree::scan(&scratch, &|path, _, is_folder| {
        is_folder && path.join("info").is_dir()
    })?;
    let take = |record: &Value| {
        let name = text(record, "fn");
        let adopt = || {
            let found = downloaded
                .keys()
                .find(|path| crate::base::tree::path::name(path) == name);
            store::adopt(
                cx,
                &scratch.join(found.ok_or_else(|| problem!("conda did not download {name}"))?),
                &name,
            )
        };
        let file = cached(record).map_or_else(adopt, Ok)?;
        if text(record, "sha256")
            .parse()
            .is_ok_and(|listed| file.sha256 != listed)
        {
            bail!("{name} does not have the hash that its channel lists");
        }
        Ok(file.asked_as(format!(
            "{}=={}={}",
            text(record, "name"),
            text(record, "version"),
            text(record, "build")
        )))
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
    let urls: Vec<String> = files
        .iter()
        .map(|file| Ok(net::file_url(file)?.into()))
        .collect::<Result<_>>()?;
    // Its own package folder, so that a build which edits a hard-linked file harms no cache.
    let scratch = cx.cache.scratch()?;
    explicit(prefix, target, &urls, &scratch)?
        .arg("--offline")
        .set("CONDA_PKGS_DIRS", scratch.join("packages"))
        .read()
        .map(drop)
}
