//! Which conda packages a target can take, in conda's order of preference, and what each needs.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rattler_conda_types::Version;
use serde_json::Value;

use super::search::{self, Candidate, Need, Universe};
use super::{Wish, download, wrong_label};
use crate::base::context::Context;
use crate::base::error::{Result, Within};
use crate::base::list::distinct;
use crate::base::net::AT_ONCE;
use crate::base::parallel;
use crate::format::metadata::{self, strings};
use crate::model::format::Format;
use crate::model::platform::Os;
use crate::model::requirement::{admits, match_spec};
use crate::model::tag;
use crate::service::catalog::{Catalog, Offer};
use crate::service::store::Fetched;

struct Channel<'a> {
    cx: &'a Context<'a>,
    wish: &'a Wish<'a>,
    offers: BTreeMap<String, Vec<Offer>>,
    roots: Vec<String>,
    preferred: Format,
}

/// Name, version and build string.
fn parts(file: &str) -> Option<(&str, &str, &str)> {
    let (rest, build) = file
        .strip_suffix(Format::of_file(file)?.extension())?
        .rsplit_once('-')?;
    rest.rsplit_once('-')
        .map(|(name, version)| (name, version, build))
}

fn need(text: &str, is_constraint: bool) -> Result<Need> {
    let (name, spec) = match_spec(text)?;
    let admits = move |candidate: &Candidate| {
        admits(
            &spec,
            &candidate.version,
            candidate
                .offer
                .as_ref()
                .and_then(|offer| parts(&offer.file))
                .map(|parts| parts.2),
        )
    };
    Ok(Need {
        name,
        extras: Vec::new(),
        text: text.into(),
        admits: Box::new(admits),
        allows_prerelease: true,
        allows_yanked: false,
        is_constraint,
    })
}

impl Channel<'_> {
    fn record(&self, offer: &Offer) -> Result<Value> {
        offer.record.clone().map_or_else(
            || Ok(metadata::of_conda(&download(self.cx, offer)?.path)?.index),
            Ok,
        )
    }

    /// Why the target itself, with its system and its Python, rules a package out.
    fn unfit(&self, record: &Value) -> Option<String> {
        let target = self.wish.target;
        if let Some(subdir) = record["subdir"]
            .as_str()
            .filter(|&subdir| subdir != "noarch" && subdir != target.subdir())
        {
            return Some(format!("it is for {subdir}"));
        }
        strings(&record["depends"]).into_iter().find_map(|text| {
            let (name, spec) = match_spec(&text).ok()?;
            let has = match (name.as_str(), target.os()) {
                ("__glibc", Some(Os::Linux)) => tag::glibc_or_current(target),
                ("__osx", Some(Os::Macos)) => tag::macos_or_current(target),
                ("__cuda", _) => target.driver_cuda()?.clone(),
                ("python_abi", _) => self.wish.python.clone(),
                _ => return None,
            };
            (!admits(&spec, &has.to_string(), None))
                .then(|| format!("it needs {text}, and the target has {has}"))
        })
    }
}

impl Universe for Channel<'_> {
    fn candidates(&self, name: &str) -> Result<Option<Vec<Candidate>>> {
        let Some(offers) = self.offers.get(name) else {
            return Ok(self.roots.iter().any(|root| root == name).then(Vec::new));
        };
        let mut rated = Vec::new();
        for offer in offers {
            let Some((_, version, build)) = parts(&offer.file) else {
                continue;
            };
            let record = self.record(offer)?;
            let unfit = self
                .unfit(&record)
                .or_else(|| wrong_label(offer, build, self.wish.target));
            let order = (
                version.parse::<Version>().ok(),
                record["build_number"].as_u64(),
                record["timestamp"].as_u64(),
                Format::of_file(&offer.file) == Some(self.preferred),
            );
            let offer = Some(Offer {
                record: Some(record),
                ..offer.clone()
            });
            rated.push((
                Reverse(order),
                Candidate {
                    name: name.into(),
                    version: version.into(),
                    offer,
                    is_prerelease: false,
                    unfit,
                },
            ));
        }
        rated.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(Some(
            rated.into_iter().map(|(_, candidate)| candidate).collect(),
        ))
    }

    fn needs(&self, candidate: &Candidate, _: Option<&str>) -> Result<Result<Vec<Need>, String>> {
        let needs = |key, is_constraint| {
            listed(candidate, key)
                .into_iter()
                .map(move |text| need(&text, is_constraint))
        };
        Ok(needs("depends", false)
            .chain(needs("constrains", true))
            .collect::<Result<_>>()
            .map_err(|problem| problem.message.clone()))
    }
}

fn listed(candidate: &Candidate, key: &str) -> Vec<String> {
    candidate
        .offer
        .as_ref()
        .and_then(|offer| offer.record.as_ref())
        .map(|record| strings(&record[key]))
        .unwrap_or_default()
}

pub fn fetch(
    cx: &Context,
    catalogs: &[Catalog],
    specs: &[String],
    preferred: Format,
    wish: &Wish,
) -> Result<Vec<Fetched>> {
    let roots: Vec<Need> = specs
        .iter()
        .map(|spec| need(spec, false))
        .collect::<Result<_>>()
        .map_err(|problem| problem.usage())?;
    let mut channel = Channel {
        cx,
        wish,
        offers: BTreeMap::new(),
        roots: roots.iter().map(|root| root.name.clone()).collect(),
        preferred,
    };
    for catalog in catalogs {
        for offer in catalog.conda_packages(wish.target).within(&catalog.name)? {
            let name = parts(&offer.file).map_or("", |parts| parts.0).to_string();
            channel.offers.entry(name).or_default().push(offer);
        }
    }
    let chosen = search::solve(&channel, roots, wish)?;
    let mut files = parallel::map(
        AT_ONCE,
        chosen
            .iter()
            .filter_map(|choice| Some((choice, choice.offer.as_ref()?))),
        |(choice, offer)| {
            Ok(download(cx, offer)?.asked_as(format!("{}=={}", choice.name, choice.version)))
        },
    )?;
    let is_elsewhere = |text: &String| {
        match_spec(text)
            .is_ok_and(|(name, _)| !name.starts_with("__") && !channel.offers.contains_key(&name))
    };
    let others = distinct(
        chosen
            .iter()
            .flat_map(|choice| listed(choice, "depends"))
            .filter(is_elsewhere),
    );
    if wish.with_depends && wish.registry && !others.is_empty() {
        files.extend(crate::service::conda::fetch(
            cx,
            &others,
            wish.target,
            &[],
            true,
        )?);
    }
    Ok(files)
}
