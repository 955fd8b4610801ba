//! Imports extension modules.

use std::path::Path;

use super::libraries::{self, Loading};
use super::session::Session;
use crate::base::error::Result;
use crate::base::tree::path;
use crate::install_test::blame::Cause;
use crate::install_test::outcome::Outcome;
use crate::install_test::probe::Step;
use crate::install_test::trial::Trial;

const MODULE_HELP: &str = "link it against all that it needs, and name what it imports under \
    `depends`; list an optional one under `test-skip`";

/// Each module gets a Python of its own, since one that was imported earlier could hide what it
/// lacks.
pub fn import(session: &mut Session, module: &String) -> Result<()> {
    let file = session.installation.locate(module);
    let Some(python) = session.installation.python.path() else {
        return link_without_python(session, &file);
    };
    let Outcome::Failed(output) = session.probe.run_step(python, Step::import(&file))? else {
        return Ok(());
    };

    let name = path::name(module);
    let is_loose = session.trial.checks.loose_modules.contains(module);
    let lacks_a_path = regex!("ModuleNotFoundError|relative import").is_match(&output);

    match session.blame.cause(&output)? {
        Cause::Machine(gap) => session.gap(gap),
        Cause::Missing(needed) => session.fail_as_unsupplied(&needed, module),
        Cause::Other if is_loose && lacks_a_path => {
            session.gap(format!(
                "{name} is outside site-packages, and cannot be imported there"
            ));
        }
        _ => match missing_module(&output) {
            Some(needed) if is_optional(session, python, module, needed)? => {
                session.gap(format!("{name} imports {needed}, which is optional"));
            }
            _ => session.fail(problem!("importing {module} failed"), &output, MODULE_HELP),
        },
    }
    Ok(())
}

fn link_without_python(session: &mut Session, file: &Path) -> Result<()> {
    session
        .gap("there is no Python for the target here, so its modules were linked but not imported");

    let outcome = session.trace(file)?;
    libraries::record(session, file, outcome, Loading::WithoutLoadLibrary)
}

/// The top-level module whose absence an import has failed on.
fn missing_module(output: &str) -> Option<&str> {
    let found = regex!(r"^ModuleNotFoundError: No module named '(\w+)'").captures(output)?;

    Some(found.get(1)?.as_str())
}

/// Whether the project works without what a module needs, and has a way to supply it: it declares
/// extras, or carries a copy that it puts on the path itself.
fn is_optional(session: &Session, python: &Path, module: &str, needed: &str) -> Result<bool> {
    if !declares_extras(session.trial) && !session.blame.holds_module(needed)? {
        return Ok(false);
    }
    let Some(top_folder) = regex!(r"^(site-packages/)?[^/]+/").find(module) else {
        return Ok(false);
    };

    let init = format!("{}__init__.py", top_folder.as_str());
    let step = Step::import(&session.installation.locate(&init));
    Ok(session.probe.run_step(python, step)? == Outcome::Worked)
}

/// Only a wheel can declare extras, so for a conda package its wheel is asked.
fn declares_extras(trial: &Trial) -> bool {
    let files = trial.suite.manifest.files.iter();

    files
        .filter(|file| file.package == trial.package.package)
        .flat_map(|file| &file.depends)
        .any(|requirement| regex!(r"\bextra *==").is_match(requirement))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_project_can_be_an_optional_import() {
        let project = "ModuleNotFoundError: No module named 'scipy'";
        let part = "ModuleNotFoundError: No module named 'foo.helper'";

        assert_eq!(missing_module(project), Some("scipy"));
        assert_eq!(missing_module(part), None);
    }
}
