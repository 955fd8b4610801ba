//! `site`: a static site with indexes of all a repository's releases.

use super::options::Options;
use super::release::{repository, write_site};
use crate::base::error::Result;

pub fn site(options: &Options) -> Result<()> {
    write_site(
        options,
        &repository(options, options.recipe_if_any()?.as_ref())?,
    )
}
