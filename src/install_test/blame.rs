//! Whose fault it is that something did not load: this machine's, or the package's.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::fmt::Display;
use std::path::Path;

use super::loader_output::{missing_libraries, missing_versions, undefined_symbols};
use super::trial::Trial;
use crate::base::error::Result;
use crate::base::list::{distinct, list};
use crate::base::tree::{Tree, path};
use crate::format::binary;
use crate::model::libraries;
use crate::model::manifest::Artifact;
use crate::model::target::Target;

pub enum Cause {
    /// This machine lacks what the target's will have. It holds the gap, in words.
    Machine(String),
    /// A library that is installed, and that nothing has led the loader to.
    Unreached(String),
    /// A library that nothing supplies.
    Missing(String),
    UndefinedSymbol,
    Other,
}

pub struct Blame<'a> {
    target: &'a Target,
    /// The folder that holds all that was installed.
    root: &'a Path,
    /// What the recipe declares `external`, for the package and its siblings.
    declared: Vec<&'a String>,
    /// These two are slow to find, and most tests need neither.
    installed: OnceCell<Tree>,
    exported: OnceCell<HashSet<String>>,
}

impl<'a> Blame<'a> {
    pub fn new(trial: &'a Trial, root: &'a Path) -> Self {
        let mut declared: Vec<&String> = trial.checks.declared.iter().collect();
        for sibling in trial.siblings() {
            match &sibling.test.checks {
                Some(checks) => declared.extend(&checks.declared),
                None => declared.extend(&sibling.test.external),
            }
        }

        Self {
            target: &trial.target,
            root,
            declared,
            installed: OnceCell::new(),
            exported: OnceCell::new(),
        }
    }

    /// Reads what a loader said. The package's own faults come first, so that the machine's hide
    /// none.
    pub fn cause(&self, output: &str) -> Result<Cause> {
        let (of_machine, of_package): (Vec<&str>, Vec<&str>) = missing_libraries(output)
            .into_iter()
            .partition(|library| self.machine_supplies(library));

        for library in &of_package {
            if !self.is_installed(library)? {
                return Ok(Cause::Missing(library.to_string()));
            }
        }
        if let Some(library) = of_package.first() {
            return Ok(Cause::Unreached(library.to_string()));
        }

        if !of_machine.is_empty() {
            return Ok(Cause::Machine(machine_lacks(list(of_machine))));
        }
        if let Some(gap) = outdated_library(output, |library| self.machine_supplies(library)) {
            return Ok(Cause::Machine(gap));
        }

        if undefined_symbols(output).is_empty() {
            Ok(Cause::Other)
        } else {
            Ok(Cause::UndefinedSymbol)
        }
    }

    /// Whether every machine of the target has a library, or has to get it by itself.
    pub fn machine_supplies(&self, library: &str) -> bool {
        let is_declared = self
            .declared
            .iter()
            .any(|declared| is_same_library(declared, library));

        is_declared
            || libraries::is_driver(library)
            || libraries::is_system(self.target.platform_or_host().os, library)
            || (self.target.jetpack.is_some() && libraries::is_jetpack(library))
    }

    /// Whether the install has brought a library, through any dependency however indirect.
    pub fn is_installed(&self, library: &str) -> Result<bool> {
        let tree = self.installed()?;
        let is_binary = |name: &str| {
            let real = tree.follow(name).unwrap_or_default();
            tree.file(&real)
                .is_some_and(|file| binary::of(&real, file).is_some())
        };

        Ok(tree.keys().any(|name| {
            is_same_library(name, library) && !binary::is_in_stubs(name) && is_binary(name)
        }))
    }

    /// Whether a Python module lies anywhere in the install, as one does that a package puts on
    /// the path itself. The copies that pip carries do not count.
    pub fn holds_module(&self, module: &str) -> Result<bool> {
        let ending = format!("/{module}/__init__.py");
        let mut names = self.installed()?.keys();

        Ok(names.any(|name| name.ends_with(&ending) && !name.contains("/pip/")))
    }

    /// Whether any installed program or library could be the host that a symbol comes from.
    pub fn is_exported(&self, symbol: &str) -> Result<bool> {
        if let Some(exported) = self.exported.get() {
            return Ok(exported.contains(symbol));
        }

        let exported = exported_symbols(self.installed()?)?;
        Ok(self.exported.get_or_init(|| exported).contains(symbol))
    }

    fn installed(&self) -> Result<&Tree> {
        if let Some(tree) = self.installed.get() {
            return Ok(tree);
        }

        let tree = Tree::scan(self.root, &|path, _, _| path.ends_with("__pycache__"))?;
        Ok(self.installed.get_or_init(|| tree))
    }
}

/// What a failed command says that this machine lacks, if the packages are known to need it of the
/// machine. Many programs warn of a missing driver and go on, so a mention alone is no excuse.
pub fn lacked_by_machine(files: &[&Artifact], output: &str) -> Option<String> {
    let missing = missing_libraries(output);
    let is_missing = |library: &&String| missing.iter().any(|name| is_same_library(name, library));

    let external = files.iter().flat_map(|file| &file.test.external);
    let lacked = distinct(external.filter(is_missing));
    if !lacked.is_empty() {
        return Some(machine_lacks(list(lacked)));
    }

    outdated_library(output, |_| false)
}

/// The gap, if this machine's glibc or libstdc++ is too old, or another library that it supplies.
fn outdated_library(output: &str, machine_supplies: impl Fn(&str) -> bool) -> Option<String> {
    let missing = missing_versions(output)
        .find(|missing| missing.is_of_runtime() || machine_supplies(missing.library))?;

    Some(machine_lacks(missing.version))
}

fn machine_lacks(what: impl Display) -> String {
    format!("this machine lacks {what}")
}

fn is_same_library(one: &str, other: &str) -> bool {
    path::name(one) == path::name(other)
}

fn exported_symbols(tree: &Tree) -> Result<HashSet<String>> {
    let mut symbols = HashSet::new();

    for (name, file) in tree.files() {
        if binary::of(name, file).is_some_and(|binary| binary.dynamic.is_some()) {
            symbols.extend(binary::elf::exported_symbols(&file.blob)?);
        }
    }
    Ok(symbols)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_library_is_the_machines_fault_only_if_the_machine_supplies_it() {
        let glibc = "/lib/libc.so.6: version `GLIBC_2.38' not found";
        let other = "/lib/libfoo.so.1: version `FOO_2' not found";

        let gap = outdated_library(glibc, |_| false);

        assert_eq!(gap.unwrap(), "this machine lacks GLIBC_2.38");
        assert!(outdated_library(other, |library| library == "libfoo.so.1").is_some());
        assert!(outdated_library(other, |_| false).is_none());
    }

    #[test]
    fn the_mention_of_a_missing_driver_excuses_no_command() {
        let output = "libcuda.so.1: cannot open shared object file\nassertion failed";

        assert_eq!(lacked_by_machine(&[], output), None);
    }
}
