//! Runs a build's script, again with fewer jobs if a compiler was killed for memory, and explains a failure.

use std::path::PathBuf;
use std::process::ExitStatus;

use super::Folders;
use super::jobs::{Jobs, Memory, swap_advice};
use crate::base::context::Context;
use crate::base::disk;
use crate::base::error::{Problem, Result};
use crate::base::process::{Env, Program, last_lines};
use crate::base::secret::{self, Redacted, Secret, variables};
use crate::base::text::shell_word;
use crate::base::tree::Blob;
use crate::plan::Node;

/// Conda's compilers, and our nvcc shim, set themselves up through activation scripts. Outside conda-build, the
/// compilers replace CMAKE_ARGS with a list that names no prefix, so ours is put back after theirs.
const ACTIVATE: &str = r#"l4trelease_prefix=$PREFIX l4trelease_cmake_args=$CMAKE_ARGS
for CONDA_PREFIX in "$BUILD_PREFIX" "$PREFIX"; do
  for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do
    if [ -f "$script" ]; then . "$script" || true; fi
  done
done
case $CMAKE_ARGS in
  *"$l4trelease_cmake_args") ;;
  *) CMAKE_ARGS="$CMAKE_ARGS $l4trelease_cmake_args" ;;
esac
export CONDA_PREFIX CMAKE_ARGS PREFIX="$l4trelease_prefix"
"#;

/// Carries a script that holds a secret, so that no file has to.
const SCRIPT_VARIABLE: &str = "L4TRELEASE_SCRIPT";
/// Of a failed run's log, this much is searched for the cause.
const MOST_READ: u64 = 4 << 20;

/// Where a build's scripts run.
pub(super) struct Shell<'a> {
    pub cx: &'a Context<'a>,
    pub node: &'a Node,
    pub env: Env,
    pub folders: &'a Folders,
}

struct Failure {
    status: ExitStatus,
    said: String,
    env: Env,
}

impl Failure {
    fn is_for_memory(&self) -> bool {
        let signs = regex!(
            r"(?m)Killed signal terminated|internal compiler error: Killed|signal:? 9\b|\bKilled( .*)?$|\[code=(137|265)\]|Error 137|virtual memory exhausted|out of memory|C1060"
        );
        matches!(self.status.code(), None | Some(137)) || signs.is_match(&self.said)
    }
}

