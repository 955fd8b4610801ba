//! Clean environments, filled by pip or conda with the very files of the release.

use std::path::{Path, PathBuf};

use super::{Stop, Trial, runs_python};
use crate::base::error::Problem;
use crate::base::owned::Policy;
use crate::base::secret::Redacted;
use crate::base::tree::{SITE, path};
use crate::base::{disk, net};
use crate::model::manifest::{Status, third_party};
use crate::model::name::name_in;
use crate::model::platform::Os;
use crate::model::target::Target;
use crate::model::version::Dotted;
use crate::pack::index::{self, channel};
use crate::service::{conda, pip, tools};

#[derive(Default)]
pub struct Site {
    /// The folder that holds all that was installed.
    pub root: PathBuf,
    /// Where Python's modules are.
    modules: PathBuf,
    is_conda: bool,
    /// The package's own prefix comes first.
    pub prefixes: Vec<PathBuf>,
    pub bins: Vec<PathBuf>,
    pub python: Option<PathBuf>,
    pub variables: Vec<(String, String)>,
    /// What the install had to leave out.
    pub caveat: Option<String>,
    /// The target's Python was wanted, and could not be had.
    pub lacks_python: bool,
}

impl Site {
    /// A file of the manifest's `checks`.
    pub fn locate(&self, file: &str) -> PathBuf {
        match path::below(file, SITE) {
            _ if !self.is_conda => self.modules.join(file),
            Some(module) => self.modules.join(module),
            None => self.root.join(file),
        }
    }
}

fn cannot(problem: Problem) -> Stop {
    Stop::Cannot(Status::Untested, problem.message.clone())
}

fn refused(installer: &str, failure: Problem) -> Stop {
    if failure
        .details
        .iter()
        .any(|line| line.contains("not a supported wheel on this platform"))
    {
        return Stop::Cannot(
            Status::Untested,
            "this machine is older than the wheel's tag".into(),
        );
    }
    let problem = problem!("{installer} cannot install it").because(&failure);
    if failure.kind.is_unanswered() {
        return Stop::Failed(problem.within("a server did not answer"));
    }
    Stop::Failed(
        problem.help("if a dependency is not found, name its index or channel under [release] `indexes` or `channels`"),
    )
}

