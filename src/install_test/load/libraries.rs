//! Loads the libraries that the test lists.

use std::path::Path;

use super::session::{LIBRARY_HELP, SUPPLY_HELP, Session};
use crate::base::disk;
use crate::base::error::Result;
use crate::install_test::blame::Cause;
use crate::install_test::outcome::Outcome;
use crate::install_test::probe::Step;
use crate::model::manifest::Test;

/// How a library is being loaded.
#[derive(Clone, Copy, PartialEq)]
pub enum Loading {
    AsUsersDo,
    /// A wheel's `load_library()` would have loaded the libraries of other wheels first.
    WithoutLoadLibrary,
}

/// What calling a wheel's `load_library()` has shown.
#[derive(PartialEq)]
enum Coverage {
    /// All its libraries load, or the package has failed.
    Settled,
    /// Some may not have been tried.
    Incomplete,
}

/// This machine may happen to have a library that a user's will not, so loading would not tell.
pub fn check_suppliers(session: &mut Session) -> Result<()> {
    for (library, user) in &session.trial.checks.unsupplied {
        let blame = &session.blame;
        if !blame.machine_supplies(library) && !blame.is_installed(library)? {
            session.fail_as_unsupplied(library, user);
        }
    }
    Ok(())
}

pub fn load_all(session: &mut Session) -> Result<()> {
    let Some(python) = session.loading_python.clone() else {
        return trace_each(session);
    };
    let Some(module) = &session.trial.package.test.module else {
        return load_each(session, &python, Loading::AsUsersDo);
    };

    match call_load_library(session, &python, module)? {
        Coverage::Settled => Ok(()),
        Coverage::Incomplete => load_each(session, &python, Loading::WithoutLoadLibrary),
    }
}

fn trace_each(session: &mut Session) -> Result<()> {
    for library in session.libraries() {
        let outcome = session.trace(&library)?;
        record(session, &library, outcome, Loading::AsUsersDo)?;
    }
    Ok(())
}

fn load_each(session: &mut Session, python: &Path, loading: Loading) -> Result<()> {
    let libraries = session.libraries();
    if libraries.is_empty() {
        return Ok(());
    }

    let steps: Vec<Step> = libraries
        .iter()
        .map(|library| Step::load(library))
        .collect();
    let outcomes = session.probe.run_steps(python, &steps)?;

    for (library, outcome) in libraries.iter().zip(outcomes) {
        record(session, library, outcome, loading)?;
    }
    Ok(())
}

/// `load_library()` stops at its first failure.
fn call_load_library(session: &mut Session, python: &Path, module: &str) -> Result<Coverage> {
    // It would load what is to be skipped, also of a sibling.
    if session
        .trial
        .files
        .iter()
        .any(|file| skips_a_library(&file.test))
    {
        return Ok(Coverage::Incomplete);
    }

    let step = Step::call_load_library(module);
    let Outcome::Failed(output) = session.probe.run_step(python, step)? else {
        return Ok(Coverage::Settled);
    };

    let help = match session.blame.cause(&output)? {
        Cause::Machine(gap) => {
            session.gap(gap);
            return Ok(Coverage::Incomplete);
        }
        Cause::Missing(_) => SUPPLY_HELP,
        _ => LIBRARY_HELP,
    };
    session.fail(problem!("loading its libraries failed"), &output, help);
    Ok(Coverage::Settled)
}

fn skips_a_library(test: &Test) -> bool {
    let Some(checks) = &test.checks else {
        return false;
    };
    let is_listed = |file: &String| test.libraries.iter().any(|listed| file.ends_with(listed));

    checks.skipped.iter().any(is_listed)
}

/// Notes a library that did not load, as a gap or as a failure.
pub fn record(
    session: &mut Session,
    library: &Path,
    outcome: Outcome,
    loading: Loading,
) -> Result<()> {
    let Outcome::Failed(output) = outcome else {
        return Ok(());
    };
    let name = disk::file_name(library);

    match session.blame.cause(&output)? {
        Cause::Machine(gap) => session.gap(gap),
        Cause::Unreached(needed) if loading == Loading::WithoutLoadLibrary => {
            session.gap(format!("{name} needs {needed} to be loaded first"));
        }
        Cause::Missing(needed) => session.fail_as_unsupplied(&needed, &name),
        _ => {
            let problem = problem!("loading its libraries failed at {name}");
            session.fail(problem, &output, LIBRARY_HELP);
        }
    }
    Ok(())
}
