//! Moves the recipe's `[pins]` to the newest versions that they track.

use std::collections::BTreeMap;

use super::files::{Change, Edit, NewFile};
use crate::base::context::Context;
use crate::base::error::{Problem, Result};
use crate::base::list::suggest;
use crate::base::secret::Redacted;
use crate::model::name::normal_name;
use crate::model::requirement::Requirement;
use crate::model::target::Target;
use crate::recipe::Recipe;
use crate::recipe::edit::Editor;
use crate::service::catalog::Catalog;
use crate::service::conda::System;
use crate::service::tools;
use crate::solve::{self, Settings};

/// A pin that is to be set.
pub struct PinRequest {
    /// As `[pins]` spells it.
    name: String,
    /// What the command line asks for, within the pin's track.
    requirement: String,
}

/// By normalised name.
type Versions = BTreeMap<String, String>;

/// The pins that the command line names, or all of them.
pub fn requests(recipe: &Recipe, specs: &[String]) -> Result<Vec<PinRequest>> {
    if recipe.pins.is_empty() {
        return Err(problem!("the recipe has no [pins]")
            .help("add, for example:\n    [pins]\n    dask = { track = \">=2025.9.1\" }")
            .usage());
    }

    if specs.is_empty() {
        recipe
            .pins
            .keys()
            .map(|name| request(recipe, name))
            .collect()
    } else {
        specs.iter().map(|spec| request(recipe, spec)).collect()
    }
}

fn request(recipe: &Recipe, spec: &str) -> Result<PinRequest> {
    let given: Requirement = spec.parse().map_err(Problem::usage)?;

    let mut pins = recipe.pins.iter();
    let Some((name, pin)) = pins.find(|(name, _)| normal_name(name) == given.name) else {
        return Err(problem!("[pins] has no `{}`", given.written_name)
            .help(suggest(&given.name, recipe.pins.keys().map(String::as_str)))
            .usage());
    };

    let track = pin.track.as_deref().unwrap_or_default();
    Ok(PinRequest {
        name: name.clone(),
        requirement: within_track(name, &given, track)?,
    })
}

/// A requirement that asks for both the given range and the track.
fn within_track(name: &str, given: &Requirement, track: &str) -> Result<String> {
    let track: Requirement = format!("{name}{track}").parse()?;

    let mut specifiers = given.versions.iter();
    if given.is_exact() && !specifiers.all(|exact| track.versions.contains(exact.version())) {
        bail!("{given} is outside the track {}", track.range();
            "change its `track` in the recipe first");
    }

    let ranges = format!("{},{}", given.range(), track.range());
    Ok(format!("{name}{}", ranges.trim_matches(',')))
}

/// The target whose wheels count: the first that is named, unless that is `any`. Else this machine.
pub fn target(recipe: &Recipe, named: &[String], host: &Target) -> Result<Target> {
    let Some(name) = named.first().or(recipe.release.targets.first()) else {
        return Ok(host.clone());
    };

    let target = recipe.target(name)?;
    match target.platform {
        Some(_) => Ok(target),
        None => Ok(host.clone()),
    }
}

/// The newest version for each request. It fails unless all pins can then be installed together.
pub fn resolve(
    cx: &Context,
    recipe: &Recipe,
    requests: &[PinRequest],
    target: &Target,
    from: &[Redacted],
) -> Result<Vec<Change>> {
    let open = |source| Catalog::open(cx, source, target);
    let catalogs = from.iter().map(open).collect::<Result<Vec<_>>>()?;
    let python = match target.python.first() {
        Some(python) => python.clone(),
        None => tools::host_python_version()?,
    };

    let alone = Settings {
        target,
        python,
        system: System::Target,
        with_depends: false,
        prereleases: false,
        registry: true,
    };
    let requirements: Vec<String> = requests.iter().map(|pin| pin.requirement.clone()).collect();
    let newest = Versions::from_iter(solve::versions(cx, &catalogs, &requirements, &alone)?);

    let together = Settings {
        with_depends: true,
        ..alone
    };
    solve::versions(cx, &catalogs, &all_pins(recipe, &newest), &together).map_err(conflict)?;

    let change = |request: &PinRequest| {
        Some(Change {
            name: request.name.clone(),
            old: recipe.pins[&request.name].pin.clone(),
            new: newest.get(&normal_name(&request.name))?.clone(),
        })
    };
    Ok(requests.iter().filter_map(change).collect())
}

/// `NAME==VERSION` for every pin that has a version, new or old.
fn all_pins(recipe: &Recipe, newest: &Versions) -> Vec<String> {
    let exact = recipe.pins.iter().filter_map(|(name, pin)| {
        let version = newest.get(&normal_name(name)).or(pin.pin.as_ref())?;
        Some(format!("{name}=={version}"))
    });

    exact.collect()
}

fn conflict(problem: Problem) -> Problem {
    // A server that failed says nothing against the pins.
    if problem.kind.is_unanswered() {
        return problem.within("cannot check that the pins can be installed together");
    }

    problem.within("the pins cannot be installed together").help(
        "give versions that fit, as in `l4trelease pin NAME==VERSION ...`; the recipe is unchanged",
    )
}

/// The recipe with the new versions in it.
pub fn edit(recipe: &Recipe, changes: Vec<Change>) -> Result<Edit> {
    let mut editor = Editor::open(&recipe.file)?;
    for change in &changes {
        if change.old.as_ref() != Some(&change.new) {
            editor.set_pin(&change.name, &change.new);
        }
    }

    Ok(Edit {
        changes,
        files: vec![NewFile::new(recipe.file.clone(), editor.bytes())],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn narrowed(given: &str, track: &str) -> Result<String> {
        within_track("Dask", &given.parse()?, track)
    }

    #[test]
    fn a_request_is_narrowed_to_the_track() {
        assert_eq!(narrowed("dask<3", ">=1").unwrap(), "Dask<3,>=1");
        assert_eq!(narrowed("dask", ">=1").unwrap(), "Dask>=1");
        assert_eq!(narrowed("dask==2", "").unwrap(), "Dask==2");
    }

    #[test]
    fn an_exact_version_outside_the_track_is_refused() {
        let problem = narrowed("dask==3", ">=1,<3").unwrap_err();

        assert_eq!(problem.message, "dask==3 is outside the track >=1,<3");
    }
}
