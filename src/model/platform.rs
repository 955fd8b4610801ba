//! Machines as plain values: systems, processors, GPUs, targets and wheel tags.

use std::fmt;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Os {
    Linux,
    Macos,
    Windows,
}

impl fmt::Display for Os {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Os::Linux => "linux",
            Os::Macos => "macos",
            Os::Windows => "windows",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Arch {
    X86_64,
    Aarch64,
    /// One that no target has.
    Other(&'static str),
}

impl Arch {
    pub fn name(self, os: Os) -> &'static str {
        match self {
            Arch::X86_64 => "x86_64",
            Arch::Aarch64 if os == Os::Linux => "aarch64",
            Arch::Aarch64 => "arm64",
            Arch::Other(name) => name,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Platform {
    pub os: Os,
    pub arch: Arch,
}

impl Platform {
    pub const ALL: [Self; 5] = [
        Self {
            os: Os::Linux,
            arch: Arch::X86_64,
        },
        Self {
            os: Os::Linux,
            arch: Arch::Aarch64,
        },
        Self {
            os: Os::Macos,
            arch: Arch::Aarch64,
        },
        Self {
            os: Os::Macos,
            arch: Arch::X86_64,
        },
        Self {
            os: Os::Windows,
            arch: Arch::X86_64,
        },
    ];

    pub const HOST: Self = Self {
        os: match (cfg!(windows), cfg!(target_os = "macos")) {
            (true, _) => Os::Windows,
            (_, true) => Os::Macos,
            _ => Os::Linux,
        },
        arch: if cfg!(target_arch = "aarch64") {
            Arch::Aarch64
        } else {
            Arch::X86_64
        },
    };

    pub fn arch_name(self) -> &'static str {
        self.arch.name(self.os)
    }

    pub fn subdir(self) -> String {
        let os = match self.os {
            Os::Linux => "linux",
            Os::Macos => "osx",
            Os::Windows => "win",
        };
        format!(
            "{os}-{}",
            if self.arch == Arch::X86_64 {
                "64"
            } else {
                self.arch_name()
            }
        )
    }

    /// How the names of Debian's cross compilers for this platform start, where it takes one from this machine.
    pub fn cross_triple(self) -> Option<String> {
        match self.os {
            Os::Linux if self != Self::HOST => Some(self.triplet()),
            Os::Windows if self != Self::HOST => Some("x86_64-w64-mingw32".into()),
            _ => None,
        }
    }

    /// Debian's name for the folders and tools of this platform.
    pub fn triplet(self) -> String {
        format!("{}-linux-gnu", self.arch.name(Os::Linux))
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.os, self.arch_name())
    }
}

impl Serialize for Platform {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
