//! From a spec and a target to files on this machine, through the lock and the cache.

mod apt;
mod git;
mod nvidia;

use crate::service::store::{self, Fetched};
use crate::service::{conda, pip, tools};
use crate::solve;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use serde::Serialize;

use crate::base::cache::{Area, key};
use crate::base::context::Context;
use crate::base::digest::{Checksum, Sha256};
use crate::base::error::{Problem, Result};
use crate::base::list::list;
use crate::base::net::{AT_ONCE, Address};
use crate::base::parallel;
use crate::base::secret::Redacted;
use crate::model::lock::{Lock, Locked, Resolved};
use crate::model::target::Target;
use crate::model::version::Dotted;
use crate::service::catalog::Catalog;

pub use apt::AptRepository;
pub use git::GitSpec;

/// Where files come from.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Spec {
    Path(PathBuf),
    Url {
        url: Redacted,
        sha256: Sha256,
    },
    Git(git::GitSpec),
    Pypi {
        requirements: Vec<String>,
        sdist: bool,
    },
    Conda {
        specs: Vec<String>,
        with_depends: bool,
    },
    Apt {
        packages: Vec<String>,
        repository: Option<AptRepository>,
    },
    Nvidia {
        components: Vec<String>,
        index: Place,
    },
    Release {
        from: Place,
        requirement: String,
        with_depends: bool,
    },
}

/// An address or a folder: as the recipe writes it, which goes in the lock, and as it is reached.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Place {
    pub written: Redacted,
    #[serde(skip)]
    pub reached: Redacted,
}

pub struct Resolver<'a> {
    pub cx: &'a Context<'a>,
    pub lock: Lock,
    /// Where dependencies are found, besides the user's own set-up.
    pub indexes: Vec<Redacted>,
    pub channels: Vec<Redacted>,
    /// Any earlier answer will do, because only the layout of what is fetched matters.
    pub reuses_answers: bool,
    /// Every file and folder of this machine that a source has been read from.
    inputs: Mutex<BTreeSet<PathBuf>>,
}

impl<'a> Resolver<'a> {
    pub fn new(
        cx: &'a Context<'a>,
        lock: Lock,
        indexes: Vec<Redacted>,
        channels: Vec<Redacted>,
    ) -> Self {
        Self {
            cx,
            lock,
            indexes,
            channels,
            reuses_answers: false,
            inputs: Mutex::default(),
        }
    }

