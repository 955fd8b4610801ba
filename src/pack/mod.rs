//! Writes one laid-out, relocated and audited package, and describes it for the manifest.

pub mod about;
pub mod conda;
pub mod index;
mod loader;
mod reuse;
pub mod wheel;

use std::path::{Path, PathBuf};

use crate::audit;
use crate::audit::checks::{self, Scope};
use crate::audit::needs::{Needed, Supplier};
use crate::audit::tag::Floor;
use crate::base::error::Result;
use crate::base::secret::Redacted;
use crate::base::tree::path;
use crate::format::binary;
use crate::format::binary::loader::Installed;
use crate::format::extras::Extras;
use crate::model::format::Format;
use crate::model::libraries;
use crate::model::manifest::{Artifact, Test};
use crate::model::staged::StagedPackage;
use crate::plan::Node;

/// Everything that goes into a package.
pub struct Contents<'a> {
    pub node: &'a Node,
    pub staged: &'a StagedPackage,
    pub about: &'a about::About,
    pub laid: &'a Installed,
    pub needs: &'a [Needed],
    /// `None` where the package is for every platform.
    pub floor: Option<Floor>,
    /// The siblings that it depends on, laid out in the same format.
    pub siblings: &'a [Installed],
}

pub struct Folders<'a> {
    /// Where an earlier run may have left the same package.
    pub finished: &'a Path,
    /// Where a new one is written.
    pub partial: &'a Path,
}

pub struct Made {
    pub artifact: Artifact,
    pub path: PathBuf,
}

impl Contents<'_> {
    /// What both formats record for `inspect` and for the indexes.
    fn extras(&self) -> Extras {
        let supplied = self
            .needs
            .iter()
            .filter_map(|needed| match &needed.supplier {
                Supplier::Dependency { package, .. } => {
                    Some((needed.library.clone(), Some(package.clone())))
                }
                Supplier::External => Some((needed.library.clone(), None)),
                _ => None,
            });
        Extras {
            label: self.node.target.label.clone(),
            shared: self.node.target.platform.is_none(),
            supplied: supplied.collect(),
            ..Extras::default()
        }
    }

    /// Completes a test that has its `libraries`.
    fn with_checks(&self, test: Test, format: Format, extras: &Extras) -> Result<Test> {
        let keys = &self.node.keys;
        let package = checks::Package {
            tree: &self.laid.tree,
            format,
            extras,
            platform: self.node.target.platform_or_host(),
            has_abi: self.staged.abi.python().is_some(),
        };
        let checks = checks::of(
            &package,
            &test,
            &Scope {
                only_listed: keys.load.is_some(),
                skip: &keys.test_skip,
            },
        )?;
        Ok(Test {
            checks: Some(checks),
            ..test
        })
    }

    /// What all formats say alike.
    fn artifact(&self, format: Format, file: String, written: &reuse::Written) -> Artifact {
        let (node, tree) = (self.node, &self.staged.tree);
        let gpus = audit::gpu::summary(
            &binary::all(tree)
                .map(|(_, binary)| binary)
                .filter(|binary| !binary.gpu.is_empty())
                .collect::<Vec<_>>(),
        );
        let gpus = gpus.map_or(Vec::new(), |code| {
            if node.target.gpus.is_empty() {
                code.gpus
            } else {
                node.target.gpus.clone()
            }
        });
        let holds_toolkit = node.is_toolkit()
            || binary::all(tree).any(|(name, _)| libraries::is_toolkit(path::name(name)));
        let external = self
            .needs
            .iter()
            .filter(|needed| matches!(needed.supplier, Supplier::External | Supplier::Nothing));
        let [commands, gpu_commands] = [&node.keys.test, &node.keys.gpu_test].map(|commands| {
            commands
                .iter()
                .map(|command| Redacted::text(command))
                .collect::<Vec<_>>()
        });
        let without_login = commands
            .iter()
            .chain(&gpu_commands)
            .filter(|command| !command.is_restorable());

        Artifact {
            file,
            sha256: written.sha256,
            size: written.size,
            package: node.name.clone(),
            name: node.wheel_name.clone(),
            version: node.wheel_version().to_string(),
            format,
            platform: String::new(),
            targets: vec![node.target.name.clone()],
            label: node.target.label.clone(),
            shared: node.target.platform.is_none(),
            depends: Vec::new(),
            siblings: self
                .siblings
                .iter()
                .map(|sibling| sibling.name.clone())
                .collect(),
            requires_python: self.about.requires_python.clone(),
            python: self.staged.abi.python().map(ToString::to_string),
            summary: self.about.summary.clone(),
            gpus: gpus.iter().map(ToString::to_string).collect(),
            slimmed: self.staged.slimmed,
            needs_nvidia_license: holds_toolkit && !self.about.accepts_nvidia_license,
            record: None,
            test: Test {
                without_login: without_login.map(ToString::to_string).collect(),
                commands,
                gpu_commands,
                external: external.map(|needed| needed.library.clone()).collect(),
                ..Test::default()
            },
        }
    }
}
