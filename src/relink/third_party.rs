//! Looks inside a package's third-party dependencies, for libraries that it needs of them.

use std::collections::HashSet;
use std::sync::Arc;

use crate::base::error::{Problem, Result};
use crate::fetch::{Resolver, Spec};
use crate::format::binary::loader::Installed;
use crate::model::format::Family;
use crate::model::name::name_in;
use crate::model::requirement::Requirement;
use crate::model::version::Dotted;
use crate::plan::{StagedPlan, StagedUnit};

/// What came of asking for a dependency.
pub enum Opened {
    Packages(Vec<Installed>),
    /// Every index or channel has answered, and none has it.
    NotFound(Problem),
}

/// The dependencies that are no siblings, in the order in which to look inside them.
pub fn dependencies(
    plan: &StagedPlan,
    staged: StagedUnit,
    family: Family,
    siblings: &[Arc<Installed>],
) -> Result<Vec<Spec>> {
    let siblings: HashSet<String> = siblings
        .iter()
        .map(|sibling| name_in(&sibling.name))
        .collect();

    match family {
        Family::Wheel => on_an_index(plan, staged, &siblings),
        Family::Conda => in_a_channel(staged, &siblings),
    }
}

fn on_an_index(
    plan: &StagedPlan,
    staged: StagedUnit,
    siblings: &HashSet<String>,
) -> Result<Vec<Spec>> {
    let spec = &staged.unit.spec;
    let inherited = plan.inherited_requirements(staged)?;

    // Where no Python is named, markers are decided for any new one.
    let any_new_python = Dotted::new(3, 99);
    let python = python_of(staged)
        .or(spec.target.python.first())
        .unwrap_or(&any_new_python);

    let is_on_an_index = |requirement: &&Requirement| {
        !siblings.contains(&requirement.name)
            && requirement.address.is_none()
            && requirement.applies(&spec.target, python, None)
    };
    let request = |requirement: &Requirement| Spec::Pypi {
        requirements: vec![format!("{}{}", requirement.name, requirement.range())],
        sdist: false,
    };

    let all = staged.unit.dependencies.wheel.iter().chain(&inherited);
    Ok(all.filter(is_on_an_index).map(request).collect())
}

fn in_a_channel(staged: StagedUnit, siblings: &HashSet<String>) -> Result<Vec<Spec>> {
    let mut specs = staged.unit.conda_specs()?;

    let is_virtual = |spec: &str| spec.starts_with("__");
    specs.retain(|spec| !siblings.contains(&name_in(spec)) && !is_virtual(spec));

    let request = |spec| Spec::Conda {
        specs: vec![spec],
        with_depends: false,
    };
    Ok(specs.into_iter().map(request).collect())
}

fn python_of(staged: StagedUnit<'_>) -> Option<&Dotted> {
    staged
        .package
        .abi
        .python()
        .or(staged.unit.spec.python.as_ref())
}

pub fn open(resolver: &Resolver, staged: StagedUnit, dependency: &Spec) -> Result<Opened> {
    match installed_packages(resolver, staged, dependency) {
        Ok(packages) => Ok(Opened::Packages(packages)),
        Err(problem) => {
            let problem = problem.within("cannot look for libraries in a dependency");
            if problem.kind.is_unanswered() {
                Err(problem)
            } else {
                Ok(Opened::NotFound(problem))
            }
        }
    }
}

fn installed_packages(
    resolver: &Resolver,
    staged: StagedUnit,
    dependency: &Spec,
) -> Result<Vec<Installed>> {
    // The lock is written without building, so it cannot know which dependencies are looked into.
    let target = &staged.unit.spec.target;
    let files = resolver
        .unlocked()
        .archives(dependency, target, python_of(staged))?;

    let mut packages = Vec::new();
    for file in files {
        packages.push(Installed {
            name: name_in(&file.spec),
            tree: file.tree(resolver.cx)?,
            root: None,
        });
    }

    Ok(packages)
}
