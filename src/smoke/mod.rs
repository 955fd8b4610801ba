//! Installs each package with the real installer, loads its libraries and runs its test commands.

mod emulator;
mod install;

use std::path::{Path, PathBuf};

use self::emulator::Emulator;
use self::install::Site;
use crate::context::Context;
use crate::disk::{self, Scratch};
use crate::error::{Problem, Result, list};
use crate::manifest::{Artifact, Manifest, Status, Test};
use crate::platform::{Os, Platform, Target};
use crate::process::{self, Env, Program, last_lines};
use crate::recipe::keys::Toolchain;

pub struct Suite<'a> {
    pub cx: &'a Context<'a>,
    pub folder: &'a Path,
    pub manifest: &'a Manifest,
    /// `RECIPE_DIR` for the test commands.
    pub recipe_folder: PathBuf,
    /// By target, where a recipe is at hand.
    pub toolchains: std::collections::BTreeMap<String, Toolchain>,
    pub indexes: Vec<String>,
    pub channels: Vec<String>,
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
    emulator: Option<Emulator>,
    scratch: Scratch,
}

impl Suite<'_> {
    /// A result for each of the manifest's files, and the full story of each failure.
    pub fn run(&self) -> Result<Vec<(Test, Option<Problem>)>> {
        crate::parallel::map(self.cx.threads.min(4), &self.manifest.files, |file| {
            let (status, note, problem) = match self.try_one(file) {
                Ok(()) => (Status::Passed, None, None),
                Err(Stop::Cannot(status, why)) => (status, Some(why), None),
                Err(Stop::Failed(problem)) => {
                    (Status::Failed, Some(process::hide_secrets(&problem.message)), Some(problem.within(&file.file)))
                }
            };
            Ok((Test { status, note, ..file.test.clone() }, problem))
        })
    }

    fn try_one(&self, file: &Artifact) -> Result<(), Stop> {
        let names = self.manifest.release.machines.keys().filter(|name| file.shared || file.targets.contains(name));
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
                    !self.manifest.closure(file, &target.name, None).iter().any(|found| found.name == **name)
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
        let target = targets.into_iter().next().ok_or_else(|| problem!("the manifest names no target for it"))?;
        let emulator = match target.platform_or_host() {
            Platform::HOST => None,
            platform if platform.os == Os::Linux && Platform::HOST.os == Os::Linux => Some(
                Emulator::find(platform, self.toolchains.get(&target.name))
                    .map_err(|why| Stop::Cannot(Status::Untested, why))?,
            ),
            platform => return Err(Stop::Cannot(Status::Untested, format!("this machine cannot run {platform}"))),
        };
        let python = self
            .manifest
            .closure(file, &target.name, file.python.as_deref())
            .iter()
            .filter_map(|file| file.python.clone())
            .max_by_key(|python| (python.len(), python.clone()));
        let files = self.manifest.closure(file, &target.name, file.python.as_deref().or(python.as_deref()));
        self.cx.report.step(&format!("testing {}", file.file));
        Trial { suite: self, target, files, emulator, scratch: Scratch::new()? }.run()
    }
}

fn has_gpu() -> bool {
    let devices =
        ["/dev/nvidiactl", "/dev/nvhost-ctrl-gpu", "/dev/nvgpu", "/dev/dxg", "C:/Windows/System32/nvcuda.dll"];
    devices.iter().any(|device| Path::new(device).exists())
}

