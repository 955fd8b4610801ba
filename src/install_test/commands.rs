//! Runs the recipe's `test` and `gpu-test` commands.

use std::path::Path;

use super::blame;
use super::installation::{Installation, Installer, Python};
use super::outcome::Outcome;
use super::trial::Trial;
use crate::base::error::Result;
use crate::base::list::list;
use crate::base::process::{self, Env, Program, last_lines};
use crate::base::secret::{Redacted, variables};
use crate::base::text::one_line;
use crate::build::activation::SOURCE_ACTIVATION_SCRIPTS;
use crate::model::manifest::Test;

/// One of these is there wherever NVIDIA's driver is: on Linux, on a Jetson, in WSL or on Windows.
const DRIVER_FILES: [&str; 5] = [
    "/dev/nvidiactl",
    "/dev/nvhost-ctrl-gpu",
    "/dev/nvgpu",
    "/dev/dxg",
    "C:/Windows/System32/nvcuda.dll",
];

/// Stops at the first command that fails through a fault of the package. Returns the gaps.
pub fn run_all(trial: &Trial, installation: &Installation, env: &Env) -> Result<Vec<String>> {
    let test = &trial.package.test;
    let mut gaps = Vec::new();

    let mut commands: Vec<&Redacted> = test.commands.iter().collect();
    if has_gpu() && trial.emulator.is_none() {
        commands.extend(&test.gpu_commands);
    } else if !test.gpu_commands.is_empty() {
        gaps.push("there is no GPU here for `gpu-test`".into());
    }

    for command in commands {
        gaps.extend(run(trial, installation, env, command)?);
    }
    Ok(gaps)
}

pub fn runs_python(command: &Redacted) -> bool {
    regex!(r"\bpython3?\b").is_match(command.public())
}

fn has_gpu() -> bool {
    DRIVER_FILES.iter().any(|file| Path::new(file).exists())
}

/// Returns the gap, if this machine cannot make the command work.
fn run(
    trial: &Trial,
    installation: &Installation,
    env: &Env,
    command: &Redacted,
) -> Result<Option<String>> {
    if let Some(gap) = why_it_cannot_start(command, installation) {
        return Ok(Some(gap));
    }

    let activation = match installation.installer {
        Installer::Conda => SOURCE_ACTIVATION_SCRIPTS,
        Installer::Pip => "",
    };
    let script = Program::script(&format!("{activation}{}", command.expose())).only(env);
    let Outcome::Failed(output) = trial.run(script)? else {
        return Ok(None);
    };

    if let Some(gap) = blame::lacked_by_machine(&trial.files, &output) {
        return Ok(Some(gap));
    }

    let shown = one_line(command.public());
    if has_lost_its_login(command, &trial.package.test) {
        return Ok(Some(format!(
            "`{shown}` needs its login, which a manifest does not hold"
        )));
    }
    Err(problem!("the test `{shown}` failed")
        .detail(last_lines(&output, 20))
        .help("nothing was published; fix the package or its `test`"))
}

fn why_it_cannot_start(command: &Redacted, installation: &Installation) -> Option<String> {
    let shown = one_line(command.public());

    if matches!(installation.python, Python::Unavailable) && runs_python(command) {
        return Some(format!(
            "there is no Python for the target here, for `{shown}`"
        ));
    }

    let mut unset = variables::withheld_in(command.expose());
    unset.retain(|name| process::variable(name).is_none());
    if !unset.is_empty() {
        return Some(format!(
            "`{shown}` needs {} in the environment",
            list(unset)
        ));
    }
    None
}

/// Whether a command comes from a manifest, and had a login in the recipe.
fn has_lost_its_login(command: &Redacted, test: &Test) -> bool {
    !command.holds_secret()
        && test
            .without_login
            .iter()
            .any(|text| text == command.public())
}
