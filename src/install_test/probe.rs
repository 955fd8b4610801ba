//! Asks Python, or the loader itself, to load files of an installed package.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Trial;
use super::emulator::loader_in;
use crate::base::disk;
use crate::base::error::Result;
use crate::base::process::{Env, Program};
use crate::model::platform::{Os, Platform};

/// Makes `ld.so` resolve every library and symbol, report what is missing, and run no code.
const TRACE: [(&str, &str); 3] = [
    ("LD_TRACE_LOADED_OBJECTS", "1"),
    ("LD_WARN", "1"),
    ("LD_BIND_NOW", "1"),
];

/// The steps of `load_check.py`.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Load,
    /// Also offers its symbols to what is loaded later.
    LoadAsHost,
    /// Calls a wheel's `load_library()`.
    LoadLibrary,
    Import,
}

/// `Err` has what went wrong.
pub type Loaded = Result<(), String>;

pub struct Probe<'a> {
    pub trial: &'a Trial<'a>,
    pub env: &'a Env,
    pub python: Option<PathBuf>,
}

impl Probe<'_> {
    /// Runs the steps in one new Python. After a crash, it has a result for none of the later ones.
    pub fn in_python(&self, python: &Path, steps: &[(Action, String)]) -> Result<Vec<Loaded>> {
        let folder = self.trial.scratch.join("probe");
        let [script, job, results] =
            ["load_check.py", "job.json", "results"].map(|name| folder.join(name));
        disk::write(&script, include_str!("../../templates/load_check.py"))?;
        disk::write(&job, serde_json::to_string(steps)?)?;
        disk::write(&results, "")?;

        let program = self
            .trial
            .emulator
            .as_ref()
            .map_or_else(|| Program::new(python), |qemu| qemu.program(&[], python));
        let program = program
            .args([&script, &job, &results])
            .only(self.env)
            .set("PYTHONNOUSERSITE", "1");
        let ended = self.trial.run_logged(program)?;

        let lines = fs_err::read_to_string(&results)?;
        let errors = lines.lines().map(serde_json::from_str::<Option<String>>);
        let mut loaded = errors
            .map(|error| Ok(error?.map_or(Ok(()), Err)))
            .collect::<Result<Vec<Loaded>>>()?;

        // A crash belongs to the step that had begun, or else to the last.
        let crash = match ended {
            Err(said) => Some(said),
            Ok(()) => {
                (loaded.len() < steps.len()).then(|| "it ended the program that loaded it".into())
            }
        };
        if let Some(said) = crash {
            loaded.truncate(steps.len().saturating_sub(1));
            loaded.push(Err(said));
        }
        Ok(loaded)
    }

    /// The result of the last of some steps.
    pub fn last_in_python(&self, python: &Path, steps: &[(Action, String)]) -> Result<Loaded> {
        Ok(self.in_python(python, steps)?.pop().unwrap_or(Ok(())))
    }

    /// What `ld.so` misses of a library. Python's own symbols do not count. `None` where there is no `ld.so`.
    pub fn trace(&self, library: &Path) -> Result<Option<Loaded>> {
        let program = match (
            &self.trial.emulator,
            loader_in("/".as_ref(), Platform::HOST),
        ) {
            (Some(qemu), _) => {
                let variables = TRACE.map(|(name, value)| format!("{name}={value}"));
                qemu.program(&variables.each_ref().map(String::as_str), &qemu.loader)
                    .only(self.env)
            }
            (None, Some(loader)) if Platform::HOST.os == Os::Linux => TRACE
                .into_iter()
                .fold(Program::new(loader).only(self.env), |ld, (name, value)| {
                    ld.set(name, value)
                }),
            _ => return Ok(None),
        };
        let finished = program.arg(library).finish(None)?;

        let said = format!("{}{}", finished.stdout, finished.stderr);
        if !finished.status.success() {
            return Ok(Some(Err(said)));
        }
        let is_fault = |line: &&str| {
            regex!("not found|undefined symbol").is_match(line)
                && !regex!("undefined symbol: _?Py").is_match(line)
        };
        let faults: Vec<&str> = said.lines().filter(is_fault).collect();
        Ok(Some(if faults.is_empty() {
            Ok(())
        } else {
            Err(faults.join("\n"))
        }))
    }
}
