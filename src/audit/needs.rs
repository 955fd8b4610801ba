//! Who supplies each library that a package's binaries need.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::base::error::Problem;
use crate::base::list::some_of;
use crate::base::tree::path::{self, Pattern};
use crate::format::binary::loader::LibraryProviders;
use crate::format::binary::{self, Kind};
use crate::model::libraries;
use crate::model::platform::Os;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase", tag = "supplier")]
pub enum Supplier {
    /// The package itself.
    Package {
        path: String,
    },
    Dependency {
        package: String,
        path: String,
    },
    System,
    External,
    Nothing,
}

#[derive(Clone, Serialize)]
pub struct Needed {
    pub library: String,
    #[serde(flatten)]
    pub supplier: Supplier,
    pub needed_by: Vec<String>,
}

/// Also returns a warning for each program whose search path misses a library that is there.
pub fn resolve(world: &LibraryProviders, external: &[Pattern]) -> (Vec<Needed>, Vec<Problem>) {
    let own = world.packages[0];
    let (mut found, mut unreached): (BTreeMap<_, Vec<String>>, _) = (BTreeMap::new(), Vec::new());
    for (name, binary) in binary::all(&own.tree) {
        let Some(os) = binary.platforms.first().map(|platform| platform.os) else {
            continue;
        };
        for needed in &binary.needed {
            let is_system = libraries::is_system(os, needed);
            let is_reached = || os == Os::Windows || world.reaches(name, &binary.search, needed);
            let supplier = match world
                .nearest(name, binary, needed)
                .filter(|_| !is_system || (os == Os::Linux && is_reached()))
            {
                Some(at) => {
                    if binary.kind == Kind::Program && !is_reached() {
                        let problem = problem!(
                            "{} will not find {needed}, since its search path does not lead there",
                            path::name(name)
                        );
                        unreached.push(problem.help(
                            "link it with a search path that starts at $ORIGIN or @loader_path, or let it be relocated",
                        ));
                    }
                    match std::ptr::eq(at.package, own) {
                        true => Supplier::Package {
                            path: at.path.into(),
                        },
                        false => Supplier::Dependency {
                            package: at.package.name.clone(),
                            path: at.path.into(),
                        },
                    }
                }
                None if is_system => Supplier::System,
                None if external.iter().any(|pattern| {
                    pattern.matches(path::name(needed))
                        || (os == Os::Windows && pattern.written.eq_ignore_ascii_case(needed))
                }) =>
                {
                    Supplier::External
                }
                None => Supplier::Nothing,
            };
            found
                .entry((needed.clone(), supplier))
                .or_default()
                .push(name.into());
        }
    }
    (
        found
            .into_iter()
            .map(|((library, supplier), needed_by)| Needed {
                library,
                supplier,
                needed_by,
            })
            .collect(),
        unreached,
    )
}

pub fn unsupplied(needs: &[Needed]) -> impl Iterator<Item = &Needed> {
    needs
        .iter()
        .filter(|needed| needed.supplier == Supplier::Nothing)
}

pub fn warnings(needs: &[Needed]) -> impl Iterator<Item = Problem> {
    unsupplied(needs).map(|Needed { library, needed_by, .. }| {
        let help = match libraries::is_driver(library) {
            true => "the GPU driver supplies it, so list it under `external`",
            false => "add its package to `depends`, copy it in with `bundle`, or list it under `external` if users' machines have it",
        };
        // Without folders, the warning reads the same for every format.
        let mut users: Vec<&str> = needed_by.iter().map(|name| path::name(name)).collect();
        users.sort_by_key(|name| (name.len(), *name));
        let users = crate::base::list::distinct(users.into_iter().map(|name| name.split_inclusive(".so").next().unwrap_or(name)));
        problem!("nothing supplies {library}, which {} needs", some_of(users, 3)).help(help)
    })
}
