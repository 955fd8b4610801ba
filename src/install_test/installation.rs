//! Where an installer has put a package.

use std::path::PathBuf;

use crate::base::tree::{SITE_PACKAGES, path};

pub struct Installation {
    pub installer: Installer,
    /// The folder that holds all that was installed.
    pub root: PathBuf,
    pub site_packages: PathBuf,
    /// The package's own prefix comes first, and then those of its siblings.
    pub prefixes: Vec<PathBuf>,
    /// The folders for PATH.
    pub bins: Vec<PathBuf>,
    pub python: Python,
    /// The variable that points programs at `root`.
    pub root_variable: &'static str,
    /// What the install had to leave out.
    pub gap: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Installer {
    Pip,
    Conda,
}

/// The target's Python, with the package on its path.
pub enum Python {
    At(PathBuf),
    NotNeeded,
    /// It was wanted, and could not be had.
    Unavailable,
}

impl Python {
    pub fn path(&self) -> Option<&PathBuf> {
        match self {
            Self::At(path) => Some(path),
            Self::NotNeeded | Self::Unavailable => None,
        }
    }
}

impl Installation {
    /// The package's own prefix.
    pub fn prefix(&self) -> &PathBuf {
        &self.prefixes[0]
    }

    /// A file of the manifest's `checks`.
    pub fn locate(&self, file: &str) -> PathBuf {
        match (self.installer, path::below(file, SITE_PACKAGES)) {
            (Installer::Pip, _) => self.site_packages.join(file),
            (Installer::Conda, Some(module)) => self.site_packages.join(module),
            (Installer::Conda, None) => self.root.join(file),
        }
    }
}
