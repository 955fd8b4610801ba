//! A unit of work, and its edges to the other units.

use std::fmt;
use std::sync::Arc;

use super::spec::PackageSpec;
use crate::base::error::Result;
use crate::base::tree::path::Pattern;
use crate::fetch::Spec;
use crate::model::dependency::Dependencies;
use crate::model::run_exports::RunExports;

/// A unit's place in its plan. Units are staged in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UnitId(pub(super) usize);

/// One package for one target and one Python.
pub struct Unit {
    pub id: UnitId,
    pub spec: Arc<PackageSpec>,
    pub edges: Edges,
    /// What the recipe's `depends` come to.
    pub dependencies: Dependencies,
    /// False for a unit that is only staged, because another one needs it.
    pub is_packed: bool,
}

#[derive(Default)]
pub struct Edges {
    /// The unit that it takes its files from.
    pub parent: Option<UnitId>,
    /// The siblings that it needs to run.
    pub depends: Vec<UnitId>,
    /// The siblings that its build needs.
    pub build_depends: Vec<BuildInput<UnitId>>,
    /// The packages from elsewhere that its build needs.
    pub fetched_for_build: Vec<BuildInput<Spec>>,
    /// The packages that take files from it, whether or not they are units of this plan.
    pub splits: Vec<Split>,
}

/// Something that a build is given.
pub struct BuildInput<T> {
    pub what: T,
    pub side: Side,
}

/// Which machine a build's input is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// The build compiles and links against it.
    Target,
    /// The build runs it.
    Host,
}

/// A package that takes files from another.
pub struct Split {
    pub import_name: String,
    pub files: Vec<Pattern>,
}

impl Edges {
    /// The siblings that its build needs on one side.
    pub fn build_depends_on(&self, side: Side) -> impl Iterator<Item = UnitId> {
        self.build_depends
            .iter()
            .filter(move |input| input.side == side)
            .map(|input| input.what)
    }

    /// Every unit that it needs, for whatever reason.
    pub fn all(&self) -> impl Iterator<Item = UnitId> {
        let for_build = self.build_depends.iter().map(|input| input.what);

        self.parent
            .into_iter()
            .chain(self.depends.iter().copied())
            .chain(for_build)
    }

    pub(super) fn renumber(&mut self, new_id: impl Fn(UnitId) -> UnitId) {
        let for_build = self.build_depends.iter_mut().map(|input| &mut input.what);

        for id in self
            .parent
            .iter_mut()
            .chain(&mut self.depends)
            .chain(for_build)
        {
            *id = new_id(*id);
        }
    }
}

impl Unit {
    /// `units` are all those of its plan.
    pub(super) fn check_dependencies_are_published(&self, units: &[Unit]) -> Result<()> {
        let mut siblings = self.edges.depends.iter().map(|id| &units[id.0].spec);
        let Some(hidden) = siblings.find(|sibling| !sibling.is_published) else {
            return Ok(());
        };

        let name = &self.spec.name;
        Err(
            problem!("{name} depends on {}, which is not published", hidden.name)
                .help("publish it, or move it to `build-depends`")
                .at(self.spec.place_of("depends")),
        )
    }

    /// What the recipe has it ask of packages that are built against it. `None` if it says nothing.
    /// `dependencies` are those that it has once it is staged.
    pub fn declared_run_exports(&self, dependencies: &Dependencies) -> Result<Option<RunExports>> {
        let spec = &self.spec;
        let declared = spec.run_exports.clone();
        if !spec.cuda.nvcc_shim {
            return Ok(declared.map(RunExports::weak));
        }

        // A compiler is only run, and what it compiles needs what the compiler depends on.
        let specs = match declared {
            Some(specs) => specs,
            None => spec.conda_specs(&dependencies.conda, &spec.pythons())?,
        };
        Ok(Some(RunExports::strong(specs)))
    }

    /// The specs that the recipe gives its conda package.
    pub fn conda_specs(&self) -> Result<Vec<String>> {
        self.spec
            .conda_specs(&self.dependencies.conda, &self.spec.pythons())
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.spec.fmt(f)
    }
}
