//! Installs each package with the real installer, imports its modules, loads its libraries and runs its test commands.

mod blame;
mod earlier;
mod emulator;
mod install;
mod load;
mod probe;

use std::path::{Path, PathBuf};

use self::blame::Blame;
use self::emulator::Emulator;
use self::install::Site;
use self::load::Loading;
use self::probe::{Loaded, Probe};
use crate::base::context::Context;
use crate::base::disk::{self, Scratch};
use crate::base::error::{Problem, Result};
use crate::base::list::{distinct, list, some_of};
use crate::base::process::{self, Env, Program, last_lines};
use crate::base::secret::{Redacted, scrub, variables};
use crate::model::manifest::{Artifact, Checks, Manifest, Status, Test};
use crate::model::platform::{Os, Platform};
use crate::model::target::Target;
use crate::recipe::keys::Toolchain;

/// Conda's packages may set themselves up through activation scripts.
const ACTIVATE: &str = r#"for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do
  if [ -f "$script" ]; then . "$script" || true; fi
done
"#;
/// A note names this many of the things that could not be run.
const MOST_GAPS: usize = 6;

pub struct Suite<'a> {
    pub cx: &'a Context<'a>,
    pub folder: &'a Path,
    pub manifest: &'a Manifest,
    /// `RECIPE_DIR` for the test commands.
    pub recipe_folder: PathBuf,
    /// By target, where a recipe is at hand.
    pub toolchains: std::collections::BTreeMap<String, Toolchain>,
    pub indexes: Vec<Redacted>,
    pub channels: Vec<Redacted>,
}

enum Stop {
    /// This machine cannot do it.
    Cannot(Status, String),
    Failed(Problem),
}

impl<E: Into<Problem>> From<E> for Stop {
    fn from(error: E) -> Self {
        Stop::Failed(error.into())
    }
}

/// One package, the siblings that come with it, and where it is tried.
struct Trial<'a> {
    suite: &'a Suite<'a>,
    target: Target,
    files: Vec<&'a Artifact>,
    checks: Checks,
    emulator: Option<Emulator>,
    scratch: Scratch,
}

impl Suite<'_> {
    /// A result for each of the manifest's files, and the full story of each failure.
    pub fn run(&self) -> Result<Vec<(Test, Option<Problem>)>> {
        crate::base::parallel::map(self.cx.threads.min(4), &self.manifest.files, |file| {
            let (status, note, problem) = match self.try_one(file) {
                Ok(()) => (Status::Passed, None, None),
                Err(Stop::Cannot(status, why)) => (status, Some(why), None),
                Err(Stop::Failed(problem)) => {
                    // A server that did not answer stops the run, but says nothing against the package.
                    let status = if problem.kind.is_unanswered() {
                        Status::Untested
                    } else {
                        Status::Failed
                    };
                    (
                        status,
                        Some(scrub(&problem.message)),
                        Some(problem.within(&file.file)),
                    )
                }
            };
            Ok((
                Test {
                    status,
                    note,
                    ..file.test.clone()
                },
                problem,
            ))
        })
    }

    fn try_one(&self, file: &Artifact) -> Result<(), Stop> {
        let names = self
            .manifest
            .release
            .machines
            .keys()
            .filter(|name| file.shared || file.targets.contains(name));
        let mut targets = Vec::new();
        for (name, machine) in names.map(|name| (name, &self.manifest.release.machines[name])) {
            targets.push(Target {
                name: name.clone(),
                cuda: machine.cuda.clone(),
                label: machine.label.clone(),
                ..Target::builtin(&machine.base)?
            });
        }
        // A shared package may need siblings that only a real target has.
        let lacking = |target: &Target| {
            file.siblings
                .iter()
                .filter(|name| {
                    !self
                        .manifest
                        .closure(file, &target.name, None)
                        .iter()
                        .any(|found| found.name == **name)
                })
                .count()
        };
        targets.sort_by_key(|target| {
            (
                lacking(target),
                target.is_cross(),
                target.os().is_some_and(|os| os != Platform::HOST.os),
                target.platform.is_some(),
            )
        });
        let target = targets
            .into_iter()
            .next()
            .ok_or_else(|| problem!("the manifest names no target for it"))?;
        let emulator = match target.platform_or_host() {
            Platform::HOST => None,
            platform if platform.os == Os::Linux && Platform::HOST.os == Os::Linux => Some(
                Emulator::find(platform, self.toolchains.get(&target.name))
                    .map_err(|why| Stop::Cannot(Status::Untested, why))?,
            ),
            platform => {
                return Err(Stop::Cannot(
                    Status::Untested,
                    format!("this machine cannot run {platform}"),
                ));
            }
        };
        let python = self
            .manifest
            .closure(file, &target.name, file.python.as_deref())
            .iter()
            .filter_map(|file| file.python.clone())
            .max_by_key(|python| (python.len(), python.clone()));
        let files = self.manifest.closure(
            file,
            &target.name,
            file.python.as_deref().or(python.as_deref()),
        );
        self.cx.report.step(&format!("testing {}", file.file));
        let (checks, gap) = match &file.test.checks {
            Some(checks) => (checks.clone(), None),
            None => earlier::checks(self.cx, self.folder, file, target.platform_or_host())?,
        };
        Trial {
            suite: self,
            target,
            files,
            checks,
            emulator,
            scratch: Scratch::new()?,
        }
        .run(gap)
    }
}

fn runs_python(command: &Redacted) -> bool {
    regex!(r"\bpython3?\b").is_match(command.public())
}

fn has_gpu() -> bool {
    let devices = [
        "/dev/nvidiactl",
        "/dev/nvhost-ctrl-gpu",
        "/dev/nvgpu",
        "/dev/dxg",
        "C:/Windows/System32/nvcuda.dll",
    ];
    devices.iter().any(|device| Path::new(device).exists())
}

