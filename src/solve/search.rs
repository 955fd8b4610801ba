//! Runs PubGrub over lists of candidates, and explains a failure. A "version" here is a place in such a list.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use pubgrub::{
    Dependencies, DependencyProvider, DerivationTree, External, PackageResolutionStatistics,
    PubGrubError, Ranges,
};

use super::Wish;
use crate::base::error::{Problem, Result};
use crate::base::list::{distinct, some_of};
use crate::service::catalog::Offer;

/// Stands for "not installed", which a constraint allows and a dependency does not.
const ABSENT: usize = usize::MAX;

#[derive(Clone)]
pub struct Candidate {
    pub name: String,
    pub version: String,
    /// `None` for a version that the user's pip has.
    pub offer: Option<Offer>,
    pub is_prerelease: bool,
    /// Why the target cannot take it.
    pub unfit: Option<String>,
}

pub struct Need {
    pub name: String,
    pub extras: Vec<String>,
    pub text: String,
    pub admits: Box<dyn Fn(&Candidate) -> bool>,
    pub allows_prerelease: bool,
    pub allows_yanked: bool,
    /// It limits the package's version, and does not ask for the package.
    pub is_constraint: bool,
}

pub trait Universe {
    /// Best first. `None` for a package that is not ours to pick.
    fn candidates(&self, name: &str) -> Result<Option<Vec<Candidate>>>;
    /// The inner error says why the candidate turns out to be unusable.
    fn needs(
        &self,
        candidate: &Candidate,
        extra: Option<&str>,
    ) -> Result<Result<Vec<Need>, String>>;
}

struct Search<'a> {
    universe: &'a dyn Universe,
    wish: &'a Wish<'a>,
    roots: RefCell<Vec<Need>>,
    lists: RefCell<BTreeMap<String, Option<Rc<Vec<Candidate>>>>>,
    prereleases: RefCell<BTreeSet<String>>,
    yanked: RefCell<BTreeSet<String>>,
    /// What each package's candidate asked of another, for explanations.
    asked: RefCell<Vec<(String, usize, String, String)>>,
}

/// A package is `NAME` or `NAME[EXTRA]`. The request itself has the empty name.
fn split(package: &str) -> (&str, Option<&str>) {
    package
        .split_once('[')
        .map_or((package, None), |(name, extra)| {
            (name, extra.strip_suffix(']'))
        })
}

impl Search<'_> {
    fn list(&self, name: &str) -> Result<Option<Rc<Vec<Candidate>>>> {
        if !self.lists.borrow().contains_key(name) {
            let list = self.universe.candidates(name)?.map(Rc::new);
            self.lists.borrow_mut().insert(name.into(), list);
        }
        Ok(self.lists.borrow()[name].clone())
    }

    fn known(&self, package: &str) -> Rc<Vec<Candidate>> {
        self.lists
            .borrow()
            .get(split(package).0)
            .cloned()
            .flatten()
            .unwrap_or_default()
    }

    fn subject(&self, package: &str, places: &Ranges<usize>) -> String {
        let known = self.known(package);
        let versions = distinct(
            known
                .iter()
                .enumerate()
                .filter(|(place, _)| places.contains(place))
                .map(|(_, candidate)| &candidate.version),
        );
        if package.is_empty() {
            "the request".into()
        } else {
            format!("{package} {}", some_of(versions, 4))
        }
    }

    fn explain(
        &self,
        tree: &DerivationTree<String, Ranges<usize>, String>,
        lines: &mut Vec<String>,
    ) {
        match tree {
            DerivationTree::Derived(derived) if lines.len() < 200 => {
                [&derived.cause1, &derived.cause2]
                    .into_iter()
                    .for_each(|cause| self.explain(cause, lines))
            }
            DerivationTree::External(External::FromDependencyOf(
                package,
                places,
                other,
                allowed,
            )) => {
                let asked = self.asked.borrow();
                let texts = asked.iter().filter(|ask| {
                    ask.0 == *package && places.contains(&ask.1) && ask.2 == split(other).0
                });
                let texts = distinct(texts.map(|ask| ask.3.as_str()));
                if !texts.is_empty() {
                    lines.push(format!(
                        "{} needs {}",
                        self.subject(package, places),
                        some_of(texts, 3)
                    ));
                }
                if allowed.is_empty() {
                    self.list_unfit(other, lines);
                }
            }
            DerivationTree::External(External::NoVersions(package, places))
                if self
                    .known(package)
                    .iter()
                    .enumerate()
                    .any(|(place, _)| places.contains(&place)) =>
            {
                lines.push(format!("{} has been yanked", self.subject(package, places)));
            }
            DerivationTree::External(External::Custom(package, places, why)) => {
                lines.push(format!("{} is out: {why}", self.subject(package, places)))
            }
            _ => {}
        }
    }

    fn list_unfit(&self, package: &str, lines: &mut Vec<String>) {
        let known = self.known(package);
        if known.is_empty() {
            lines.push(format!("there is no {} for this target", split(package).0));
        }
        let described = known.iter().map(|candidate| {
            let file = candidate.offer.as_ref().map_or(
                format!("{} {}", candidate.name, candidate.version),
                |offer| offer.file.clone(),
            );
            format!(
                "  {file}: {}",
                candidate
                    .unfit
                    .as_deref()
                    .unwrap_or("it is not the version asked for")
            )
        });
        lines.extend(described.take(30));
        lines.extend(
            known
                .len()
                .checked_sub(31)
                .map(|rest| format!("  and {} older files", rest + 1)),
        );
    }
}

