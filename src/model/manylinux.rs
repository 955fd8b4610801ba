//! The manylinux rules: which symbol versions each tag allows. The figures are those of auditwheel's policy.

use crate::model::platform::Arch;
use crate::model::version::Dotted;

const FAMILIES: [&str; 6] = ["GLIBC", "GLIBCXX", "CXXABI", "GCC", "LIBATOMIC", "ZLIB"];

/// A tag's glibc minor, and the newest version of each of `FAMILIES`.
type Policy = (u32, [&'static str; 6]);

const X86_64: &[Policy] = &[
    (5, ["2.5", "3.4.8", "1.3.1", "4.2", "0", "0"]),
    (12, ["2.12", "3.4.13", "1.3.3", "4.3", "0", "1.2.2.4"]),
    (17, ["2.17", "3.4.19", "1.3.7", "4.8", "0", "1.2.5.2"]),
    (24, ["2.24", "3.4.22", "1.3.10", "4.8", "1.2", "1.2.5.2"]),
    (26, ["2.26", "3.4.22", "1.3.10", "4.8", "1.2", "1.2.5.2"]),
    (27, ["2.27", "3.4.24", "1.3.11", "7", "1.2", "1.2.9"]),
    (28, ["2.28", "3.4.24", "1.3.11", "7", "1.2", "1.2.9"]),
    (31, ["2.31", "3.4.28", "1.3.12", "7", "1.2", "1.2.9"]),
    (34, ["2.34", "3.4.29", "1.3.13", "7", "1.2", "1.2.9"]),
    (35, ["2.35", "3.4.30", "1.3.13", "12", "1.2", "1.2.9"]),
    (36, ["2.36", "3.4.30", "1.3.13", "12", "1.2", "1.2.9"]),
    (37, ["2.36", "3.4.30", "1.3.13", "12", "1.2", "1.2.12"]),
    (38, ["2.38", "3.4.30", "1.3.13", "12", "1.2", "1.2.12"]),
    (39, ["2.39", "3.4.33", "1.3.15", "14", "1.2", "1.2.12"]),
    (40, ["2.40", "3.4.33", "1.3.15", "14", "1.2", "1.2.12"]),
    (41, ["2.41", "3.4.33", "1.3.15", "14", "1.2", "1.2.12"]),
];

const AARCH64: &[Policy] = &[
    (17, ["2.18", "3.4.19", "1.3.7", "4.7", "1.0", "1.2.5.2"]),
    (24, ["2.24", "3.4.22", "1.3.10", "4.7", "1.2", "1.2.5.2"]),
    (26, ["2.26", "3.4.24", "1.3.11", "7", "1.2", "1.2.5.2"]),
    (27, ["2.27", "3.4.24", "1.3.11", "7", "1.2", "1.2.9"]),
    (28, ["2.28", "3.4.24", "1.3.11", "7", "1.2", "1.2.9"]),
    (31, ["2.31", "3.4.28", "1.3.12", "7", "1.2", "1.2.9"]),
    (34, ["2.34", "3.4.29", "1.3.13", "11", "1.2", "1.2.9"]),
    (35, ["2.35", "3.4.30", "1.3.13", "11", "1.2", "1.2.9"]),
    (36, ["2.36", "3.4.30", "1.3.13", "11", "1.2", "1.2.9"]),
    (37, ["2.36", "3.4.30", "1.3.13", "11", "1.2", "1.2.12"]),
    (38, ["2.38", "3.4.30", "1.3.13", "11", "1.2", "1.2.12"]),
    (39, ["2.39", "3.4.33", "1.3.15", "14", "1.2", "1.2.12"]),
    (40, ["2.40", "3.4.33", "1.3.15", "14", "1.2", "1.2.12"]),
    (41, ["2.41", "3.4.33", "1.3.15", "14", "1.2", "1.2.12"]),
];

fn policies(arch: Arch) -> &'static [Policy] {
    if arch == Arch::X86_64 {
        X86_64
    } else {
        AARCH64
    }
}

pub fn oldest(arch: Arch) -> u32 {
    policies(arch)[0].0
}

/// A symbol version as its family and number. Named versions count as the number that brought them.
pub fn split(version: &str) -> Option<(&str, Dotted)> {
    let (family, number) = match version {
        "GLIBC_ABI_DT_RELR" => ("GLIBC", "2.36"),
        "CXXABI_TM_1" => ("CXXABI", "1.3.7"),
        "CXXABI_FLOAT128" => ("CXXABI", "1.3.9"),
        _ => version.split_once('_')?,
    };
    Some((family, number.parse().ok()?))
}

/// The glibc minor of the oldest tag that allows a symbol version. `None` if no tag does.
pub fn first_allowing(arch: Arch, version: &str) -> Option<u32> {
    let Some(column) = FAMILIES
        .iter()
        .position(|family| version.split('_').next() == Some(family))
    else {
        return Some(oldest(arch));
    };
    let (family, number) = split(version)?;
    let known = policies(arch)
        .iter()
        .find(|policy| Dotted::known(policy.1[column]) >= number);
    known
        .map(|policy| policy.0)
        .or((family == "GLIBC").then(|| number.minor()))
}

/// The newest libstdc++ that machines with this glibc are taken to have.
pub fn glibcxx_beside(arch: Arch, glibc: &Dotted) -> Option<Dotted> {
    let policy = policies(arch)
        .iter()
        .rev()
        .find(|policy| policy.0 <= glibc.minor())?;
    Some(Dotted::known(policy.1[1]))
}

/// The CXXABI version that came with a libstdc++.
pub fn cxxabi_beside(glibcxx: &Dotted) -> Option<Dotted> {
    let policy = X86_64
        .iter()
        .rev()
        .find(|policy| Dotted::known(policy.1[1]) <= *glibcxx)?;
    Some(Dotted::known(policy.1[2]))
}

/// The glibc minor of the oldest tag that lets a wheel count on the machine for this library.
pub fn first_supplying(library: &str) -> Option<u32> {
    #[rustfmt::skip]
    const ALWAYS: [&str; 24] = [
        "ld-linux-x86-64.so.2", "ld-linux-aarch64.so.1", "libc.so.6", "libm.so.6", "libdl.so.2", "librt.so.1",
        "libpthread.so.0", "libutil.so.1", "libanl.so.1", "libnsl.so.1", "libresolv.so.2", "libgcc_s.so.1",
        "libstdc++.so.6", "libatomic.so.1", "libz.so.1", "libGL.so.1", "libICE.so.6", "libSM.so.6", "libX11.so.6",
        "libXext.so.6", "libXrender.so.1", "libglib-2.0.so.0", "libgobject-2.0.so.0", "libgthread-2.0.so.0",
    ];
    match library {
        "libexpat.so.1" => Some(12),
        "libmvec.so.1" => Some(24),
        _ => ALWAYS.contains(&library).then_some(5),
    }
}
