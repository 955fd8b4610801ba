//! The files that a source offers: a folder, a simple index, a page of links, a conda channel or a GitHub release.

use std::path::Path;

use serde_json::Value;

use crate::base::context::Context;
use crate::base::digest::Sha256;
use crate::base::disk;
use crate::base::error::{Kind, Result, Within};
use crate::base::net::{Address, Page};
use crate::base::secret::Redacted;
use crate::format::conda::repodata::{self, Repodata};
use crate::model::format::Format;
use crate::model::manifest::{self, Manifest};
use crate::model::name::normal_name;
use crate::model::target::Target;
use crate::service::github::{Asset, GitHub, Release, labelled_tag};

const INDEX_TYPES: &str = "application/vnd.pypi.simple.v1+json, text/html;q=0.5, */*;q=0.1";

#[derive(Clone)]
pub struct Offer {
    pub file: String,
    pub address: Address,
    pub sha256: Option<Sha256>,
    pub requires_python: Option<String>,
    pub yanked: bool,
    /// Its METADATA is served beside it (PEP 658).
    pub has_metadata: bool,
    /// A conda package's record.
    pub record: Option<Value>,
    /// What a manifest says of it.
    pub artifact: Option<manifest::Artifact>,
}

impl Offer {
    fn new(file: String, address: Address) -> Self {
        Self {
            file,
            address,
            sha256: None,
            requires_python: None,
            yanked: false,
            has_metadata: false,
            record: None,
            artifact: None,
        }
    }

    fn described_by(self, manifests: &[Manifest]) -> Self {
        let Some(artifact) = manifests
            .iter()
            .flat_map(|manifest| &manifest.files)
            .find(|file| file.file == self.file)
        else {
            return self;
        };
        Self {
            sha256: Some(artifact.sha256),
            requires_python: artifact.requires_python.clone(),
            record: artifact.record.clone(),
            artifact: Some(artifact.clone()),
            ..self
        }
    }
}

pub struct Catalog {
    pub name: String,
    /// Where project pages and repodata may be.
    base: Option<Address>,
    /// The files that are listed in one place.
    flat: Vec<Offer>,
}

/// Splits `OWNER/REPO@TAG`.
pub fn release_of(source: &str) -> Option<(&str, &str)> {
    source.split_once('@').filter(|(repository, _)| {
        regex!(r"^[\w.-]+/[\w.-]+$").is_match(repository) && !Path::new(source).exists()
    })
}

/// The manifests among a release's assets: one, or one for each version under a rolling tag.
pub fn manifests_of(
    github: &GitHub,
    release: &Release,
    assets: &[Asset],
) -> Result<Vec<(Asset, Manifest)>> {
    let named = assets.iter().filter(|asset| {
        asset.is_whole() && regex!(r"^manifest(-.+)?\.json$").is_match(&asset.name)
    });
    let read = crate::base::parallel::map(crate::base::net::AT_ONCE, named, |asset| {
        let body = github.address(release, asset).required_page()?.body;
        // Other tools publish files of this name too.
        let is_ours = serde_json::from_slice::<Value>(&body)
            .is_ok_and(|json| json["format_version"].is_u64() && json["tag"].is_string());
        is_ours
            .then(|| Ok((asset.clone(), Manifest::parse(&body).within(&asset.name)?)))
            .transpose()
    })?;
    Ok(read.into_iter().flatten().collect())
}

/// Object stores answer "forbidden" for a page that is not there. That is believed only of a project which the
/// index's own root, being readable, does not list.
pub fn is_unlisted_project(page: &Address) -> Result<bool> {
    page.follow("..")
        .map_or(Ok(false), |(root, _)| is_unlisted_at(root, page))
}

