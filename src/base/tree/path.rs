//! Paths inside a tree: relative text with `/` between the parts. The root is the empty path.

use globset::{GlobBuilder, GlobMatcher};

use crate::base::error::Result;

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

pub fn name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub fn join(folder: &str, rest: &str) -> String {
    if folder.is_empty() || rest.is_empty() {
        format!("{folder}{rest}")
    } else {
        format!("{folder}/{rest}")
    }
}

/// The rest of a path that is the folder or lies in it.
pub fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder)?;
    if folder.is_empty() || rest.is_empty() {
        Some(rest)
    } else {
        rest.strip_prefix('/')
    }
}

/// The path, then each folder above it, without the root.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(parent(path))).take_while(|path| !path.is_empty())
}

fn parts(path: &str) -> impl Iterator<Item = &str> {
    path.split('/')
        .filter(|part| !part.is_empty() && *part != ".")
}

/// Follows `..` by the letter. `None` if that leaves the root.
pub fn resolve(folder: &str, relative: &str) -> Option<String> {
    let mut stack = Vec::new();
    for part in parts(folder).chain(parts(relative)) {
        match part {
            ".." => drop(stack.pop()?),
            _ => stack.push(part),
        }
    }
    Some(stack.join("/"))
}

/// The way from a folder to a path. It is empty for the folder itself.
pub fn relative(folder: &str, path: &str) -> String {
    let shared = parts(folder)
        .zip(parts(path))
        .take_while(|(a, b)| a == b)
        .count();
    parts(folder)
        .skip(shared)
        .map(|_| "..")
        .chain(parts(path).skip(shared))
        .collect::<Vec<_>>()
        .join("/")
}

/// A path that a user wrote for a place inside a package.
pub fn inside(written: &str) -> Result<String> {
    let path = resolve("", &written.replace('\\', "/")).filter(|_| !written.starts_with('/'));
    path.ok_or_else(|| {
        problem!("`{written}` leaves the package")
            .help("give a path from the package's root, without `..`")
    })
}

/// A glob in which `*` stays within a folder. One that matches a folder matches all that is in it.
pub struct Pattern {
    pub written: String,
    literal: String,
    glob: Option<GlobMatcher>,
}

impl Pattern {
    pub fn new(written: &str) -> Result<Self> {
        let literal = inside(written)?;
        let glob = literal
            .contains(['*', '?', '[', '{'])
            .then(|| GlobBuilder::new(&literal).literal_separator(true).build());
        let glob = glob
            .transpose()
            .map_err(|error| problem!("`{written}` is no valid pattern: {}", error.kind()))?;
        Ok(Self {
            written: written.into(),
            literal,
            glob: glob.map(|glob| glob.compile_matcher()),
        })
    }

    pub fn all(written: &[String]) -> Result<Vec<Self>> {
        written.iter().map(|pattern| Self::new(pattern)).collect()
    }

    /// The path, or the folder above it, that matches.
    pub fn find<'a>(&self, path: &'a str) -> Option<&'a str> {
        let exact = below(path, &self.literal).map(|_| &path[..self.literal.len()]);
        exact.or_else(|| {
            ancestors(path).find(|part| self.glob.as_ref().is_some_and(|glob| glob.is_match(part)))
        })
    }

    pub fn matches(&self, path: &str) -> bool {
        self.find(path).is_some()
    }

    pub fn is_glob(&self) -> bool {
        self.glob.is_some()
    }
}
