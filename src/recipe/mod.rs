//! The recipe as it is written. `plan` turns it into values with no template or default left.

pub mod edit;
pub mod keys;
mod node;
mod read;
pub mod schema;
mod targets;
pub mod template;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use self::keys::{Ci, Document, Package, Pin, Release, TargetKeys};
use crate::base::disk;
use crate::base::error::{Problem, Result, Within};
use crate::base::secret::Redacted;
use crate::model::name::normal_name;
use crate::model::target::Target;

pub use node::Node;
pub use targets::Builder;

pub const FILE_NAME: &str = "l4trelease.toml";

pub struct Recipe {
    pub file: PathBuf,
    pub folder: PathBuf,
    pub root: Node,
    /// Its version and tag are still templates.
    pub release: Release,
    pub pins: BTreeMap<String, Pin>,
    pub ci: Ci,
    targets: BTreeMap<String, TargetKeys>,
}

impl Recipe {
    /// The recipe's file, given it or its folder.
    pub fn locate(given: &Path) -> PathBuf {
        let file = if given.is_dir() {
            given.join(FILE_NAME)
        } else {
            given.into()
        };
        file.strip_prefix(".").map_or(file.clone(), PathBuf::from)
    }

    pub fn load(given: &Path) -> Result<Self> {
        let file = Self::locate(given);
        if !file.is_file() {
            let help = "write one with `l4trelease init`, or name one with --recipe";
            return Err(problem!("there is no recipe at {}", file.display())
                .help(help)
                .usage());
        }
        let (text, _) = crate::base::text::decode(&fs_err::read(&file)?)
            .within(file.display())
            .map_err(Problem::usage)?;
        let root = Node::parse(&disk::text(&file), &text)?;
        let written: Document = root.read()?;
        let (version, tag) = (written.release.version, written.release.tag);
        if version.is_none() {
            let help = "start the recipe with:\n    [release]\n    version = \"1.0.0\"";
            return Err(problem!("the release has no `version`")
                .help(help)
                .at(root.near("release").place()));
        }
        if written.package.is_empty() {
            let help = "add:\n    [package.NAME]\n    source = { path = \"FOLDER\" }";
            return Err(problem!("the recipe has no package")
                .help(help)
                .at(root.place()));
        }
        // Outside the packages, and the version and tag, templates can read only the environment.
        let (mut shared, mut release) = (root.clone(), root.near("release").clone());
        for key in ["package", "release"] {
            shared.remove(key);
        }
        for key in ["version", "tag"] {
            release.remove(key);
        }
        let from_env = |text: &str| template::render(text, &|_| Ok(None));
        let shared = shared.rendered(&from_env)?;
        let release = release.rendered(&from_env)?;
        template::check_tokens(&shared, &[])?;
        template::check_tokens(&release, &["indexes", "channels"])?;

        let Document {
            pins, ci, target, ..
        } = shared.read()?;
        let release = Release {
            version,
            tag,
            ..release.read()?
        };
        let file = disk::absolute(&file);
        let recipe = Self {
            folder: disk::create_parent(&file)?.into(),
            file,
            root,
            release,
            pins,
            ci,
            targets: target,
        };
        recipe.check_names()?;
        Ok(recipe)
    }

    fn check_names(&self) -> Result<()> {
        for name in self.targets.keys() {
            self.target(name)?;
        }
        let mut seen = BTreeMap::new();
        for (name, node) in self.packages() {
            if !regex!(r"^[A-Za-z0-9]([A-Za-z0-9._-]{0,62}[A-Za-z0-9])?$").is_match(name) {
                let help = "use up to 64 ASCII letters and digits, with - _ or . between them";
                return Err(problem!("`{name}` is no name that both pip and conda take")
                    .help(help)
                    .at(node.place()));
            }
            if let Some(other) = seen.insert(normal_name(name), name) {
                return Err(problem!("to pip, `{name}` and `{other}` are one name")
                    .help("rename one")
                    .at(node.place()));
            }
            for (selector, node) in node.get("target").map_or(&[][..], Node::entries) {
                self.check_selector(selector).map_err(node.blame())?;
            }
            for selector in node.read::<Package>()?.targets {
                self.check_selector(&selector)
                    .map_err(node.near("targets").blame())?;
            }
        }
        Ok(())
    }

    /// The packages in the order in which they are written.
    pub fn packages(&self) -> &[(String, Node)] {
        self.root.near("package").entries()
    }

    /// A package's keys for one target, with its templates still in place.
    pub fn package_for(node: &Node, target: &Target) -> Node {
        let mut merged = node.clone();
        let overrides = merged.remove("target");
        let matching = targets::selectors(target)
            .into_iter()
            .filter_map(|name| overrides.as_ref()?.get(&name));
        matching.for_each(|over| merged.overlay(over));
        merged
    }

    /// A path as the recipe writes it, on any system.
    pub fn path(&self, written: &str) -> PathBuf {
        let exact = self.folder.join(written);
        if exact.exists() {
            exact
        } else {
            self.folder.join(written.replace('\\', "/"))
        }
    }

    /// The recipe's own channels, then conda-forge.
    pub fn channels(&self) -> Vec<Redacted> {
        let own = self.addresses(&self.release.channels);
        crate::base::list::distinct(own.into_iter().chain([Redacted::address("conda-forge")]))
    }

    pub fn indexes(&self) -> Vec<Redacted> {
        self.addresses(&self.release.indexes)
    }

    /// A folder is relative to the recipe. An address or a channel's name stays as it is.
    fn addresses(&self, written: &[String]) -> Vec<Redacted> {
        let address = |written: &String| match crate::base::net::file_url(&self.path(written)) {
            Ok(folder) if self.path(written).is_dir() => Redacted::address(folder.as_str()),
            _ => Redacted::address(written),
        };
        written.iter().map(address).collect()
    }
}
