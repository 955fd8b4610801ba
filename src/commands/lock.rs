//! `lock`: resolves every source afresh, and records files, hashes and commits.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::edit::check_replaceable;
use super::options::Options;
use crate::base::error::{Result, Within};
use crate::fetch::Resolver;
use crate::model::lock::{Lock, Resolved};
use crate::plan::Plan;
use crate::stage;

pub struct Locked {
    pub file: PathBuf,
    pub sources: BTreeMap<String, Resolved>,
}

pub fn lock(options: &Options) -> Result<Locked> {
    let (recipe, _turn) = options.recipe_to_edit()?;
    let cx = options.context()?;
    let file = Lock::beside(&recipe.file);
    check_replaceable(options, &file, Lock::is_ours)?;

    // With `--target` or `--package`, the other entries stay.
    let choices = &options.choices;
    let kept = if choices.targets.is_empty() && choices.packages.is_empty() {
        Lock::empty(file.clone())
    } else {
        Lock::load(file.clone(), false)?
    };

    let resolver = Resolver::new(
        &cx,
        Lock::empty(file.clone()),
        recipe.indexes(),
        recipe.channels(),
    );
    for unit in &Plan::new(&recipe, choices, &resolver)?.units {
        stage::fetch_for_lock(&resolver, unit).within(unit)?;
    }

    let sources = resolver.lock.save(&kept, options.dry_run)?;
    Ok(Locked { file, sources })
}
