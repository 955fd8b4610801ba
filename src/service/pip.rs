//! PyPI, or whatever stands in for it, through the user's own pip.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use crate::base::context::Context;
use crate::base::disk::{self, Scratch};
use crate::base::error::{Kind, Problem, Result};
use crate::base::net::{self, Address};
use crate::base::process::{self, Program};
use crate::base::secret::{Redacted, scrub};
use crate::model::requirement::Requirement;
use crate::model::tag;
use crate::model::target::Target;
use crate::model::version::Dotted;
use crate::service::store::{self, Fetched};
use crate::service::{catalog, client};

/// The first Python on PATH that has pip, and that pip's version.
fn with_pip() -> Result<&'static (PathBuf, Dotted)> {
    static FOUND: OnceLock<Option<(PathBuf, Dotted)>> = OnceLock::new();
    let find = || {
        let folders: Vec<PathBuf> = std::env::split_paths(&process::variable("PATH")?).collect();
        let pythons = folders.iter().flat_map(|folder| {
            ["python3", "python"].map(|name| process::find_in(name, &disk::text(folder)))
        });
        pythons.flatten().find_map(|python| {
            let printed = Program::new(python)
                .args([
                    "-c",
                    "import pip, sys; print(pip.__version__); print(sys.executable)",
                ])
                .read()
                .ok()?;
            let (version, path) = printed.split_once('\n')?;
            Some((
                path.into(),
                regex!(r"^\d+\.\d+").find(version)?.as_str().parse().ok()?,
            ))
        })
    };
    FOUND
        .get_or_init(find)
        .as_ref()
        .ok_or_else(|| problem!("no Python on PATH has pip").help("install pip"))
}

pub fn pip() -> Result<Program> {
    Ok(Program::new(&with_pip()?.0)
        .args(["-m", "pip", "--disable-pip-version-check", "--no-input"])
        .unset("PIP_REQUIRE_VIRTUALENV")
        .set("PIP_USER", "0"))
}

/// Runs a pip command that may ask an index, and returns what it printed.
///
/// pip passes over an index that fails, and takes a namesake from the next. Only its log tells, so we read that.
pub fn run(mut command: impl FnMut() -> Result<Program>) -> Result<String> {
    net::with_retries(|| {
        let scratch = Scratch::new()?;
        let log = scratch.join("pip.log");
        let patience = client::patience_in_seconds();

        // The variables reach the pip that installs a source archive's build requirements too.
        let pip = command()?
            .set("PIP_TIMEOUT", &patience)
            .set("PIP_DEFAULT_TIMEOUT", &patience);
        let pip = pip
            .args(["--timeout", &patience, "--retries", "0", "--log"])
            .arg(&log);

        // pip's own timeout comes first, since it names the server. Ours is for the git that pip may run.
        let finished = pip.finish(Some(net::patience() * 2 + Duration::from_secs(1)))?;

        check_indexes(&String::from_utf8_lossy(
            &std::fs::read(&log).unwrap_or_default(),
        ))?;
        client::answer(finished)
    })
}

/// Runs a `pip install` into an environment. A retry installs all again, since a failed attempt may have taken a
/// namesake.
pub fn run_install(command: impl Fn() -> Result<Program>) -> Result<()> {
    let mut is_retry = false;
    let attempt = || {
        let again = std::mem::replace(&mut is_retry, true).then_some("--force-reinstall");
        Ok(command()?.args(again))
    };
    run(attempt).map(drop)
}

/// Fails if pip has skipped a page for any reason but that it is not there.
fn check_indexes(log: &str) -> Result<()> {
    let unread = regex!(r"Could not fetch URL (\S+): (.*) - skipping").captures_iter(log);
    let unreadable =
        regex!(r"Skipping page (\S+) because (the \w+ request got Content-Type: \S+)\.")
            .captures_iter(log);

    for skipped in unread.chain(unreadable) {
        let page = Address::parse(&Redacted::address(&skipped[1]))?;
        let status = regex!(r"^(\d{3}) (?:Client|Server) Error").captures(&skipped[2]);
        // pip's log hides a login, and with one, "forbidden" means just that.
        let has_login = skipped[1].contains("****@");

        let kind = match status.as_ref().map(|found| &found[1]) {
            Some("404" | "410") if !skipped[2].contains("PermissionError") => continue,
            Some("403") if !has_login && catalog::is_unlisted_project(&page)? => continue,
            Some("408" | "429") | None => Kind::Unreachable,
            Some(code) if code.starts_with('5') => Kind::Unreachable,
            Some(_) => Kind::Refused,
        };
        return Err(Problem::new(format!("pip cannot read {page}"))
            .detail(format!("{page}: {}", scrub(&skipped[2])))
            .detail("another index may have a package of the same name, so none was taken")
            .help("run again when that index answers, or take it out of the recipe or of pip's settings")
            .of_kind(kind));
    }
    Ok(())
}

