//! A package's files on their way from source to format, and what is known of them.

use std::collections::BTreeMap;

use crate::base::digest::Sha256;
use crate::base::tree::{Tree, path};
use crate::model::fields::Fields;
use crate::model::platform::Os;
use crate::model::tag::Abi;
use crate::model::version::Dotted;

/// Stands in text files for the prefix that they were built in. Conda puts the real one in its place.
pub const PLACEHOLDER: &str = "/opt/l4trelease_prefix";

/// Where files were meant to be installed, and how they have moved since.
#[derive(Clone, Default)]
pub struct Origin {
    /// Prefixes that exist on users' machines too, such as `/usr`. A path below one is ours only if we hold it.
    pub shared: Vec<(String, String)>,
    /// Prefixes that are gone once the package is made. Each list pairs a prefix with its folder in the tree.
    pub gone: Vec<(String, String)>,
    /// The names of the binaries in which a source's conda package has conda replace its prefix.
    pub patched_by_conda: Vec<String>,
    pub moves: crate::model::moves::Moves,
}

impl Origin {
    /// Where an absolute path is in the tree now, if it is ours.
    pub fn place(&self, absolute: &str, tree: &Tree) -> Option<String> {
        let under = |(prefix, folder): &(String, String)| {
            let rest = absolute
                .strip_prefix(prefix.as_str())
                .filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
            Some(self.moves.apply(&path::resolve(folder, rest)?))
        };
        let built = regex!(r"^/.*/l4trelease_prefix_*(/.*|$)")
            .captures(absolute)
            .and_then(|found| path::resolve("", &found[1]));
        let held = || {
            self.shared
                .iter()
                .filter_map(under)
                .find(|new| tree.follow(new).is_some_and(|real| tree.has(&real)))
        };
        built
            .map(|old| self.moves.apply(&old))
            .or_else(|| self.gone.iter().find_map(under))
            .or_else(held)
    }
}

/// What a Python project's own wheel said, which ours says again.
#[derive(Clone, Default)]
pub struct Inherited {
    pub fields: Fields,
    pub description: String,
    /// Group, name and object.
    pub entry_points: Vec<(String, String, String)>,
    /// The Python and ABI parts of its tag, where it had an ABI.
    pub abi: Abi,
}

#[derive(Clone, Default)]
pub struct StagedPackage {
    pub tree: Tree,
    pub origin: Origin,
    pub licenses: Tree,
    pub inherited: Inherited,
    pub abi: Abi,
    /// Files in which conda replaces a prefix: the prefix, and whether the file is a binary.
    pub placeholders: BTreeMap<String, (String, bool)>,
    /// Conda specs that the run exports of its build-depends add.
    pub exported: Vec<String>,
    /// The cache key of the build that made it.
    pub build: Option<Sha256>,
    /// Bytes of GPU code that were dropped.
    pub slimmed: u64,
}

/// Whether the loader and the linker are usually pointed at this folder of a prefix.
pub fn is_library_folder(folder: &str) -> bool {
    regex!(r"^(usr/(local/)?)?(lib(64)?(/[\w]+-linux-gnu)?|bin)$|^$").is_match(folder)
}

/// A placeholder in a binary is at least this long. Conda cannot make a path in a binary longer, and does not check.
pub const SHORTEST_BINARY_PLACEHOLDER: usize = 240;

/// A prefix made as long as conda-build's, so that conda can write any real one over it in a binary.
pub fn padded(prefix: &str) -> String {
    format!(
        "{prefix}{}",
        "_".repeat(255usize.saturating_sub(prefix.len()))
    )
}

/// Where conda puts modules. For a package that fits any Python, the version is only a stand-in of the right depth.
pub fn conda_site(os: Option<Os>, python: Option<&Dotted>) -> String {
    match os {
        Some(Os::Windows) => "Lib/site-packages".into(),
        _ => format!(
            "lib/python{}/site-packages",
            python.map_or("3".into(), Dotted::to_string)
        ),
    }
}
