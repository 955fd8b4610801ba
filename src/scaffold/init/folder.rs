//! The folder that `init` looks at.

use std::path::{Path, PathBuf};

use crate::base::disk;
use crate::scaffold::files::read_text;

pub struct Folder<'a> {
    path: &'a Path,
    /// The names in it that are not hidden, sorted.
    pub names: Vec<String>,
}

impl<'a> Folder<'a> {
    pub fn open(path: &'a Path) -> Self {
        let names = disk::children(path)
            .iter()
            .map(|child| disk::file_name(child))
            .filter(|name| !name.starts_with('.'))
            .collect();

        Self { path, names }
    }

    pub fn path(&self) -> &Path {
        self.path
    }

    pub fn name(&self) -> String {
        disk::file_name(self.path)
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    pub fn text(&self, name: &str) -> Option<String> {
        read_text(&self.join(name))
    }

    /// What a file named VERSION says.
    pub fn version_file(&self) -> Option<String> {
        Some(self.text("VERSION")?.trim().into())
    }

    pub fn licenses(&self) -> Vec<String> {
        let is_license = |name: &&String| {
            regex!(r"(?i)^(licen[cs]e|copying)([.-]\w+)*$").is_match(name)
                && self.join(name).is_file()
        };

        self.names.iter().filter(is_license).cloned().collect()
    }

    /// The build folders and the environments in it, hidden ones too.
    pub fn build_outputs(&self) -> Vec<String> {
        let signs = ["CMakeCache.txt", "pyvenv.cfg", "conda-meta"];
        let is_output = |child: &&PathBuf| signs.iter().any(|sign| child.join(sign).exists());

        disk::children(self.path)
            .iter()
            .filter(is_output)
            .map(|child| disk::file_name(child))
            .collect()
    }
}
