//! Spells each node's dependencies for wheels and for conda: siblings, pins and CUDA.

use pep440_rs::VersionSpecifiers;

use super::evaluate::Evaluator;
use super::{Node, condition};
use crate::base::error::{Problem, Result};
use crate::base::list::distinct;
use crate::base::secret::Redacted;
use crate::model::name::normal_name;
use crate::model::requirement::{Requirement, conda_range, match_spec};
use crate::model::target::Target;
use crate::model::version::{Dotted, Version};
use crate::recipe::Recipe;
use crate::recipe::keys::Pin;

/// A requirement for wheels, and the specs that say the same to conda.
type Spelled = (String, Vec<String>);

pub fn spell(nodes: &mut [Node], recipe: &Recipe, evaluator: &Evaluator) -> Result<()> {
    for index in 0..nodes.len() {
        let node = &nodes[index];
        let (mut wheel, mut conda) = (Vec::new(), Vec::new());
        let both = |text: &str| -> Result<Spelled> {
            let requirement: Requirement = text.parse()?;
            let sibling = node
                .siblings
                .iter()
                .map(|&sibling| &nodes[sibling])
                .find(|sibling| normal_name(&sibling.name) == requirement.name);
            let (wheel, conda) = match (
                sibling,
                recipe
                    .pins
                    .iter()
                    .find(|(name, _)| normal_name(name) == requirement.name),
            ) {
                (Some(sibling), _) => of_sibling(&requirement, node, sibling, evaluator)?,
                (None, Some((name, pin))) => {
                    of_pin(&requirement, name, pin, evaluator.choices.nightly)?
                }
                (None, None) => (
                    requirement.to_string(),
                    vec![requirement.conda(&requirement.written_name)],
                ),
            };
            // Conda has no markers, so they are decided here.
            let python = node.marker_python();
            Ok((
                wheel,
                conda
                    .into_iter()
                    .filter(|_| requirement.applies(&node.target, &python, None))
                    .collect(),
            ))
        };
        for (depend, at) in node
            .keys
            .depends
            .iter()
            .zip(node.at.near("depends").items())
        {
            let mut add = || -> Result<()> {
                if depend.name.is_none() && depend.wheel.is_none() && depend.conda.is_none() {
                    bail!("this names no package"; "give `name`, `wheel` or `conda`");
                }
                if !condition::holds(depend.when.as_deref(), &node.target, node.python.as_ref())? {
                    return Ok(());
                }
                wheel.extend(
                    depend
                        .wheel
                        .as_ref()
                        .or(depend.name.as_ref())
                        .map(|text| both(text))
                        .transpose()?
                        .map(|spelled| spelled.0),
                );
                match (&depend.conda, &depend.name) {
                    (Some(spec), _) if spec.contains(['<', '>', '=', ' ', ':']) => {
                        match_spec(spec)?;
                        conda.push(crate::base::text::one_line(Redacted::text(spec).public()));
                    }
                    (Some(text), _) | (None, Some(text)) => conda.extend(
                        both(text)
                            .or_else(|problem| {
                                text.starts_with('_')
                                    .then(|| (String::new(), vec![text.clone()]))
                                    .ok_or(problem)
                            })?
                            .1,
                    ),
                    (None, None) => {}
                }
                Ok(())
            };
            add().map_err(at.blame())?;
        }
        if node.keys.cuda.jit {
            let (for_wheel, for_conda) = jit_packages(&node.target);
            wheel.extend(for_wheel);
            conda.extend(for_conda.iter().map(ToString::to_string));
        }
        (nodes[index].wheel_depends, nodes[index].conda_depends) =
            (distinct(wheel), distinct(conda));
    }
    Ok(())
}

/// What lets code that is compiled at run time work with an older driver of the same CUDA major.
fn jit_packages(target: &Target) -> (Vec<String>, &'static [&'static str]) {
    match target.cuda.as_ref().map_or(0, Dotted::major) {
        ..11 => (Vec::new(), &[]),
        11 => (
            vec!["ptxcompiler-cu11".into(), "cubinlinker-cu11".into()],
            &["ptxcompiler", "cubinlinker"],
        ),
        12 => (vec!["pynvjitlink-cu12".into()], &["pynvjitlink"]),
        major => (vec![format!("numba-cuda[cu{major}]")], &["numba-cuda"]),
    }
}

/// The requirement and the conda spec that name exactly this node, label included.
pub fn exact_pins(node: &Node) -> (String, String) {
    let build = node
        .target
        .label
        .as_ref()
        .map_or(String::new(), |label| format!(" {label}_*"));
    (
        format!("{}=={}", node.wheel_name, node.wheel_version()),
        format!("{} =={}{build}", node.conda_name(), node.version.conda()),
    )
}

