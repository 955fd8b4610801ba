//! Has the user's conda solve for the catalogs and for its own channels together.
//!
//! Conda is shown the catalogs as a channel that has their records and no files. We fetch what it
//! picks of those, since a catalog may be a folder or a release, which conda cannot read.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use super::catalogs::Catalogs;
use super::package::Package;
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::secret::Redacted;
use crate::base::{disk, net};
use crate::format::conda::repodata::Repodata;
use crate::service::conda::{self, Channels, Priority, Request, Solved};

pub struct Solution {
    /// Those that were asked for come first.
    pub from_catalogs: Vec<Arc<Package>>,
    pub from_channels: Vec<Solved>,
}

pub fn solve(cx: &Context, catalogs: &Catalogs, request: &Request) -> Result<Solution> {
    let packages = catalogs.fitting()?;
    let scratch = cx.cache.scratch()?;
    let subdir = request.target.platform_or_host().subdir();
    let channel = write_channel(&scratch.join("catalogs"), &subdir, &packages)?;

    let solve_with = |priority| -> Result<Solution> {
        let channels = Channels::AheadOfUsers(&channel, priority);
        let solved = conda::solve(
            cx,
            &Request {
                channels,
                ..*request
            },
        )?;
        Ok(Solution::split(solved, &packages))
    };

    // Strict priority binds the user's channels among themselves too, and some do not work under
    // it. So it is used only to keep out a namesake.
    let mut solution = solve_with(Priority::Users)?;
    if solution.namesake(catalogs).is_some() {
        solution = solve_with(Priority::Strict)?;
    }
    if let Some(Solved { name, file, .. }) = solution.namesake(catalogs) {
        bail!("conda takes {file} from its own channels, though --from has {name}";
            "ask for {name} too, to get the one of --from or to learn why it does not fit");
    }

    let place = |package: &Arc<Package>| catalogs.place_in_request(package.name());
    solution.from_catalogs.sort_by_key(place);
    Ok(solution)
}

impl Solution {
    fn split(solved: Vec<Solved>, packages: &[Arc<Package>]) -> Self {
        let mut solution = Self {
            from_catalogs: Vec::new(),
            from_channels: Vec::new(),
        };

        for picked in solved {
            let is_picked = |package: &&Arc<Package>| {
                package.name() == picked.name
                    && package.record.version.to_string() == picked.version
                    && package.record.build == picked.build
            };
            match packages.iter().find(is_picked) {
                Some(package) => solution.from_catalogs.push(package.clone()),
                None => solution.from_channels.push(picked),
            }
        }
        solution
    }

    /// A package from the user's channels whose name a catalog has.
    fn namesake(&self, catalogs: &Catalogs) -> Option<&Solved> {
        self.from_channels
            .iter()
            .find(|picked| catalogs.has(&picked.name))
    }
}

/// Returns the channel's address.
fn write_channel(folder: &Path, subdir: &str, packages: &[Arc<Package>]) -> Result<Redacted> {
    // Conda ranks a channel's `noarch` below its other subdir, so all go in one.
    let mut listed = Repodata::default();
    for package in packages.iter().unique_by(|package| &package.offer.file) {
        let mut record = serde_json::to_value(&package.record)?;
        record["subdir"] = subdir.into();
        listed.records.insert(package.offer.file.clone(), record);
    }

    for (subdir, repodata) in [(subdir, listed), ("noarch", Repodata::default())] {
        let file_name = "repodata.json";
        fs_err::create_dir_all(folder.join(subdir))?;
        disk::write(
            &folder.join(subdir).join(file_name),
            repodata.bytes(subdir, file_name)?,
        )?;
    }
    Ok(Redacted::address(net::file_url(folder)?.as_str()))
}
