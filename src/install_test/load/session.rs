//! What the loading of one package works with, and what it has found so far.

use std::path::{Path, PathBuf};

use crate::base::disk;
use crate::base::error::{Problem, Result};
use crate::base::process::{Env, last_lines};
use crate::base::tree::path;
use crate::install_test::blame::Blame;
use crate::install_test::installation::Installation;
use crate::install_test::outcome::Outcome;
use crate::install_test::probe::Probe;
use crate::install_test::trial::Trial;
use crate::service::tools;

pub const SUPPLY_HELP: &str = "add its package to `depends`, copy it in with `bundle`, or list it \
    under `external` if users' machines have it";
pub const LIBRARY_HELP: &str = "link it against all that it needs; or narrow `load` to the \
    libraries that load by themselves, or list it under `test-skip`";

pub struct Session<'a> {
    pub trial: &'a Trial<'a>,
    pub installation: &'a Installation,
    pub blame: Blame<'a>,
    pub probe: Probe<'a>,
    /// The Python that loads libraries. Without one, the loader's trace serves.
    pub loading_python: Option<PathBuf>,
    /// What could not be proved here, and why.
    gaps: Vec<String>,
    failures: Vec<Problem>,
}

impl<'a> Session<'a> {
    pub fn new(trial: &'a Trial<'a>, installation: &'a Installation, env: &'a Env) -> Self {
        Self {
            trial,
            installation,
            blame: Blame::new(trial, &installation.root),
            probe: Probe { trial, env },
            loading_python: loading_python(trial, installation),
            gaps: Vec::new(),
            failures: Vec::new(),
        }
    }

    /// The files of the test's `libraries` that are not skipped.
    pub fn libraries(&self) -> Vec<PathBuf> {
        let skipped = self.trial.checks.skipped.iter();
        let skipped: Vec<PathBuf> = skipped.map(|file| self.installation.locate(file)).collect();

        let listed = self.trial.package.test.libraries.iter();
        listed
            .map(|library| self.installation.prefix().join(library))
            .filter(|library| !skipped.contains(library))
            .collect()
    }

    /// Asks the loader in place of Python. Where there is none either, that is a gap.
    pub fn trace(&mut self, library: &Path) -> Result<Outcome> {
        if let Some(outcome) = self.probe.trace(library)? {
            return Ok(outcome);
        }

        self.gap("there is no Python here to load its libraries");
        Ok(Outcome::Worked)
    }

    pub fn gap(&mut self, why: impl Into<String>) {
        self.gaps.push(why.into());
    }

    /// Records a failure with the end of its output, in which paths start at the install's root.
    pub fn fail(&mut self, problem: Problem, output: &str, help: &str) {
        let root = format!("{}/", disk::slashed(&self.installation.root));
        let output = output.replace(&root, "");

        self.failures
            .push(problem.detail(last_lines(&output, 20)).help(help));
    }

    pub fn fail_as_unsupplied(&mut self, library: &str, user: &str) {
        let problem = problem!(
            "nothing supplies {library}, which {} needs",
            path::name(user)
        );

        self.failures.push(problem.help(SUPPLY_HELP));
    }

    pub fn stop_if_failed(&mut self) -> Result<()> {
        Problem::all(std::mem::take(&mut self.failures))
    }

    pub fn into_gaps(self) -> Vec<String> {
        self.gaps
    }
}

fn loading_python(trial: &Trial, installation: &Installation) -> Option<PathBuf> {
    // Under qemu the trace is used, so that libraries need no Python for the target.
    if trial.emulator.is_some() {
        return None;
    }

    // Any Python can load a library.
    match installation.python.path() {
        Some(own) => Some(own.clone()),
        None => tools::python(trial.suite.cx, None, &[]).ok(),
    }
}
