//! `lock`: resolves every source, and records files, hashes and commits.

use super::options::Options;
use super::prepare::{fetch_input, target_python};
use crate::base::error::{Result, Within};
use crate::fetch::Resolver;
use crate::model::lock::{Lock, Resolved};
use crate::plan::Plan;
use crate::stage::source;
use serde::Serialize;
use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(Serialize)]
pub struct Locked {
    pub file: PathBuf,
    pub sources: BTreeMap<String, Resolved>,
}

/// Resolves every source afresh. With `--target` or `--package`, the other entries stay.
pub fn lock(options: &Options) -> Result<Locked> {
    let (recipe, _turn) = options.recipe_to_edit()?;
    let cx = options.context()?;
    let file = Lock::beside(&recipe.file);
    crate::commands::edit::check_replaceable(options, &file, Lock::is_ours)?;

    let is_whole = options.choices.targets.is_empty() && options.choices.packages.is_empty();
    let kept = if is_whole {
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
    for node in &Plan::new(&recipe, &options.choices, &resolver)?.nodes {
        source::fetch(&resolver, node).within(node)?;
        node.build_inputs
            .iter()
            .try_for_each(|input| fetch_input(&resolver, node, input).map(drop))
            .within(node)?;
        target_python(node)
            .map(|spec| resolver.archives(&spec, &node.target, None))
            .transpose()
            .within(node)?;
    }
    Ok(Locked {
        sources: resolver.lock.save(&kept, options.dry_run)?,
        file,
    })
}
