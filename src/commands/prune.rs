//! `prune`: removes the oldest versions of a rolling tag.

use super::options::Options;
use crate::base::error::Result;
use crate::publish::github::GitHubReleases;
use crate::publish::prune::{Pruned, default_tag};

pub fn prune(options: &Options, keep: usize, tag: Option<String>) -> Result<Pruned> {
    let settings = options.publish_settings()?;
    let recipe = options.recipe_if_any()?;

    let default_tag = default_tag(recipe.as_ref(), &options.choices);
    let tag = tag.as_deref().unwrap_or(default_tag);

    let releases = GitHubReleases::named_by(&settings, recipe.as_ref())?;
    releases.prune(tag, keep)
}
