//! Whose fault it is that something did not load: this machine's, or the package's.

use std::cell::OnceCell;
use std::collections::HashSet;

use super::Trial;
use super::install::Site;
use crate::base::error::Result;
use crate::base::list::{distinct, list};
use crate::base::tree::{Tree, path};
use crate::format::binary;
use crate::model::libraries;
use crate::model::manifest::Artifact;

pub enum Cause {
    /// This machine lacks what the target's will have.
    Machine(String),
    /// The library is installed, and nothing has led the loader to it.
    Unreached(String),
    UndefinedSymbol,
    /// A library that nothing supplies.
    Missing(String),
    Other,
}

pub struct Blame<'a> {
    trial: &'a Trial<'a>,
    site: &'a Site,
    /// What the recipe declares `external`, for the package and its siblings.
    declared: Vec<&'a String>,
    installed: OnceCell<Tree>,
    exported: OnceCell<HashSet<String>>,
}

impl<'a> Blame<'a> {
    pub fn new(trial: &'a Trial, site: &'a Site) -> Self {
        let siblings = trial.files[1..].iter().map(|file| &file.test);
        let of_siblings = siblings.flat_map(|test| {
            test.checks
                .as_ref()
                .map_or(&test.external, |checks| &checks.declared)
        });
        let declared = trial.checks.declared.iter().chain(of_siblings).collect();
        Self {
            trial,
            site,
            declared,
            installed: OnceCell::new(),
            exported: OnceCell::new(),
        }
    }

    /// Whether every machine of the target has a library, or has to get it by itself.
    pub fn is_the_machines(&self, library: &str) -> bool {
        let target = &self.trial.target;
        self.declared
            .iter()
            .any(|declared| path::name(declared) == path::name(library))
            || libraries::is_driver(library)
            || libraries::is_system(target.platform_or_host().os, library)
            || (target.jetpack.is_some() && libraries::is_jetpack(library))
    }

    fn installed(&self) -> Result<&Tree> {
        if let Some(known) = self.installed.get() {
            return Ok(known);
        }
        let tree = Tree::scan(&self.site.root, &|path, _, _| path.ends_with("__pycache__"))?;
        Ok(self.installed.get_or_init(|| tree))
    }

    /// Whether the install has brought a library, through any dependency however indirect.
    pub fn is_installed(&self, library: &str) -> Result<bool> {
        let tree = self.installed()?;
        let has_name =
            |name: &&String| path::name(name) == path::name(library) && !binary::is_in_stubs(name);
        let is_binary = |name: &String| {
            let real = tree.follow(name).unwrap_or_default();
            tree.file(&real)
                .is_some_and(|file| binary::of(&real, file).is_some())
        };
        Ok(tree.keys().filter(has_name).any(is_binary))
    }

    /// Whether a Python module lies somewhere in the install, as one does that a package puts on the path itself.
    pub fn holds_module(&self, module: &str) -> Result<bool> {
        let marker = format!("/{module}/__init__.py");
        Ok(self
            .installed()?
            .keys()
            .any(|name| name.ends_with(&marker) && !name.contains("/pip/")))
    }

    /// Whether any installed program or library could be the host that a symbol comes from.
    pub fn is_exported(&self, symbol: &str) -> Result<bool> {
        if self.exported.get().is_none() {
            let tree = self.installed()?;
            let mut all = HashSet::new();
            for (name, _) in binary::all(tree).filter(|(_, binary)| binary.dynamic.is_some()) {
                all.extend(tree.file(name).map_or(Ok(Vec::new()), |file| {
                    binary::elf::exported_symbols(&file.blob)
                })?);
            }
            self.exported.get_or_init(|| all);
        }
        Ok(self.exported.get().is_some_and(|all| all.contains(symbol)))
    }

    /// Reads what a loader said. The package's own faults come first, so that the machine's hide none.
    pub fn cause(&self, said: &str) -> Result<Cause> {
        let (machines, own): (Vec<&str>, Vec<&str>) = missing_libraries(said)
            .into_iter()
            .partition(|library| self.is_the_machines(library));

        for library in &own {
            if !self.is_installed(library)? {
                return Ok(Cause::Missing(library.to_string()));
            }
        }
        if let Some(library) = own.first() {
            return Ok(Cause::Unreached(library.to_string()));
        }
        if !machines.is_empty() {
            return Ok(Cause::Machine(format!(
                "this machine lacks {}",
                list(machines)
            )));
        }

        let too_old = regex!(r"([^\s/:]+): version `([^']+)' not found").captures_iter(said);
        let is_systems = |version: &str| regex!("^(GLIBC|GLIBCXX|CXXABI)_").is_match(version);
        if let Some(found) = too_old
            .into_iter()
            .find(|found| is_systems(&found[2]) || self.is_the_machines(&found[1]))
        {
            return Ok(Cause::Machine(format!("this machine lacks {}", &found[2])));
        }
        Ok(if undefined_symbols(said).is_empty() {
            Cause::Other
        } else {
            Cause::UndefinedSymbol
        })
    }
}

/// What a failed command says that this machine lacks, if the packages are known to need it of the machine.
/// Many programs warn of a missing driver and go on, so a mention alone is no excuse.
pub fn lacked_by_machine(files: &[&Artifact], said: &str) -> Option<String> {
    let external = files.iter().flat_map(|file| &file.test.external);
    let missing = missing_libraries(said);
    let lacked = distinct(external.filter(|library| {
        missing
            .iter()
            .any(|name| path::name(name) == path::name(library))
    }));
    if !lacked.is_empty() {
        return Some(format!("this machine lacks {}", list(lacked)));
    }

    let too_old =
        regex!(r"version `((?:GLIBC|GLIBCXX|CXXABI)_[\w.]+)' not found").captures(said)?;
    Some(format!("this machine lacks {}", &too_old[1]))
}

fn missing_libraries(said: &str) -> Vec<&str> {
    let signs = regex!(
        r#"([^\s:'"]+): cannot open shared object|(\S+) => not found|Library not loaded: '?([^\s']+)"#
    );
    distinct(
        signs
            .captures_iter(said)
            .filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str())),
    )
}

pub fn undefined_symbols(said: &str) -> Vec<&str> {
    let found = regex!(r"undefined symbol: ([^\s,]+)").captures_iter(said);
    found
        .filter_map(|found| Some(found.get(1)?.as_str()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_loader_names_what_it_misses() {
        let said = "ImportError: liba.so.1: cannot open shared object file: No such file or directory\n\
            \tlibb.so => not found\n\
            undefined symbol: frob, version V1\t(./libc.so)";

        assert_eq!(missing_libraries(said), ["liba.so.1", "libb.so"]);
        assert_eq!(undefined_symbols(said), ["frob"]);
    }
}
