//! Environment markers, which are decided for a target and never for this machine.

use itertools::Itertools;
use pep508_rs::{ExtraName, MarkerTree};

use crate::model::platform::Platform;
use crate::model::target::{self, Target};
use crate::model::version::Dotted;

/// The generated Python runs from 3.6 on. No marker tells apart the versions past the last.
const PYTHON_MINORS: std::ops::RangeInclusive<u32> = 6..=20;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Marker(pub MarkerTree);

impl Marker {
    pub fn is_always_true(&self) -> bool {
        self.0.is_true()
    }

    /// Whether an installer on the target, asked for this extra, would find it true.
    pub fn holds(&self, target: &Target, python: &Dotted, extra: Option<&str>) -> bool {
        if self.is_always_true() {
            return true;
        }

        let extra: Option<ExtraName> = extra.and_then(|extra| extra.parse().ok());
        self.0
            .evaluate(&target.marker_environment(python), extra.as_slice())
    }

    /// Whether it holds on some kinds of machine and not on others, with the same Python.
    pub fn varies_by_platform(&self) -> bool {
        if self.is_always_true() {
            return false;
        }

        let plain = Platform::ALL.into_iter().map(Target::of);
        let machines: Vec<Target> = plain.chain(target::jetpacks().take(1)).collect();

        sample_pythons().any(|python| {
            let mut answers = machines
                .iter()
                .map(|machine| self.holds(machine, &python, None));
            !answers.all_equal()
        })
    }
}

/// An early and a late patch release of each Python.
pub fn sample_pythons() -> impl Iterator<Item = Dotted> {
    PYTHON_MINORS.flat_map(|minor| [0, 99].map(|patch| Dotted(vec![3, minor, patch])))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn varies(text: &str) -> bool {
        Marker(text.parse().unwrap()).varies_by_platform()
    }

    #[test]
    fn only_a_marker_on_the_machine_varies_by_platform() {
        assert!(varies("sys_platform == 'win32'"));
        assert!(varies(
            "python_version < '3.9' and platform_machine == 'aarch64'"
        ));
        assert!(varies("'tegra' in platform_release"));

        assert!(!varies("python_full_version < '3.8.10'"));
        assert!(!varies("platform_python_implementation == 'CPython'"));
        assert!(!varies("sys_platform == 'win32' and extra == 'test'"));
    }
}
