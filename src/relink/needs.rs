//! Who supplies each library that a package's binaries need.

use std::collections::BTreeMap;

use crate::base::tree::path::{self, Pattern};
use crate::format::binary::loader::LibraryProviders;
use crate::format::binary::{self, Binary, Kind};
use crate::model::libraries;
use crate::model::platform::Os;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Supplier {
    /// The package itself.
    Package {
        path: String,
    },
    Dependency {
        package: String,
        path: String,
    },
    /// Every machine with the operating system.
    System,
    /// The user's machine, as the recipe's `external` says.
    External,
    Nothing,
}

#[derive(Clone)]
pub struct Needed {
    pub library: String,
    pub supplier: Supplier,
    pub needed_by: Vec<String>,
}

/// A library that is installed, where a program's RPATH does not lead.
pub struct Unreached {
    pub program: String,
    pub library: String,
}

#[derive(Default)]
pub struct Needs {
    pub libraries: Vec<Needed>,
    pub unreached: Vec<Unreached>,
}

impl Needs {
    /// Of the first package of `providers`.
    pub fn resolve(providers: &LibraryProviders, external: &[Pattern]) -> Self {
        let mut users: BTreeMap<(String, Supplier), Vec<String>> = BTreeMap::new();
        let mut unreached = Vec::new();

        for (name, binary) in binary::all(&providers.packages[0].tree) {
            let Some(platform) = binary.platforms.first() else {
                continue;
            };

            for library in &binary.needed {
                let request = Request {
                    providers,
                    name,
                    binary,
                    os: platform.os,
                    library,
                };
                let supplier = request.supplier(external);

                if binary.kind == Kind::Program
                    && supplier.path().is_some()
                    && !request.is_reached()
                {
                    unreached.push(Unreached {
                        program: name.into(),
                        library: library.clone(),
                    });
                }
                users
                    .entry((library.clone(), supplier))
                    .or_default()
                    .push(name.into());
            }
        }

        let libraries = users
            .into_iter()
            .map(|((library, supplier), needed_by)| Needed {
                library,
                supplier,
                needed_by,
            });

        Self {
            libraries: libraries.collect(),
            unreached,
        }
    }

    pub fn has_unsupplied(&self) -> bool {
        unsupplied(&self.libraries).next().is_some()
    }
}

pub fn unsupplied(needs: &[Needed]) -> impl Iterator<Item = &Needed> {
    needs
        .iter()
        .filter(|needed| needed.supplier == Supplier::Nothing)
}

impl Supplier {
    /// Where the library is installed, if a package holds it.
    pub fn path(&self) -> Option<&str> {
        match self {
            Supplier::Package { path } | Supplier::Dependency { path, .. } => Some(path),
            _ => None,
        }
    }
}

/// One binary asks the loader for one library.
struct Request<'a> {
    providers: &'a LibraryProviders<'a>,
    name: &'a str,
    binary: &'a Binary,
    os: Os,
    library: &'a str,
}

impl Request<'_> {
    fn supplier(&self, external: &[Pattern]) -> Supplier {
        let in_package = self.supplying_package();

        // A copy of a system library counts only where an RPATH makes the loader prefer it.
        if libraries::is_system(self.os, self.library) {
            return match in_package {
                Some(supplier) if self.os == Os::Linux && self.is_reached() => supplier,
                _ => Supplier::System,
            };
        }

        match in_package {
            Some(supplier) => supplier,
            None if external.iter().any(|pattern| self.matches(pattern)) => Supplier::External,
            None => Supplier::Nothing,
        }
    }

    fn supplying_package(&self) -> Option<Supplier> {
        let found = self
            .providers
            .nearest(self.name, self.binary, self.library)?;
        let path = found.path.into();

        if std::ptr::eq(found.package, self.providers.packages[0]) {
            Some(Supplier::Package { path })
        } else {
            let package = found.package.name.clone();
            Some(Supplier::Dependency { package, path })
        }
    }

    /// Windows has no RPATH. There, the generated Python names the folders.
    fn is_reached(&self) -> bool {
        self.os == Os::Windows
            || self
                .providers
                .reaches(self.name, &self.binary.rpath, self.library)
    }

    fn matches(&self, pattern: &Pattern) -> bool {
        pattern.matches(path::name(self.library))
            || (self.os == Os::Windows && pattern.written.eq_ignore_ascii_case(self.library))
    }
}
