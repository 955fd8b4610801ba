//! Which wheels a target can take, in pip's order of preference, and what each needs there.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use pep440_rs::{Version, VersionSpecifiers};

use super::search::{Candidate, Need, Universe};
use super::{Wish, download, wrong_label};
use crate::base::context::Context;
use crate::base::error::{Result, Within};
use crate::format::metadata;
use crate::model::fields::Fields;
use crate::model::requirement::Requirement;
use crate::model::tag::{self, WheelName};
use crate::service::catalog::{Catalog, Offer};
use crate::service::pip;
use crate::service::store::Fetched;

pub struct Wheels<'a> {
    cx: &'a Context<'a>,
    catalogs: &'a [Catalog],
    wish: &'a Wish<'a>,
    roots: Vec<Requirement>,
    tags: Vec<String>,
    /// Files fetched for their metadata, by name and version, so that none is fetched twice.
    fetched: Mutex<BTreeMap<String, Fetched>>,
    /// Every `NAME==VERSION` that was asked for exactly.
    exact: Mutex<Vec<Requirement>>,
}

impl<'a> Wheels<'a> {
    pub fn new(
        cx: &'a Context,
        catalogs: &'a [Catalog],
        specs: &[String],
        wish: &'a Wish,
    ) -> Result<Self> {
        let roots = specs
            .iter()
            .map(|spec| spec.parse())
            .collect::<Result<_>>()
            .map_err(|problem| problem.usage())?;
        Ok(Self {
            cx,
            catalogs,
            wish,
            roots,
            tags: tag::accepted(wish.target, &wish.python),
            fetched: Mutex::default(),
            exact: Mutex::default(),
        })
    }

    pub fn roots(&self) -> Vec<Need> {
        self.applying(self.roots.clone(), None)
    }

    fn applying(&self, requirements: Vec<Requirement>, extra: Option<&str>) -> Vec<Need> {
        let applying = requirements
            .into_iter()
            .filter(|requirement| requirement.applies(self.wish.target, &self.wish.python, extra));
        let need = |requirement: Requirement| {
            self.exact
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .extend(requirement.is_exact().then(|| requirement.clone()));
            Need {
                name: requirement.name.clone(),
                extras: requirement.extras.clone(),
                text: requirement.to_string(),
                allows_prerelease: requirement.names_prerelease(),
                allows_yanked: requirement.is_exact(),
                is_constraint: false,
                admits: Box::new(move |candidate| {
                    candidate
                        .version
                        .parse()
                        .is_ok_and(|version| requirement.versions.contains(&version))
                }),
            }
        };
        applying.map(need).collect()
    }

    fn wrong_python(&self, range: Option<&str>) -> Option<String> {
        // A Python named by its minor alone stands for that minor's newest release.
        let numbers = self
            .wish
            .python
            .0
            .iter()
            .map(|&number| u64::from(number))
            .chain([99])
            .take(3);
        let fits = range?
            .parse::<VersionSpecifiers>()
            .ok()?
            .contains(&Version::new(numbers));
        (!fits).then(|| format!("it needs Python {}", range.unwrap_or("")))
    }

    fn rate(&self, offer: Offer) -> Option<(impl Ord + use<>, Candidate)> {
        let wheel: WheelName = offer.file.parse().ok()?;
        let rank = wheel
            .tags
            .iter()
            .filter_map(|tag| self.tags.iter().position(|accepted| accepted == tag))
            .min();
        let wrong_tag = rank.is_none().then(|| {
            let platforms = tag::platforms(self.wish.target);
            let platform_fits = wheel
                .tags
                .iter()
                .filter_map(|tag| tag.rsplit('-').next())
                .any(|platform| platform == "any" || platforms.iter().any(|own| own == platform));
            if platform_fits {
                "it is for another Python"
            } else {
                "it is for another platform, or a newer system"
            }
            .to_string()
        });
        let version = wheel.version.to_string();
        let unfit = wrong_tag
            .or_else(|| {
                wrong_label(
                    &offer,
                    version.split_once('+').map_or("", |parts| parts.1),
                    self.wish.target,
                )
            })
            .or_else(|| self.wrong_python(offer.requires_python.as_deref()));
        let candidate = Candidate {
            name: wheel.name,
            version,
            offer: Some(offer),
            is_prerelease: wheel.version.any_prerelease(),
            unfit,
        };
        Some((
            (
                Reverse(wheel.version),
                rank.unwrap_or(usize::MAX),
                Reverse(wheel.build),
            ),
            candidate,
        ))
    }

