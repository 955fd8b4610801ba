//! The kinds of package that we write.

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A kind of package.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Wheel,
    Conda,
    #[serde(rename = "tar.bz2")]
    #[value(name = "tar.bz2")]
    TarBz2,
}

/// The formats that one kind of installer takes. They share a layout and a way to name
/// dependencies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ecosystem {
    Wheel,
    Conda,
}

impl Format {
    pub fn extension(self) -> &'static str {
        match self {
            Format::Wheel => ".whl",
            Format::Conda => ".conda",
            Format::TarBz2 => ".tar.bz2",
        }
    }

    pub fn ecosystem(self) -> Ecosystem {
        match self {
            Format::Wheel => Ecosystem::Wheel,
            Format::Conda | Format::TarBz2 => Ecosystem::Conda,
        }
    }

    pub fn is_wheel(self) -> bool {
        self.ecosystem() == Ecosystem::Wheel
    }

    pub fn is_conda(self) -> bool {
        self.ecosystem() == Ecosystem::Conda
    }

    pub fn of_file(name: &str) -> Option<Self> {
        let mut formats = Self::value_variants().iter().copied();
        formats.find(|format| name.ends_with(format.extension()))
    }
}

impl Ecosystem {
    pub fn is_among(self, formats: &[Format]) -> bool {
        formats.iter().any(|format| format.ecosystem() == self)
    }
}
