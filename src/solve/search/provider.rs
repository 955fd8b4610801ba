//! Answers PubGrub's questions from an [`Index`].

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use pubgrub::{DependencyProvider, PackageResolutionStatistics, PubGrubError};

use super::explain::explain;
use super::graph::{ABSENT, Candidates, Edge, Graph, Node, REQUEST_RANK, Rank, Ranks};
use super::index::{Candidate, Dependencies, Dependency, Index, Relation};
use crate::base::error::{Problem, Result};
use crate::base::list::list;
use crate::solve::settings::Settings;

/// The chosen packages: those of the request in its order, and then the others by name.
pub fn solve<I: Index>(
    index: &I,
    request: &[Dependency<I::Package>],
    settings: &Settings,
) -> Result<Vec<I::Package>> {
    let provider = Provider {
        index,
        request,
        takes_prereleases: settings.prereleases,
        graph: RefCell::new(Graph::new()),
    };

    match pubgrub::resolve(&provider, Node::Request, REQUEST_RANK) {
        Ok(solution) => Ok(provider.packages_of(solution)),
        Err(PubGrubError::NoSolution(proof)) => {
            let specs = list(request.iter().map(|dependency| &dependency.text));
            let Settings { target, python, .. } = settings;

            Err(problem!(
                "nothing meets {specs} on {} with Python {python}",
                target.name
            )
            .details(explain(&provider.graph.borrow(), &proof))
            .help("loosen a range, or name another target or Python"))
        }
        Err(
            PubGrubError::ErrorRetrievingDependencies { source, .. }
            | PubGrubError::ErrorChoosingVersion { source, .. }
            | PubGrubError::ErrorInShouldCancel(source),
        ) => Err(source),
    }
}

struct Provider<'a, I: Index> {
    index: &'a I,
    request: &'a [Dependency<I::Package>],
    takes_prereleases: bool,
    graph: RefCell<Graph<I::Package>>,
}

/// PubGrub decides the node with the highest priority first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Priority {
    /// One that is only constrained waits, in case something turns out to require it.
    is_required: bool,
    conflicts: u32,
}

/// The ranks that a candidate allows of each node that it depends on.
type Allowed = BTreeMap<Node, Ranks>;

impl<I: Index> Provider<'_, I> {
    /// Asks the index once for each name.
    fn candidates(&self, name: &str) -> Result<Option<Candidates<I::Package>>> {
        if let Some(known) = self.graph.borrow().candidates.get(name) {
            return Ok(known.clone());
        }

        let candidates = self.index.candidates(name)?.map(Rc::new);
        let mut graph = self.graph.borrow_mut();
        graph.candidates.insert(name.into(), candidates.clone());
        Ok(candidates)
    }

    fn package_at(&self, node: &Node, rank: Rank) -> Option<I::Package> {
        let graph = self.graph.borrow();
        Some(graph.candidates_of(node).get(rank)?.package.clone())
    }

    fn allowed_by(
        &self,
        node: &Node,
        rank: Rank,
        dependencies: &[Dependency<I::Package>],
    ) -> Result<Allowed> {
        let mut allowed = Allowed::new();
        // An extra comes with the package itself, and from the same file.
        if let Node::Package {
            name,
            extra: Some(_),
        } = node
        {
            allowed.insert(Node::package(name, None), Ranks::singleton(rank));
        }

        for dependency in dependencies {
            let Some(candidates) = self.candidates(&dependency.name)? else {
                continue;
            };
            self.remember(node, rank, dependency);

            let admitted = admitted_ranks(dependency, &candidates);
            for other in nodes_of(dependency).filter(|other| other != node) {
                let ranks = allowed.entry(other).or_insert_with(Ranks::full);
                *ranks = ranks.intersection(&admitted);
            }
        }
        Ok(allowed)
    }

    fn remember(&self, node: &Node, rank: Rank, dependency: &Dependency<I::Package>) {
        let mut graph = self.graph.borrow_mut();

        if dependency.allows_prerelease {
            graph.allow_prerelease.insert(dependency.name.clone());
        }
        if dependency.allows_yanked {
            graph.allow_yanked.insert(dependency.name.clone());
        }
        graph.edges.push(Edge {
            from: node.clone(),
            rank,
            to: dependency.name.clone(),
            text: dependency.text.clone(),
        });
    }

    fn packages_of(&self, solution: impl IntoIterator<Item = (Node, Rank)>) -> Vec<I::Package> {
        let place_in_request = |node: &Node| {
            let is_for_node = |asked: &Dependency<_>| asked.name == node.name();
            self.request
                .iter()
                .position(is_for_node)
                .unwrap_or(usize::MAX)
        };

        let mut chosen: Vec<(Node, Rank)> = solution
            .into_iter()
            .filter(|(node, _)| matches!(node, Node::Package { extra: None, .. }))
            .collect();
        chosen.sort_by_cached_key(|(node, _)| (place_in_request(node), node.clone()));

        chosen
            .iter()
            .filter_map(|(node, rank)| self.package_at(node, *rank))
            .collect()
    }
}

