//! A repository's list of packages, and which of them a request and its dependencies come to.

use std::collections::BTreeMap;

use deb822_fast::{Deb822, Paragraph};
use debversion::Version;

use crate::base::digest::Checksum;
use crate::base::error::Result;
use crate::base::list::{distinct, list, suggest};

pub struct Package {
    pub name: String,
    /// As the repository writes it.
    pub written_version: String,
    version: Version,
    pub filename: Option<String>,
    pub checksum: Option<Checksum>,
    /// Its `Pre-Depends` and `Depends`, each with its alternatives.
    needs: Vec<String>,
    provides: Vec<Relation>,
}

/// `NAME`, `NAME (>= VERSION)`, or a recipe's `NAME=VERSION`.
struct Relation {
    name: String,
    operator: String,
    version: Option<Version>,
}

impl Relation {
    fn parse(text: &str) -> Option<Self> {
        let found =
            regex!(r"^\s*([^\s=(:<>]+)(?::[\w-]+)?\s*\(?\s*([<>=]*)\s*([^\s)]*)").captures(text)?;
        let version = if found[2].is_empty() {
            None
        } else {
            Some(found[3].parse().ok()?)
        };
        Some(Self {
            name: found[1].into(),
            operator: found[2].into(),
            version,
        })
    }

    /// `None` is the version of a virtual package that states none.
    fn admits(&self, version: Option<&Version>) -> bool {
        let Some(bound) = &self.version else {
            return true;
        };
        version.is_some_and(|version| match self.operator.as_str() {
            ">=" | ">" => version >= bound,
            "<=" | "<" => version <= bound,
            ">>" => version > bound,
            "<<" => version < bound,
            _ => version == bound,
        })
    }
}

impl Package {
    fn of(paragraph: &Paragraph) -> Result<Self> {
        let field = |name| paragraph.get(name).map_or("", str::trim);
        let items = |name| {
            field(name)
                .split(',')
                .map(crate::base::text::one_line)
                .filter(|item| !item.is_empty())
        };
        let Ok(version) = field("Version").parse() else {
            bail!(
                "{} has the version `{}`, which Debian does not allow",
                field("Package"),
                field("Version")
            )
        };
        Ok(Self {
            name: field("Package").into(),
            written_version: field("Version").into(),
            version,
            filename: paragraph
                .get("Filename")
                .map(|name| name.trim().trim_start_matches("./").into()),
            // SHA-256 comes first, since the cache needs that anyway.
            checksum: ["SHA256", "SHA512"]
                .into_iter()
                .find_map(|name| Checksum::parse(field(name)).ok()),
            needs: items("Pre-Depends").chain(items("Depends")).collect(),
            provides: items("Provides")
                .filter_map(|item| Relation::parse(&item))
                .collect(),
        })
    }

    fn is(&self, wanted: &Relation) -> bool {
        self.name == wanted.name && wanted.admits(Some(&self.version))
    }

    fn provides(&self, wanted: &Relation) -> bool {
        self.provides
            .iter()
            .any(|own| own.name == wanted.name && wanted.admits(own.version.as_ref()))
    }
}

pub struct Packages {
    arch: &'static str,
    /// The newest of each name come first.
    all: Vec<Package>,
    /// The places in `all` of the packages that have or provide a name.
    by_name: BTreeMap<String, Vec<usize>>,
    /// Why each package that could not be read was left out.
    unreadable: BTreeMap<String, String>,
}

#[derive(Default)]
pub struct Selection<'a> {
    pub packages: Vec<&'a Package>,
    /// Each choice among several providers, in words.
    pub choices: Vec<String>,
    /// Dependencies of which the repository has no version at all.
    pub elsewhere: Vec<String>,
    /// Dependencies that it has, but not in a version that can be taken.
    pub unmet: Vec<String>,
}

impl Packages {
    pub fn parse(text: &str, arch: &'static str) -> Result<Self> {
        let mut all = Vec::new();
        let mut unreadable = BTreeMap::new();
        for paragraph in Deb822::iter_paragraphs_from_reader(text.as_bytes()) {
            let paragraph =
                paragraph.map_err(|error| problem!("it is no list of Debian packages: {error}"))?;
            if !paragraph
                .get("Architecture")
                .is_some_and(|own| [arch, "all"].contains(&own.trim()))
            {
                continue;
            }
            match Package::of(&paragraph) {
                Ok(package) => all.push(package),
                Err(why) => drop(unreadable.insert(
                    paragraph.get("Package").unwrap_or("").into(),
                    why.message.clone(),
                )),
            }
        }
        all.sort_by(|a, b| a.name.cmp(&b.name).then_with(|| b.version.cmp(&a.version)));

        let mut by_name: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (place, package) in all.iter().enumerate() {
            for name in package
                .provides
                .iter()
                .map(|provided| &provided.name)
                .chain([&package.name])
            {
                by_name.entry(name.clone()).or_default().push(place);
            }
        }
        Ok(Self {
            arch,
            all,
            by_name,
            unreadable,
        })
    }