impl Trial<'_> {
    fn run(&self) -> Result<(), Stop> {
        let (file, test) = (self.files[0], &self.files[0].test);
        let site = if file.format.is_conda() { self.install_conda()? } else { self.install_wheels()? };
        let (env, mut left_out) = (self.environment(&site)?, Vec::from_iter(site.caveat.clone()));
        let can_use_gpu = has_gpu() && self.emulator.is_none();
        if !test.gpu_commands.is_empty() && !can_use_gpu {
            left_out.push("there is no GPU here for `gpu-test`".into());
        }
        let commands = test.commands.iter().chain(test.gpu_commands.iter().filter(|_| can_use_gpu));
        let activate = if file.format.is_conda() {
            "for script in \"$CONDA_PREFIX\"/etc/conda/activate.d/*.sh; do if [ -f \"$script\" ]; then . \"$script\" || true; fi; done\n"
        } else {
            ""
        };
        let steps = commands.map(|command| {
            (format!("the test `{}`", crate::text::one_line(command)), Program::script(&format!("{activate}{command}")))
        });
        let folder = self.scratch.join("run");
        fs_err::create_dir_all(&folder)?;
        for (index, (what, program)) in self
            .load(&site)?
            .map(|load| ("loading its libraries".to_string(), load))
            .into_iter()
            .chain(steps)
            .enumerate()
        {
            let log = self.scratch.join(format!("{index}.log"));
            if program.only(&env).inside(&folder).log(&log)?.success() {
                continue;
            }
            let said = String::from_utf8_lossy(&fs_err::read(&log)?).into_owned();
            let lacks = |library: &&String| {
                [": cannot open shared", " => not found", "' not found"]
                    .iter()
                    .any(|sign| said.contains(&format!("{library}{sign}")))
            };
            let missing = crate::error::distinct(self.files.iter().flat_map(|file| &file.test.external).filter(lacks));
            match regex!(r"version `((?:GLIBC|GLIBCXX|CXXABI)_[\w.]+)' not found").captures(&said) {
                _ if !missing.is_empty() => left_out.push(format!("this machine lacks {}", list(missing))),
                Some(found) => left_out.push(format!("this machine lacks {}", &found[1])),
                None => {
                    let help = if what.starts_with("loading") {
                        "link it against all that it needs, or narrow `load` to the libraries that load by themselves"
                    } else {
                        "nothing was published; fix the package or its `test`"
                    };
                    return Err(problem!("{what} failed").detail(last_lines(&said, 20)).help(help).into());
                }
            }
        }
        if left_out.is_empty() {
            Ok(())
        } else {
            Err(Stop::Cannot(Status::Partial, crate::error::distinct(left_out).join("; ")))
        }
    }

    fn load(&self, site: &Site) -> Result<Option<Program>> {
        let test = &self.files[0].test;
        let libraries = test.libraries.iter().map(|library| site.prefixes[0].join(library));
        Ok(match (&self.emulator, &test.module, &site.python) {
            (None, Some(module), Some(python)) => Some(Program::new(python).args([
                "-c",
                "import importlib, sys; importlib.import_module(sys.argv[1]).load_library()",
                module,
            ])),
            _ if test.libraries.is_empty() => None,
            (Some(emulator), ..) => Some(emulator.load(libraries)),
            _ => Some(
                Program::new(crate::resolve::tools::python(self.suite.cx, None, &[])?)
                    .args(["-c", "import ctypes, sys; [ctypes.CDLL(path) for path in sys.argv[1:]]"])
                    .args(libraries),
            ),
        })
    }

    fn environment(&self, site: &Site) -> Result<Env> {
        let (mut env, platform) = (process::clean_environment(), self.target.platform_or_host());
        let toolchain = self.suite.toolchains.get(&self.target.name).cloned().unwrap_or_default();
        let triple = toolchain.triple.or(platform.cross_triple());
        let compiler = |own: Option<String>, gnu: &str, usual: &str| {
            own.or(triple.as_ref().map(|triple| format!("{triple}-{gnu}"))).unwrap_or(usual.into())
        };
        env.extend([
            ("PREFIX".into(), disk::slashed(&site.prefixes[0])),
            ("RECIPE_DIR".into(), disk::slashed(&self.suite.recipe_folder)),
            ("PKG_NAME".into(), self.files[0].package.clone()),
            ("PKG_VERSION".into(), self.files[0].version.clone()),
            ("CC".into(), compiler(toolchain.cc, "gcc", "cc")),
            ("CXX".into(), compiler(toolchain.cxx, "g++", "c++")),
            ("EMULATOR".into(), self.emulator.as_ref().map_or(String::new(), Emulator::command)),
        ]);
        env.extend(toolchain.cuda_home.or(process::variable("CUDA_HOME")).map(|home| ("CUDA_HOME".into(), home)));
        env.extend(site.variables.clone());
        process::prepend(&mut env, "CMAKE_PREFIX_PATH", site.prefixes.clone());
        process::prepend(&mut env, "PATH", site.bins.clone());
        if let Some(emulator) = &self.emulator {
            let wrappers = self.scratch.join("wrappers");
            emulator.wrap(
                site.prefixes.iter().flat_map(|prefix| disk::children(&prefix.join("bin"))).chain(site.python.clone()),
                &wrappers,
            )?;
            process::prepend(&mut env, "PATH", [wrappers]);
        }
        Ok(env)
    }
}
