//! Finds wheels in the catalogs or through the user's pip, and reads what each needs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use pep508_rs::MarkerEnvironment;

use super::fit::{self, Interpreter};
use super::requirement::{Required, range_dependency};
use super::wheel::Wheel;
use crate::base::context::Context;
use crate::base::digest::Sha256;
use crate::base::error::{Kind, Result, Within};
use crate::format::metadata;
use crate::model::fields::Fields;
use crate::model::requirement::Requirement;
use crate::service::catalog::{Catalog, Offer};
use crate::service::pip;
use crate::service::store::Fetched;
use crate::solve::search::{self, Candidate, Dependencies, Dependency, Index};
use crate::solve::settings::Settings;

pub struct WheelSolver<'a> {
    cx: &'a Context<'a>,
    catalogs: &'a [Catalog],
    settings: &'a Settings<'a>,
    specs: &'a [String],
    requested_names: BTreeSet<String>,
    interpreter: Interpreter<'a>,
    markers: MarkerEnvironment,
    learnt: Mutex<Learnt>,
}

/// What the search has come across so far.
#[derive(Default)]
struct Learnt {
    /// The files that were fetched for their metadata, by title, so that none is fetched twice.
    fetched: BTreeMap<String, Fetched>,
    /// The names that something asks for with `==`.
    pinned: BTreeSet<String>,
    /// The wheels that something asks for by address, by name and the address's identity.
    direct: BTreeMap<(String, Sha256), Offer>,
}

/// What a wheel's METADATA says that bears on the choice.
struct Needs {
    requires_python: Option<String>,
    requires_dist: Vec<String>,
}

impl From<Fields> for Needs {
    fn from(fields: Fields) -> Self {
        Self {
            requires_python: fields.get("Requires-Python"),
            requires_dist: fields.all("Requires-Dist").map(String::from).collect(),
        }
    }
}

impl<'a> WheelSolver<'a> {
    pub fn new(
        cx: &'a Context,
        catalogs: &'a [Catalog],
        specs: &'a [String],
        settings: &'a Settings,
    ) -> Result<Self> {
        let mut requested_names = BTreeSet::new();
        for spec in specs {
            let requirement = spec.parse::<Requirement>().map_err(|wrong| wrong.usage())?;
            requested_names.insert(requirement.name);
        }

        Ok(Self {
            cx,
            catalogs,
            settings,
            specs,
            requested_names,
            interpreter: Interpreter::new(settings.target, &settings.python),
            markers: settings.target.marker_environment(&settings.python),
            learnt: Mutex::default(),
        })
    }

    /// The chosen wheels, with those that were asked for first.
    pub fn solve(&self) -> Result<Vec<Wheel>> {
        let request = self.read_requirements(self.specs, None, None)?;

        // A wheel that is asked for by its address may turn up after the candidates for its name
        // were listed. The search then starts again, with it among them.
        loop {
            let known_before = self.learnt().direct.len();
            let outcome = search::solve(self, &request, self.settings);
            if self.learnt().direct.len() == known_before {
                return outcome;
            }
        }
    }

    pub fn fetch(&self, wheel: &Wheel) -> Result<Fetched> {
        if let Some(file) = self.learnt().fetched.get(&wheel.title()) {
            return Ok(file.clone());
        }

        let file = match &wheel.offer {
            Some(offer) => offer.download(self.cx)?,
            None => self.fetch_with_pip(wheel)?,
        };
        let file = file.asked_as(wheel.exact_spec());

        self.learnt().fetched.insert(wheel.title(), file.clone());
        Ok(file)
    }

    fn fetch_with_pip(&self, wheel: &Wheel) -> Result<Fetched> {
        let Wheel { name, version, .. } = wheel;

        // pip takes a yanked release only for `==`, so a range of one version leaves that rule to
        // pip. A range cannot name a local version.
        let requirement = if self.learnt().pinned.contains(name) || version.is_local() {
            wheel.exact_spec()
        } else {
            format!("{name}>={version},<={version}")
        };

        self.cx
            .report
            .step(&format!("fetching {name} {version} with pip"));
        let wheel_for = (self.settings.target, &self.settings.python);
        pip::download(self.cx, &requirement, Some(wheel_for), &[])
    }

