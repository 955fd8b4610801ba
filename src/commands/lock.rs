//! `lock`: resolves every source afresh, and records files, hashes and commits.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::options::Options;
use crate::base::error::{Result, Within};
use crate::fetch::Resolver;
use crate::model::lock::{Lock, Resolved};
use crate::plan::Plan;
use crate::scaffold::files;
use crate::stage;

pub struct Locked {
    pub file: PathBuf,
    pub sources: BTreeMap<String, Resolved>,
}

pub fn lock(options: &Options) -> Result<Locked> {
    let (recipe, _folder_lock) = options.recipe_to_edit()?;
    let cx = options.context()?;
    let file = Lock::beside(&recipe.file);
    files::check_replaceable(&file, &options.policy(), Lock::is_ours)?;

    // With `--target` or `--package`, the other entries stay.
    let choices = &options.choices;
    let kept = if choices.targets.is_empty() && choices.packages.is_empty() {
        Lock::empty(file.clone())
    } else {
        Lock::load(file.clone())?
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

    let sources = resolver.lock.used_over(&kept);
    if !options.dry_run {
        resolver.lock.save(&sources)?;
    }
    Ok(Locked { file, sources })
}
