//! A target: everything that we know about the machines a package is for.

use serde::Serialize;

use crate::base::error::Result;
use crate::base::list::suggest;
use crate::model::gpu::Gpu;
use crate::model::platform::{Arch, Os, Platform};
use crate::model::version::Dotted;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Target {
    pub name: String,
    /// The built-in target that this one is, or starts from.
    pub base: String,
    /// `None` for the target `any`.
    pub platform: Option<Platform>,
    pub glibc: Option<Dotted>,
    pub glibcxx: Option<Dotted>,
    pub macos: Option<Dotted>,
    pub cuda: Option<Dotted>,
    /// The newest CUDA that the driver knows, where that is not `cuda`.
    pub driver: Option<Dotted>,
    pub gpus: Vec<Gpu>,
    pub jetpack: Option<Dotted>,
    pub python: Vec<Dotted>,
    pub label: Option<String>,
}

struct JetPack {
    versions: &'static [&'static str],
    l4t: &'static [&'static str],
    glibc: &'static str,
    glibcxx: &'static str,
    cuda: &'static str,
    python: &'static str,
    gpus: &'static [u32],
}

/// glibc and libstdc++ are those of the Ubuntu under each JetPack. A bare major keeps its row for good.
#[rustfmt::skip]
const JETPACKS: [JetPack; 6] = [
    JetPack { versions: &["4", "4.4", "4.5", "4.6"], l4t: &["32"], glibc: "2.27", glibcxx: "3.4.25", cuda: "10.2", python: "3.6", gpus: &[53, 62, 72] },
    JetPack { versions: &["5", "5.0", "5.1"], l4t: &["34", "35"], glibc: "2.31", glibcxx: "3.4.28", cuda: "11.4", python: "3.8", gpus: &[72, 87] },
    JetPack { versions: &["6.0"], l4t: &["36.2", "36.3"], glibc: "2.35", glibcxx: "3.4.30", cuda: "12.2", python: "3.10", gpus: &[87] },
    JetPack { versions: &["6", "6.1", "6.2"], l4t: &["36"], glibc: "2.35", glibcxx: "3.4.30", cuda: "12.6", python: "3.10", gpus: &[87] },
    JetPack { versions: &["7", "7.0", "7.1"], l4t: &["38"], glibc: "2.39", glibcxx: "3.4.33", cuda: "13.0", python: "3.12", gpus: &[110] },
    JetPack { versions: &["7.2"], l4t: &["39"], glibc: "2.39", glibcxx: "3.4.33", cuda: "13.2", python: "3.12", gpus: &[87, 110] },
];

/// One target for each set of JetPack facts.
pub fn jetpacks() -> impl Iterator<Item = Target> {
    JETPACKS.iter().map(|row| row.target(row.versions[0]))
}

impl JetPack {
    fn target(&self, version: &str) -> Target {
        let target = Target {
            glibc: Some(Dotted::known(self.glibc)),
            glibcxx: Some(Dotted::known(self.glibcxx)),
            cuda: Some(Dotted::known(self.cuda)),
            gpus: self.gpus.iter().copied().map(Gpu).collect(),
            jetpack: version.parse().ok(),
            python: vec![Dotted::known(self.python)],
            ..Target::plain(
                format!("jetpack{version}"),
                Some(Platform {
                    os: Os::Linux,
                    arch: Arch::Aarch64,
                }),
            )
        };
        Target {
            label: target.default_label(),
            ..target
        }
    }
}

impl Target {
    fn plain(name: String, platform: Option<Platform>) -> Self {
        Self {
            base: name.clone(),
            name,
            platform,
            ..Self::default()
        }
    }

    pub fn of(platform: Platform) -> Self {
        Self::plain(platform.to_string(), Some(platform))
    }

    pub fn any() -> Self {
        Self::plain("any".into(), None)
    }

    pub fn builtin_names() -> Vec<String> {
        let jetpacks = JETPACKS
            .iter()
            .flat_map(|row| row.versions)
            .map(|version| format!("jetpack{version}"));
        Platform::ALL
            .iter()
            .map(Platform::to_string)
            .chain(["any".into()])
            .chain(jetpacks)
            .collect()
    }

    pub fn builtin(name: &str) -> Result<Self> {
        let jetpack = name.strip_prefix("jetpack").and_then(|version| {
            // A patch release, such as 4.6.1, has the facts of its minor.
            let minor = regex!(r"^(\d+(?:\.\d+)?)(?:\.\d+)?$").captures(version)?;
            JETPACKS
                .iter()
                .find(|row| row.versions.contains(&&minor[1]))
                .map(|row| row.target(version))
        });
        let plain = Platform::ALL
            .into_iter()
            .map(Self::of)
            .chain([Self::any()])
            .find(|target| target.name == name);
        plain.or(jetpack).ok_or_else(|| {
            let names = Self::builtin_names();
            problem!("there is no target `{name}`")
                .help(suggest(name, names.iter().map(String::as_str)))
                .usage()
        })
    }

