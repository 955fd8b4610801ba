//! `publish`: finished output folders as one release.

use std::path::PathBuf;

use super::options::Options;
use super::outcome::Outcome;
use crate::base::error::Result;
use crate::publish::{FinishedRelease, Publisher, lock_folders};

pub fn publish(options: &Options, folders: &[PathBuf]) -> Result<Outcome> {
    let settings = options.publish_settings()?;

    let _locks = lock_folders(options.report, folders);
    let release = FinishedRelease::from_folders(folders, options.threads)?
        .redirected_to(settings.repository.as_deref());

    let publisher = Publisher::for_release(&settings, &release)?;
    let published = publisher.publish(release)?;

    Ok(Outcome::published(published, None))
}
