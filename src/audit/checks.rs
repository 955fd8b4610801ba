//! Which files of a package its install test has to import or load, and which needed libraries nothing supplies.

use std::collections::HashSet;
use std::sync::Arc;

use crate::base::error::Result;
use crate::base::tree::path::{self, Pattern};
use crate::base::tree::{SITE, Tree};
use crate::format::binary::{self, Binary, Kind};
use crate::format::extras::Extras;
use crate::model::format::Format;
use crate::model::libraries;
use crate::model::manifest::{Checks, Test};
use crate::model::platform::{Os, Platform};
use crate::model::tag::Abi;

/// A package as it is installed.
pub struct Package<'a> {
    pub tree: &'a Tree,
    pub format: Format,
    pub extras: &'a Extras,
    pub platform: Platform,
    /// Whether it is tied to a Python, and so is tested with the right one.
    pub has_abi: bool,
}

/// How the recipe narrows the test.
pub struct Scope<'a> {
    /// `load` names the libraries, so no other library and no program is looked at.
    pub only_listed: bool,
    pub skip: &'a [String],
}

#[derive(PartialEq)]
enum Role {
    /// One of the test's `libraries`.
    Listed,
    Module,
    LooseModule,
    FalseModule,
    Plugin,
    Program,
}

/// `test` has its `libraries` and its `external` already.
pub fn of(package: &Package, test: &Test, scope: &Scope) -> Result<Checks> {
    let skip = Pattern::all(scope.skip)?;
    let declared = package
        .extras
        .supplied
        .iter()
        .filter(|(_, supplier)| supplier.is_none());
    let mut checks = Checks {
        declared: declared.map(|(library, _)| library.clone()).collect(),
        ..Checks::default()
    };

    let mut found: Vec<_> = binary::all(package.tree)
        .filter(|(_, binary)| binary.platforms.contains(&package.platform))
        .filter_map(|(name, binary)| Some((package.role(name, binary, test)?, name, binary)))
        .collect();
    found.sort_by_key(|(role, ..)| *role != Role::Listed);

    let mut seen = HashSet::new();
    for (role, name, binary) in found {
        // In a wheel, a link may have become a copy.
        let is_copy = !seen.insert(package.tree.file(name).map(|file| Arc::as_ptr(&file.blob)));
        let is_out_of_scope =
            scope.only_listed && matches!(role, Role::Plugin | Role::FalseModule | Role::Program);
        if is_out_of_scope || (is_copy && matches!(role, Role::Plugin | Role::Program)) {
            continue;
        }

        let stored = package.stored_name(name);
        if is_skipped(&skip, &package.staged_name(name)) {
            checks.skipped.push(stored);
            continue;
        }

        let unsupplied = binary
            .needed
            .iter()
            .filter(|needed| test.external.contains(needed));
        for library in unsupplied.filter(|needed| !checks.declared.contains(needed)) {
            checks
                .unsupplied
                .entry(library.clone())
                .or_insert(stored.clone());
        }
        match role {
            Role::Module => checks.modules.push(stored),
            Role::LooseModule => checks.loose_modules.push(stored),
            Role::FalseModule => checks.false_modules.push(stored),
            Role::Plugin => checks.plugins.push(stored),
            Role::Program if binary.dynamic.is_some() && !binary.needed.is_empty() => {
                checks.programs.push(stored)
            }
            Role::Listed | Role::Program => {}
        }
    }
    Ok(checks)
}

/// The patterns of `test-skip` that match none of a staged tree's files.
pub fn idle_patterns(skip: &[String], staged: &Tree) -> Result<Vec<String>> {
    let mut idle = Pattern::all(skip)?;
    idle.retain(|pattern| {
        !staged
            .keys()
            .any(|name| is_skipped(std::slice::from_ref(pattern), name))
    });
    Ok(idle.into_iter().map(|pattern| pattern.written).collect())
}

