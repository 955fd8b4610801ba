//! A recipe's `[target.NAME]` tables, laid over the built-in targets.

use super::Recipe;
use super::keys::{TargetKeys, Toolchain};
use crate::base::error::{Problem, Result};
use crate::base::list::{distinct, suggest};
use crate::model::manylinux;
use crate::model::platform::Os;
use crate::model::target::Target;
use crate::model::version::Dotted;

const GROUPS: [&str; 4] = ["linux", "macos", "windows", "jetpack"];

/// How packages get built for a target.
pub type Builder = TargetKeys;

/// The names that a target answers to, from the least specific.
pub fn selectors(target: &Target) -> Vec<String> {
    let system = target
        .platform
        .into_iter()
        .flat_map(|platform| [platform.os.to_string(), platform.to_string()]);
    let jetpack = target
        .jetpack
        .iter()
        .flat_map(|version| ["jetpack".into(), format!("jetpack{}", version.major())]);
    distinct(
        system
            .chain(jetpack)
            .chain([target.base.clone(), target.name.clone()]),
    )
}

impl Recipe {
    fn target_names(&self) -> Vec<String> {
        self.targets
            .keys()
            .cloned()
            .chain(Target::builtin_names())
            .collect()
    }

    pub(super) fn check_selector(&self, name: &str) -> Result<()> {
        if GROUPS.contains(&name) {
            Ok(())
        } else {
            self.target(name).map(drop)
        }
    }

    /// Whether a package's `targets` take in this target.
    pub fn selects(names: &[String], target: &Target) -> bool {
        names.is_empty()
            || selectors(target)
                .iter()
                .any(|selector| names.contains(selector))
    }

    pub fn builder(&self, target: &Target) -> Builder {
        let keys = self.targets.get(&target.name).cloned().unwrap_or_default();
        let path = |written: Option<String>| {
            written.map(|written| crate::base::disk::text(&self.path(&written)))
        };
        let program = |name: Option<String>| {
            if name.as_ref().is_some_and(|name| name.contains('/')) {
                path(name)
            } else {
                name
            }
        };
        let Toolchain {
            triple,
            cc,
            cxx,
            sysroot,
            cuda_home,
        } = keys.toolchain.clone();
        let toolchain = Toolchain {
            triple: program(triple),
            cc: program(cc),
            cxx: program(cxx),
            sysroot: path(sysroot),
            cuda_home: path(cuda_home),
        };
        Builder { toolchain, ..keys }
    }

    pub fn target(&self, name: &str) -> Result<Target> {
        let Some(keys) = self.targets.get(name) else {
            let names = self.target_names();
            return Target::builtin(name)
                .map_err(|problem| problem.help(suggest(name, names.iter().map(String::as_str))));
        };
        let node = self.root.near("target").near(name);
        if !regex!(r"^[A-Za-z0-9][\w.-]*$").is_match(name)
            || ["simple", "channel", "logs"].contains(&name)
        {
            return Err(problem!("`{name}` cannot name a target's folder")
                .help("pick another name")
                .at(node.place()));
        }
        let mut target = Target::builtin(keys.base.as_deref().unwrap_or(name)).map_err(
            |problem| match keys.base {
                Some(_) => problem.at(node.near("base").place()),
                None => problem!("the target `{name}` has no `base`")
                    .help("add one, such as base = \"linux-x86_64\"")
                    .at(node.place()),
            },
        )?;
        let stock = target.clone();
        let dotted = |key: &str| {
            node.get(key)
                .map(|value| value.read::<Dotted>().map_err(value.blame()))
                .transpose()
        };
        target.name = name.into();
        target.glibc = dotted("glibc")?.or(target.glibc);
        let beside = || manylinux::glibcxx_beside(stock.platform?.arch, target.glibc.as_ref()?);
        target.glibcxx = dotted("glibcxx")?.or(stock.glibcxx.clone()).or_else(beside);
        target.macos = dotted("macos")?;
        target.cuda = dotted("cuda")?.or(target.cuda);
        target.driver = dotted("driver")?;
        if let Some(gpus) = node.get("gpus") {
            target.gpus = distinct(gpus.read::<Vec<_>>()?);
            target.gpus.sort();
        }
        if let Some(python) = node.get("python") {
            target.python = python.read()?;
        }
        target.label = target.default_label();
        // A JetPack's label promises all its boards.
        if target.jetpack.is_some() && target.gpus != stock.gpus {
            let boards: String = target
                .gpus
                .iter()
                .map(|gpu| format!(".sm{}", gpu.0))
                .collect();
            target.label = target.label.map(|label| label + &boards);
        }
        target.label = keys.label.clone().or(target.label);
        let wrong = [
            (
                "label",
                keys.label.as_ref().is_some_and(|label| {
                    !regex!(r"^[a-z][a-z0-9]*(\.[a-z0-9]+)*$").is_match(label)
                }),
                "takes small letters and digits, with dots between them, and starts with a letter",
            ),
            (
                "glibc",
                keys.glibc.is_some() && target.os() != Some(Os::Linux),
                "is for Linux targets",
            ),
            (
                "macos",
                keys.macos.is_some() && target.os() != Some(Os::Macos),
                "is for macOS targets",
            ),
            (
                "cuda",
                keys.cuda.is_some() && target.platform.is_none(),
                "needs a base with a platform",
            ),
        ];
        Problem::all(
            wrong
                .iter()
                .filter(|check| check.1)
                .map(|(key, _, why)| problem!("`{key}` {why}").at(node.near(key).place())),
        )?;
        Ok(target)
    }
}
