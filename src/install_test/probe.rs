//! Asks Python, or the loader itself, to load files of an installed package.

use std::path::Path;

use serde::Serialize;

use super::emulator::loader_in;
use super::loader_output::faults_in_trace;
use super::outcome::Outcome;
use super::trial::Trial;
use crate::base::disk;
use crate::base::error::Result;
use crate::base::process::{Env, Program};
use crate::model::platform::{Os, Platform};

const SCRIPT: &str = include_str!("../../templates/load_check.py");

/// Makes `ld.so` resolve every library and symbol, report what is missing, and run no code.
const TRACE: [(&str, &str); 3] = [
    ("LD_TRACE_LOADED_OBJECTS", "1"),
    ("LD_WARN", "1"),
    ("LD_BIND_NOW", "1"),
];

/// A step of `load_check.py`, and its argument.
#[derive(Serialize)]
pub struct Step(Action, String);

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
enum Action {
    Load,
    LoadAsHost,
    LoadLibrary,
    Import,
}

impl Step {
    pub fn load(library: &Path) -> Self {
        Self(Action::Load, disk::text(library))
    }

    /// Also offers the library's symbols to what is loaded later.
    pub fn load_as_host(library: &Path) -> Self {
        Self(Action::LoadAsHost, disk::text(library))
    }

    /// Calls the `load_library()` of a wheel's module.
    pub fn call_load_library(module: &str) -> Self {
        Self(Action::LoadLibrary, module.into())
    }

    pub fn import(file: &Path) -> Self {
        Self(Action::Import, disk::text(file))
    }
}

pub struct Probe<'a> {
    pub trial: &'a Trial<'a>,
    pub env: &'a Env,
}

impl Probe<'_> {
    /// Runs the steps in one new Python. After a crash, the later ones have no outcome.
    pub fn run_steps(&self, python: &Path, steps: &[Step]) -> Result<Vec<Outcome>> {
        let folder = self.trial.scratch.join("probe");
        let script = folder.join("load_check.py");
        let job = folder.join("job.json");
        let results = folder.join("results");
        disk::write(&script, SCRIPT)?;
        disk::write(&job, serde_json::to_string(steps)?)?;
        disk::write(&results, "")?;

        let python = self
            .program(python, &[])
            .args([&script, &job, &results])
            .set("PYTHONNOUSERSITE", "1");
        let ending = self.trial.run(python)?;

        let outcomes = parse_results(&fs_err::read_to_string(&results)?)?;
        Ok(with_crash(outcomes, ending, steps.len()))
    }

    pub fn run_step(&self, python: &Path, step: Step) -> Result<Outcome> {
        let mut outcomes = self.run_steps(python, &[step])?;

        Ok(outcomes.pop().unwrap_or(Outcome::Worked))
    }

    /// What `ld.so` misses of a library or a program. `None` where there is no `ld.so`.
    pub fn trace(&self, binary: &Path) -> Result<Option<Outcome>> {
        let loader = match &self.trial.emulator {
            Some(emulator) => Some(emulator.loader.clone()),
            None if Platform::HOST.os == Os::Linux => loader_in(Path::new("/"), Platform::HOST),
            None => None,
        };
        let Some(loader) = loader else {
            return Ok(None);
        };

        let finished = self.program(&loader, &TRACE).arg(binary).finish(None)?;
        let output = format!("{}{}", finished.stdout, finished.stderr);
        if !finished.status.success() {
            return Ok(Some(Outcome::Failed(output)));
        }

        let faults = faults_in_trace(&output);
        if faults.is_empty() {
            Ok(Some(Outcome::Worked))
        } else {
            Ok(Some(Outcome::Failed(faults.join("\n"))))
        }
    }

    /// A program of the target, with the test's variables and these.
    fn program(&self, path: &Path, variables: &[(&str, &str)]) -> Program {
        if let Some(emulator) = &self.trial.emulator {
            return emulator.program(path, variables).only(self.env);
        }

        let mut program = Program::new(path).only(self.env);
        for (name, value) in variables {
            program = program.set(name, value);
        }
        program
    }
}

/// The script writes a line of JSON for each step: `null`, or its error.
fn parse_results(lines: &str) -> Result<Vec<Outcome>> {
    let parse = |line| match serde_json::from_str(line)? {
        Some(error) => Ok(Outcome::Failed(error)),
        None => Ok(Outcome::Worked),
    };

    lines.lines().map(parse).collect()
}

/// A crash belongs to the step that had begun, or else to the last.
fn with_crash(mut outcomes: Vec<Outcome>, ending: Outcome, step_count: usize) -> Vec<Outcome> {
    let crash = match ending {
        Outcome::Failed(output) => output,
        Outcome::Worked if outcomes.len() < step_count => {
            "it ended the program that loaded it".into()
        }
        Outcome::Worked => return outcomes,
    };

    outcomes.truncate(step_count.saturating_sub(1));
    outcomes.push(Outcome::Failed(crash));
    outcomes
}

#[cfg(test)]
mod tests {
    use super::Outcome::{Failed, Worked};
    use super::*;

    #[test]
    fn a_crash_is_blamed_on_the_step_that_had_begun_or_on_the_last() {
        let crash = || Failed("signal 11".into());

        assert_eq!(with_crash(vec![Worked], crash(), 3), [Worked, crash()]);
        assert_eq!(
            with_crash(vec![Worked, Worked], crash(), 2),
            [Worked, crash()]
        );
    }

    #[test]
    fn a_library_that_exits_while_it_loads_has_failed() {
        let outcomes = with_crash(parse_results("null\n").unwrap(), Worked, 2);

        assert!(matches!(outcomes[..], [Worked, Failed(_)]));
    }
}
