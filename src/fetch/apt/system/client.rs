//! Runs the user's apt on a state folder of ours, so that it needs no root and no foreign
//! architecture set up.

use std::path::Path;

use super::output::{self, Complaint, ListedFile};
use crate::base::disk::Scratch;
use crate::base::error::{Kind, Problem, Result};
use crate::base::list::{distinct, list, suggest};
use crate::base::process::{Finished, Program};
use crate::base::secret::scrub;
use crate::service::client;

pub struct Apt {
    pub arch: &'static str,
    scratch: Scratch,
}

impl Apt {
    pub fn new(arch: &'static str, scratch: Scratch) -> Self {
        Self { arch, scratch }
    }

    /// The addresses of all the user's sources. No server is asked.
    pub fn sources(&self) -> Result<String> {
        let print = self
            .apt_get(&self.scratch)?
            .args(["update", "--print-uris"]);

        self.output_of(&self.scratch, print.finish(None)?)
    }

    /// Fetches the lists of all sources into `state`.
    ///
    /// apt goes on without a source that fails, and takes a namesake from the next. A source that
    /// lacks this architecture fails too, though, so each failure is judged by its reason.
    pub fn update(&self, state: &Path) -> Result<()> {
        let finished = self.apt_get(state)?.arg("update").finish(None)?;
        let printed = scrub(&finished.stdout);
        let failures = output::failed_transfers(&printed);

        if failures.is_empty() {
            return self.output_of(state, finished).map(drop);
        }
        let Some(failure) = failures.iter().find(|failure| !failure.is_absence()) else {
            return Ok(());
        };

        Err(problem!("{}: {}", failure.source, failure.reason)
            .detail("another source may have a package of the same name, so none was taken")
            .help("run again when that source answers, or take it out of apt's sources")
            .of_kind(failure.kind()))
    }

    /// The files that apt would download for these packages.
    pub fn files_for(&self, state: &Path, packages: &[String]) -> Result<Vec<ListedFile>> {
        let print = self
            .apt_get(state)?
            .args(["download", "--print-uris", "--"])
            .args(packages);

        output::listed_files(&self.output_of(state, print.finish(None)?)?)
    }

    pub fn download(&self, state: &Path, specs: &[&str], folder: &Path) -> Result<()> {
        let download = self
            .apt_get(state)?
            .inside(folder)
            .args(["download", "--"])
            .args(specs);

        self.output_of(state, download.finish(None)?).map(drop)
    }

    fn apt_get(&self, state: &Path) -> Result<Program> {
        fs_err::create_dir_all(state.join("lists/partial"))?;

        Ok(self.program("apt-get", state))
    }

    fn program(&self, name: &str, state: &Path) -> Program {
        let timeout = client::timeout_in_seconds();
        let settings = [
            format!("APT::Architecture={}", self.arch),
            format!("APT::Architectures={}", self.arch),
            "APT::Sandbox::User=root".into(),
            format!("Dir::State::Lists={}/lists", state.display()),
            "Dir::State::status=/dev/null".into(),
            format!("Dir::Cache={}", self.scratch.display()),
            "Acquire::Retries=0".into(),
            format!("Acquire::http::Timeout={timeout}"),
            format!("Acquire::https::Timeout={timeout}"),
            format!("Acquire::ftp::Timeout={timeout}"),
        ];

        Program::new(name)
            .arg("-q")
            .args(settings.map(|setting| format!("-o{setting}")))
            .set("LC_ALL", "C")
            .inside(&self.scratch)
    }

    fn output_of(&self, state: &Path, finished: Finished) -> Result<String> {
        if finished.status.success() {
            return Ok(finished.stdout.trim_end().into());
        }

        let problem = self.explain(state, Complaint::read(&finished.stderr));
        if client::is_unreachable(&finished) {
            let help = "check the network, and run again";
            return Err(problem.help(help).of_kind(Kind::Unreachable));
        }
        Err(problem)
    }

    fn explain(&self, state: &Path, complaint: Complaint) -> Problem {
        match complaint {
            Complaint::UnknownPackage(name) => problem!("none of its sources has `{name}`")
                .help(self.help_for_unknown_package(state, name)),
            Complaint::UnknownVersion { name, version } => {
                problem!("none of its sources has {name} at `{version}`")
                    .help(self.help_for_unknown_version(state, name))
            }
            Complaint::NoCandidate(name) => {
                problem!("{name} is a virtual package, or one that its sources only mention")
                    .help("name a package that provides it")
            }
            Complaint::WeakHashes { address, hashes } => {
                problem!("{address} is listed only with weak hashes")
                    .details(hashes.into_iter().map(String::from))
                    .help("download the .deb file, and name it under `path`")
            }
            Complaint::FailedFetch { address, reason } => {
                problem!("it cannot fetch {address}: {reason}")
                    .help("run again later, or give apt another mirror")
            }
            Complaint::Other(reason) => problem!("it stopped: {reason}")
                .help("check that `apt-get update` works on this machine"),
        }
    }

    fn help_for_unknown_package(&self, state: &Path, name: &str) -> String {
        match self.ask_cache(state, &["pkgnames"]) {
            Some(names) => suggest(name, names.lines()),
            None => format!(
                "check the name, and that apt has a source for {}; or name a `repository`",
                self.arch
            ),
        }
    }

    fn help_for_unknown_version(&self, state: &Path, name: &str) -> String {
        let Some(table) = self.ask_cache(state, &["madison", "--", name]) else {
            return "leave the version out to take the newest".into();
        };

        // Each row is `NAME | VERSION | SOURCE`.
        let versions = table.lines().filter_map(|row| row.split('|').nth(1));
        format!("it has {}", list(distinct(versions.map(str::trim))))
    }

    /// What `apt-cache` prints, if anything. It only improves the help for an error.
    fn ask_cache(&self, state: &Path, arguments: &[&str]) -> Option<String> {
        let printed = self.program("apt-cache", state).args(arguments).read();

        printed.ok().filter(|printed| !printed.is_empty())
    }
}
