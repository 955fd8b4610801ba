//! The kinds of package that we write.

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
    schemars::JsonSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Wheel,
    Conda,
    #[serde(rename = "tar.bz2")]
    #[value(name = "tar.bz2")]
    TarBz2,
}

impl Format {
    pub fn extension(self) -> &'static str {
        match self {
            Format::Wheel => ".whl",
            Format::Conda => ".conda",
            Format::TarBz2 => ".tar.bz2",
        }
    }

    pub fn of_file(name: &str) -> Option<Self> {
        [Format::Wheel, Format::Conda, Format::TarBz2]
            .into_iter()
            .find(|format| name.ends_with(format.extension()))
    }

    pub fn is_conda(self) -> bool {
        self != Format::Wheel
    }
}