    /// This machine, given the text of its `/etc/nv_tegra_release` and its device tree's `compatible`.
    pub fn detect(tegra_release: &str, compatible: &str) -> Self {
        let jetson = regex!(r"R(\d+).*REVISION: *(\d+)")
            .captures(tegra_release)
            .and_then(|found| {
                let names = [found[1].to_string(), format!("{}.{}", &found[1], &found[2])];
                JETPACKS
                    .iter()
                    .find(|row| names.iter().any(|name| row.l4t.contains(&name.as_str())))
            });
        let Some(row) = jetson else {
            return Self::of(Platform::HOST);
        };
        let mut target = row.target(row.versions[0]);
        let chips = [
            ("tegra210", 53),
            ("tegra186", 62),
            ("tegra194", 72),
            ("tegra234", 87),
            ("tegra264", 110),
        ];
        // The label promises every board of the JetPack, so a single board needs a label of its own.
        if let Some(&(_, sm)) = chips.iter().find(|(chip, _)| compatible.contains(chip))
            && target.gpus != [Gpu(sm)]
        {
            target.gpus = vec![Gpu(sm)];
            target.label = target.label.map(|label| format!("{label}.sm{sm}"));
        }
        target
    }

    pub fn default_label(&self) -> Option<String> {
        let jetpack = self
            .jetpack
            .iter()
            .map(|version| format!("jp{}", version.major()));
        let cuda = self
            .cuda
            .iter()
            .map(|version| format!("cu{}", version.compact()));
        let gpus = self
            .gpus
            .iter()
            .filter(|_| self.jetpack.is_none())
            .map(|gpu| format!("sm{}", gpu.0));
        Some(
            jetpack
                .chain(cuda)
                .chain(gpus)
                .collect::<Vec<_>>()
                .join("."),
        )
        .filter(|label| !label.is_empty())
    }

    pub fn os(&self) -> Option<Os> {
        self.platform.map(|platform| platform.os)
    }

    /// The platform that tools run on and sources are picked for.
    pub fn platform_or_host(&self) -> Platform {
        self.platform.unwrap_or(Platform::HOST)
    }

    pub fn is_cross(&self) -> bool {
        self.platform_or_host() != Platform::HOST
    }

    pub fn subdir(&self) -> String {
        self.platform.map_or("noarch".into(), Platform::subdir)
    }

    pub fn driver_cuda(&self) -> Option<&Dotted> {
        self.driver.as_ref().or(self.cuda.as_ref())
    }

    /// Through CUDA 12, NVIDIA builds for Jetsons and for ARM servers apart. From 13 on, both use SBSA.
    pub fn arm_variant(&self) -> Option<&'static str> {
        let cuda = self
            .cuda
            .as_ref()
            .filter(|_| self.subdir() == "linux-aarch64")?;
        Some(if self.jetpack.is_some() && cuda.major() < 13 {
            "tegra"
        } else {
            "sbsa"
        })
    }

    /// Its folder under a toolkit's `targets/`.
    pub fn cuda_folder(&self) -> String {
        let is_server = self.subdir() == "linux-aarch64" && self.arm_variant() != Some("tegra");
        format!(
            "{}-linux",
            if is_server {
                "sbsa"
            } else {
                self.platform_or_host().arch_name()
            }
        )
    }

    /// JetPack 4's own pip knows no manylinux tag for aarch64.
    pub fn wants_plain_linux_tag(&self) -> bool {
        self.jetpack
            .as_ref()
            .is_some_and(|version| version.major() == 4)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jetson_is_recognised_by_its_release_file() {
        let detect = |line, chip| Target::detect(line, chip).label.unwrap();
        assert_eq!(
            detect("# R36 (release), REVISION: 4.3, GCID: 1", "nvidia,tegra234"),
            "jp6.cu126"
        );
        assert_eq!(
            detect("# R36 (release), REVISION: 3.0, GCID: 1", ""),
            "jp6.cu122"
        );
        assert_eq!(
            detect("# R32 (release), REVISION: 7.1, GCID: 1", "nvidia,tegra194"),
            "jp4.cu102.sm72"
        );
        assert_eq!(Target::detect("", ""), Target::of(Platform::HOST));
    }

    #[test]
    fn point_releases_have_their_own_facts() {
        assert_eq!(
            Target::builtin("jetpack7.2").unwrap().gpus,
            [Gpu(87), Gpu(110)]
        );
        assert_eq!(
            Target::builtin("jetpack4.6.1").unwrap().cuda,
            Some(Dotted::new(10, 2))
        );
        assert!(Target::builtin("jetpack3").is_err());
    }
}