fn of_sibling(
    requirement: &Requirement,
    node: &Node,
    sibling: &Node,
    evaluator: &Evaluator,
) -> Result<Spelled> {
    let lacks = |is_conda| {
        node.formats.iter().any(|own| own.is_conda() == is_conda)
            && !sibling
                .formats
                .iter()
                .any(|other| other.is_conda() == is_conda)
    };
    let is_for_both = node.keys.depends.iter().any(|depend| {
        depend
            .name
            .as_deref()
            .is_some_and(|name| crate::model::name::name_in(name) == requirement.name)
    });
    if let Some(is_conda) = [false, true]
        .into_iter()
        .find(|&is_conda| is_for_both && lacks(is_conda))
    {
        let (missing, other) = if is_conda {
            ("conda package", "wheel")
        } else {
            ("wheel", "conda")
        };
        bail!("{} makes no {missing} for {} to depend on", sibling.name, node.name;
            "widen its `formats`, or write {{ {other} = \"{}\" }}", sibling.name);
    }
    let (version, base, _) = evaluator.versions(Some(&sibling.name), &sibling.target)?;
    let takes = |version: &Version| requirement.versions.contains(&version.pep440());
    if !takes(&version) && !takes(&base) {
        bail!("`{requirement}` leaves out {} {base}, which this release makes", sibling.name;
            "widen the range, or write the bare name");
    }
    if node.target.label != sibling.target.label && sibling.target.label.is_some() {
        if sibling.wheel_name != sibling.name {
            bail!("a package for `any` cannot name {}, whose name differs by CUDA version", sibling.name;
                "take `any` out of its `targets`");
        }
        // Without its local part, a pin takes whichever label the index offers.
        let public = version
            .to_string()
            .split('+')
            .next()
            .unwrap_or("")
            .to_string();
        let range = if requirement.range().is_empty() {
            format!("=={public}")
        } else {
            requirement.range().into()
        };
        let conda = if requirement.range().is_empty() {
            format!("=={}", version.conda())
        } else {
            conda_range(&range)
        };
        return Ok((
            requirement.changed(&sibling.name, &range)?.to_string(),
            vec![format!("{} {conda}", sibling.conda_name())],
        ));
    }
    if requirement.range().is_empty() || !takes(&version) {
        return Ok((
            requirement
                .changed(
                    &sibling.wheel_name,
                    &format!("=={}", sibling.wheel_version()),
                )?
                .to_string(),
            vec![exact_pins(sibling).1],
        ));
    }
    // pip takes a pre-release only where some part of the range names one.
    let prerelease = if version.is_prerelease() && !requirement.names_prerelease() {
        ",>=0.0.0a0"
    } else {
        ""
    };
    let wheel = requirement.changed(
        &sibling.wheel_name,
        &format!("{}{prerelease}", requirement.range()),
    )?;
    Ok((wheel.to_string(), vec![requirement.conda(&sibling.name)]))
}

fn of_pin(requirement: &Requirement, name: &str, pin: &Pin, nightly: bool) -> Result<Spelled> {
    let exact = pin.pin.as_ref().map(|pin| format!("=={pin}"));
    let shared = if nightly {
        pin.track.clone().or(exact)
    } else {
        exact.or(pin.track.clone())
    };
    let parts: Vec<String> = [
        requirement.range().into(),
        shared.unwrap_or_default().replace(' ', ""),
    ]
    .into_iter()
    .filter(|part| !part.is_empty())
    .collect();
    let pinned = requirement.changed(&requirement.written_name, &parts.join(","))?;
    Ok((
        pinned.to_string(),
        pin.conda
            .clone()
            .unwrap_or(vec![name.into()])
            .iter()
            .map(|name| pinned.conda(name))
            .collect(),
    ))
}

/// A release depends on exact versions, each within what it tracks.
pub fn check_pins(recipe: &Recipe) -> Result<()> {
    let check = |name: &str, pin: &Pin| -> Result<()> {
        let track = pin.track.as_deref().unwrap_or("");
        let range: VersionSpecifiers = track.parse().map_err(|_| {
            problem!("`{track}` is no version range").help("write it like \">=2025.9.1\"")
        })?;
        let Some(exact) = &pin.pin else {
            bail!("{name} is not pinned, and a release pins every name"; "run `l4trelease pin {name}`")
        };
        match exact.parse() {
            Err(_) => bail!("`{exact}` is no version"; "run `l4trelease pin {name}`"),
            Ok(version) if !range.contains(&version) => {
                bail!("{name} is pinned to {exact}, outside its track {track}"; "run `l4trelease pin {name}`")
            }
            Ok(_) => Ok(()),
        }
    };
    Problem::all(recipe.pins.iter().filter_map(|(name, pin)| {
        check(name, pin)
            .err()
            .map(recipe.root.near("pins").near(name).blame())
    }))
}