impl Shell<'_> {
    fn log(&self) -> PathBuf {
        self.folders.work.join("build.log")
    }

    fn script_file(&self) -> PathBuf {
        self.folders.work.join("build.sh")
    }

    /// The secrets that a script can see.
    pub fn secrets(&self, script: &Redacted) -> Vec<Secret> {
        secret::found_in(
            self.env
                .values()
                .map(String::as_str)
                .chain([script.expose()]),
        )
    }

    /// Runs a script that compiles nothing.
    pub fn run(&self, script: &Redacted) -> Result<()> {
        match self.attempt(script, 1)? {
            None => Ok(()),
            Some(failure) => Err(self.explain(&failure)?),
        }
    }

    pub fn run_with_retries(&self, script: &Redacted) -> Result<()> {
        let Self { cx, node, .. } = self;
        let Jobs {
            mut count,
            why,
            short_by,
        } = Memory::read("/".as_ref()).jobs(cx.threads, node.memory_per_job);
        if short_by > 0 {
            cx.report
                .warn(&problem!("{node} may run out of memory: {why}").help(swap_advice(short_by)));
        }

        loop {
            let plural = if count == 1 { "" } else { "s" };
            cx.report.step(&format!(
                "building {node} with {count} job{plural}; its log is {}",
                self.log().display()
            ));
            let Some(failure) = self.attempt(script, count)? else {
                return Ok(());
            };

            if !failure.is_for_memory() {
                return Err(self.explain(&failure)?);
            }
            if count == 1 {
                let problem = self.explain(&failure)?;
                let how_to_enter = problem.help.clone();
                let advice = swap_advice(if short_by > 0 {
                    short_by
                } else {
                    node.memory_per_job
                });
                return Err(problem
                    .detail("a compiler was killed even with one job")
                    .details(how_to_enter)
                    .help(advice));
            }
            count /= 2;
            cx.report.step(&format!(
                "a compiler of {node} was killed, most likely for memory; trying again with fewer jobs"
            ));
        }
    }

    fn attempt(&self, script: &Redacted, jobs: usize) -> Result<Option<Failure>> {
        let mut env = self.env.clone();
        for name in [
            "CPU_COUNT",
            "PARALLEL_LEVEL",
            "CMAKE_BUILD_PARALLEL_LEVEL",
            "CARGO_BUILD_JOBS",
            "MAX_JOBS",
        ] {
            env.insert(name.into(), jobs.to_string());
        }
        env.insert("MAKEFLAGS".into(), format!("-j{jobs}"));

        disk::write(&self.script_file(), format!("{ACTIVATE}{script}\n"))?;
        let program = if script.holds_secret() {
            let whole = format!("unset {SCRIPT_VARIABLE}\n{ACTIVATE}{}\n", script.expose());
            Program::script(&format!("eval \"${SCRIPT_VARIABLE}\""))
                .only(&env)
                .set(SCRIPT_VARIABLE, whole)
        } else {
            Program::script(&format!(
                ". {}",
                shell_word(&disk::slashed(&self.script_file()))
            ))
            .only(&env)
        };

        let start = self.log().metadata().map_or(0, |found| found.len());
        let status = program
            .inside(&self.folders.sources)
            .in_family(disk::slashed(&self.folders.work))
            .log(&self.log())?;
        if status.success() {
            return Ok(None);
        }

        let log = Blob::of_file(&self.log())?;
        let mut said = vec![0; (log.size - start).min(MOST_READ) as usize];
        log.open()?
            .read_at(log.size - said.len() as u64, &mut said)?;
        Ok(Some(Failure {
            status,
            said: String::from_utf8_lossy(&said).into_owned(),
            env,
        }))
    }

    /// Also writes the script that enters the build's environment.
    fn explain(&self, failure: &Failure) -> Result<Problem> {
        let enter = self.folders.work.join("enter.sh");
        disk::write_script(&enter, &enter_script(&failure.env))?;

        let help = format!(
            "enter its environment with `sh {}`; its commands are in {}",
            shell_word(&disk::text(&enter)),
            self.script_file().display()
        );
        Ok(
            problem!("the build of {} failed ({})", self.node, failure.status)
                .detail(lines_that_matter(&failure.said))
                .detail(format!("the full log is {}", self.log().display()))
                .help(help),
        )
    }
}

/// A variable that holds a secret is taken from whoever runs the script, and else is set without the secret.
fn enter_script(env: &Env) -> String {
    let mut defaults = String::new();
    let mut assignments = String::new();
    for (name, value) in env {
        let value = Redacted::text(&variables::withhold(value, std::iter::once(name.as_str())));
        if !value.holds_secret() {
            assignments += &format!(" \\\n  {}", shell_word(&format!("{name}={value}")));
        } else if regex!(r"^[A-Za-z_][A-Za-z0-9_]*$").is_match(name) {
            defaults += &format!(
                "[ -n \"${name}\" ] || {name}={}\n",
                shell_word(value.public())
            );
            assignments += &format!(" \\\n  \"{name}=${name}\"");
        }
    }

    let shell = shell_word(&format!(
        "{ACTIVATE}cd \"$SRC_DIR\" && exec bash --norc \"$@\""
    ));
    format!(
        "#!/bin/sh\n{defaults}exec env -i TERM=\"$TERM\"{assignments} \\\n  bash -c {shell} bash \"$@\"\n"
    )
}

/// In a parallel build, the first error is often far from the end.
fn lines_that_matter(log: &str) -> String {
    let tail = last_lines(log, 12);
    let first =
        regex!(r"(?m)^.*(\berror\b[: ]|CMake Error|undefined reference|Error:|command not found)")
            .find(log);
    match first.map(|found| {
        last_lines(
            &log[found.start()..]
                .lines()
                .take(8)
                .collect::<Vec<_>>()
                .join("\n"),
            8,
        )
    }) {
        Some(error) if !tail.contains(error.lines().next().unwrap_or("")) => {
            format!("{error}\n...\n{tail}")
        }
        _ => tail,
    }
}
