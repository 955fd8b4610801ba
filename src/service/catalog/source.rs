//! A source that the user names, and the wheels or conda packages that it turns out to have.

use std::path::Path;

use super::index::{self, index_page, project_page};
use super::offer::Offer;
use super::{channel, release};
use crate::base::context::Context;
use crate::base::disk;
use crate::base::error::Result;
use crate::base::list::distinct;
use crate::base::net::{Address, Page};
use crate::base::secret::Redacted;
use crate::format::wheel::simple::project_of;
use crate::model::format::Format;
use crate::model::manifest::Manifest;
use crate::model::target::Target;
use crate::service::github::GitHub;

pub struct Catalog {
    /// For messages. It holds no login.
    pub name: String,
    contents: Contents,
}

enum Contents {
    /// The files of a folder or of a release.
    Files(Vec<Offer>),
    /// A simple index, a page of links or a conda channel. Only asking tells which.
    Site(Address),
}

impl Catalog {
    pub fn open(cx: &Context, source: &Redacted, target: &Target) -> Result<Self> {
        if let Some((repository, tag)) = release::release_of(source.public()) {
            let github = GitHub::new(repository.parse()?, cx.report)?;
            return Ok(Self {
                name: source.to_string(),
                contents: Contents::Files(release::offers(&github, tag, target)?),
            });
        }

        let address = Address::parse(source)?;
        let files = match address.local_path() {
            Some(path) if path.is_dir() => packages_in(&path)?,
            Some(path) if !path.exists() => {
                bail!("{source} is not there"; "give a folder, an address or OWNER/REPO@TAG")
            }
            _ => Vec::new(),
        };

        let name = address.to_string();
        let contents = if files.is_empty() {
            Contents::Site(address)
        } else {
            Contents::Files(files)
        };
        Ok(Self { name, contents })
    }

    /// The wheels of one project.
    pub fn wheels(&self, project: &str) -> Result<Vec<Offer>> {
        let is_wanted = |offer: &Offer| {
            Format::of_file(&offer.file) == Some(Format::Wheel)
                && project_of(&offer.file) == project
        };

        match &self.contents {
            Contents::Files(files) => Ok(files
                .iter()
                .filter(|file| is_wanted(file))
                .cloned()
                .collect()),
            Contents::Site(site) => {
                let mut offers = links_on(project_page(site, project)?)?;
                if offers.is_empty() {
                    offers = links_on(index_page(site)?)?;
                }
                offers.retain(is_wanted);
                Ok(offers)
            }
        }
    }

    /// All conda packages. Of a channel, only the subdirs that the target reads.
    pub fn conda_packages(&self, target: &Target) -> Result<Vec<Offer>> {
        let mut offers = match &self.contents {
            Contents::Files(files) => files.clone(),
            Contents::Site(site) => channel_or_links(site, target)?,
        };

        offers.retain(|offer| Format::of_file(&offer.file).is_some_and(Format::is_conda));
        Ok(offers)
    }

    /// The simple index in which pip finds a project of this source, if there is one.
    pub fn index_for(&self, project: &str, target: &Target) -> Result<Option<Address>> {
        let index = match &self.contents {
            Contents::Site(site) => Some(site.clone()),
            Contents::Files(files) => index_beside(files, target),
        };

        match index {
            Some(index) if project_page(&index, project)?.is_some() => Ok(Some(index)),
            _ => Ok(None),
        }
    }
}

fn packages_in(folder: &Path) -> Result<Vec<Offer>> {
    let manifest = Manifest::load(folder).ok();

    let mut offers = Vec::new();
    for path in disk::list(folder)? {
        let file = disk::file_name(&path);
        if Format::of_file(&file).is_some() {
            let offer = Offer::new(file, Address::of_path(&path)?);
            offers.push(offer.described_by(manifest.as_slice()));
        }
    }
    Ok(offers)
}

fn channel_or_links(site: &Address, target: &Target) -> Result<Vec<Offer>> {
    let mut offers = Vec::new();
    for subdir in distinct([target.subdir(), "noarch".into()]) {
        offers.extend(channel::packages(site, &subdir)?);
    }

    if offers.is_empty() {
        links_on(site.page()?)
    } else {
        Ok(offers)
    }
}

fn links_on(page: Option<Page>) -> Result<Vec<Offer>> {
    match page {
        Some(page) => index::links(&page),
        None => Ok(Vec::new()),
    }
}

/// Where an output folder that holds these files has the target's index.
fn index_beside(files: &[Offer], target: &Target) -> Option<Address> {
    let file = files.first().filter(|file| file.is_local())?;
    let folder = match target.label {
        Some(_) => format!("{}/simple", target.name),
        None => "simple".into(),
    };

    let (index, _) = file.address.follow(&folder)?;
    Some(index)
}
