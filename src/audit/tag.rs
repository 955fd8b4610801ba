//! The oldest system that a package's binaries run on, and the platform tag that this earns.

use serde::Serialize;

use super::needs::{Needed, Supplier, unsupplied};
use crate::base::tree::Tree;
use crate::format::binary::{self, Binary};
use crate::model::manylinux;
use crate::model::platform::{Arch, Os, Platform};
use crate::model::version::Dotted;

/// What keeps a tag from being older.
#[derive(Clone, Serialize)]
pub struct Cause {
    pub file: String,
    /// A symbol version, a library or a macOS version.
    pub needs: String,
    pub symbol: Option<String>,
}

#[derive(Clone, Default, Serialize)]
pub struct Floor {
    pub tag: String,
    pub forced_by: Option<Cause>,
    pub glibc: Option<Dotted>,
    pub glibcxx: Option<Dotted>,
    pub macos: Option<Dotted>,
}

/// The floor that a platform gives even to a package with no binary.
pub fn floor(tree: &Tree, platform: Platform, needs: &[Needed]) -> Floor {
    let binaries: Vec<(&str, &Binary)> = binary::all(tree)
        .filter(|(_, binary)| binary.platforms.contains(&platform))
        .collect();
    match platform.os {
        Os::Linux => linux(&binaries, platform, needs),
        Os::Macos => macos(&binaries, platform),
        Os::Windows => Floor {
            tag: if platform.arch == Arch::X86_64 {
                "win_amd64".into()
            } else {
                format!("win_{}", platform.arch_name())
            },
            ..Floor::default()
        },
    }
}

fn linux(binaries: &[(&str, &Binary)], platform: Platform, needs: &[Needed]) -> Floor {
    let (arch, mut floor) = (platform.arch, Floor::default());
    let is_system = |library: &str| {
        needs
            .iter()
            .any(|needed| needed.library == library && needed.supplier == Supplier::System)
    };
    // Static libraries do not say what they need, so they get the oldest tag that compilers still build for.
    let is_linked = binaries
        .iter()
        .any(|(_, binary)| matches!(binary.kind, binary::Kind::Program | binary::Kind::Library));
    // `None` stands for "no manylinux at all".
    let mut level = Some(if is_linked {
        manylinux::oldest(arch)
    } else {
        17
    })
    .filter(|_| !matches!(arch, Arch::Other(_)));
    let mut raise = |to: Option<u32>, file: &str, needs: &str, symbol: &Option<String>| {
        let is_first =
            floor.forced_by.is_none() && to == level && to > Some(manylinux::oldest(arch));
        if level.is_some() && (to.is_none() || to > level || is_first) {
            (level, floor.forced_by) = (
                to,
                Some(Cause {
                    file: file.into(),
                    needs: needs.into(),
                    symbol: symbol.clone(),
                }),
            );
        }
    };
    for needed in unsupplied(needs) {
        raise(None, &needed.needed_by[0], &needed.library, &None);
    }
    let (mut glibc, mut glibcxx) = (None, None);
    for &(name, binary) in binaries {
        for need in binary.needs.iter().filter(|need| is_system(&need.library)) {
            raise(
                manylinux::first_allowing(arch, &need.version),
                name,
                &need.version,
                &need.symbol,
            );
            match manylinux::split(&need.version) {
                Some(("GLIBC", version)) => glibc = glibc.max(Some(version)),
                Some(("GLIBCXX", version)) => glibcxx = glibcxx.max(Some(version)),
                _ => {}
            }
        }
        for library in binary.needed.iter().filter(|library| is_system(library)) {
            raise(manylinux::first_supplying(library), name, library, &None);
        }
    }
    let tag = level.map_or("linux".into(), |minor| format!("manylinux_2_{minor}"));
    Floor {
        tag: format!("{tag}_{}", platform.arch_name()),
        glibc,
        glibcxx,
        ..floor
    }
}

fn macos(binaries: &[(&str, &Binary)], platform: Platform) -> Floor {
    let newest = |arch: Arch| {
        let parts = binaries.iter().flat_map(|&(name, binary)| {
            binary
                .platforms
                .iter()
                .zip(&binary.macos)
                .map(move |(platform, oldest)| (name, platform, oldest))
        });
        let first = if arch == Arch::Aarch64 {
            Dotted::new(11, 0)
        } else {
            Dotted::new(10, 9)
        };
        let found = parts
            .filter(|part| part.1.arch == arch)
            .filter_map(|(name, _, oldest)| Some((oldest.clone()?, Some(name))))
            .max();
        found
            .filter(|found| found.0 >= first)
            .unwrap_or((first, None))
    };
    let has_both = |binary: &Binary| {
        [Arch::X86_64, Arch::Aarch64]
            .iter()
            .all(|&arch| binary.platforms.contains(&Platform { arch, ..platform }))
    };
    let is_universal = !binaries.is_empty() && binaries.iter().all(|(_, binary)| has_both(binary));
    let (oldest, file) = match newest(Arch::Aarch64) {
        _ if !is_universal => newest(platform.arch),
        // No ARM Mac is older than 11, so such a part asks nothing of a universal tag.
        arm if arm.0 == Dotted::new(11, 0) => newest(Arch::X86_64),
        arm => arm.max(newest(Arch::X86_64)),
    };
    let minor = if oldest.major() >= 11 {
        0
    } else {
        oldest.minor()
    };
    Floor {
        tag: format!(
            "macosx_{}_{minor}_{}",
            oldest.major(),
            if is_universal {
                "universal2"
            } else {
                platform.arch_name()
            }
        ),
        forced_by: file.map(|file| Cause {
            file: file.into(),
            needs: format!("macOS {oldest}"),
            symbol: None,
        }),
        macos: Some(oldest),
        ..Floor::default()
    }
}
