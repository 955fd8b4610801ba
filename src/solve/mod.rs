//! Picks a consistent set of packages as an installer on the target would.

mod conda;
mod search;
mod wheels;

use crate::base::context::Context;
use crate::base::digest::Checksum;
use crate::base::error::{Kind, Result};
use crate::base::net::AT_ONCE;
use crate::base::parallel;
use crate::model::format::Format;
use crate::model::target::Target;
use crate::model::version::Dotted;
use crate::service::catalog::{Catalog, Offer};
use crate::service::store::{self, Fetched};

pub struct Wish<'a> {
    pub target: &'a Target,
    pub python: Dotted,
    pub with_depends: bool,
    pub prereleases: bool,
    /// Dependencies that no catalog has come from the user's pip or conda. Otherwise they are left out.
    pub registry: bool,
}

/// Wheels, unless only conda packages are on offer.
fn format_of(catalogs: &[Catalog], specs: &[String], target: &Target) -> Result<Format> {
    let name = specs
        .first()
        .map(|spec| crate::model::name::name_in(spec))
        .unwrap_or_default();
    for catalog in catalogs {
        match catalog.wheels(&name) {
            Ok(wheels) if !wheels.is_empty() => return Ok(Format::Wheel),
            // A channel in an object store forbids the pages of an index, which it does not have.
            Err(problem) if problem.kind != Kind::Forbidden => {
                return Err(problem.within(&catalog.name));
            }
            _ => {}
        }
    }
    for catalog in catalogs {
        match catalog.conda_packages(target) {
            Ok(packages) if !packages.is_empty() => return Ok(Format::Conda),
            Err(problem) if problem.kind != Kind::Forbidden => {
                return Err(problem.within(&catalog.name));
            }
            _ => {}
        }
    }
    Ok(Format::Wheel)
}

/// The files, with those that were asked for first. Without a catalog, they come from the user's pip or conda.
pub fn fetch(
    cx: &Context,
    catalogs: &[Catalog],
    specs: &[String],
    format: Option<Format>,
    wish: &Wish,
) -> Result<Vec<Fetched>> {
    match format.map_or_else(|| format_of(catalogs, specs, wish.target), Ok)? {
        Format::Wheel => {
            let wheels = wheels::Wheels::new(cx, catalogs, specs, wish)?;
            parallel::map(
                AT_ONCE,
                search::solve(&wheels, wheels.roots(), wish)?,
                |choice| wheels.fetch(&choice),
            )
        }
        _ if catalogs.is_empty() => {
            crate::service::conda::fetch(cx, specs, wish.target, &[], wish.with_depends)
        }
        preferred => conda::fetch(cx, catalogs, specs, preferred, wish),
    }
}

/// The versions of wheels that can be installed together, by name.
pub fn versions(
    cx: &Context,
    catalogs: &[Catalog],
    specs: &[String],
    wish: &Wish,
) -> Result<Vec<(String, String)>> {
    let wheels = wheels::Wheels::new(cx, catalogs, specs, wish)?;
    Ok(search::solve(&wheels, wheels.roots(), wish)?
        .into_iter()
        .map(|choice| (choice.name, choice.version))
        .collect())
}

fn download(cx: &Context, offer: &Offer) -> Result<Fetched> {
    store::fetch(
        cx,
        &offer.address,
        &offer.file,
        offer.sha256.map(Checksum::Sha256),
    )
}

/// Why a file's label rules it out. `text` is its local version or its build string.
fn wrong_label(offer: &Offer, text: &str, target: &Target) -> Option<String> {
    let own = target.label.as_deref();
    let label = match &offer.artifact {
        Some(artifact) => artifact.label.as_deref()?,
        // A bare `cu126` is how others name builds too, so it rules a file out only for a target with a label.
        None => {
            let found = regex!(
                r"(?:^|\.)(jp\d+\.cu\d+(?:\.sm\d+)*|(?:cu\d+\.)?sm\d+(?:\.sm\d+)*|(cu\d+))(?:$|_)"
            )
            .captures(text)?;
            if found
                .get(2)
                .is_some_and(|bare| own.is_none_or(|own| own.starts_with(bare.as_str())))
            {
                return None;
            }
            found.get(1)?.as_str()
        }
    };
    (Some(label) != own).then(|| {
        format!(
            "it is for {label}, and {} is {}",
            target.name,
            own.unwrap_or("unlabelled")
        )
    })
}
