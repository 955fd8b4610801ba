//! The list of hosts that we can publish to.

use super::destination::Destination;
use super::github;
use super::settings::Settings;
use crate::base::error::Result;
use crate::model::manifest::Release;

/// Gives the destinations of one kind that a release names, which may be none. It asks no server.
type Finder = for<'a> fn(&'a Settings<'a>, &Release) -> Result<Vec<Box<dyn Destination + 'a>>>;

/// In the order in which they are published to.
const KINDS: &[Finder] = &[github::destinations];

pub fn named_by<'a>(
    settings: &'a Settings<'a>,
    release: &Release,
) -> Result<Vec<Box<dyn Destination + 'a>>> {
    let mut destinations = Vec::new();
    for find in KINDS {
        destinations.extend(find(settings, release)?);
    }
    Ok(destinations)
}
