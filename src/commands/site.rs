//! `site`: a static site with indexes of all a repository's releases.

use super::options::Options;
use crate::base::error::Result;
use crate::publish::github::GitHubReleases;

pub fn site(options: &Options) -> Result<()> {
    let settings = options.publish_settings()?;
    let recipe = options.recipe_if_any()?;

    let releases = GitHubReleases::named_by(&settings, recipe.as_ref())?;
    releases.write_site()
}
