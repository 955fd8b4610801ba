//! Puts units in the order in which they are staged: each after those that it needs.
//!
//! A package and its splits are a family. Only their files show which of them need each other, so
//! a family is staged as a whole before any outsider that needs one of it, wherever the edges
//! allow.
//! What a unit sees then does not depend on the order of the recipe, or on `--package`.

use std::collections::HashMap;

use super::graph::reachable;
use super::unit::{Unit, UnitId};
use crate::base::error::{Problem, Result};

/// The same units in their order, with ids that are their new places.
/// `package_names` are in the order of the recipe.
pub fn sort<'a>(
    mut units: Vec<Unit>,
    package_names: impl Iterator<Item = &'a str>,
) -> Result<Vec<Unit>> {
    let mut sorter = Sorter::new(&units, package_names);
    for unit in &units {
        sorter.visit(unit.id)?;
    }

    let mut new_ids = vec![UnitId(0); units.len()];
    for (place, old) in sorter.order.into_iter().enumerate() {
        new_ids[old.0] = UnitId(place);
    }

    for unit in &mut units {
        unit.id = new_ids[unit.id.0];
        unit.edges.renumber(|old| new_ids[old.0]);
    }
    units.sort_by_key(|unit| unit.id);

    Ok(units)
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unvisited,
    /// It waits for the units that it needs.
    Waiting,
    Placed,
}

struct Sorter<'a> {
    units: &'a [Unit],
    /// The units that are `from` each unit, in the order of the recipe.
    splits: Vec<Vec<UnitId>>,
    states: Vec<State>,
    /// The waiting units. Each needs the next.
    path: Vec<UnitId>,
    order: Vec<UnitId>,
}

impl<'a> Sorter<'a> {
    fn new<'n>(units: &'a [Unit], package_names: impl Iterator<Item = &'n str>) -> Self {
        let positions: HashMap<&str, usize> = package_names.zip(0..).collect();

        let mut splits = vec![Vec::new(); units.len()];
        for unit in units {
            if let Some(parent) = unit.edges.parent {
                splits[parent.0].push(unit.id);
            }
        }
        for of_one_parent in &mut splits {
            of_one_parent.sort_by_key(|id| positions[units[id.0].spec.name.as_str()]);
        }

        Self {
            units,
            splits,
            states: vec![State::Unvisited; units.len()],
            path: Vec::new(),
            order: Vec::new(),
        }
    }

    fn visit(&mut self, id: UnitId) -> Result<()> {
        match self.states[id.0] {
            State::Placed => return Ok(()),
            State::Waiting => return Err(self.cycle_through(id)),
            State::Unvisited => {}
        }

        self.states[id.0] = State::Waiting;
        self.path.push(id);

        for needed in self.must_precede(id) {
            self.visit(needed)?;
        }
        for relative in self.should_precede(id) {
            self.visit_unless_waiting(relative)?;
        }

        self.path.pop();
        self.states[id.0] = State::Placed;
        self.order.push(id);

        // The splits that it depends on follow at once.
        for &dependency in &self.units[id.0].edges.depends {
            if self.is_split_of(dependency, id) {
                self.visit_unless_waiting(dependency)?;
            }
        }

        Ok(())
    }

    /// Leaves a unit for later if it needs one that is still waiting.
    fn visit_unless_waiting(&mut self, id: UnitId) -> Result<()> {
        let is_open = |id: &UnitId| self.states[id.0] != State::Placed;
        if !is_open(&id) {
            return Ok(());
        }

        let needed = reachable([id], |id| self.must_precede(id).into_iter().filter(is_open));
        if needed.iter().any(|id| self.states[id.0] == State::Waiting) {
            return Ok(());
        }

        self.visit(id)
    }

    fn must_precede(&self, id: UnitId) -> Vec<UnitId> {
        let edges = &self.units[id.0].edges;
        let for_build = edges.build_depends.iter().map(|input| input.what);

        // A package may depend on its own split, which is made from it.
        let depends = edges.depends.iter().copied();
        let to_run = depends.filter(|&other| !self.is_split_of(other, id));

        edges
            .parent
            .into_iter()
            .chain(for_build)
            .chain(to_run)
            .collect()
    }

    /// The splits of its parent that are written before it, and the families of what it needs.
    fn should_precede(&self, id: UnitId) -> Vec<UnitId> {
        let mut relatives = Vec::new();

        if let Some(parent) = self.units[id.0].edges.parent {
            let splits = self.splits[parent.0].iter();
            relatives.extend(splits.take_while(|&&split| split != id));
        }

        let own_family = self.head_of_family(id);
        let needed = self.must_precede(id).into_iter();
        let other_families = needed
            .map(|needed| self.head_of_family(needed))
            .filter(|&head| head != own_family);
        relatives.extend(reachable(other_families, |id| {
            self.splits[id.0].iter().copied()
        }));

        relatives
    }

    fn ancestors(&self, id: UnitId) -> impl Iterator<Item = UnitId> {
        let parent_of = |id: &UnitId| self.units[id.0].edges.parent;
        std::iter::successors(parent_of(&id), parent_of)
    }

    fn is_split_of(&self, id: UnitId, ancestor: UnitId) -> bool {
        self.ancestors(id).any(|above| above == ancestor)
    }

    fn head_of_family(&self, id: UnitId) -> UnitId {
        self.ancestors(id).last().unwrap_or(id)
    }

    fn cycle_through(&self, id: UnitId) -> Problem {
        let cycle = self.path.iter().skip_while(|&&waiting| waiting != id);
        let names: Vec<&str> = cycle
            .chain([&id])
            .map(|id| self.units[id.0].spec.name.as_str())
            .collect();

        problem!(
            "the packages need each other in a cycle: {}",
            names.join(" -> ")
        )
        .help("take one out of `depends` or `build-depends`")
        .at(self.units[id.0].spec.at.place())
    }
}
