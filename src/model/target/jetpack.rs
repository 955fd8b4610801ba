//! What each release of JetPack ships, and how a Jetson tells which one it runs.

use crate::model::gpu::Gpu;

/// The releases of JetPack that share one set of facts.
pub struct JetPack {
    /// The first is the one that stands for all.
    pub versions: &'static [&'static str],
    /// The releases of Jetson Linux underneath.
    l4t: &'static [&'static str],
    pub kernel: &'static str,
    pub glibc: &'static str,
    pub glibcxx: &'static str,
    pub cuda: &'static str,
    /// With its patch level, which Ubuntu keeps for the life of a release.
    pub python: &'static str,
    pub gpus: &'static [u32],
}

/// glibc, libstdc++ and Python are those of the Ubuntu under each JetPack. A bare major version
/// keeps its row for good.
pub const JETPACKS: [JetPack; 6] = [
    JetPack {
        versions: &["4", "4.4", "4.5", "4.6"],
        l4t: &["32"],
        kernel: "4.9",
        glibc: "2.27",
        glibcxx: "3.4.25",
        cuda: "10.2",
        python: "3.6.9",
        gpus: &[53, 62, 72],
    },
    JetPack {
        versions: &["5", "5.0", "5.1"],
        l4t: &["34", "35"],
        kernel: "5.10",
        glibc: "2.31",
        glibcxx: "3.4.28",
        cuda: "11.4",
        python: "3.8.10",
        gpus: &[72, 87],
    },
    JetPack {
        versions: &["6.0"],
        l4t: &["36.2", "36.3"],
        kernel: "5.15",
        glibc: "2.35",
        glibcxx: "3.4.30",
        cuda: "12.2",
        python: "3.10.12",
        gpus: &[87],
    },
    JetPack {
        versions: &["6", "6.1", "6.2"],
        l4t: &["36"],
        kernel: "5.15",
        glibc: "2.35",
        glibcxx: "3.4.30",
        cuda: "12.6",
        python: "3.10.12",
        gpus: &[87],
    },
    JetPack {
        versions: &["7", "7.0", "7.1"],
        l4t: &["38"],
        kernel: "6.8",
        glibc: "2.39",
        glibcxx: "3.4.33",
        cuda: "13.0",
        python: "3.12.3",
        gpus: &[110],
    },
    JetPack {
        versions: &["7.2"],
        l4t: &["39"],
        kernel: "6.8",
        glibc: "2.39",
        glibcxx: "3.4.33",
        cuda: "13.2",
        python: "3.12.3",
        gpus: &[87, 110],
    },
];

/// The chips as a device tree names them, and the GPU of each.
const CHIPS: [(&str, u32); 5] = [
    ("tegra210", 53),
    ("tegra186", 62),
    ("tegra194", 72),
    ("tegra234", 87),
    ("tegra264", 110),
];

impl JetPack {
    /// A patch release, such as 4.6.1, has the facts of its minor.
    pub fn of_version(version: &str) -> Option<&'static Self> {
        let found = regex!(r"^(\d+(?:\.\d+)?)(?:\.\d+)?$").captures(version)?;
        let minor = &found[1];

        JETPACKS.iter().find(|row| row.versions.contains(&minor))
    }

    /// Reads the text of a Jetson's `/etc/nv_tegra_release`.
    pub fn of_tegra_release(text: &str) -> Option<&'static Self> {
        let found = regex!(r"R(\d+).*REVISION: *(\d+)").captures(text)?;
        let major = &found[1];
        let minor = format!("{major}.{}", &found[2]);

        JETPACKS
            .iter()
            .find(|row| row.l4t.contains(&major) || row.l4t.contains(&minor.as_str()))
    }
}

/// The GPU of the board whose device tree has this `compatible`.
pub fn gpu_of_board(compatible: &str) -> Option<Gpu> {
    let (_, sm) = CHIPS.iter().find(|(chip, _)| compatible.contains(chip))?;
    Some(Gpu(*sm))
}
