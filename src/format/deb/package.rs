//! One entry of a repository's list of packages.

use deb822_fast::Paragraph;
use debversion::Version;

use super::relation::Relation;
use crate::base::digest::Checksum;
use crate::base::error::Result;
use crate::base::text::one_line;

pub struct Package {
    pub name: String,
    /// As the repository writes it.
    pub written_version: String,
    pub(super) version: Version,
    /// The path of its file, from the repository's root.
    pub filename: Option<String>,
    pub checksum: Option<Checksum>,
    /// Its `Pre-Depends` and `Depends`, each with its alternatives.
    pub(super) depends: Vec<String>,
    pub(super) provides: Vec<Relation>,
}

impl Package {
    pub(super) fn parse(paragraph: &Paragraph) -> Result<Self> {
        let name = field(paragraph, "Package");
        let written_version = field(paragraph, "Version");
        let Ok(version) = written_version.parse() else {
            bail!("{name} has the version `{written_version}`, which Debian does not allow");
        };

        let filename = paragraph
            .get("Filename")
            .map(|path| path.trim().trim_start_matches("./").into());
        // SHA-256 comes first, since the cache needs that anyway.
        let checksum = ["SHA256", "SHA512"]
            .into_iter()
            .find_map(|kind| Checksum::parse(field(paragraph, kind)).ok());

        let depends = items(paragraph, "Pre-Depends").chain(items(paragraph, "Depends"));
        let provides = items(paragraph, "Provides").filter_map(|item| Relation::parse(&item));

        Ok(Self {
            name: name.into(),
            written_version: written_version.into(),
            version,
            filename,
            checksum,
            depends: depends.collect(),
            provides: provides.collect(),
        })
    }

    /// Whether it has the wanted name itself, in a version that fits.
    pub(super) fn is(&self, wanted: &Relation) -> bool {
        self.name == wanted.name && wanted.admits(Some(&self.version))
    }

    /// Whether it stands in for the wanted package.
    pub(super) fn provides(&self, wanted: &Relation) -> bool {
        self.provides
            .iter()
            .any(|provided| provided.name == wanted.name && wanted.admits(provided.version()))
    }
}

/// Empty where the paragraph lacks it.
pub fn field<'a>(paragraph: &'a Paragraph, name: &str) -> &'a str {
    paragraph.get(name).unwrap_or_default().trim()
}

/// The items of a field that is a list with commas.
fn items(paragraph: &Paragraph, name: &str) -> impl Iterator<Item = String> {
    field(paragraph, name)
        .split(',')
        .map(one_line)
        .filter(|item| !item.is_empty())
}
