//! The conda packages of the catalogs, in conda's order of preference.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rattler_conda_types::Matches;

use super::fit::Environment;
use super::package::{Package, dependency};
use crate::base::context::Context;
use crate::base::error::{Result, Within};
use crate::format::conda::repodata;
use crate::model::format::Format;
use crate::model::requirement::match_spec;
use crate::service::catalog::{Catalog, Offer};
use crate::solve::label;
use crate::solve::search::{self, Candidate, Dependencies, Dependency, Index, Relation};
use crate::solve::settings::Settings;

pub struct Catalogs<'a> {
    cx: &'a Context<'a>,
    settings: &'a Settings<'a>,
    request: Vec<Dependency<Arc<Package>>>,
    environment: Environment<'a>,
    /// Taken where a package comes in both formats.
    preferred: Format,
    /// By the name in their file's name.
    offers: BTreeMap<String, Vec<Offer>>,
    /// The offers whose records have been read, which may have taken a download.
    read: RefCell<BTreeMap<String, Vec<Arc<Package>>>>,
}

impl<'a> Catalogs<'a> {
    pub fn open(
        cx: &'a Context,
        catalogs: &[Catalog],
        specs: &[String],
        preferred: Format,
        settings: &'a Settings,
    ) -> Result<Self> {
        let mut request = Vec::new();
        for spec in specs {
            request.push(dependency(spec, Relation::Requires).map_err(|wrong| wrong.usage())?);
        }

        let mut offers: BTreeMap<String, Vec<Offer>> = BTreeMap::new();
        for catalog in catalogs {
            for offer in catalog
                .conda_packages(settings.target)
                .within(&catalog.name)?
            {
                if let Some(identifier) = repodata::identify(&offer.file) {
                    offers.entry(identifier.name).or_default().push(offer);
                }
            }
        }

        Ok(Self {
            cx,
            settings,
            request,
            environment: Environment::new(settings.target, &settings.python, specs),
            preferred,
            offers,
            read: RefCell::default(),
        })
    }

    /// Solves with no regard to the dependencies whose names no catalog has.
    pub fn solve(&self) -> Result<Vec<Arc<Package>>> {
        search::solve(self, &self.request, self.settings)
    }

    pub fn has(&self, name: &str) -> bool {
        self.offers.contains_key(name)
    }

    /// Where a name stands in the request. Others come after all that do.
    pub fn place_in_request(&self, name: &str) -> usize {
        let place = self.request.iter().position(|asked| asked.name == name);
        place.unwrap_or(usize::MAX)
    }

    /// The packages that fit the target, with the best of each name first: all that the request
    /// can lead to, and any other whose record costs no download.
    pub fn fitting(&self) -> Result<Vec<Arc<Package>>> {
        let at_hand = self
            .offers
            .keys()
            .filter(|name| !self.at_hand(name).is_empty());
        let requested = self.request.iter().map(|asked| &asked.name);

        let mut pending: Vec<String> = at_hand.chain(requested).cloned().collect();
        let mut seen = BTreeSet::new();
        let mut fitting = Vec::new();
        while let Some(name) = pending.pop() {
            if !seen.insert(name.clone()) {
                continue;
            }
            for candidate in self.candidates(&name)?.unwrap_or_default() {
                if candidate.unfit.is_none() {
                    pending.extend(candidate.package.required_names());
                    fitting.push(candidate.package);
                }
            }
        }
        Ok(fitting)
    }

    fn packages(&self, name: &str) -> Result<Vec<Arc<Package>>> {
        if let Some(packages) = self.read.borrow().get(name) {
            return Ok(packages.clone());
        }

        let mut packages = Vec::new();
        for offer in self.offers.get(name).into_iter().flatten() {
            packages.push(Arc::new(Package::read(self.cx, offer)?));
        }
        self.read.borrow_mut().insert(name.into(), packages.clone());
        Ok(packages)
    }

    /// A name's packages, if they can be read without a download. A name that nothing has asked
    /// for yet is no reason to fail.
    fn at_hand(&self, name: &str) -> Vec<Arc<Package>> {
        let mut offers = self.offers.get(name).into_iter().flatten();

        if offers.all(|offer| offer.record.is_some() || offer.is_local()) {
            self.packages(name).unwrap_or_default()
        } else {
            Vec::new()
        }
    }

    /// Conda's order. Where two builds differ only in a dependency, such as on `blas * mkl`, the
    /// features that the dependency tracks decide.
    fn sort(&self, packages: &mut [Arc<Package>]) {
        packages.sort_by_cached_key(|package| {
            let record = &package.record;
            (
                package.tracked_features(),
                Reverse(record.version.clone()),
                Reverse(record.build_number),
                self.features_tracked_below(package),
                Reverse(record.timestamp),
                Format::of_file(&package.offer.file) != Some(self.preferred),
            )
        });
    }

    /// The fewest features that a package's own dependencies can bring along.
    fn features_tracked_below(&self, package: &Package) -> usize {
        let fewest_for = |text: &String| {
            let (name, spec) = match_spec(text).ok()?;
            let builds = self.at_hand(&name);
            if builds.iter().all(|build| build.tracked_features() == 0) {
                return None;
            }

            let matching = builds.iter().filter(|build| spec.matches(&build.record));
            matching.map(|build| build.tracked_features()).min()
        };
        package.record.depends.iter().filter_map(fewest_for).sum()
    }

    fn candidate(&self, package: Arc<Package>) -> Candidate<Arc<Package>> {
        let Package { offer, record } = &*package;
        let label_mismatch = || label::mismatch(offer, record.build.as_str(), self.settings.target);

        Candidate {
            version: record.version.to_string(),
            title: offer.file.clone(),
            is_prerelease: false,
            is_yanked: offer.yanked,
            // Our own builds for another target fail on both counts, and the label says more.
            unfit: label_mismatch().or_else(|| self.environment.mismatch(record)),
            package,
        }
    }
}

impl Index for Catalogs<'_> {
    type Package = Arc<Package>;

    fn candidates(&self, name: &str) -> Result<Option<Vec<Candidate<Arc<Package>>>>> {
        // What was asked of a named source never comes from elsewhere.
        let is_requested = self.request.iter().any(|asked| asked.name == name);
        if !self.has(name) && !is_requested {
            return Ok(None);
        }

        let mut packages = self.packages(name)?;
        self.sort(&mut packages);

        let candidates = packages.into_iter().map(|package| self.candidate(package));
        Ok(Some(candidates.collect()))
    }

    fn dependencies(
        &self,
        package: &Arc<Package>,
        _extra: Option<&str>,
    ) -> Result<Dependencies<Arc<Package>>> {
        if !self.settings.with_depends {
            return Ok(Dependencies::Known(Vec::new()));
        }

        match package.dependencies() {
            Ok(dependencies) => Ok(Dependencies::Known(dependencies)),
            Err(problem) => Ok(Dependencies::Unusable(problem.message.clone())),
        }
    }
}