    fn named(&self, name: &str) -> impl Iterator<Item = &Package> + use<'_> {
        self.by_name
            .get(name)
            .into_iter()
            .flatten()
            .map(|&place| &self.all[place])
    }

    /// The newest real package that fits, or else the newest version of each provider.
    fn candidates(&self, wanted: &Relation) -> Vec<&Package> {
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

    pub fn select(&self, requests: &[String], with_depends: bool) -> Result<Selection<'_>> {
        let mut selection = Selection::default();
        for request in requests {
            selection.packages.push(self.requested(request)?);
        }

        let mut next = 0;
        while with_depends && let Some(&package) = selection.packages.get(next) {
            package
                .needs
                .iter()
                .for_each(|need| self.meet(package, need, &mut selection));
            next += 1;
        }
        Ok(selection)
    }

    fn requested(&self, request: &str) -> Result<&Package> {
        let Some(wanted) = Relation::parse(request) else {
            bail!("`{request}` is neither NAME nor NAME=VERSION")
        };
        match self.candidates(&wanted)[..] {
            [package] => Ok(package),
            [] => {
                let real = self
                    .named(&wanted.name)
                    .filter(|package| package.name == wanted.name);
                let versions = list(real.map(|package| &package.written_version));
                let help = match self.unreadable.get(&wanted.name) {
                    Some(why) => why.clone(),
                    None if versions.is_empty() => {
                        suggest(&wanted.name, self.by_name.keys().map(String::as_str))
                    }
                    None => format!("it has {versions}"),
                };
                Err(problem!("the repository has no {request} for {}", self.arch).help(help))
            }
            ref several => bail!("{request} is a virtual package";
                "name one that provides it: {}", list(several.iter().map(|package| &package.name))),
        }
    }

    /// As for apt, what is taken already meets a dependency, and else its first alternative that can be had.
    fn meet<'a>(&'a self, user: &Package, need: &str, selection: &mut Selection<'a>) {
        let alternatives: Vec<Relation> = need.split('|').filter_map(Relation::parse).collect();
        let taken = &selection.packages;
        if alternatives.iter().any(|wanted| {
            taken
                .iter()
                .any(|package| package.is(wanted) || package.provides(wanted))
        }) {
            return;
        }

        // Two versions of one package cannot share a prefix.
        let is_free =
            |candidate: &&Package| !taken.iter().any(|package| package.name == candidate.name);
        let mut offers = alternatives.iter().map(|wanted| {
            self.candidates(wanted)
                .into_iter()
                .filter(is_free)
                .collect()
        });
        let candidates: Vec<&Package> = offers
            .find(|offered: &Vec<_>| !offered.is_empty())
            .unwrap_or_default();

        let is_known =
            |name: &String| self.by_name.contains_key(name) || self.unreadable.contains_key(name);
        match candidates[..] {
            [only] => selection.packages.push(only),
            [first, ..] => {
                let names = list(candidates.iter().map(|package| &package.name));
                selection.choices.push(format!(
                    "{need} is provided by {names}; taking {}",
                    first.name
                ));
                selection.packages.push(first);
            }
            [] if alternatives.iter().any(|wanted| is_known(&wanted.name)) => {
                selection.unmet.push(format!("{} needs {need}", user.name));
            }
            [] => {
                let names = alternatives
                    .iter()
                    .map(|wanted| wanted.name.as_str())
                    .collect::<Vec<_>>()
                    .join(" | ");
                selection.elsewhere = distinct(selection.elsewhere.drain(..).chain([names]));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repository(packages: &[(&str, &str, &str)]) -> Packages {
        let paragraph = |(name, version, more): &(&str, &str, &str)| {
            format!("Package: {name}\nVersion: {version}\nArchitecture: all\n{more}\n \n")
        };
        Packages::parse(&packages.iter().map(paragraph).collect::<String>(), "arm64").unwrap()
    }

    fn taken(selection: &Selection) -> String {
        list(
            selection
                .packages
                .iter()
                .map(|package| format!("{}={}", package.name, package.written_version)),
        )
    }

    #[test]
    fn dependencies_come_through_every_field_and_through_providers() {
        let packages = repository(&[
            (
                "app",
                "1",
                "pre-depends: early\nDepends: gone | virtual (>= 2),\n late:any (<< 2), libc6 (>= 2.17)",
            ),
            ("early", "1", ""),
            ("late", "1", ""),
            ("late", "2", ""),
            ("new-provider", "1", "Provides: virtual (= 3)"),
            ("bare-provider", "9", "Provides: virtual"),
        ]);
        let selection = packages.select(&["app".into()], true).unwrap();

        assert_eq!(taken(&selection), "app=1, early=1, new-provider=1, late=1");
        assert_eq!(selection.elsewhere, ["libc6"]);
    }

    #[test]
    fn what_is_taken_meets_a_dependency_and_a_clash_is_named() {
        let packages = repository(&[
            ("app", "1", "Depends: a | b, c (= 1)"),
            ("a", "1", "Provides: letter"),
            ("b", "1", "Provides: letter"),
            ("c", "1", ""),
            ("c", "2", ""),
        ]);
        let selection = packages
            .select(&["app", "b", "c"].map(String::from), true)
            .unwrap();

        assert_eq!(taken(&selection), "app=1, b=1, c=2");
        assert_eq!(selection.unmet, ["app needs c (= 1)"]);
        assert!(packages.select(&["letter".into()], false).is_err());
    }
}
