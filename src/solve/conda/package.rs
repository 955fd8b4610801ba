//! A conda package of a catalog, with its record.

use std::sync::Arc;

use rattler_conda_types::{Matches, PackageRecord};
use serde_json::Value;

use crate::base::context::Context;
use crate::base::error::{Result, Within};
use crate::format::conda::repodata;
use crate::format::metadata;
use crate::model::requirement::match_spec;
use crate::service::catalog::Offer;
use crate::service::store::Fetched;
use crate::solve::search::{Dependency, Relation};

pub struct Package {
    pub offer: Offer,
    pub record: PackageRecord,
}

impl Package {
    /// Looks into the file where its catalog has no record of it.
    pub fn read(cx: &Context, offer: &Offer) -> Result<Self> {
        let Some(identifier) = repodata::identify(&offer.file) else {
            bail!("`{}` is not named like a conda package", offer.file)
        };

        let index: Value;
        let json = match &offer.record {
            Some(record) => record,
            None => {
                index = metadata::of_conda(&offer.download(cx)?.path)?.index;
                &index
            }
        };

        Ok(Self {
            record: repodata::parse_record(&identifier, json).within(&offer.file)?,
            offer: offer.clone(),
        })
    }

    pub fn name(&self) -> &str {
        self.record.name.as_normalized()
    }

    /// The names that it depends on.
    pub fn required_names(&self) -> impl Iterator<Item = String> {
        let specs = self.record.depends.iter();
        specs
            .filter_map(|text| match_spec(text).ok())
            .map(|(name, _)| name)
    }

    /// Conda takes a build that tracks a feature only where nothing else will do.
    pub fn tracked_features(&self) -> usize {
        let features = self.record.track_features.iter();
        features.filter(|feature| !feature.is_empty()).count()
    }

    pub fn dependencies(&self) -> Result<Vec<Dependency<Arc<Self>>>> {
        let required = self.record.depends.iter();
        let constrained = self.record.constrains.iter();

        required
            .map(|text| dependency(text, Relation::Requires))
            .chain(constrained.map(|text| dependency(text, Relation::Constrains)))
            .collect()
    }

    pub fn download(&self, cx: &Context) -> Result<Fetched> {
        let spec = format!("{}=={}", self.name(), self.record.version);
        Ok(self.offer.download(cx)?.asked_as(spec))
    }
}

/// What a conda spec asks for.
pub fn dependency(text: &str, relation: Relation) -> Result<Dependency<Arc<Package>>> {
    let (name, spec) = match_spec(text)?;

    Ok(Dependency {
        name,
        extras: Vec::new(),
        text: text.into(),
        relation,
        admits: Box::new(move |package: &Arc<Package>| spec.matches(&package.record)),
        allows_prerelease: true,
        allows_yanked: false,
    })
}
