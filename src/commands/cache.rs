//! `cache`: the cache's place and size, and its cleaning.

use super::options::Options;
use crate::base::cache::{Area, Cache, Mode};
use crate::base::error::Result;
use crate::base::list::some_of;
use crate::base::report::Report;
use std::path::PathBuf;

#[derive(serde::Serialize)]
pub struct CacheUse {
    pub folder: PathBuf,
    pub areas: std::collections::BTreeMap<String, u64>,
    pub bytes: u64,
    pub freed: Option<u64>,
}

/// Makes the folder too, so that a script can enter it.
pub fn cache_folder(options: &Options) -> Result<PathBuf> {
    let cache = if options.dry_run {
        Cache::peek()
    } else {
        Cache::open(Mode::Lasting)?
    };
    Ok(cache.root)
}

pub fn cache(options: &Options, clean: bool) -> Result<CacheUse> {
    let clean = clean && !options.dry_run;
    let cache = if clean {
        Cache::open(Mode::Lasting)?
    } else {
        Cache::peek()
    };
    let sizes = || Area::ALL.map(|area| (area.name(), cache.size(area)));
    let total = || sizes().iter().map(|area| area.1).sum::<u64>();

    let before = total();
    if clean {
        let left = cache.clean()?;
        let names = some_of(
            left.iter()
                .map(|path| path.strip_prefix(&cache.root).unwrap_or(path).display()),
            5,
        );
        if !left.is_empty() {
            options
                .report
                .step(&format!("left {names}, which we cannot show to be ours"));
        }
    }

    let bytes = total();
    let freed = clean.then(|| before.saturating_sub(bytes));
    Ok(CacheUse {
        areas: sizes().into(),
        bytes,
        freed,
        folder: cache.root.clone(),
    })
}