/// Makes a virtual environment, and returns its Python and a pip that installs into it.
pub fn venv(
    python: &std::path::Path,
    folder: &std::path::Path,
) -> Result<(PathBuf, impl Fn() -> Result<Program> + use<>)> {
    let inner = folder.join(if cfg!(windows) {
        "Scripts/python.exe"
    } else {
        "bin/python"
    });
    // From 22.3 on, pip can serve another Python, which saves the seconds that installing pip takes.
    let (own, version) = with_pip()?;
    let serves = *version >= Dotted::new(22, 3)
        && Program::new(own)
            .args(["-m", "pip", "--python"])
            .arg(python)
            .arg("--version")
            .read()
            .is_ok();
    Program::new(python)
        .args(["-m", "venv"])
        .args(serves.then_some("--without-pip"))
        .arg(folder)
        .read()?;
    let path = inner.clone();
    Ok((path, move || {
        if serves {
            Ok(pip()?.arg("--python").arg(&inner))
        } else {
            Ok(Program::new(&inner).args(["-m", "pip"]))
        }
    }))
}

/// The flags that make pip pick for another machine. pip matches each platform exactly, so all are listed.
pub fn target_flags(target: &Target, python: &Dotted) -> Vec<String> {
    let platforms = Some(tag::platforms(target))
        .filter(|platforms| !platforms.is_empty())
        .unwrap_or(vec!["any".into()]);
    let fixed = [
        "--only-binary=:all:".into(),
        "--implementation=cp".into(),
        format!("--python-version={python}"),
    ];
    fixed
        .into_iter()
        .chain(
            platforms
                .iter()
                .map(|platform| format!("--platform={platform}")),
        )
        .collect()
}

/// With their logins, for pip itself.
pub fn index_flags(indexes: &[Redacted]) -> impl Iterator<Item = String> {
    indexes
        .iter()
        .map(|index| format!("--extra-index-url={}", index.expose()))
}

/// Without their logins, for a command that we print.
pub fn shown_index_flags(indexes: &[Redacted]) -> impl Iterator<Item = String> {
    indexes
        .iter()
        .map(|index| format!("--extra-index-url={index}"))
}

/// One wheel for a target, or else one source archive.
pub fn download(
    cx: &Context,
    requirement: &str,
    wheel: Option<(&Target, &Dotted)>,
    indexes: &[Redacted],
) -> Result<Fetched> {
    let (name, scratch) = (
        requirement.parse::<Requirement>()?.name,
        cx.cache.scratch()?,
    );
    let flags = wheel.map_or(vec![format!("--no-binary={name}")], |(target, python)| {
        target_flags(target, python)
    });
    let download = || {
        // A failed attempt may have saved a namesake.
        disk::children(&scratch)
            .iter()
            .try_for_each(|file| disk::remove(file))?;
        let pip = pip()?
            .args(["download", "--quiet", "--no-deps", "--dest"])
            .arg(&*scratch);
        Ok(pip.args(&flags).args(index_flags(indexes)).arg(requirement))
    };
    run(download).map_err(|failure| {
        let wanted = wheel.map_or("as a source archive".into(), |(target, python)| {
            format!("for {} and Python {python}", target.name)
        });
        problem!("pip cannot fetch {requirement} {wanted}").because(&failure)
    })?;
    let Some(file) = disk::children(&scratch).pop() else {
        bail!("pip fetched nothing for {requirement}")
    };
    let file_name = disk::file_name(&file);
    let version =
        regex!(r"^[^-]+-([^-]+)-.*\.whl$|-([^-]+)\.(?:tar\.\w+|zip)$").captures(&file_name);
    let version = version
        .and_then(|found| found.get(1).or(found.get(2)))
        .map_or("", |version| version.as_str());
    Ok(store::adopt(cx, &file, &file_name)?.asked_as(format!("{name}=={version}")))
}

/// Whether every index has answered, and none has what was asked for.
pub fn is_not_offered(failure: &Problem) -> bool {
    !failure.kind.is_unanswered()
        && failure
            .details
            .iter()
            .any(|line| line.contains("No matching distribution"))
}

/// The versions that have a wheel for a target.
pub fn versions(name: &str, target: &Target, python: &Dotted) -> Result<Vec<pep440_rs::Version>> {
    let printed = match run(|| {
        Ok(pip()?
            .args(["index", "versions", "--pre", name])
            .args(target_flags(target, python)))
    }) {
        Err(failure) if is_not_offered(&failure) => String::new(),
        printed => printed?,
    };
    let listed = printed
        .lines()
        .find_map(|line| line.strip_prefix("Available versions:"))
        .unwrap_or("");
    Ok(listed
        .split(',')
        .filter_map(|version| version.trim().parse().ok())
        .collect())
}
