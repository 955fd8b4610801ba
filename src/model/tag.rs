//! Wheel file names, and the tags that an installer on a target accepts.

use std::fmt;
use std::str::FromStr;

use crate::base::error::{Problem, Result};
use crate::model::manylinux;
use crate::model::platform::{Arch, Os};
use crate::model::target::Target;
use crate::model::version::Dotted;

/// Which Pythons can load a package's modules.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Abi {
    #[default]
    None,
    /// The stable ABI, from this version on.
    Stable(Dotted),
    /// One version, with its flags: `m` before 3.8, `t` when free-threaded.
    Exact(Dotted, String),
}

impl Abi {
    pub fn exact(python: &Dotted) -> Self {
        Abi::Exact(
            python.clone(),
            if python.minor() < 8 { "m" } else { "" }.into(),
        )
    }

    /// The version that an extension module's file name states.
    pub fn of_module(name: &str) -> Option<Self> {
        let found =
            regex!(r"\.(?:cpython-|cp)3(\d+)([mt]?)(?:-[\w-]+)?\.(so|pyd)$").captures(name)?;
        let python = Dotted::new(3, found[1].parse().ok()?);
        Some(if found[2].is_empty() {
            Self::exact(&python)
        } else {
            Abi::Exact(python, found[2].into())
        })
    }

    pub fn python(&self) -> Option<&Dotted> {
        match self {
            Abi::None => None,
            Abi::Stable(python) | Abi::Exact(python, _) => Some(python),
        }
    }
}

/// The first two parts of a wheel's tag.
impl fmt::Display for Abi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Abi::None => f.write_str("py3-none"),
            Abi::Stable(python) => write!(f, "cp{}-abi3", python.compact()),
            Abi::Exact(python, flags) => write!(f, "cp{0}-cp{0}{flags}", python.compact()),
        }
    }
}

#[derive(Clone, Debug)]
pub struct WheelName {
    pub name: String,
    pub version: pep440_rs::Version,
    pub build: Option<(u64, String)>,
    /// Every `python-abi-platform` that the name's compressed sets stand for.
    pub tags: Vec<String>,
}

impl FromStr for WheelName {
    type Err = Problem;

    fn from_str(file: &str) -> Result<Self> {
        let wrong = || problem!("`{file}` is not named like a wheel");
        let found = regex!(r"^([^-]+)-([^-]+)(?:-(\d+)([^-]*))?-([^-]+)-([^-]+)-([^-]+)\.whl$")
            .captures(file)
            .ok_or_else(wrong)?;
        let mut tags = Vec::new();
        for python in found[5].split('.') {
            for abi in found[6].split('.') {
                tags.extend(
                    found[7]
                        .split('.')
                        .map(|platform| format!("{python}-{abi}-{platform}").to_lowercase()),
                );
            }
        }
        Ok(Self {
            name: crate::model::name::normal_name(&found[1]),
            version: found[2].parse().map_err(|_| wrong())?,
            build: found
                .get(3)
                .map(|number| (number.as_str().parse().unwrap_or(u64::MAX), found[4].into())),
            tags,
        })
    }
}

/// A target without a floor is taken to be a current machine.
const CURRENT_GLIBC: u32 = 41;
const CURRENT_MACOS: u32 = 26;

pub fn glibc_or_current(target: &Target) -> Dotted {
    target
        .glibc
        .clone()
        .unwrap_or(Dotted::new(2, CURRENT_GLIBC))
}

pub fn macos_or_current(target: &Target) -> Dotted {
    target
        .macos
        .clone()
        .unwrap_or(Dotted::new(CURRENT_MACOS, 0))
}

/// The platform tags that a target accepts, best first.
pub fn platforms(target: &Target) -> Vec<String> {
    let Some(platform) = target.platform else {
        return Vec::new();
    };
    let arch = platform.arch_name();
    let mut tags = Vec::new();
    match platform.os {
        Os::Windows => tags.push("win_amd64".into()),
        Os::Linux => {
            for minor in (manylinux::oldest(platform.arch)..=glibc_or_current(target).minor()).rev()
            {
                tags.push(format!("manylinux_2_{minor}_{arch}"));
                let alias = [(17, "2014"), (12, "2010"), (5, "1")]
                    .into_iter()
                    .find(|alias| alias.0 == minor);
                tags.extend(alias.map(|(_, year)| format!("manylinux{year}_{arch}")));
            }
            tags.push(format!("linux_{arch}"));
        }
        Os::Macos => {
            let newest = macos_or_current(target);
            let last_of_ten = if newest.major() > 10 {
                16
            } else {
                newest.minor()
            };
            let modern = (11..=newest.major()).rev().map(|major| (major, 0));
            for (major, minor) in modern.chain((4..=last_of_ten).rev().map(|minor| (10, minor))) {
                let formats: &[&str] = match (platform.arch, major) {
                    (Arch::X86_64, _) => &[
                        "x86_64",
                        "intel",
                        "fat64",
                        "fat32",
                        "universal2",
                        "universal",
                    ],
                    (_, 10) => &["universal2"],
                    _ => &["arm64", "universal2"],
                };
                tags.extend(
                    formats
                        .iter()
                        .map(|format| format!("macosx_{major}_{minor}_{format}")),
                );
            }
        }
    }
    tags
}

/// The whole tags that CPython on a target accepts, best first.
pub fn accepted(target: &Target, python: &Dotted) -> Vec<String> {
    let own = format!("cp{}", python.compact());
    let older = || (0..python.minor()).rev();
    let generic: Vec<String> = [format!("py{}-none", python.compact()), "py3-none".into()]
        .into_iter()
        .chain(older().map(|minor| format!("py3{minor}-none")))
        .collect();
    let native = [
        Abi::exact(python).to_string(),
        format!("{own}-abi3"),
        format!("{own}-none"),
    ]
    .into_iter()
    .chain(
        older()
            .filter(|&minor| minor >= 2)
            .map(|minor| format!("cp3{minor}-abi3")),
    )
    .chain(generic.clone());
    let platforms = platforms(target);
    let mut tags = Vec::new();
    for start in native {
        tags.extend(
            platforms
                .iter()
                .map(|platform| format!("{start}-{platform}")),
        );
    }
    tags.extend(
        [format!("{own}-none")]
            .into_iter()
            .chain(generic)
            .map(|start| format!("{start}-any")),
    );
    tags
}