impl Trial<'_> {
    fn run(&self, known_gap: Option<String>) -> Result<(), Stop> {
        let site = if self.files[0].format.is_conda() {
            self.install_conda()?
        } else {
            self.install_wheels()?
        };
        let env = self.environment(&site)?;
        let blame = Blame::new(self, &site);

        // Any Python can load a library.
        let python = site
            .python
            .clone()
            .or_else(|| crate::service::tools::python(self.suite.cx, None, &[]).ok());
        let probe = Probe {
            trial: self,
            env: &env,
            python,
        };
        let gaps = known_gap.into_iter().chain(site.caveat.clone()).collect();
        let mut gaps = Loading {
            trial: self,
            site: &site,
            blame: &blame,
            probe,
            gaps,
            failures: Vec::new(),
        }
        .run()?;
        gaps.extend(self.run_commands(&site, &env)?);

        let gaps = distinct(gaps);
        if gaps.is_empty() {
            return Ok(());
        }
        let note = if gaps.len() > MOST_GAPS {
            some_of(&gaps, MOST_GAPS)
        } else {
            gaps.join("; ")
        };
        Err(Stop::Cannot(Status::Partial, scrub(&note)))
    }

    /// Returns what could not be run.
    fn run_commands(&self, site: &Site, env: &Env) -> Result<Vec<String>> {
        let file = self.files[0];
        let mut commands: Vec<&Redacted> = file.test.commands.iter().collect();
        let mut gaps = Vec::new();
        if has_gpu() && self.emulator.is_none() {
            commands.extend(&file.test.gpu_commands);
        } else if !file.test.gpu_commands.is_empty() {
            gaps.push("there is no GPU here for `gpu-test`".into());
        }

        let activate = if file.format.is_conda() { ACTIVATE } else { "" };
        for command in commands {
            let shown = crate::base::text::one_line(command.public());
            if site.lacks_python && runs_python(command) {
                gaps.push(format!(
                    "there is no Python for the target here, for `{shown}`"
                ));
                continue;
            }
            let mut unset = variables::withheld_in(command.expose());
            unset.retain(|name| process::variable(name).is_none());
            if !unset.is_empty() {
                gaps.push(format!(
                    "`{shown}` needs {} in the environment",
                    list(unset)
                ));
                continue;
            }

            let program = Program::script(&format!("{activate}{}", command.expose())).only(env);
            let Err(said) = self.run_logged(program)? else {
                continue;
            };

            if let Some(why) = blame::lacked_by_machine(&self.files, &said) {
                gaps.push(why);
            } else if !command.holds_secret()
                && file
                    .test
                    .without_login
                    .iter()
                    .any(|text| text == command.public())
            {
                gaps.push(format!(
                    "`{shown}` needs its login, which a manifest does not hold"
                ));
            } else {
                let problem = problem!("the test `{shown}` failed").detail(last_lines(&said, 20));
                return Err(problem.help("nothing was published; fix the package or its `test`"));
            }
        }
        Ok(gaps)
    }

    /// Runs a program in the trial's own empty folder. A failure has all that it printed.
    fn run_logged(&self, program: Program) -> Result<Loaded> {
        let folder = self.scratch.join("run");
        let log = self.scratch.join("log");
        fs_err::create_dir_all(&folder)?;
        disk::remove(&log)?;

        let status = program.inside(&folder).log(&log)?;
        if status.success() {
            return Ok(Ok(()));
        }
        let crash = if status.code().is_none() {
            format!("it was ended by {status}")
        } else {
            String::new()
        };
        Ok(Err(fs_err::read_to_string(&log)? + &crash))
    }

    fn environment(&self, site: &Site) -> Result<Env> {
        let (mut env, platform) = (process::clean_environment(), self.target.platform_or_host());
        let toolchain = self
            .suite
            .toolchains
            .get(&self.target.name)
            .cloned()
            .unwrap_or_default();
        let triple = toolchain.triple.or(platform.cross_triple());
        let compiler = |own: Option<String>, gnu: &str, usual: &str| {
            own.or(triple.as_ref().map(|triple| format!("{triple}-{gnu}")))
                .unwrap_or(usual.into())
        };
        env.extend([
            ("PREFIX".into(), disk::slashed(&site.prefixes[0])),
            (
                "RECIPE_DIR".into(),
                disk::slashed(&self.suite.recipe_folder),
            ),
            ("PKG_NAME".into(), self.files[0].package.clone()),
            ("PKG_VERSION".into(), self.files[0].version.clone()),
            ("CC".into(), compiler(toolchain.cc, "gcc", "cc")),
            ("CXX".into(), compiler(toolchain.cxx, "g++", "c++")),
            (
                "EMULATOR".into(),
                self.emulator
                    .as_ref()
                    .map_or(String::new(), Emulator::command),
            ),
        ]);
        env.extend(
            toolchain
                .cuda_home
                .or(process::variable("CUDA_HOME"))
                .map(|home| ("CUDA_HOME".into(), home)),
        );
        env.extend(site.variables.clone());
        process::prepend(&mut env, "CMAKE_PREFIX_PATH", site.prefixes.clone());
        process::prepend(&mut env, "PATH", site.bins.clone());
        if let Some(emulator) = &self.emulator {
            let wrappers = self.scratch.join("wrappers");
            emulator.wrap(
                site.prefixes
                    .iter()
                    .flat_map(|prefix| disk::children(&prefix.join("bin")))
                    .chain(site.python.clone()),
                &wrappers,
            )?;
            process::prepend(&mut env, "PATH", [wrappers]);
        }
        Ok(env)
    }
}
