//! Which packages of a repository a request and its dependencies come to.

use itertools::Itertools;

use super::package::Package;
use super::package_list::PackageList;
use super::relation::Relation;
use crate::base::error::Result;
use crate::base::list::list;

#[derive(Default)]
pub struct Selection<'a> {
    pub packages: Vec<&'a Package>,
    /// Each choice among several providers, in words.
    pub choices: Vec<String>,
    /// Dependencies of which the repository has no version at all.
    pub absent: Vec<String>,
    /// Dependencies that it has, but not in a version that can be taken.
    pub unmet: Vec<String>,
}

impl<'a> Selection<'a> {
    /// Just the packages that the requests name.
    pub fn of(repository: &'a PackageList, requests: &[String]) -> Result<Self> {
        let packages = requests.iter().map(|request| repository.find(request));

        Ok(Self {
            packages: packages.collect::<Result<_>>()?,
            ..Self::default()
        })
    }

    /// Adds all that the packages depend on, however indirectly.
    pub fn add_dependencies(&mut self, repository: &'a PackageList) {
        let mut next = 0;

        while let Some(&package) = self.packages.get(next) {
            for dependency in &package.depends {
                self.meet(repository, package, dependency);
            }
            next += 1;
        }
    }

    /// As for apt, what is taken already meets a dependency, and else its first alternative that
    /// can be had.
    fn meet(&mut self, repository: &'a PackageList, dependent: &Package, dependency: &str) {
        let alternatives: Vec<Relation> =
            dependency.split('|').filter_map(Relation::parse).collect();
        if alternatives.iter().any(|wanted| self.satisfies(wanted)) {
            return;
        }

        let available = alternatives
            .iter()
            .map(|wanted| self.available(repository, wanted))
            .find(|candidates| !candidates.is_empty());
        let is_listed = |wanted: &Relation| repository.has_name(&wanted.name);

        if let Some(candidates) = available {
            self.take_first(&candidates, dependency);
        } else if alternatives.is_empty() || alternatives.iter().any(is_listed) {
            let name = &dependent.name;
            self.unmet.push(format!("{name} needs {dependency}"));
        } else {
            self.note_absent(&alternatives);
        }
    }

    fn satisfies(&self, wanted: &Relation) -> bool {
        self.packages
            .iter()
            .any(|package| package.is(wanted) || package.provides(wanted))
    }

    /// Two versions of one package cannot share a prefix, so a name that is taken rules one out.
    fn available(&self, repository: &'a PackageList, wanted: &Relation) -> Vec<&'a Package> {
        let is_taken = |name: &str| self.packages.iter().any(|package| package.name == name);

        let mut candidates = repository.candidates(wanted);
        candidates.retain(|candidate| !is_taken(&candidate.name));
        candidates
    }

    fn take_first(&mut self, candidates: &[&'a Package], dependency: &str) {
        if let [first, _, ..] = candidates {
            let names = list(candidates.iter().map(|package| &package.name));
            let choice = format!("{dependency} is provided by {names}; taking {}", first.name);
            self.choices.push(choice);
        }

        self.packages.extend(candidates.first());
    }

    fn note_absent(&mut self, alternatives: &[Relation]) {
        let names = alternatives.iter().map(|wanted| &wanted.name).join(" | ");

        if !self.absent.contains(&names) {
            self.absent.push(names);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each package is a name, a version and further fields.
    fn repository(packages: &[[&str; 3]]) -> PackageList {
        let paragraph = |[name, version, fields]: &[&str; 3]| {
            format!("Package: {name}\nVersion: {version}\nArchitecture: all\n{fields}\n \n")
        };

        PackageList::parse(&packages.iter().map(paragraph).join(""), "arm64").unwrap()
    }

    fn with_dependencies<'a>(repository: &'a PackageList, requests: &[&str]) -> Selection<'a> {
        let requests: Vec<String> = requests.iter().map(ToString::to_string).collect();

        let mut selection = Selection::of(repository, &requests).unwrap();
        selection.add_dependencies(repository);
        selection
    }

    fn taken(selection: &Selection) -> String {
        let spec = |package: &&Package| format!("{}={}", package.name, package.written_version);

        list(selection.packages.iter().map(spec))
    }

    #[test]
    fn dependencies_come_through_every_field_and_through_providers() {
        let relations = "pre-depends: early\n\
            Depends: gone | virtual (>= 2),\n late:any (<< 2), libc6 (>= 2.17)";
        let repository = repository(&[
            ["app", "1", relations],
            ["early", "1", ""],
            ["late", "1", ""],
            ["late", "2", ""],
            ["new-provider", "1", "Provides: virtual (= 3)"],
            ["bare-provider", "9", "Provides: virtual"],
        ]);

        let selection = with_dependencies(&repository, &["app"]);

        assert_eq!(taken(&selection), "app=1, early=1, new-provider=1, late=1");
        assert_eq!(selection.absent, ["libc6"]);
    }

    #[test]
    fn what_is_taken_meets_a_dependency_and_a_clash_is_named() {
        let repository = repository(&[
            ["app", "1", "Depends: a | b, c (= 1)"],
            ["a", "1", ""],
            ["b", "1", ""],
            ["c", "1", ""],
            ["c", "2", ""],
        ]);

        let selection = with_dependencies(&repository, &["app", "b", "c"]);

        assert_eq!(taken(&selection), "app=1, b=1, c=2");
        assert_eq!(selection.unmet, ["app needs c (= 1)"]);
    }

    #[test]
    fn a_provider_is_chosen_for_a_dependency_but_not_for_a_request() {
        let repository = repository(&[
            ["app", "1", "Depends: letter"],
            ["a", "1", "Provides: letter"],
            ["b", "1", "Provides: letter"],
        ]);

        let selection = with_dependencies(&repository, &["app"]);

        assert_eq!(selection.choices, ["letter is provided by a, b; taking a"]);
        assert!(Selection::of(&repository, &["letter".into()]).is_err());
    }
}
