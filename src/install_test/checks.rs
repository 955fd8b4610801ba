//! Which files of a package to import and load: as its manifest lists them, or else as the package
//! itself shows.

use std::collections::BTreeMap;

use super::suite::Suite;
use crate::audit::test_checks::{self, Package, Scope};
use crate::base::error::Result;
use crate::base::tree::Tree;
use crate::format::{binary, metadata};
use crate::model::format::Ecosystem;
use crate::model::manifest::{Artifact, Checks, Test};
use crate::model::platform::Platform;

const INCOMPLETE: &str = "its manifest does not say which other files to test; build it again";

pub struct FoundChecks {
    pub checks: Checks,
    /// What they leave out.
    pub gap: Option<String>,
}

pub fn of(suite: &Suite, file: &Artifact, platform: Platform) -> Result<FoundChecks> {
    match &file.test.checks {
        Some(checks) => Ok(FoundChecks {
            checks: checks.clone(),
            gap: None,
        }),
        None => from_contents(suite, file, platform),
    }
}

/// How the recipe narrowed the test is not known, so only modules and programs are added to the
/// libraries that the manifest lists.
fn from_contents(suite: &Suite, file: &Artifact, platform: Platform) -> Result<FoundChecks> {
    let path = suite.folder.join(&file.file);
    let extras = match file.format.ecosystem() {
        Ecosystem::Wheel => metadata::of_wheel(&path)?.1,
        Ecosystem::Conda => metadata::of_conda(&path)?.extras,
    };
    let tree = suite.cx.cache.unpacked_file(&path, &file.file)?;

    let package = Package {
        tree: &tree,
        format: file.format,
        extras: &extras,
        platform,
        has_abi: file.python.is_some(),
    };
    let whole_package = Scope {
        only_listed: false,
        skip: &[],
    };
    let all = test_checks::of(&package, &file.test, &whole_package);

    let checks = Checks {
        plugins: Vec::new(),
        false_modules: Vec::new(),
        unsupplied: unsupplied_of_loaded_files(&all, &file.test, &tree),
        ..all.clone()
    };
    let gap = if checks == all {
        None
    } else {
        Some(INCOMPLETE.into())
    };
    Ok(FoundChecks { checks, gap })
}

/// The unsupplied libraries that a listed library or a module needs, each with such a file.
fn unsupplied_of_loaded_files(all: &Checks, test: &Test, tree: &Tree) -> BTreeMap<String, String> {
    let is_listed = |file: &str| test.libraries.iter().any(|listed| file.ends_with(listed));
    let module_needing = |library: &String| {
        let users = binary::all(tree).filter(|(_, binary)| binary.needed.contains(library));
        users.map(|(path, _)| path).find_map(|path| {
            let mut modules = all.modules.iter().chain(&all.loose_modules);
            modules.find(|module| path.ends_with(*module))
        })
    };

    let mut unsupplied = BTreeMap::new();
    for (library, user) in &all.unsupplied {
        // The audit names a listed library if any needs it. Else it may have named a plugin.
        if is_listed(user) {
            unsupplied.insert(library.clone(), user.clone());
        } else if let Some(module) = module_needing(library) {
            unsupplied.insert(library.clone(), module.clone());
        }
    }
    unsupplied
}