    pub fn note_inputs<'p>(&self, paths: impl IntoIterator<Item = &'p PathBuf>) {
        let paths = paths
            .into_iter()
            .map(|path| crate::base::disk::absolute(path));
        self.inputs
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extend(paths);
    }

    pub fn inputs(&self) -> Vec<PathBuf> {
        self.inputs
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .cloned()
            .collect()
    }

    /// The archives of a spec, for a target. A path or a git repository has none.
    pub fn archives(
        &self,
        spec: &Spec,
        target: &Target,
        python: Option<&Dotted>,
    ) -> Result<Vec<Fetched>> {
        let files = self.resolve(spec, target, python)?;
        self.note_inputs(files.iter().map(|file| &file.path));
        Ok(files)
    }

    fn resolve(
        &self,
        spec: &Spec,
        target: &Target,
        python: Option<&Dotted>,
    ) -> Result<Vec<Fetched>> {
        let (cx, subdir) = (self.cx, target.platform_or_host().subdir());
        let named_python = python.or(target.python.first());
        let python = || {
            named_python
                .cloned()
                .map_or_else(tools::host_python_version, Ok)
        };
        match spec {
            Spec::Path(_) | Spec::Git(_) => Ok(Vec::new()),
            Spec::Url { url, sha256 } => {
                let address = Address::parse(url)?;
                let fetched = store::fetch(
                    cx,
                    &address,
                    &address.file_name(),
                    Some(Checksum::Sha256(*sha256)),
                )?;
                self.lock.record(
                    &format!("url {}", fetched.name),
                    Resolved::Files(vec![fetched.locked()]),
                );
                Ok(vec![fetched])
            }
            Spec::Pypi {
                requirements,
                sdist,
            } => {
                let python = python()?;
                // This machine's Python is no part of the request, so that the lock serves other machines too.
                let wanted = match named_python {
                    _ if *sdist => "sdist".into(),
                    Some(python) => format!("{} python {python}", target.name),
                    None => target.name.clone(),
                };
                let each = parallel::map(AT_ONCE, requirements, |requirement| {
                    let is_exact = regex!(r"==[^*,]*$").is_match(requirement);
                    self.locked(
                        &format!("pypi {requirement} for {wanted}"),
                        is_exact,
                        std::slice::from_ref(requirement),
                        |specs| {
                            specs
                                .iter()
                                .map(|spec| {
                                    pip::download(
                                        cx,
                                        spec,
                                        (!sdist).then_some((target, &python)),
                                        &self.indexes,
                                    )
                                })
                                .collect()
                        },
                    )
                })?;
                Ok(each.concat())
            }
            Spec::Conda {
                specs,
                with_depends,
            } => {
                let request = format!(
                    "conda {}{} for {}",
                    list(specs),
                    if *with_depends { " with depends" } else { "" },
                    target.name
                );
                let is_locked = self.lock.get(&request)?.is_some();
                self.locked(&request, false, specs, |specs| {
                    conda::fetch(
                        cx,
                        specs,
                        target,
                        &self.channels,
                        *with_depends && !is_locked,
                    )
                })
            }
            Spec::Apt {
                packages,
                repository,
            } => {
                let place = repository
                    .as_ref()
                    .map_or(String::new(), |repository| format!(" from {repository}"));
                let request = format!("apt {}{place} for {subdir}", list(packages));
                let is_locked = self.lock.get(&request)?.is_some();
                self.locked(&request, false, packages, |packages| match repository {
                    Some(repository) => repository.fetch(cx, packages, target, !is_locked),
                    None => apt::fetch(cx, packages, target),
                })
            }
            Spec::Nvidia { components, index } => {
                let request = format!(
                    "nvidia {} from {} for {}",
                    list(components),
                    crate::base::tree::path::name(index.written.public()),
                    target.name
                );
                self.locked(&request, false, components, |components| {
                    nvidia::fetch(cx, components, &Address::parse(&index.reached)?, target)
                })
            }
            Spec::Release {
                from,
                requirement,
                with_depends,
            } => {
                let depends = if *with_depends { " with depends" } else { "" };
                let request = format!(
                    "release {requirement}{depends} from {} for {}",
                    from.written, target.name
                );
                self.locked(
                    &request,
                    false,
                    std::slice::from_ref(requirement),
                    |specs| {
                        let catalogs = [Catalog::open(cx, &from.reached, target)?];
                        let wish = solve::Wish {
                            target,
                            python: python()?,
                            with_depends: *with_depends,
                            prereleases: false,
                            registry: false,
                        };
                        solve::fetch(cx, &catalogs, specs, None, &wish)
                    },
                )
            }
        }
    }

    /// Answers from the lock and the cache if it can. Else `fetch` gets the locked specs, or the written ones.
    /// An exact request means the same for ever, so its answer is kept even without a lock.
    fn locked(
        &self,
        request: &str,
        is_exact: bool,
        written: &[String],
        fetch: impl FnOnce(&[String]) -> Result<Vec<Fetched>>,
    ) -> Result<Vec<Fetched>> {
        let (cache, memo) = (
            &self.cx.cache,
            key(&(
                "resolved",
                request,
                &self.indexes,
                &self.channels,
                tools::host_python_version().ok(),
            )),
        );
        let is_exact = is_exact || self.reuses_answers;
        let stored = |locked: &[Locked]| {
            locked
                .iter()
                .map(|file| store::find(self.cx, file))
                .collect::<Option<Vec<_>>>()
        };
        let files = match self.lock.get(request)? {
            Some(Resolved::Files(locked)) => {
                let specs: Vec<String> = locked.iter().map(|file| file.spec.clone()).collect();
                let found = stored(&locked).map_or_else(|| fetch(&specs), Ok)?;
                let pick = |file: &Locked| {
                    found
                        .iter()
                        .find(|found| found.sha256 == file.sha256)
                        .cloned()
                        .ok_or_else(|| changed(file, &found))
                };
                locked.iter().map(pick).collect::<Result<_>>()?
            }
            _ => match cache
                .recall::<Vec<Locked>>(Area::Facts, memo)
                .filter(|_| is_exact)
                .and_then(|known| stored(&known))
            {
                Some(files) => files,
                None => {
                    if self.lock.is_loaded() {
                        self.cx.report.warn(&self.lock.drift(request));
                    }
                    self.cx.report.step(&format!("resolving {request}"));
                    fetch(written)?
                }
            },
        };
        let locked: Vec<Locked> = files.iter().map(Fetched::locked).collect();
        if is_exact {
            cache.remember(Area::Facts, memo, &locked)?;
        }
        self.lock.record(request, Resolved::Files(locked));
        Ok(files)
    }
}

fn changed(locked: &Locked, found: &[Fetched]) -> Problem {
    problem!(
        "{} is no longer what the lock says: its hash was {}",
        locked.file,
        locked.sha256
    )
    .details(
        found
            .iter()
            .map(|file| format!("found {} with {}", file.name, file.sha256)),
    )
    .help("find out why; if the change is expected, run `l4trelease lock`")
}
