//! `pin`: sets the versions that the packages share.

use super::download::catalogs;
use super::edit::{Change, Edited, write};
use super::options::Options;
use crate::base::error::{Result, Within};
use crate::base::list::suggest;
use crate::base::secret::Redacted;
use crate::model::name::normal_name;
use crate::model::requirement::Requirement;
use crate::recipe::edit::Editor;
use crate::service::tools;
use crate::solve::{self, Wish};

pub fn pin(options: &Options, specs: &[String], from: &[Redacted]) -> Result<Edited> {
    let (recipe, _turn) = options.recipe_to_edit()?;
    let cx = options.context()?;
    if recipe.pins.is_empty() {
        return Err(problem!("the recipe has no [pins]")
            .help("add, for example:\n    [pins]\n    dask = { track = \">=2025.9.1\" }")
            .usage());
    }
    let (mut names, mut wanted) = (Vec::new(), Vec::new());
    for spec in if specs.is_empty() {
        recipe.pins.keys().cloned().collect()
    } else {
        specs.to_vec()
    } {
        let given: Requirement = spec.parse().map_err(crate::base::error::Problem::usage)?;
        let Some((name, pin)) = recipe
            .pins
            .iter()
            .find(|(name, _)| normal_name(name) == given.name)
        else {
            return Err(problem!("[pins] has no `{}`", given.written_name)
                .help(suggest(&given.name, recipe.pins.keys().map(String::as_str)))
                .usage());
        };
        let track: Requirement = format!("{name}{}", pin.track.as_deref().unwrap_or("")).parse()?;
        if given.is_exact()
            && !given
                .versions
                .iter()
                .all(|exact| track.versions.contains(exact.version()))
        {
            bail!("{given} is outside the track {}", track.range(); "change its `track` in the recipe first");
        }
        wanted.push(format!(
            "{name}{}",
            [given.range(), track.range()].join(",").trim_matches(',')
        ));
        names.push(name);
    }
    let first = options
        .choices
        .targets
        .iter()
        .chain(&recipe.release.targets)
        .map(|name| recipe.target(name))
        .next()
        .transpose()?;
    let target = first
        .filter(|target| target.platform.is_some())
        .unwrap_or(options.choices.host.clone());
    let (catalogs, python) = (
        catalogs(&cx, from, &target)?,
        target
            .python
            .first()
            .cloned()
            .map_or_else(tools::host_python_version, Ok)?,
    );
    let wish = Wish {
        target: &target,
        python,
        with_depends: false,
        prereleases: false,
        registry: true,
    };
    let newest = solve::versions(&cx, &catalogs, &wanted, &wish)?;
    let version = |name: &String| {
        newest
            .iter()
            .find(|found| found.0 == normal_name(name))
            .map(|found| found.1.clone())
    };
    let together: Vec<String> = recipe
        .pins
        .iter()
        .filter_map(|(name, pin)| Some(format!("{name}=={}", version(name).or(pin.pin.clone())?)))
        .collect();
    solve::versions(&cx, &catalogs, &together, &Wish { with_depends: true, ..wish }).map_err(|problem| {
        problem
            .within("the pins cannot be installed together")
            .help("give versions that fit, as in `l4trelease pin NAME==VERSION ...`; the recipe is unchanged")
    })?;
    let changes: Vec<Change> = names
        .into_iter()
        .filter_map(|name| {
            Some(Change {
                name: name.clone(),
                old: recipe.pins[name].pin.clone(),
                new: version(name)?,
            })
        })
        .collect();
    let mut editor = Editor::open(&recipe.file)?;
    changes
        .iter()
        .filter(|change| change.old.as_ref() != Some(&change.new))
        .for_each(|change| editor.set_pin(&change.name, &change.new));
    write(options, &[(recipe.file.clone(), editor.bytes())])?;
    Ok(Edited {
        changes,
        files: vec![recipe.file],
    })
}
