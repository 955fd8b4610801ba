//! From conda specs to files: chooses who solves, and downloads the solution.

use std::sync::Arc;

use super::catalogs::Catalogs;
use super::package::Package;
use super::with_channels;
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::net::AT_ONCE;
use crate::base::parallel;
use crate::format::conda::virtual_packages::is_virtual;
use crate::model::format::Format;
use crate::service::catalog::Catalog;
use crate::service::conda::{self, Channels, Request};
use crate::service::store::Fetched;
use crate::solve::settings::Settings;

pub fn fetch(
    cx: &Context,
    catalogs: &[Catalog],
    specs: &[String],
    preferred: Format,
    settings: &Settings,
) -> Result<Vec<Fetched>> {
    let request = Request {
        specs,
        target: settings.target,
        python: Some(&settings.python),
        channels: Channels::Users,
        system: settings.system,
        with_depends: settings.with_depends,
    };
    if catalogs.is_empty() {
        return conda::download(cx, settings.target, &conda::solve(cx, &request)?);
    }

    let catalogs = Catalogs::open(cx, catalogs, specs, preferred, settings)?;
    let chosen = catalogs.solve()?;
    let may_use_channels = settings.with_depends && settings.registry;
    if !may_use_channels || is_self_contained(&chosen, &catalogs) {
        return download(cx, &chosen);
    }

    let solution = with_channels::solve(cx, &catalogs, &request)?;
    let mut files = download(cx, &solution.from_catalogs)?;
    files.extend(conda::download(
        cx,
        settings.target,
        &solution.from_channels,
    )?);
    Ok(files)
}

/// Whether the catalogs and the target's system have all that these packages depend on.
fn is_self_contained(packages: &[Arc<Package>], catalogs: &Catalogs) -> bool {
    packages
        .iter()
        .flat_map(|package| package.required_names())
        .all(|name| is_virtual(&name) || catalogs.has(&name))
}

fn download(cx: &Context, packages: &[Arc<Package>]) -> Result<Vec<Fetched>> {
    parallel::map(AT_ONCE, packages, |package| package.download(cx))
}
