//! Turns PubGrub's proof that there is no solution into lines for the user.

use pubgrub::{DerivationTree, External};

use super::graph::{Graph, Node, Ranks};
use crate::base::list::{distinct, some_of};

const MOST_LINES: usize = 200;
const MOST_FILES: usize = 30;

type Proof = DerivationTree<Node, Ranks, String>;

pub fn explain<P>(graph: &Graph<P>, proof: &Proof) -> Vec<String> {
    let mut explanation = Explanation {
        graph,
        lines: Vec::new(),
    };
    explanation.add_causes(proof);
    distinct(explanation.lines)
}

struct Explanation<'a, P> {
    graph: &'a Graph<P>,
    lines: Vec<String>,
}

impl<P> Explanation<'_, P> {
    fn add_causes(&mut self, proof: &Proof) {
        match proof {
            DerivationTree::External(fact) => self.add_fact(fact),
            DerivationTree::Derived(_) if self.lines.len() >= MOST_LINES => {}
            DerivationTree::Derived(step) => {
                self.add_causes(&step.cause1);
                self.add_causes(&step.cause2);
            }
        }
    }

    fn add_fact(&mut self, fact: &External<Node, Ranks, String>) {
        match fact {
            External::FromDependencyOf(node, ranks, dependency, admitted) => {
                self.add_dependency(node, ranks, dependency);
                if admitted.is_empty() {
                    self.add_why_none_fits(dependency);
                }
            }
            // The search passes over a candidate in range for no other reason.
            External::NoVersions(node, ranks)
                if !self.graph.candidates_in(node, ranks).is_empty() =>
            {
                let subject = self.subject(node, ranks);
                self.lines.push(format!("{subject} has been yanked"));
            }
            External::Custom(node, ranks, why) => {
                let subject = self.subject(node, ranks);
                self.lines.push(format!("{subject} is out: {why}"));
            }
            External::NoVersions(..) | External::NotRoot(..) => {}
        }
    }

    fn add_dependency(&mut self, node: &Node, ranks: &Ranks, dependency: &Node) {
        let edges = self.graph.edges.iter().filter(|edge| {
            edge.from == *node && ranks.contains(&edge.rank) && edge.to == dependency.name()
        });
        let texts = distinct(edges.map(|edge| &edge.text));

        if !texts.is_empty() {
            let subject = self.subject(node, ranks);
            self.lines
                .push(format!("{subject} needs {}", some_of(texts, 3)));
        }
    }

    fn add_why_none_fits(&mut self, node: &Node) {
        let candidates = self.graph.candidates_of(node);
        if candidates.is_empty() {
            self.lines
                .push(format!("there is no {} for this target", node.name()));
        }

        for candidate in candidates.iter().take(MOST_FILES) {
            let why = candidate.unfit.as_deref();
            let why = why.unwrap_or("it is not the version asked for");
            self.lines.push(format!("  {}: {why}", candidate.title));
        }
        if candidates.len() > MOST_FILES {
            let rest = candidates.len() - MOST_FILES;
            self.lines.push(format!("  and {rest} older files"));
        }
    }

    /// Such as `numpy 2.1, 2.0`.
    fn subject(&self, node: &Node, ranks: &Ranks) -> String {
        if *node == Node::Request {
            return node.to_string();
        }

        let candidates = self.graph.candidates_in(node, ranks);
        let versions = distinct(candidates.iter().map(|(_, candidate)| &candidate.version));
        format!("{node} {}", some_of(versions, 4))
    }
}
