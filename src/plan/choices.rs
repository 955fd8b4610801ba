//! What the command line adds to the recipe.

use std::collections::BTreeMap;

use crate::base::error::Result;
use crate::base::list::{distinct, suggest};
use crate::base::timestamp::Timestamp;
use crate::model::format::Format;
use crate::model::target::Target;
use crate::recipe::Recipe;

#[derive(Clone, Default)]
pub struct Choices {
    /// `--target`. Empty stands for the recipe's targets.
    pub targets: Vec<String>,
    /// `--format`. Empty stands for each package's own formats.
    pub formats: Vec<Format>,
    /// `--package`. Empty stands for all that are published.
    pub packages: Vec<String>,
    /// `--rev`: other revisions for packages' git sources.
    pub revs: BTreeMap<String, String>,
    pub repository: Option<String>,
    pub nightly: bool,
    /// This machine, as detected.
    pub host: Target,
    pub source_date: Option<Timestamp>,
}

impl Choices {
    /// Refuses a `--package` or a `--rev` that names no package of the recipe.
    pub(super) fn check_package_names(&self, recipe: &Recipe) -> Result<()> {
        let known = || recipe.packages().iter().map(|(name, _)| name.as_str());

        for name in self.packages.iter().chain(self.revs.keys()) {
            if !known().any(|known| known == name) {
                return Err(problem!("the recipe has no package `{name}`")
                    .help(suggest(name, known()))
                    .usage());
            }
        }

        Ok(())
    }

    /// The targets of this run: those on the command line, else the recipe's, else this machine.
    pub(super) fn targets_of_run(&self, recipe: &Recipe) -> Result<Vec<Target>> {
        let in_recipe = targets_in_recipe(recipe)?;

        if !self.targets.is_empty() {
            let given = self.targets.iter().map(|name| recipe.target(name));
            return Ok(distinct(given.collect::<Result<Vec<_>>>()?));
        }
        if !in_recipe.is_empty() {
            return Ok(in_recipe);
        }

        // A recipe's own table for this machine goes before what was detected.
        let has_own_table = recipe.root.near("target").get(&self.host.name).is_some();
        if has_own_table {
            Ok(vec![recipe.target(&self.host.name)?])
        } else {
            Ok(vec![self.host.clone()])
        }
    }
}

/// The `targets` of `[release]`.
pub(super) fn targets_in_recipe(recipe: &Recipe) -> Result<Vec<Target>> {
    let at = recipe.root.near("release").near("targets");

    let mut targets = Vec::new();
    for (position, name) in recipe.release.targets.iter().enumerate() {
        targets.push(recipe.target(name).map_err(at.nth(position).blame())?);
    }

    Ok(distinct(targets))
}