    fn learnt(&self) -> MutexGuard<'_, Learnt> {
        self.learnt.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The candidates of the catalogs, or else of the user's pip.
    fn listed_candidates(&self, name: &str) -> Result<Option<Vec<Candidate<Wheel>>>> {
        let mut offers = Vec::new();
        for catalog in self.catalogs {
            offers.extend(catalog.wheels(name).within(&catalog.name)?);
        }

        // What was asked of a named source never comes from elsewhere.
        let is_asked_of_catalogs = !self.catalogs.is_empty() && self.requested_names.contains(name);
        if is_asked_of_catalogs || !offers.is_empty() {
            return Ok(Some(self.interpreter.rank(offers)));
        }
        if !self.settings.registry {
            return Ok(None);
        }

        let versions = pip::versions(name, self.settings.target, &self.settings.python)?;
        Ok(Some(fit::rank_versions(name, versions)))
    }

    /// From a manifest, from the index (PEP 658), or else from the wheel itself.
    fn needs_of(&self, wheel: &Wheel) -> Result<Needs> {
        if let Some(offer) = &wheel.offer {
            if let Some(artifact) = &offer.artifact {
                return Ok(Needs {
                    requires_python: artifact.requires_python.clone(),
                    requires_dist: artifact.depends.clone(),
                });
            }
            if offer.has_metadata
                && let Some(page) = offer.address.with_ending(".metadata").page()?
            {
                let fields = Fields::parse(&String::from_utf8_lossy(&page.body));
                return Ok(fields.into());
            }
        }

        let (fields, _) = metadata::of_wheel(&self.fetch(wheel)?.path)?;
        Ok(fields.into())
    }

    /// The requirements among these that apply on the target.
    fn read_requirements(
        &self,
        lines: &[String],
        extra: Option<&str>,
        required_by: Option<&Offer>,
    ) -> Result<Vec<Dependency<Wheel>>> {
        let mut dependencies = Vec::new();
        for line in lines {
            match Required::parse(line, &self.markers, extra)? {
                None => {}
                Some(Required::Range(requirement)) => {
                    if requirement.is_exact() {
                        self.learnt().pinned.insert(requirement.name.clone());
                    }
                    dependencies.push(range_dependency(requirement));
                }
                // What lies outside the catalogs is left out then, as a name that they lack is.
                Some(Required::Direct(_)) if !self.settings.registry => {}
                Some(Required::Direct(direct)) => {
                    let offer = direct.offer(required_by)?;
                    dependencies.push(direct.dependency(&offer));

                    let key = (direct.name, offer.address.identity());
                    self.learnt().direct.insert(key, offer);
                }
            }
        }
        Ok(dependencies)
    }
}

impl Index for WheelSolver<'_> {
    type Package = Wheel;

    fn candidates(&self, name: &str) -> Result<Option<Vec<Candidate<Wheel>>>> {
        let Some(mut candidates) = self.listed_candidates(name)? else {
            return Ok(None);
        };

        let learnt = self.learnt();
        let direct = learnt.direct.iter().filter(|((of, _), _)| of == name);
        let offers = direct.map(|(_, offer)| offer.clone()).collect();

        candidates.extend(self.interpreter.rank(offers));
        Ok(Some(candidates))
    }

    fn dependencies(&self, wheel: &Wheel, extra: Option<&str>) -> Result<Dependencies<Wheel>> {
        // A server's list gives `Requires-Python` itself. A folder does not, and pip lists
        // releases that it then refuses.
        let is_on_a_server = wheel.offer.as_ref().is_some_and(|offer| !offer.is_local());
        if is_on_a_server && !self.settings.with_depends {
            return Ok(Dependencies::Known(Vec::new()));
        }

        let needs = match self.needs_of(wheel) {
            Err(failure) if wheel.offer.is_none() && failure.kind == Kind::NotFound => {
                let why = "pip does not offer it; it may have been yanked";
                return Ok(Dependencies::Unusable(why.into()));
            }
            needs => needs?,
        };

        if let Some(range) = &needs.requires_python
            && let Some(why) = self.interpreter.python_mismatch(range)
        {
            return Ok(Dependencies::Unusable(why));
        }
        if !self.settings.with_depends {
            return Ok(Dependencies::Known(Vec::new()));
        }

        match self.read_requirements(&needs.requires_dist, extra, wheel.offer.as_ref()) {
            Ok(dependencies) => Ok(Dependencies::Known(dependencies)),
            Err(problem) => Ok(Dependencies::Unusable(problem.message.clone())),
        }
    }
}