impl Trial<'_> {
    /// The Python that the files were built for.
    fn python(&self) -> Option<Dotted> {
        self.files
            .iter()
            .filter_map(|file| file.python.as_ref()?.parse().ok())
            .max()
    }

    pub(super) fn install_wheels(&self) -> Result<Site, Stop> {
        let (cx, suite, folder) = (self.suite.cx, self.suite, self.scratch.join("env"));
        let host = tools::host_python_version().map_err(cannot)?;
        let is_exact = self.files.iter().any(|file| {
            file.platform
                .split('-')
                .nth(1)
                .is_some_and(|abi| abi.starts_with("cp"))
        });
        let wanted = self
            .python()
            .filter(|python| is_exact || *python > host)
            .unwrap_or(host);
        // Naming every sibling by its file keeps pip from taking a namesake from an index.
        let mut arguments: Vec<String> = ["install", "--quiet", "--no-compile"]
            .map(String::from)
            .into();
        arguments.extend(
            self.files
                .iter()
                .map(|file| disk::text(&suite.folder.join(&file.file))),
        );
        arguments.extend(
            pip::index_flags(&suite.indexes).chain(
                third_party(&self.files)
                    .is_empty()
                    .then(|| "--no-index".into()),
            ),
        );
        let mut site = Site {
            root: folder.clone(),
            ..Site::default()
        };
        let modules = if self.emulator.is_some() {
            let any_floor = Target::of(self.target.platform_or_host());
            pip::pip().map_err(cannot)?;
            let install = || {
                disk::remove(&folder)?;
                Ok(pip::pip()?
                    .args(&arguments)
                    .args(pip::target_flags(&any_floor, &wanted))
                    .arg("--target")
                    .arg(&folder))
            };
            pip::run(install).map_err(|failure| refused("pip", failure))?;

            let has_modules =
                !self.checks.modules.is_empty() || !self.checks.loose_modules.is_empty();
            if has_modules || self.files[0].test.commands.iter().any(runs_python) {
                match tools::python_prefix(cx, &wanted, &any_floor, &suite.channels) {
                    Ok(prefix) => site.python = Some(prefix.join("bin/python")),
                    Err(problem) => {
                        site.caveat = problem.message.split(": ").next().map(String::from);
                        site.lacks_python = true;
                    }
                }
            }
            site.variables
                .push(("PYTHONPATH".into(), disk::text(&folder)));
            site.bins.push(folder.join("bin"));
            folder.clone()
        } else {
            pip::pip().map_err(cannot)?;
            let (python, pip) = pip::venv(
                &tools::python(cx, Some(&wanted), &suite.channels).map_err(cannot)?,
                &folder,
            )
            .map_err(cannot)?;
            let install = || {
                Ok(pip()?
                    .args(&arguments)
                    .unset("PYTHONPATH")
                    .set("PIP_NO_DEPS", "0"))
            };
            pip::run_install(install).map_err(|failure| refused("pip", failure))?;
            site.variables
                .push(("VIRTUAL_ENV".into(), disk::text(&folder)));
            site.bins.extend(python.parent().map(PathBuf::from));
            site.python = Some(python);
            folder.join(crate::model::staged::conda_site(
                Some(crate::model::platform::Platform::HOST.os),
                Some(&wanted),
            ))
        };
        let prefix = |module: &Option<String>| {
            module.as_ref().map_or(folder.clone(), |module| {
                modules.join(module.split('.').next().unwrap_or(""))
            })
        };
        site.prefixes = self
            .files
            .iter()
            .map(|file| prefix(&file.test.module))
            .collect();
        Ok(Site { modules, ..site })
    }

    pub(super) fn install_conda(&self) -> Result<Site, Stop> {
        conda::client().map_err(cannot)?;
        // A channel of just these files, ahead of all others, keeps the solver from taking a namesake.
        let (channel, folder) = (self.scratch.join("channel"), self.scratch.join("env"));
        let packages = self.files.iter().filter_map(|file| {
            let path = self.suite.folder.join(&file.file);
            Some(channel::Package {
                name: file.file.clone(),
                path,
                record: file.record.clone()?,
            })
        });
        let own = channel::part(
            "channel",
            packages,
            &[self.target.platform_or_host().subdir()],
        )?;
        index::folder::take(self.suite.cx, &self.scratch, Policy::default())?.update(&[own])?;
        let needed = third_party(&self.files);
        let mut specs: Vec<String> = self
            .files
            .iter()
            .map(|file| {
                format!(
                    "{}=={}={}",
                    file.name,
                    file.version,
                    file.record
                        .as_ref()
                        .and_then(|record| record["build"].as_str())
                        .unwrap_or("*")
                )
            })
            .collect();
        let has_python = needed.iter().any(|depend| name_in(depend) == "python");
        specs.extend(
            self.python()
                .is_none()
                .then(tools::host_python_version)
                .and_then(Result::ok)
                .filter(|_| needed.contains(&&"python >=3.6".into()))
                .map(|host| format!("python={host}")),
        );
        let others = self
            .suite
            .channels
            .iter()
            .filter(|_| !needed.is_empty())
            .cloned();
        let channels: Vec<Redacted> = [Redacted::address(net::file_url(&channel)?.as_str())]
            .into_iter()
            .chain(others)
            .collect();
        let create = || {
            let create = conda::create(
                &folder,
                &Target {
                    glibc: None,
                    ..self.target.clone()
                },
                &channels,
            )?
            .arg("--strict-channel-priority")
            .args(&specs)
            .set("CONDA_ADD_PIP_AS_PYTHON_DEPENDENCY", "false");
            Ok(if needed.is_empty() {
                create.set("CONDA_PKGS_DIRS", self.scratch.join("packages"))
            } else {
                create
            })
        };
        let mut site = Site {
            root: folder.clone(),
            is_conda: true,
            ..Site::default()
        };
        if let Err(failure) = conda::run(&folder, create) {
            // These two hold no file; they only steer the solver. The channels at hand may lack them for a Jetson.
            if needed.is_empty()
                || !needed.iter().all(|depend| {
                    ["cuda-version", "arm-variant"].contains(&name_in(depend).as_str())
                })
            {
                return Err(refused("conda", failure));
            }
            disk::remove(&folder)?;
            let paths: Vec<PathBuf> = self
                .files
                .iter()
                .map(|file| self.suite.folder.join(&file.file))
                .collect();
            conda::install(self.suite.cx, &folder, &self.target, &paths)
                .map_err(|failure| refused("conda", failure))?;
            site.caveat = Some(format!(
                "the channels could not supply {}",
                crate::base::list::list(needed)
            ));
        }
        let is_windows = self.target.platform_or_host().os == Os::Windows;
        site.prefixes = vec![if is_windows {
            folder.join("Library")
        } else {
            folder.clone()
        }];
        site.bins = if is_windows {
            vec![
                folder.clone(),
                folder.join("Library/bin"),
                folder.join("Scripts"),
            ]
        } else {
            vec![folder.join("bin")]
        };
        site.python = has_python.then(|| {
            folder.join(if is_windows {
                "python.exe"
            } else {
                "bin/python"
            })
        });
        site.variables
            .push(("CONDA_PREFIX".into(), disk::text(&folder)));
        Ok(Site {
            modules: conda_modules(&folder),
            ..site
        })
    }
}

/// Conda picks the Python for a package that fits several, so the folder is looked for.
fn conda_modules(environment: &Path) -> PathBuf {
    let pythons = disk::children(&environment.join("lib"))
        .into_iter()
        .filter(|folder| disk::is_plain_folder(folder));
    let mut sites = pythons
        .filter(|folder| disk::file_name(folder).starts_with("python3"))
        .map(|folder| folder.join(SITE));
    sites
        .find(|site| site.is_dir())
        .unwrap_or_else(|| environment.join("Lib").join(SITE))
}
