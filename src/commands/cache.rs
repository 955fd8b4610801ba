//! `cache`: the cache's place and size, and its cleaning.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::options::Options;
use crate::base::cache::{Area, Cache, Mode};
use crate::base::error::Result;
use crate::base::list::some_of;

pub struct CacheUse {
    pub folder: PathBuf,
    /// The bytes in each area.
    pub areas: BTreeMap<String, u64>,
    pub bytes: u64,
    /// `None` unless it was cleaned.
    pub freed: Option<u64>,
}

/// Makes the folder too, so that a script can enter it.
pub fn folder(options: &Options) -> Result<PathBuf> {
    if options.dry_run {
        Ok(Cache::read_only().root)
    } else {
        Ok(Cache::open(Mode::Persistent)?.root)
    }
}

pub fn show() -> CacheUse {
    measure(&Cache::read_only())
}

pub fn clean(options: &Options) -> Result<CacheUse> {
    if options.dry_run {
        return Ok(show());
    }

    let cache = Cache::open(Mode::Persistent)?;
    let before = measure(&cache);

    let left = cache.clean()?;
    if !left.is_empty() {
        let names = left
            .iter()
            .map(|path| path.strip_prefix(&cache.root).unwrap_or(path).display());
        let step = format!(
            "left {}, which we cannot show to be ours",
            some_of(names, 5)
        );
        options.report.step(&step);
    }

    let after = measure(&cache);
    Ok(CacheUse {
        freed: Some(before.bytes.saturating_sub(after.bytes)),
        ..after
    })
}

fn measure(cache: &Cache) -> CacheUse {
    let areas = BTreeMap::from(Area::ALL.map(|area| (area.name(), cache.size(area))));

    CacheUse {
        folder: cache.root.clone(),
        bytes: areas.values().sum(),
        areas,
        freed: None,
    }
}
