//! The packages and versions that PubGrub sees, and what the search has learnt of them.
//!
//! A version here is a rank: a place in a name's list of candidates, where 0 is the best.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::rc::Rc;

use pubgrub::Ranges;

use super::index::Candidate;

pub type Rank = usize;
pub type Ranks = Ranges<Rank>;

/// The only version of the request itself.
pub const REQUEST_RANK: Rank = 0;
/// Stands for "not installed", which a constraint allows and a requirement does not.
pub const ABSENT: Rank = Rank::MAX;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Node {
    Request,
    Package { name: String, extra: Option<String> },
}

impl Node {
    pub fn package(name: &str, extra: Option<&str>) -> Self {
        Self::Package {
            name: name.into(),
            extra: extra.map(String::from),
        }
    }

    /// The request has the empty name, which no package has.
    pub fn name(&self) -> &str {
        match self {
            Self::Request => "",
            Self::Package { name, .. } => name,
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Request => f.write_str("the request"),
            Self::Package { name, extra: None } => f.write_str(name),
            Self::Package {
                name,
                extra: Some(extra),
            } => write!(f, "{name}[{extra}]"),
        }
    }
}

/// One candidate's dependency on another package, kept for explanations.
pub struct Edge {
    pub from: Node,
    pub rank: Rank,
    pub to: String,
    pub text: String,
}

pub type Candidates<P> = Rc<Vec<Candidate<P>>>;

pub struct Graph<P> {
    /// `None` for a name that is not ours to pick.
    pub candidates: BTreeMap<String, Option<Candidates<P>>>,
    pub edges: Vec<Edge>,
    /// The names for which some dependency allows a pre-release.
    pub allow_prerelease: BTreeSet<String>,
    /// The names for which some dependency allows a yanked file.
    pub allow_yanked: BTreeSet<String>,
}

impl<P> Graph<P> {
    pub fn new() -> Self {
        Self {
            candidates: BTreeMap::new(),
            edges: Vec::new(),
            allow_prerelease: BTreeSet::new(),
            allow_yanked: BTreeSet::new(),
        }
    }

    pub fn candidates_of(&self, node: &Node) -> &[Candidate<P>] {
        match self.candidates.get(node.name()) {
            Some(Some(candidates)) => candidates,
            _ => &[],
        }
    }

    pub fn candidates_in(&self, node: &Node, ranks: &Ranks) -> Vec<(Rank, &Candidate<P>)> {
        let ranked = self.candidates_of(node).iter().enumerate();
        ranked.filter(|(rank, _)| ranks.contains(rank)).collect()
    }
}