fn is_unlisted_at(root: Address, page: &Address) -> Result<bool> {
    let listing = match root.accepting(INDEX_TYPES).page() {
        Ok(Some(listing)) => String::from_utf8_lossy(&listing.body).into_owned(),
        Err(problem) if problem.kind == Kind::Unreachable => return Err(problem),
        _ => return Ok(false),
    };
    let project = page
        .to_string()
        .trim_end_matches('/')
        .rsplit('/')
        .next()
        .map(normal_name);
    let mut names = regex!(r#"["'/>]([\w.-]+)/?["'<]"#).captures_iter(&listing);
    Ok(!names.any(|found| Some(normal_name(&found[1])) == project))
}

/// A project's page of a simple index. `None` if the index does not have the project.
fn project_page(index: &Address, name: &str) -> Result<Option<Page>> {
    let page = index.below(&format!("{name}/"));
    // The address may itself be a page of links.
    let is_unlisted = || -> Result<bool> {
        Ok(is_unlisted_project(&page)? || is_unlisted_at(index.clone(), &page)?)
    };

    match page.clone().accepting(INDEX_TYPES).page() {
        Err(problem) if problem.kind == Kind::Forbidden && is_unlisted()? => Ok(None),
        page => page,
    }
}

fn links_on(page: Option<Page>) -> Result<Vec<Offer>> {
    page.map_or(Ok(Vec::new()), |page| links(&page))
}

impl Catalog {
    pub fn open(cx: &Context, source: &Redacted, target: &Target) -> Result<Self> {
        if let Some((repository, tag)) = release_of(source.public()) {
            let flat = of_release(&GitHub::new(repository.parse()?, cx.report)?, tag, target)?;
            return Ok(Self {
                name: source.to_string(),
                base: None,
                flat,
            });
        }
        let base = Address::parse(source)?;
        let flat = match base.local_path() {
            Some(path) if path.is_dir() => of_folder(&path)?,
            Some(path) if !path.exists() => {
                bail!("{source} is not there"; "give a folder, an address or OWNER/REPO@TAG")
            }
            _ => Vec::new(),
        };
        Ok(Self {
            name: base.to_string(),
            base: flat.is_empty().then_some(base),
            flat,
        })
    }

    /// A project's page, or else the page of links at the address itself.
    pub fn wheels(&self, name: &str) -> Result<Vec<Offer>> {
        let mut offers = self.flat.clone();
        if let Some(base) = &self.base {
            offers = links_on(project_page(base, name)?)?;
            if offers.is_empty() {
                offers = links_on(base.clone().accepting(INDEX_TYPES).page()?)?;
            }
        }
        offers.retain(|offer| {
            Format::of_file(&offer.file) == Some(Format::Wheel)
                && crate::model::name::name_in(offer.file.split('-').next().unwrap_or("")) == name
        });
        Ok(offers)
    }

    /// The simple index in which pip finds a project of this source, if there is one.
    pub fn index_for(&self, name: &str, target: &Target) -> Result<Option<Address>> {
        let own = if target.label.is_some() {
            format!("{}/simple", target.name)
        } else {
            "simple".into()
        };
        let in_folder = self
            .flat
            .first()
            .filter(|offer| offer.address.local_path().is_some());
        let beside = in_folder
            .and_then(|offer| offer.address.follow(&own))
            .map(|(index, _)| index);

        for index in self.base.clone().into_iter().chain(beside) {
            if project_page(&index, name)?.is_some() {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    pub fn conda_packages(&self, target: &Target) -> Result<Vec<Offer>> {
        let mut offers = self.flat.clone();
        if let Some(base) = &self.base {
            for subdir in crate::base::list::distinct([target.subdir(), "noarch".into()]) {
                offers.extend(of_subdir(&base.below(&format!("{subdir}/")))?);
            }
            if offers.is_empty() {
                offers = links_on(base.page()?)?;
            }
        }
        offers.retain(|offer| Format::of_file(&offer.file).is_some_and(Format::is_conda));
        Ok(offers)
    }
}

fn of_folder(folder: &Path) -> Result<Vec<Offer>> {
    let manifests: Vec<Manifest> = Manifest::load(folder).into_iter().collect();
    let packages = disk::list(folder)?
        .into_iter()
        .filter(|path| Format::of_file(&disk::file_name(path)).is_some());
    packages
        .map(|path| {
            Ok(Offer::new(disk::file_name(&path), Address::of_path(&path)?)
                .described_by(&manifests))
        })
        .collect()
}

fn of_release(github: &GitHub, tag: &str, target: &Target) -> Result<Vec<Offer>> {
    let (mut offers, mut manifests, mut found) = (Vec::<Offer>::new(), Vec::new(), false);
    for tag in crate::base::list::distinct([labelled_tag(target.label.as_deref(), tag), tag.into()])
    {
        let Some(release) = github.published(&tag)? else {
            continue;
        };
        found = true;
        let assets = github.assets(&release)?;
        manifests.extend(
            manifests_of(github, &release, &assets)?
                .into_iter()
                .map(|(_, manifest)| manifest),
        );
        for asset in assets.iter().filter(|asset| asset.is_whole()) {
            if !offers.iter().any(|offer| offer.file == asset.name) {
                offers.push(Offer {
                    sha256: asset.sha256(),
                    ..Offer::new(asset.name.clone(), github.address(&release, asset))
                });
            }
        }
    }
    if !found {
        bail!("{} has no published release `{tag}`", github.web.repository;
            "check the tag; a private repository needs GITHUB_TOKEN");
    }
    Ok(offers
        .into_iter()
        .map(|offer| offer.described_by(&manifests))
        .collect())
}

/// The files on a page of a simple index (PEP 503 or 691), or on any page of links.
pub fn links(page: &Page) -> Result<Vec<Offer>> {
    let offer = |link: &str| {
        let (address, fragment) = page.address.follow(link)?;
        let sha256 = fragment
            .strip_prefix("sha256=")
            .and_then(|hash| hash.parse().ok());
        let file = address.file_name();
        Format::of_file(&file).map(|_| Offer {
            sha256,
            ..Offer::new(file, address)
        })
    };
    if page.is_json {
        let json: Value = serde_json::from_slice(&page.body).within(&page.address)?;
        let is_set = |value: &Value| !matches!(value, Value::Null | Value::Bool(false));
        let files = json["files"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|file| {
                Some(Offer {
                    sha256: file["hashes"]["sha256"]
                        .as_str()
                        .and_then(|hash| hash.parse().ok()),
                    requires_python: file["requires-python"].as_str().map(String::from),
                    yanked: is_set(&file["yanked"]),
                    has_metadata: is_set(&file["core-metadata"]),
                    ..offer(file["url"].as_str()?)?
                })
            });
        return Ok(files.collect());
    }
    let html = String::from_utf8_lossy(&page.body);
    let anchors = regex!(r#"(?i)<a\s((?:"[^"]*"|'[^']*'|[^'">])*)>"#)
        .captures_iter(&html)
        .filter_map(|anchor| {
            let attributes: Vec<_> = regex!(r#"([\w-]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+)))?"#)
                .captures_iter(&anchor[1])
                .collect();
            let get = |name: &str| {
                let found = attributes
                    .iter()
                    .find(|found| found[1].eq_ignore_ascii_case(name))?;
                Some(
                    html_escape::decode_html_entities(
                        found
                            .iter()
                            .skip(2)
                            .flatten()
                            .next()
                            .map_or("", |value| value.as_str()),
                    )
                    .into_owned(),
                )
            };
            Some(Offer {
                requires_python: get("data-requires-python"),
                yanked: get("data-yanked").is_some(),
                has_metadata: get("data-core-metadata").is_some(),
                ..offer(&get("href")?)?
            })
        });
    Ok(anchors.collect())
}

/// The packages of one subdir of a channel.
fn of_subdir(subdir: &Address) -> Result<Vec<Offer>> {
    let page = |name| subdir.below(name).page();
    let found = match page("repodata.json.zst") {
        Ok(None) => page("repodata.json")?,
        // The plain form says the same, if it is there.
        Err(problem) => Some(page("repodata.json")?.ok_or(problem)?),
        Ok(found) => found,
    };
    let Some(page) = found else {
        return Ok(Vec::new());
    };

    let listed = Repodata::parse(&page.body).within(subdir)?;
    let base = listed
        .base_url
        .and_then(|base| subdir.follow(&base))
        .map_or(subdir.clone(), |(base, _)| base);
    let offers = listed.records.into_iter().map(|(file, record)| Offer {
        sha256: repodata::sha256_in(&record),
        record: Some(record),
        ..Offer::new(
            file.clone(),
            base.below(&crate::base::text::url_segment(&file)),
        )
    });
    Ok(offers.collect())
}
