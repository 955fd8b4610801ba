//! What stops a release from being published, whatever its destination.

use crate::base::error::{Problem, Result};
use crate::base::list::list;
use crate::model::manifest::{Manifest, Status};
use crate::plan::Plan;
use crate::recipe::Recipe;

/// The checks that the user has waived.
#[derive(Clone, Copy, Default)]
pub struct Allowances {
    /// The release may lack targets, and may add to a version that is public already.
    pub partial: bool,
    /// It may be built from uncommitted changes.
    pub dirty: bool,
}

/// Before a build: the packages that could not be passed on.
pub(super) fn check_plan(recipe: &Recipe, plan: &Plan) -> Result<()> {
    if recipe.release.accept_nvidia_license {
        return Ok(());
    }

    let toolkits = plan.packed().filter(|unit| unit.spec.is_toolkit());
    Problem::all(toolkits.map(|unit| unaccepted_nvidia_license(&unit.spec.name)))
}

/// Before a build, the manifest has no files yet.
pub(super) fn check_manifest(manifest: &Manifest, allow: Allowances) -> Result<()> {
    let mut problems = Vec::new();

    let missing = manifest.missing_targets();
    if !missing.is_empty() && !allow.partial {
        problems.push(missing_targets(&missing));
    }
    if manifest.release.dirty && !allow.dirty {
        problems.push(uncommitted_changes());
    }

    for file in &manifest.files {
        if file.needs_nvidia_license {
            problems.push(unaccepted_nvidia_license(&file.file));
        }
        if file.test.status == Status::Failed {
            let problem = problem!("{} has failed its test", file.file)
                .details(file.test.note.clone())
                .help("fix it, and cut again");
            problems.push(problem);
        }
    }
    Problem::all(problems)
}

fn missing_targets(targets: &[&String]) -> Problem {
    problem!(
        "the release lacks {}, which the recipe names",
        list(targets)
    )
    .help(
        "build every target and `publish` the folders together, \
         or pass --partial if a part is meant",
    )
}

fn uncommitted_changes() -> Problem {
    problem!("the work tree has uncommitted changes, so the tag would not be on what was built")
        .help("commit them, or pass --allow-dirty")
}

fn unaccepted_nvidia_license(name: &str) -> Problem {
    problem!("{name} holds files of NVIDIA's toolkit, whose licence limits what may be passed on")
        .help(
            "read the licence that comes with them; if it allows this release, \
             set accept-nvidia-license = true under [release]",
        )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::manifest::samples::{manifest, wheel};

    const EVERYTHING: Allowances = Allowances {
        partial: true,
        dirty: true,
    };

    #[test]
    fn a_missing_target_and_a_dirty_tree_are_told_together_and_can_be_allowed() {
        let mut manifest = manifest("1", Vec::new());
        manifest.release.wanted_targets = vec!["jetpack6".into()];
        manifest.release.dirty = true;

        let problems = check_manifest(&manifest, Allowances::default());

        assert_eq!(problems.unwrap_err().flatten().len(), 2);
        assert!(check_manifest(&manifest, EVERYTHING).is_ok());
    }

    #[test]
    fn nothing_allows_a_failed_test() {
        let mut manifest = manifest("1", vec![wheel("foo", "1")]);
        manifest.files[0].test.status = Status::Failed;

        assert_eq!(
            check_manifest(&manifest, EVERYTHING).unwrap_err().message,
            "foo-1-py3-none-any.whl has failed its test"
        );
    }
}
