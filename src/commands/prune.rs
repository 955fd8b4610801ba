//! `prune`: removes the oldest versions of a rolling tag.

use super::options::Options;
use super::release::{check_site, repository, write_site};
use crate::base::error::Result;
use crate::publish::checks::{self};
use crate::publish::prune::Pruned;
use crate::publish::{self};

pub fn prune(options: &Options, keep: usize, tag: Option<String>) -> Result<Pruned> {
    let recipe = options.recipe_if_any()?;
    let (github, release) = (
        repository(options, recipe.as_ref())?,
        recipe.as_ref().map(|recipe| &recipe.release),
    );
    checks::token(&github.web.repository.to_string())?;
    let rolling = release
        .filter(|release| release.rolling && !options.choices.nightly)
        .and_then(|release| release.tag.clone());
    let tag = tag
        .or(rolling)
        .or(release.and_then(|release| release.nightly_tag.clone()))
        .unwrap_or("nightly".into());
    check_site(options, &github, None)?;
    let pruned = publish::prune::prune(&github, options.report, &tag, keep, options.dry_run)?;
    write_site(options, &github).map(|()| pruned)
}