/// The package that a dependency names, and each of the extras that it asks for.
fn nodes_of<P>(dependency: &Dependency<P>) -> impl Iterator<Item = Node> {
    let extras = dependency.extras.iter().map(|extra| Some(extra.as_str()));
    extras
        .chain([None])
        .map(|extra| Node::package(&dependency.name, extra))
}

fn admitted_ranks<P>(dependency: &Dependency<P>, candidates: &[Candidate<P>]) -> Ranks {
    let mut ranks = match dependency.relation {
        Relation::Requires => Ranks::empty(),
        Relation::Constrains => Ranks::singleton(ABSENT),
    };

    for (rank, candidate) in candidates.iter().enumerate() {
        if candidate.unfit.is_none() && (dependency.admits)(&candidate.package) {
            ranks = ranks.union(&Ranks::singleton(rank));
        }
    }
    ranks
}

impl<I: Index> DependencyProvider for Provider<'_, I> {
    type P = Node;
    type V = Rank;
    type VS = Ranks;
    type Priority = Priority;
    type M = String;
    type Err = Problem;

    fn prioritize(
        &self,
        _: &Node,
        ranks: &Ranks,
        so_far: &PackageResolutionStatistics,
    ) -> Priority {
        Priority {
            is_required: !ranks.contains(&ABSENT),
            conflicts: so_far.conflict_count(),
        }
    }

    fn choose_version(&self, node: &Node, ranks: &Ranks) -> Result<Option<Rank>> {
        if ranks.contains(&ABSENT) {
            return Ok(Some(ABSENT));
        }
        if *node == Node::Request {
            return Ok(ranks.contains(&REQUEST_RANK).then_some(REQUEST_RANK));
        }

        let graph = self.graph.borrow();
        let takes_yanked = graph.allow_yanked.contains(node.name());
        let takes_prereleases =
            self.takes_prereleases || graph.allow_prerelease.contains(node.name());

        // A yanked file is the last resort. A pre-release that nobody asked for is the one before.
        let best = graph
            .candidates_in(node, ranks)
            .into_iter()
            .filter(|(_, candidate)| takes_yanked || !candidate.is_yanked)
            .min_by_key(|&(rank, candidate)| {
                let is_unwanted_prerelease = candidate.is_prerelease && !takes_prereleases;
                (candidate.is_yanked, is_unwanted_prerelease, rank)
            });
        Ok(best.map(|(rank, _)| rank))
    }

    fn get_dependencies(
        &self,
        node: &Node,
        &rank: &Rank,
    ) -> Result<pubgrub::Dependencies<Node, Ranks, String>> {
        let allowed = match (node, self.package_at(node, rank)) {
            (Node::Request, _) => self.allowed_by(node, rank, self.request)?,
            (Node::Package { .. }, None) => self.allowed_by(node, rank, &[])?,
            (Node::Package { extra, .. }, Some(package)) => {
                match self.index.dependencies(&package, extra.as_deref())? {
                    Dependencies::Known(known) => self.allowed_by(node, rank, &known)?,
                    Dependencies::Unusable(why) => {
                        return Ok(pubgrub::Dependencies::Unavailable(why));
                    }
                }
            }
        };
        Ok(pubgrub::Dependencies::Available(
            allowed.into_iter().collect(),
        ))
    }
}
