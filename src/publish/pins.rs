//! Which packages of a release meet the requirements of which others.

use crate::base::error::Problem;
use crate::model::manifest::{Artifact, Manifest};
use crate::model::name::name_in;
use crate::model::requirement::{Requirement, admits, match_spec};

/// One requirement of a package, on some of its targets.
struct Need<'a> {
    package: &'a Artifact,
    requirement: &'a str,
    targets: &'a [String],
}

impl Need<'_> {
    /// Whether an installer that takes the package could take `candidate` for this requirement.
    fn is_met_by(&self, candidate: &Artifact) -> bool {
        let has_common_target = self.package.shared
            || candidate.shared
            || self.targets.iter().any(|target| candidate.is_for(target));

        has_common_target
            && candidate.has_same_installer(self.package)
            && name_in(&candidate.name) == name_in(self.requirement)
            && admits_version(self.requirement, candidate)
    }

    fn is_met_in<'m>(&self, manifests: impl IntoIterator<Item = &'m Manifest>) -> bool {
        let mut files = manifests.into_iter().flat_map(|manifest| &manifest.files);
        files.any(|candidate| self.is_met_by(candidate))
    }
}

fn admits_version(requirement: &str, candidate: &Artifact) -> bool {
    if let Some(record) = &candidate.record {
        let Ok((_, spec)) = match_spec(requirement) else {
            return false;
        };
        return admits(&spec, &candidate.version, record["build"].as_str());
    }

    match (
        requirement.parse::<Requirement>(),
        candidate.version.parse(),
    ) {
        (Ok(requirement), Ok(version)) => requirement.versions.contains(&version),
        _ => false,
    }
}

/// A problem for each pin on a sibling that these releases do not meet, on each target.
pub fn unmet_pins(manifests: &[Manifest]) -> Vec<Problem> {
    let mut problems = Vec::new();

    for package in manifests.iter().flat_map(|manifest| &manifest.files) {
        for requirement in pins_on_siblings(package) {
            for target in &package.targets {
                let need = Need {
                    package,
                    requirement,
                    targets: std::slice::from_ref(target),
                };

                if !need.is_met_in(manifests) {
                    problems.push(problem!(
                        "{} needs {requirement}, and nothing here meets that for {target}",
                        package.file
                    ));
                }
            }
        }
    }
    problems
}

fn pins_on_siblings(package: &Artifact) -> impl Iterator<Item = &String> {
    let siblings: Vec<String> = package.siblings.iter().map(|name| name_in(name)).collect();

    let requirements = package.depends.iter();
    requirements.filter(move |requirement| siblings.contains(&name_in(requirement)))
}

/// Whether a package of the `kept` releases needs something that only `candidate` has.
pub fn is_pinned(candidate: &Manifest, kept: &[&Manifest]) -> bool {
    for package in kept.iter().flat_map(|manifest| &manifest.files) {
        for requirement in &package.depends {
            let need = Need {
                package,
                requirement,
                targets: &package.targets,
            };

            if need.is_met_in([candidate]) && !need.is_met_in(kept.iter().copied()) {
                return true;
            }
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::manifest::samples::{conda_package, manifest, needing, wheel};

    fn pinning_lib(app: Artifact, requirement: &str) -> Artifact {
        Artifact {
            siblings: vec!["lib".into()],
            ..needing(app, requirement)
        }
    }

    fn unmet(files: Vec<Artifact>) -> Vec<String> {
        let problems = unmet_pins(&[manifest("1", files)]);
        problems.iter().map(ToString::to_string).collect()
    }

    #[test]
    fn a_pin_must_be_met_on_each_target_of_its_package() {
        let mut app = pinning_lib(wheel("app", "1"), "lib==1");
        app.targets.push("jetpack6".into());

        assert_eq!(
            unmet(vec![app, wheel("lib", "1")]),
            ["app-1-py3-none-any.whl needs lib==1, and nothing here meets that for jetpack6"]
        );
    }

    #[test]
    fn a_conda_pin_is_met_only_by_a_conda_package_of_that_version() {
        let unmet_beside = |lib| {
            let app = pinning_lib(conda_package("app", "1"), "lib ==1");
            unmet(vec![app, lib]).len()
        };

        assert_eq!(unmet_beside(conda_package("lib", "1")), 0);
        assert_eq!(unmet_beside(conda_package("lib", "2")), 1);
        assert_eq!(unmet_beside(wheel("lib", "1")), 1);
    }

    #[test]
    fn a_version_is_pinned_only_while_no_kept_one_meets_the_requirement() {
        let old = manifest("1", vec![wheel("lib", "1")]);
        let new_with = |requirement| {
            let app = needing(wheel("app", "2"), requirement);
            manifest("2", vec![app, wheel("lib", "2")])
        };

        assert!(is_pinned(&old, &[&new_with("lib==1")]));
        assert!(!is_pinned(&old, &[&new_with("lib>=1")]));
    }
}
