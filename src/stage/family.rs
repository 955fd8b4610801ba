//! A package and its splits depend on each other only where one needs a file of the other's.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::base::error::Result;
use crate::base::report::Report;
use crate::base::tree::{Tree, path};
use crate::format::binary;
use crate::plan::{StagedPlan, Unit, UnitId};

#[derive(Default)]
pub struct Families {
    /// By parent.
    members: HashMap<UnitId, Members>,
    /// The file names of the shared libraries of each unit that has been looked at.
    libraries: HashMap<UnitId, HashSet<String>>,
}

impl Families {
    /// Adds the dependencies between a unit that has just been staged and the rest of its family.
    pub fn join(
        &mut self,
        unit: &Unit,
        staged: &mut StagedPlan,
        report: &dyn Report,
    ) -> Result<()> {
        let Some(parent) = unit.edges.parent else {
            return Ok(());
        };

        let tree_of = |id| staged.get(id).map(|member| &member.package.tree);
        let (Some(parent_tree), Some(own_tree)) = (tree_of(parent), tree_of(unit.id)) else {
            return Ok(());
        };

        let members = self.members.entry(parent);
        let members = members.or_insert_with(|| Members::of_parent(parent, parent_tree));
        let relatives = members.add(unit.id, own_tree);

        for relative in relatives {
            for (user, holder) in [(unit.id, relative), (relative, unit.id)] {
                let Some(needed) = self.needed_file(user, holder, staged) else {
                    continue;
                };

                let plan = staged.plan;
                let holder_name = &plan[holder].spec.name;
                report.step(&format!(
                    "{} depends on {holder_name}, for {needed}",
                    plan[user]
                ));
                staged.add_dependency(user, holder)?;
            }
        }

        Ok(())
    }

    /// A library or a link of `user` that only a new dependency on `holder` would serve.
    fn needed_file(&mut self, user: UnitId, holder: UnitId, staged: &StagedPlan) -> Option<String> {
        let holder = staged.get(holder)?;
        let installed = staged.with_dependencies([user]);

        let is_installed = installed
            .iter()
            .any(|other| other.unit.id == holder.unit.id);
        if is_installed || !holder.unit.spec.is_published {
            return None;
        }

        for other in installed.iter().chain([&holder]) {
            self.libraries
                .entry(other.unit.id)
                .or_insert_with(|| library_names(&other.package.tree));
        }
        let holds =
            |unit: &Unit, library: &str| self.libraries[&unit.id].contains(path::name(library));
        let is_only_with_holder = |library: &&String| {
            holds(holder.unit, library) && !installed.iter().any(|other| holds(other.unit, library))
        };

        let tree = &staged.get(user)?.package.tree;
        let mut needed_libraries = binary::all(tree).flat_map(|(_, binary)| &binary.needed);
        match needed_libraries.find(is_only_with_holder) {
            Some(library) => Some(library.clone()),
            None => link_into(tree, &holder.package.tree),
        }
    }
}

/// The staged members of one family, by the names of files and folders, so that a new member is
/// compared only with those that it has a name in common with.
#[derive(Default)]
struct Members {
    holding: HashMap<String, Vec<UnitId>>,
    wanting: HashMap<String, Vec<UnitId>>,
}

impl Members {
    fn of_parent(parent: UnitId, tree: &Tree) -> Self {
        let mut members = Self::default();
        members.add(parent, tree);
        members
    }

    /// Returns the earlier members that it may need, or that may need it.
    fn add(&mut self, member: UnitId, tree: &Tree) -> BTreeSet<UnitId> {
        let held: HashSet<&str> = tree.keys().flat_map(|file| file.split('/')).collect();
        let wanted = wanted_names(tree);

        let holders = wanted.iter().filter_map(|name| self.holding.get(name));
        let users = held.iter().filter_map(|&name| self.wanting.get(name));
        let relatives = holders.chain(users).flatten().copied().collect();

        for name in held {
            self.holding.entry(name.into()).or_default().push(member);
        }
        for name in wanted {
            self.wanting.entry(name).or_default().push(member);
        }

        relatives
    }
}

/// The names of the libraries that a tree links, and of what its links lead to outside it.
fn wanted_names(tree: &Tree) -> HashSet<String> {
    let libraries = binary::all(tree).flat_map(|(_, binary)| binary.needed.clone());
    let link_targets = tree.links().filter_map(|(link, _)| tree.follow(link));

    libraries
        .chain(link_targets.filter(|target| !tree.has(target)))
        .map(|wanted| path::name(&wanted).to_string())
        .collect()
}

fn library_names(tree: &Tree) -> HashSet<String> {
    binary::libraries(tree)
        .map(|(name, _)| path::name(name).to_string())
        .collect()
}

/// A link that leaves one tree for the other.
fn link_into(from: &Tree, into: &Tree) -> Option<String> {
    let leads_there = |link: &&str| {
        from.follow(link)
            .is_some_and(|real| !from.has(&real) && into.has(&real))
    };

    let mut links = from.links().map(|(name, _)| name);
    links.find(leads_there).map(String::from)
}
