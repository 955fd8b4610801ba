//! Which units are installed along with which.

use std::collections::HashSet;
use std::sync::OnceLock;

use super::unit::{Unit, UnitId};

/// The run-time dependencies between units. Each closure is computed once.
pub struct DependencyGraph {
    direct: Vec<Vec<UnitId>>,
    closures: Vec<OnceLock<Vec<UnitId>>>,
}

impl DependencyGraph {
    pub fn new(units: &[Unit]) -> Self {
        Self {
            direct: units
                .iter()
                .map(|unit| unit.edges.depends.clone())
                .collect(),
            closures: vec![OnceLock::new(); units.len()],
        }
    }

    pub fn add(&mut self, from: UnitId, to: UnitId) {
        self.direct[from.0].push(to);
        self.closures.fill(OnceLock::new());
    }

    pub fn direct(&self, unit: UnitId) -> &[UnitId] {
        &self.direct[unit.0]
    }

    /// All that is installed along with a unit, the nearest first, without the unit itself.
    pub fn closure(&self, unit: UnitId) -> &[UnitId] {
        let with_itself = self.closures[unit.0].get_or_init(|| self.closure_of_all([unit]));
        &with_itself[1..]
    }

    /// These units, and then all that is installed along with them.
    pub fn closure_of_all(&self, units: impl IntoIterator<Item = UnitId>) -> Vec<UnitId> {
        reachable(units, |unit| self.direct(unit).iter().copied())
    }
}

/// The units of `start`, and then all that `edges` lead to, breadth first.
pub fn reachable<Edges: Iterator<Item = UnitId>>(
    start: impl IntoIterator<Item = UnitId>,
    edges: impl Fn(UnitId) -> Edges,
) -> Vec<UnitId> {
    let mut seen = HashSet::new();
    let mut found: Vec<UnitId> = start.into_iter().filter(|id| seen.insert(*id)).collect();

    let mut next = 0;
    while let Some(&unit) = found.get(next) {
        found.extend(edges(unit).filter(|id| seen.insert(*id)));
        next += 1;
    }

    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn graph(edges: &[&[usize]]) -> DependencyGraph {
        DependencyGraph {
            direct: edges.iter().map(|to| ids(to)).collect(),
            closures: vec![OnceLock::new(); edges.len()],
        }
    }

    fn ids(numbers: &[usize]) -> Vec<UnitId> {
        numbers.iter().copied().map(UnitId).collect()
    }

    #[test]
    fn a_closure_lists_the_nearest_first_and_leaves_out_the_unit() {
        let graph = graph(&[&[2, 1], &[3], &[0, 3], &[]]);

        assert_eq!(graph.closure(UnitId(0)), ids(&[2, 1, 3]));
    }

    #[test]
    fn a_new_edge_reaches_closures_that_were_computed_before() {
        let mut graph = graph(&[&[1], &[], &[]]);
        assert_eq!(graph.closure(UnitId(0)), ids(&[1]));

        graph.add(UnitId(1), UnitId(2));

        assert_eq!(graph.closure(UnitId(0)), ids(&[1, 2]));
    }
}