    pub fn fetch(&self, candidate: &Candidate) -> Result<Fetched> {
        let Candidate { name, version, .. } = candidate;
        let spec = format!("{name}=={version}");
        let id = candidate
            .offer
            .as_ref()
            .map_or(spec.clone(), |offer| offer.file.clone());
        if let Some(known) = self
            .fetched
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get(&id)
        {
            return Ok(known.clone());
        }
        let file = match &candidate.offer {
            Some(offer) => download(self.cx, offer)?,
            None => {
                // pip takes a yanked release only for `==`, so a range of one version leaves that rule to pip.
                let is_pinned = self
                    .exact
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .iter()
                    .any(|exact| exact.name == *name);
                let asked = if is_pinned || version.contains('+') {
                    spec.clone()
                } else {
                    format!("{name}>={version},<={version}")
                };
                self.cx
                    .report
                    .step(&format!("fetching {name} {version} with pip"));
                pip::download(
                    self.cx,
                    &asked,
                    Some((self.wish.target, &self.wish.python)),
                    &[],
                )?
            }
        };
        let file = file.asked_as(spec);
        self.fetched
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(id, file.clone());
        Ok(file)
    }

    fn fields(&self, candidate: &Candidate) -> Result<Fields> {
        if let Some(artifact) = candidate
            .offer
            .as_ref()
            .and_then(|offer| offer.artifact.as_ref())
        {
            return Ok(Fields(
                artifact
                    .depends
                    .iter()
                    .map(|depend| ("Requires-Dist".into(), depend.clone()))
                    .collect(),
            ));
        }
        if let Some(offer) = candidate.offer.as_ref().filter(|offer| offer.has_metadata)
            && let Some(page) = offer.address.with_ending(".metadata").page()?
        {
            return Ok(Fields::parse(&String::from_utf8_lossy(&page.body)).0);
        }
        Ok(metadata::of_wheel(&self.fetch(candidate)?.path)?.0)
    }
}

impl Universe for Wheels<'_> {
    fn candidates(&self, name: &str) -> Result<Option<Vec<Candidate>>> {
        let offers = self
            .catalogs
            .iter()
            .map(|catalog| catalog.wheels(name).within(&catalog.name))
            .collect::<Result<Vec<_>>>()?
            .concat();
        // What was asked of a named source never comes from elsewhere.
        if !offers.is_empty()
            || (!self.catalogs.is_empty() && self.roots.iter().any(|root| root.name == name))
        {
            let mut rated: Vec<_> = offers
                .into_iter()
                .filter_map(|offer| self.rate(offer))
                .collect();
            rated.sort_by(|a, b| a.0.cmp(&b.0));
            return Ok(Some(
                rated.into_iter().map(|(_, candidate)| candidate).collect(),
            ));
        }
        if !self.wish.registry {
            return Ok(None);
        }
        let mut versions = pip::versions(name, self.wish.target, &self.wish.python)?;
        versions.sort_by(|a, b| b.cmp(a));
        let candidate = |version: Version| Candidate {
            name: name.into(),
            version: version.to_string(),
            offer: None,
            is_prerelease: version.any_prerelease(),
            unfit: None,
        };
        Ok(Some(versions.into_iter().map(candidate).collect()))
    }

    fn needs(
        &self,
        candidate: &Candidate,
        extra: Option<&str>,
    ) -> Result<Result<Vec<Need>, String>> {
        let fields = match self.fields(candidate) {
            Err(failure) if candidate.offer.is_none() && pip::is_not_offered(&failure) => {
                return Ok(Err("pip does not offer it; it may have been yanked".into()));
            }
            fields => fields?,
        };
        if let Some(why) = self.wrong_python(fields.get("Requires-Python").as_deref()) {
            return Ok(Err(why));
        }
        let requirements: Result<Vec<Requirement>> =
            fields.all("Requires-Dist").map(str::parse).collect();
        Ok(requirements
            .map(|requirements| self.applying(requirements, extra))
            .map_err(|problem| problem.message.clone()))
    }
}
