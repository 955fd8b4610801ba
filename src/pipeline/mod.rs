//! Each command as a short list of steps. This is the only place that joins them.

pub mod consume;
pub mod cut;
pub mod edit;
pub mod inspect;
mod pack;
mod prepare;
pub mod preview;
pub mod release;

use std::path::PathBuf;

use crate::cache::Cache;
use crate::context::Context;
use crate::error::Result;
use crate::lock::Lock;
use crate::plan::{self, Choices, Plan};
use crate::platform::Target;
use crate::publish::checks::Allowances;
use crate::recipe::Recipe;
use crate::report::Report;
use crate::resolve::Resolver;
use crate::timestamp::Timestamp;

/// What the command line and the environment say, for any command.
pub struct Options<'a> {
    pub report: &'a dyn Report,
    pub recipe: PathBuf,
    pub out: PathBuf,
    pub choices: Choices,
    pub threads: usize,
    pub no_cache: bool,
    pub locked: bool,
    pub strict: bool,
    pub dry_run: bool,
    pub allow: Allowances,
    /// Where to write the static site after a change to the releases.
    pub site: Option<PathBuf>,
}

impl<'a> Options<'a> {
    fn context(&self) -> Result<Context<'a>> {
        let time = self.choices.source_date.unwrap_or(Timestamp::FIXED);
        Ok(Context { cache: Cache::open(!self.no_cache)?, report: self.report, threads: self.threads, time })
    }

    fn resolver<'c>(&self, cx: &'c Context, recipe: &Recipe) -> Result<Resolver<'c>> {
        let lock = Lock::load(Lock::beside(&recipe.file), self.locked)?;
        Ok(Resolver { cx, lock, indexes: recipe.indexes(), channels: recipe.channels(), reuses_answers: false })
    }

    fn plan(&self, recipe: &Recipe, resolver: &Resolver) -> Result<Plan> {
        if !self.choices.nightly {
            plan::check_pins(recipe)?;
        }
        Plan::new(recipe, &self.choices, resolver)
    }

    /// For commands that work without one.
    fn recipe_if_any(&self) -> Result<Option<Recipe>> {
        (Recipe::locate(&self.recipe).is_file() || self.recipe != std::path::Path::new("."))
            .then(|| Recipe::load(&self.recipe))
            .transpose()
    }

    /// The targets named on the command line. A recipe is read only where one is at hand.
    fn targets(&self) -> Result<Vec<Target>> {
        let recipe = if self.choices.targets.is_empty() { None } else { self.recipe_if_any()? };
        self.choices
            .targets
            .iter()
            .map(|name| recipe.as_ref().map_or_else(|| Target::builtin(name), |recipe| recipe.target(name)))
            .collect()
    }
}

#[derive(serde::Serialize)]
pub struct CacheUse {
    pub folder: PathBuf,
    pub areas: std::collections::BTreeMap<String, u64>,
    pub bytes: u64,
    pub freed: Option<u64>,
}

pub fn cache(clean: bool) -> Result<CacheUse> {
    let cache = Cache::open(true)?;
    let sizes = || crate::cache::Area::ALL.map(|area| (area.name(), cache.size(area)));
    let total = || sizes().iter().map(|area| area.1).sum::<u64>();
    let before = total();
    let freed = clean.then(|| cache.clean().map(|()| before.saturating_sub(total()))).transpose()?;
    Ok(CacheUse { areas: sizes().into(), bytes: before - freed.unwrap_or(0), freed, folder: cache.root.clone() })
}
