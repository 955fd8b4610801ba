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

use crate::cache::{Area, Cache, Mode};
use crate::context::Context;
use crate::disk::Turn;
use crate::error::{Result, some_of};
use crate::lock::Lock;
use crate::owned::Policy;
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
    pub overwrite: bool,
    pub allow: Allowances,
    /// Where to write the static site after a change to the releases.
    pub site: Option<PathBuf>,
}

impl<'a> Options<'a> {
    fn context(&self) -> Result<Context<'a>> {
        let time = self.choices.source_date.unwrap_or(Timestamp::FIXED);
        let mode = match (self.no_cache, self.dry_run) {
            (true, _) => Mode::Off,
            (false, true) => Mode::ReadOnly,
            (false, false) => Mode::Lasting,
        };
        Ok(Context { cache: Cache::open(mode)?, report: self.report, threads: self.threads, time })
    }

    /// For a command that has no use for the cache, and so must not need one that it can write to.
    fn context_without_cache(&self) -> Result<Context<'a>> {
        Ok(Context {
            cache: Cache::open(Mode::Off)?,
            report: self.report,
            threads: self.threads,
            time: Timestamp::FIXED,
        })
    }

    fn policy(&self) -> Policy {
        Policy { overwrite: self.overwrite, dry_run: self.dry_run, inputs: Vec::new() }
    }

    /// Loads the recipe for a command that rewrites it or its lock, once no other such command is at work.
    fn recipe_to_edit(&self) -> Result<(Recipe, Turn)> {
        let folder = Recipe::load(&self.recipe)?.folder;
        let turn = crate::owned::take_turn(self.report, &folder);
        Ok((Recipe::load(&self.recipe)?, turn))
    }

    fn resolver<'c>(&self, cx: &'c Context, recipe: &Recipe) -> Result<Resolver<'c>> {
        let lock = Lock::load(Lock::beside(&recipe.file), self.locked)?;
        Ok(Resolver::new(cx, lock, recipe.indexes(), recipe.channels()))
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

/// Makes the folder too, so that a script can enter it.
pub fn cache_folder(options: &Options) -> Result<PathBuf> {
    let cache = if options.dry_run { Cache::peek() } else { Cache::open(Mode::Lasting)? };
    Ok(cache.root)
}

pub fn cache(options: &Options, clean: bool) -> Result<CacheUse> {
    let clean = clean && !options.dry_run;
    let cache = if clean { Cache::open(Mode::Lasting)? } else { Cache::peek() };
    let sizes = || Area::ALL.map(|area| (area.name(), cache.size(area)));
    let total = || sizes().iter().map(|area| area.1).sum::<u64>();

    let before = total();
    if clean {
        let left = cache.clean()?;
        let names = some_of(left.iter().map(|path| path.strip_prefix(&cache.root).unwrap_or(path).display()), 5);
        if !left.is_empty() {
            options.report.step(&format!("left {names}, which we cannot show to be ours"));
        }
    }

    let bytes = total();
    let freed = clean.then(|| before.saturating_sub(bytes));
    Ok(CacheUse { areas: sizes().into(), bytes, freed, folder: cache.root.clone() })
}
