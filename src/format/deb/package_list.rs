//! A repository's `Packages` file, and finding a package in it.

use std::collections::BTreeMap;

use deb822_fast::Deb822;

use super::package::{Package, field};
use super::relation::Relation;
use crate::base::error::Result;
use crate::base::list::{list, suggest};

/// The packages for one architecture.
pub struct PackageList {
    arch: &'static str,
    /// Sorted by name. The newest of each name come first.
    packages: Vec<Package>,
    /// The positions of the packages that have or provide a name.
    by_name: BTreeMap<String, Vec<usize>>,
    /// Why each package that could not be read was left out.
    unreadable: BTreeMap<String, String>,
}

impl PackageList {
    pub fn parse(text: &str, arch: &'static str) -> Result<Self> {
        let mut packages = Vec::new();
        let mut unreadable = BTreeMap::new();

        for paragraph in Deb822::iter_paragraphs_from_reader(text.as_bytes()) {
            let paragraph =
                paragraph.map_err(|error| problem!("it is no list of Debian packages: {error}"))?;
            if ![arch, "all"].contains(&field(&paragraph, "Architecture")) {
                continue;
            }

            match Package::parse(&paragraph) {
                Ok(package) => packages.push(package),
                Err(why) => {
                    let name = field(&paragraph, "Package");
                    unreadable.insert(name.into(), why.message.clone());
                }
            }
        }
        packages.sort_by(|a, b| a.name.cmp(&b.name).then_with(|| b.version.cmp(&a.version)));

        Ok(Self {
            arch,
            by_name: index_by_name(&packages),
            packages,
            unreadable,
        })
    }

    /// The one package that a recipe's `NAME` or `NAME=VERSION` means.
    pub(super) fn find(&self, request: &str) -> Result<&Package> {
        let Some(wanted) = Relation::parse(request) else {
            bail!("`{request}` is neither NAME nor NAME=VERSION");
        };

        match self.candidates(&wanted).as_slice() {
            [package] => Ok(package),
            [] => {
                let problem = problem!("the repository has no {request} for {}", self.arch);
                Err(problem.help(self.help_for_missing(&wanted.name)))
            }
            providers => {
                let names = list(providers.iter().map(|package| &package.name));
                bail!("{request} is a virtual package"; "name one that provides it: {names}")
            }
        }
    }

    fn help_for_missing(&self, name: &str) -> String {
        if let Some(why) = self.unreadable.get(name) {
            return why.clone();
        }

        let real = self.named(name).filter(|package| package.name == name);
        let versions = list(real.map(|package| &package.written_version));
        if versions.is_empty() {
            suggest(name, self.by_name.keys().map(String::as_str))
        } else {
            format!("it has {versions}")
        }
    }

    /// The newest real package that fits, or else the newest version of each provider.
    pub(super) fn candidates(&self, wanted: &Relation) -> Vec<&Package> {
        if let Some(real) = self.named(&wanted.name).find(|package| package.is(wanted)) {
            return vec![real];
        }

        let mut providers: Vec<&Package> = self
            .named(&wanted.name)
            .filter(|package| package.provides(wanted))
            .collect();
        providers.dedup_by_key(|package| &package.name);
        providers
    }

    /// Whether the repository lists a name, in whatever version.
    pub(super) fn has_name(&self, name: &str) -> bool {
        self.by_name.contains_key(name) || self.unreadable.contains_key(name)
    }

    /// The packages that have or provide a name.
    fn named(&self, name: &str) -> impl Iterator<Item = &Package> + use<'_> {
        let positions = self.by_name.get(name).into_iter().flatten();

        positions.map(|&position| &self.packages[position])
    }
}

fn index_by_name(packages: &[Package]) -> BTreeMap<String, Vec<usize>> {
    let mut by_name: BTreeMap<String, Vec<usize>> = BTreeMap::new();

    for (position, package) in packages.iter().enumerate() {
        let provided = package.provides.iter().map(|relation| &relation.name);
        for name in provided.chain([&package.name]) {
            by_name.entry(name.clone()).or_default().push(position);
        }
    }
    by_name
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIST: &str = "Package: libfoo\nVersion: 1.9\nArchitecture: arm64\n\n\
        Package: libfoo\nVersion: 1.10\nArchitecture: all\n\n\
        Package: libfoo\nVersion: 2\nArchitecture: amd64\n";

    #[test]
    fn a_name_means_the_newest_version_for_the_architecture() {
        let packages = PackageList::parse(LIST, "arm64").unwrap();

        assert_eq!(packages.find("libfoo").unwrap().written_version, "1.10");
        assert_eq!(packages.find("libfoo=1.9").unwrap().written_version, "1.9");
    }

    #[test]
    fn a_miss_names_what_is_there() {
        let packages = PackageList::parse(LIST, "arm64").unwrap();
        let help = |request| packages.find(request).err().unwrap().help.clone().unwrap();

        assert_eq!(help("libfoo=2"), "it has 1.10, 1.9");
        assert_eq!(help("libfo"), "did you mean `libfoo`?");
    }
}