impl DependencyProvider for Search<'_> {
    type P = String;
    type V = usize;
    type VS = Ranges<usize>;
    type Priority = (bool, u32);
    type M = String;
    type Err = Problem;

    fn prioritize(
        &self,
        _: &String,
        range: &Ranges<usize>,
        conflicts: &PackageResolutionStatistics,
    ) -> (bool, u32) {
        (!range.contains(&ABSENT), conflicts.conflict_count())
    }

    fn choose_version(&self, package: &String, range: &Ranges<usize>) -> Result<Option<usize>> {
        if package.is_empty() || range.contains(&ABSENT) {
            return Ok([ABSENT, 0].into_iter().find(|place| range.contains(place)));
        }
        let (name, known) = (split(package).0, self.known(package));
        let is_yanked =
            |candidate: &Candidate| candidate.offer.as_ref().is_some_and(|offer| offer.yanked);
        let usable = known.iter().enumerate().filter(|(place, candidate)| {
            range.contains(place) && (!is_yanked(candidate) || self.yanked.borrow().contains(name))
        });
        let takes_any = self.wish.prereleases || self.prereleases.borrow().contains(name);
        Ok(usable
            .min_by_key(|(place, candidate)| {
                (
                    is_yanked(candidate),
                    candidate.is_prerelease && !takes_any,
                    *place,
                )
            })
            .map(|found| found.0))
    }

    fn get_dependencies(
        &self,
        package: &String,
        &place: &usize,
    ) -> Result<Dependencies<String, Ranges<usize>, String>> {
        let (name, extra) = split(package);
        let mut wanted =
            BTreeMap::from_iter(extra.map(|_| (name.to_string(), Ranges::singleton(place))));
        let needs = match self.known(package).get(place) {
            _ if package.is_empty() => self.roots.take(),
            Some(candidate) if self.wish.with_depends || candidate.offer.is_none() => {
                match self.universe.needs(candidate, extra)? {
                    Ok(needs) => needs
                        .into_iter()
                        .filter(|_| self.wish.with_depends)
                        .collect(),
                    Err(why) => return Ok(Dependencies::Unavailable(why)),
                }
            }
            _ => Vec::new(),
        };
        for need in needs {
            let Some(list) = self.list(&need.name)? else {
                continue;
            };
            self.prereleases
                .borrow_mut()
                .extend(need.allows_prerelease.then(|| need.name.clone()));
            self.yanked
                .borrow_mut()
                .extend(need.allows_yanked.then(|| need.name.clone()));
            self.asked.borrow_mut().push((
                package.clone(),
                place,
                need.name.clone(),
                need.text.clone(),
            ));
            let places = list
                .iter()
                .enumerate()
                .filter(|(_, candidate)| candidate.unfit.is_none() && (need.admits)(candidate));
            let places = places
                .map(|(place, _)| place)
                .chain(need.is_constraint.then_some(ABSENT));
            let range = places.fold(Ranges::empty(), |range, place| {
                range.union(&Ranges::singleton(place))
            });
            for other in need
                .extras
                .iter()
                .map(|extra| format!("{}[{extra}]", need.name))
                .chain([need.name.clone()])
                .filter(|other| other != package)
            {
                wanted
                    .entry(other)
                    .and_modify(|known| *known = known.intersection(&range))
                    .or_insert(range.clone());
            }
        }
        Ok(Dependencies::Available(wanted.into_iter().collect()))
    }
}

/// The chosen candidates, with the roots first.
pub fn solve(universe: &dyn Universe, roots: Vec<Need>, wish: &Wish) -> Result<Vec<Candidate>> {
    let (names, request): (Vec<String>, Vec<String>) = roots
        .iter()
        .map(|root| (root.name.clone(), root.text.clone()))
        .unzip();
    let search = Search {
        universe,
        wish,
        roots: roots.into(),
        lists: RefCell::default(),
        prereleases: RefCell::default(),
        yanked: RefCell::default(),
        asked: RefCell::default(),
    };
    match pubgrub::resolve(&search, String::new(), 0usize) {
        Ok(solution) => {
            let plain = solution
                .into_iter()
                .filter(|(package, _)| split(package).1.is_none());
            let mut chosen: Vec<Candidate> = plain
                .filter_map(|(package, place)| search.known(&package).get(place).cloned())
                .collect();
            chosen.sort_by_key(|choice| {
                (
                    names
                        .iter()
                        .position(|name| *name == choice.name)
                        .unwrap_or(usize::MAX),
                    choice.name.clone(),
                )
            });
            Ok(chosen)
        }
        Err(PubGrubError::NoSolution(tree)) => {
            let mut lines = Vec::new();
            search.explain(&tree, &mut lines);
            let problem = problem!(
                "nothing meets {} on {} with Python {}",
                request.join(", "),
                wish.target.name,
                wish.python
            );
            Err(problem
                .details(distinct(lines))
                .help("loosen a range, or name another target or Python"))
        }
        Err(
            PubGrubError::ErrorRetrievingDependencies { source, .. }
            | PubGrubError::ErrorChoosingVersion { source, .. }
            | PubGrubError::ErrorInShouldCancel(source),
        ) => Err(source),
    }
}
