//! A wheel that could be chosen, and where it would come from.

use pep440_rs::Version;

use crate::service::catalog::Offer;

#[derive(Clone)]
pub struct Wheel {
    pub name: String,
    pub version: Version,
    /// `None` for a version that the user's pip has, which picks the file itself.
    pub offer: Option<Offer>,
}

impl Wheel {
    pub fn exact_spec(&self) -> String {
        format!("{}=={}", self.name, self.version)
    }

    /// Its file, where that is known.
    pub fn title(&self) -> String {
        match &self.offer {
            Some(offer) => offer.file.clone(),
            None => format!("{} {}", self.name, self.version),
        }
    }
}
