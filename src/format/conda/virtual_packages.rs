//! A target's system, as the virtual packages that conda packages depend on.

use rattler_conda_types::MatchSpec;

use crate::model::platform::Os;
use crate::model::requirement::admits;
use crate::model::tag;
use crate::model::target::Target;
use crate::model::version::Dotted;

/// A target that does not fix its system is taken to be a current machine.
const CURRENT_LINUX: &str = "6.12";
const CURRENT_WINDOWS: &str = "10.0.26100";

#[derive(Debug, PartialEq)]
pub enum VirtualPackage {
    Unix,
    Linux(Dotted),
    Glibc(Dotted),
    Osx(Dotted),
    Win(Dotted),
    /// The oldest processor of its family, since a target promises no more.
    Archspec(&'static str),
    /// The newest CUDA that the driver runs.
    Cuda(Dotted),
}

/// Whether a dependency names a virtual package, which no channel has.
pub fn is_virtual(name: &str) -> bool {
    name.starts_with("__")
}

/// All that a target has. The target `any` has none that we could name.
pub fn of_target(target: &Target) -> Vec<VirtualPackage> {
    let Some(platform) = target.platform else {
        return Vec::new();
    };

    let mut packages = match platform.os {
        Os::Linux => vec![
            VirtualPackage::Unix,
            VirtualPackage::Linux(target.kernel().unwrap_or(Dotted::known(CURRENT_LINUX))),
            VirtualPackage::Glibc(tag::glibc_or_current(target)),
        ],
        Os::Macos => vec![
            VirtualPackage::Unix,
            VirtualPackage::Osx(tag::macos_or_current(target)),
        ],
        Os::Windows => vec![VirtualPackage::Win(Dotted::known(CURRENT_WINDOWS))],
    };
    packages.push(VirtualPackage::Archspec(platform.arch_name()));
    packages.extend(target.driver_cuda().cloned().map(VirtualPackage::Cuda));
    packages
}

impl VirtualPackage {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Unix => "__unix",
            Self::Linux(_) => "__linux",
            Self::Glibc(_) => "__glibc",
            Self::Osx(_) => "__osx",
            Self::Win(_) => "__win",
            Self::Archspec(_) => "__archspec",
            Self::Cuda(_) => "__cuda",
        }
    }

    /// Its version. For `__archspec`, whose version is always 1, it is the build string.
    pub fn value(&self) -> String {
        match self {
            Self::Unix => "0".into(),
            Self::Archspec(processor) => (*processor).into(),
            Self::Linux(version)
            | Self::Glibc(version)
            | Self::Osx(version)
            | Self::Win(version)
            | Self::Cuda(version) => version.to_string(),
        }
    }

    pub fn meets(&self, spec: &MatchSpec) -> bool {
        match self {
            Self::Archspec(processor) => admits(spec, "1", Some(processor)),
            _ => admits(spec, &self.value(), Some("0")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::requirement::match_spec;

    fn has(target: &str, dependency: &str) -> bool {
        let (name, spec) = match_spec(dependency).unwrap();
        let packages = of_target(&Target::builtin(target).unwrap());
        packages
            .iter()
            .any(|package| package.name() == name && package.meets(&spec))
    }

    #[test]
    fn a_target_has_its_own_system_and_no_other() {
        assert!(has("macos-arm64", "__unix") && has("macos-arm64", "__osx >=14"));
        assert!(!has("macos-arm64", "__linux") && !has("macos-arm64", "__glibc"));
        assert!(has("windows-x86_64", "__win >=10") && !has("windows-x86_64", "__unix"));
    }

    #[test]
    fn a_jetpack_fixes_glibc_the_kernel_and_the_driver() {
        assert!(has("jetpack4", "__glibc >=2.17,<3.0.a0") && !has("jetpack4", "__glibc >=2.28"));
        assert!(!has("jetpack4", "__linux >=5"));
        assert!(has("jetpack6", "__cuda >=12") && !has("jetpack6", "__cuda >=13"));
        assert!(!has("linux-aarch64", "__cuda"));
    }

    #[test]
    fn a_target_promises_no_newer_processor() {
        assert!(has("linux-x86_64", "__archspec 1.* x86_64"));
        assert!(!has("linux-x86_64", "__archspec 1.* x86_64_v3"));
    }
}