/// A pattern may give a file's path in the prefix or in `site-packages/`, its name, or the name of its
/// module or of a package above that.
fn is_skipped(patterns: &[Pattern], staged: &str) -> bool {
    let from_site = path::below(staged, SITE).unwrap_or(staged);
    let module = path::join(path::parent(from_site), stem(from_site));
    let dotted = path::ancestors(&module).map(|name| name.replace('/', "."));

    let names: Vec<String> = [staged, from_site, path::name(staged), &module]
        .map(String::from)
        .into_iter()
        .chain(dotted)
        .collect();
    patterns
        .iter()
        .any(|pattern| names.iter().any(|name| pattern.matches(name)))
}

fn stem(file: &str) -> &str {
    path::name(file).split('.').next().unwrap_or("")
}

impl Package<'_> {
    /// As [`Checks`] has it.
    fn stored_name(&self, installed: &str) -> String {
        match self.format {
            Format::Wheel => installed.into(),
            _ => regex!(r"^(lib/python[^/]*|Lib)/site-packages/")
                .replace(installed, "site-packages/")
                .into(),
        }
    }

    /// As the recipe's patterns know it.
    fn staged_name(&self, installed: &str) -> String {
        match self.format {
            Format::Wheel => self
                .extras
                .prefix_path(installed)
                .unwrap_or_else(|| self.in_prefix(installed).into()),
            _ => self.stored_name(self.in_prefix(installed)),
        }
    }

    /// As the test's `libraries` has it.
    fn in_prefix<'n>(&self, installed: &'n str) -> &'n str {
        let root = match (self.format, self.platform.os) {
            (Format::Wheel, _) => self.extras.root.as_deref(),
            (_, Os::Windows) => Some("Library"),
            _ => None,
        };
        root.and_then(|root| path::below(installed, root))
            .unwrap_or(installed)
    }

    fn role(&self, name: &str, binary: &Binary, test: &Test) -> Option<Role> {
        if test
            .libraries
            .iter()
            .any(|listed| listed == self.in_prefix(name))
        {
            return Some(Role::Listed);
        }
        // A stub is only for linking against.
        let is_stub = binary::is_in_stubs(name) || libraries::is_driver(path::name(name));
        match binary.kind {
            Kind::Program => return Some(Role::Program),
            Kind::Library if !is_stub => {}
            _ => return None,
        }

        let is_in_site = path::below(&self.staged_name(name), SITE).is_some();
        let has_module_name =
            Abi::of_module(name).is_some() || name.ends_with(".abi3.so") || name.ends_with(".pyd");
        let module = if stem(name) == "__init__" {
            path::name(path::parent(name))
        } else {
            stem(name)
        };
        let has_own_entry =
            binary.python_names.iter().any(|own| own == module) && name.ends_with(".so");
        // Only for ELF do we know the symbols.
        let is_for_python = binary.python_module || binary.uses_python || binary.dynamic.is_none();

        Some(match (has_module_name, is_in_site) {
            (true, _) if !is_for_python => Role::FalseModule,
            (true, true) => Role::Module,
            (true, false) => Role::LooseModule,
            (false, true) if has_own_entry && self.has_abi => Role::Module,
            (false, true)
                if binary.python_module && !has_own_entry && !module.starts_with("lib") =>
            {
                Role::FalseModule
            }
            (false, _) => Role::Plugin,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_is_skipped_under_any_name_that_people_give_it() {
        let module = "site-packages/foo/_optional.cpython-311-x86_64-linux-gnu.so";
        let skips = |pattern: &str| is_skipped(&Pattern::all(&[pattern.into()]).unwrap(), module);

        for pattern in [
            "foo/_optional*",
            "site-packages/foo",
            "_optional*",
            "foo._optional",
            "foo/_optional",
            "foo.*",
        ] {
            assert!(skips(pattern), "{pattern}");
        }
        assert!(is_skipped(
            &Pattern::all(&["foo.tests".into()]).unwrap(),
            "site-packages/foo/tests/_a.so"
        ));
        assert!(!skips("foo/_other*") && !skips("foo._option"));
    }
}
