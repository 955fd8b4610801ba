//! Imports every extension module and loads every library of an installed package.

use std::path::{Path, PathBuf};

use super::Trial;
use super::blame::{Blame, Cause, undefined_symbols};
use super::install::Site;
use super::probe::{Action, Loaded, Probe};
use crate::base::disk;
use crate::base::error::{Problem, Result};
use crate::base::list::some_of;
use crate::base::process::last_lines;
use crate::base::tree::path;
use crate::model::platform::Os;

const SUPPLY_HELP: &str = "add its package to `depends`, copy it in with `bundle`, or list it under `external` if users' machines have it";
const LIBRARY_HELP: &str = "link it against all that it needs; or narrow `load` to the libraries that load by \
    themselves, or list it under `test-skip`";
const MODULE_HELP: &str = "link it against all that it needs, and name what it imports under `depends`; list an optional one under `test-skip`";

pub struct Loading<'a> {
    pub trial: &'a Trial<'a>,
    pub site: &'a Site,
    pub blame: &'a Blame<'a>,
    pub probe: Probe<'a>,
    /// What could not be proved here, and why.
    pub gaps: Vec<String>,
    pub failures: Vec<Problem>,
}

impl Loading<'_> {
    /// Returns what could not be proved, or all that failed.
    pub fn run(mut self) -> Result<Vec<String>> {
        let checks = &self.trial.checks;
        self.check_suppliers()?;
        Problem::all(std::mem::take(&mut self.failures))?;

        if !checks.skipped.is_empty() {
            let names = checks.skipped.iter().map(|file| path::name(file));
            self.gaps
                .push(format!("`test-skip` leaves out {}", some_of(names, 3)));
        }
        self.load_libraries()?;
        for module in checks.modules.iter().chain(&checks.loose_modules) {
            self.import(module)?;
        }
        for plugin in checks.plugins.iter().chain(&checks.false_modules) {
            self.load_plugin(plugin)?;
        }
        for program in &checks.programs {
            self.link_program(program)?;
        }
        for file in &checks.false_modules {
            self.gaps.push(format!(
                "{} is named like a module, but has no PyInit function of that name",
                path::name(file)
            ));
        }

        Problem::all(self.failures)?;
        Ok(self.gaps)
    }

    /// This machine may happen to have a library that a user's will not, so loading alone would not tell.
    fn check_suppliers(&mut self) -> Result<()> {
        for (library, user) in &self.trial.checks.unsupplied {
            if !self.blame.is_the_machines(library) && !self.blame.is_installed(library)? {
                self.failures.push(unsupplied(library, user));
            }
        }
        Ok(())
    }

    fn fail(&mut self, problem: Problem, said: &str, help: &str) {
        let said = said.replace(&format!("{}/", disk::slashed(&self.site.root)), "");
        self.failures
            .push(problem.detail(last_lines(&said, 20)).help(help));
    }

    /// The files of the test's `libraries` that are not skipped.
    fn libraries(&self) -> Vec<PathBuf> {
        let skipped: Vec<PathBuf> = self
            .trial
            .checks
            .skipped
            .iter()
            .map(|file| self.site.locate(file))
            .collect();
        let all = self.trial.files[0]
            .test
            .libraries
            .iter()
            .map(|library| self.site.prefixes[0].join(library));
        all.filter(|library| !skipped.contains(library)).collect()
    }

    /// Under qemu the loader's trace serves for libraries, so that they need no Python for the target.
    fn native_python(&self) -> Option<&Path> {
        if self.trial.emulator.is_none() {
            self.probe.python.as_deref()
        } else {
            None
        }
    }

    fn load_libraries(&mut self) -> Result<()> {
        let libraries = self.libraries();
        let Some(python) = self.native_python().map(PathBuf::from) else {
            for library in &libraries {
                let traced = self.trace(library)?;
                self.judge_library(library, traced, Order::AsUsersGetIt)?;
            }
            return Ok(());
        };

        let mut order = Order::AsUsersGetIt;
        if let Some(module) = &self.trial.files[0].test.module {
            if self.load_as_wheel(&python, module)? {
                return Ok(());
            }
            order = Order::WithoutLoadLibrary;
        }
        if libraries.is_empty() {
            return Ok(());
        }

        let steps: Vec<_> = libraries
            .iter()
            .map(|library| (Action::Load, disk::text(library)))
            .collect();
        for (library, loaded) in libraries.iter().zip(self.probe.in_python(&python, &steps)?) {
            self.judge_library(library, loaded, order)?;
        }
        Ok(())
    }

    /// Calls `load_library()`, which stops at its first failure. Returns whether that has settled every library.
    fn load_as_wheel(&mut self, python: &Path, module: &str) -> Result<bool> {
        // It would load what is to be skipped, also of a sibling.
        let skips_a_library = self.trial.files.iter().map(|file| &file.test).any(|test| {
            let skipped = test.checks.iter().flat_map(|checks| &checks.skipped);
            skipped
                .into_iter()
                .any(|file| test.libraries.iter().any(|library| file.ends_with(library)))
        });
        if skips_a_library {
            return Ok(false);
        }

        let Err(said) = self
            .probe
            .last_in_python(python, &[(Action::LoadLibrary, module.into())])?
        else {
            return Ok(true);
        };
        match self.blame.cause(&said)? {
            Cause::Machine(why) => {
                self.gaps.push(why);
                return Ok(false);
            }
            Cause::Missing(_) => {
                self.fail(problem!("loading its libraries failed"), &said, SUPPLY_HELP)
            }
            _ => self.fail(
                problem!("loading its libraries failed"),
                &said,
                LIBRARY_HELP,
            ),
        }
        Ok(true)
    }

    fn judge_library(&mut self, library: &Path, loaded: Loaded, order: Order) -> Result<()> {
        let Err(said) = loaded else { return Ok(()) };
        let name = disk::file_name(library);
        match self.blame.cause(&said)? {
            Cause::Machine(why) => self.gaps.push(why),
            Cause::Unreached(needed) if order == Order::WithoutLoadLibrary => {
                self.gaps
                    .push(format!("{name} needs {needed} to be loaded first"));
            }
            Cause::Missing(needed) => self.failures.push(unsupplied(&needed, &name)),
            _ => self.fail(
                problem!("loading its libraries failed at {name}"),
                &said,
                LIBRARY_HELP,
            ),
        }
        Ok(())
    }

    /// Where there is no loader to ask either, that is a gap and no failure.
    fn trace(&mut self, library: &Path) -> Result<Loaded> {
        let traced = self.probe.trace(library)?;
        if traced.is_none() {
            self.gaps
                .push("there is no Python here to load its libraries".into());
        }
        Ok(traced.unwrap_or(Ok(())))
    }

    /// Each module gets a Python of its own, since one that was imported earlier could hide what it lacks.
    fn import(&mut self, module: &String) -> Result<()> {
        let Some(python) = &self.site.python else {
            self.gaps
                .push("there is no Python for the target here, so its modules were linked but not imported".into());
            let file = self.site.locate(module);
            let traced = self.trace(&file)?;
            return self.judge_library(&file, traced, Order::WithoutLoadLibrary);
        };
        let step = (Action::Import, disk::text(&self.site.locate(module)));
        let Err(said) = self.probe.last_in_python(python, &[step])? else {
            return Ok(());
        };

        let is_loose = self.trial.checks.loose_modules.contains(module);
        match self.blame.cause(&said)? {
            Cause::Machine(why) => self.gaps.push(why),
            Cause::Missing(needed) => self.failures.push(unsupplied(&needed, module)),
            Cause::Other
                if is_loose && regex!("ModuleNotFoundError|relative import").is_match(&said) =>
            {
                self.gaps.push(format!(
                    "{} is outside site-packages, and cannot be imported there",
                    path::name(module)
                ));
            }
            _ => match self.optional_import(python, module, &said)? {
                Some(needed) => self.gaps.push(format!(
                    "{} imports {needed}, which is optional",
                    path::name(module)
                )),
                None => self.fail(problem!("importing {module} failed"), &said, MODULE_HELP),
            },
        }
        Ok(())
    }

    /// What a module failed to import, if the project works without it and has a way to supply it: it declares
    /// extras, or carries a copy that it puts on the path itself.
    fn optional_import(&self, python: &Path, module: &str, said: &str) -> Result<Option<String>> {
        let Some(found) = regex!(r"^ModuleNotFoundError: No module named '(\w+)'").captures(said)
        else {
            return Ok(None);
        };
        let own = self
            .trial
            .suite
            .manifest
            .files
            .iter()
            .filter(|file| file.package == self.trial.files[0].package);
        let has_extras = own
            .flat_map(|file| &file.depends)
            .any(|depend| regex!(r"\bextra *==").is_match(depend));
        if !has_extras && !self.blame.holds_module(&found[1])? {
            return Ok(None);
        }

        let Some(top) = regex!(r"^(site-packages/)?[^/]+/").find(module) else {
            return Ok(None);
        };
        let start = self.site.locate(&format!("{}__init__.py", top.as_str()));
        let works = self
            .probe
            .last_in_python(python, &[(Action::Import, disk::text(&start))])?
            .is_ok();
        Ok(works.then(|| found[1].into()))
    }

    /// A program is not run, since nothing says what it would do. The loader tells whether it could start.
    fn link_program(&mut self, program: &str) -> Result<()> {
        let name = path::name(program);
        let Some(Err(said)) = self.probe.trace(&self.site.locate(program))? else {
            return Ok(());
        };
        let lacks_symbol = said
            .lines()
            .any(|line| line.ends_with(&format!("/{name})")));

        match self.blame.cause(&said)? {
            Cause::Machine(why) => self.gaps.push(why),
            Cause::Missing(needed) | Cause::Unreached(needed) => {
                self.gaps
                    .push(format!("{name} does not find {needed} by itself"));
            }
            Cause::UndefinedSymbol if lacks_symbol => {
                self.fail(problem!("{name} cannot start"), &said, LIBRARY_HELP)
            }
            _ => self
                .gaps
                .push(format!("the loader cannot link {name} by itself")),
        }
        Ok(())
    }

    fn load_plugin(&mut self, plugin: &str) -> Result<()> {
        let file = self.site.locate(plugin);
        let name = path::name(plugin);
        let Err(said) = self.load_alone_or_in_host(&file)? else {
            return Ok(());
        };

        // `dlopen` names only the first thing that it misses.
        let said = match (self.blame.cause(&said)?, self.probe.trace(&file)?) {
            (Cause::UndefinedSymbol, Some(Err(all))) => all,
            _ => said,
        };
        match self.blame.cause(&said)? {
            Cause::Machine(why) => self.gaps.push(why),
            Cause::Missing(needed) => self.failures.push(unsupplied(&needed, plugin)),
            Cause::Unreached(needed) => self
                .gaps
                .push(format!("{name} needs its host to load {needed} first")),
            Cause::UndefinedSymbol => self.look_for_host(name, &said)?,
            // Other systems' loaders do not say enough to tell a plugin from a broken library.
            Cause::Other if self.trial.target.platform_or_host().os != Os::Linux => {
                self.gaps.push(format!("{name} does not load by itself"));
            }
            Cause::Other => self.fail(problem!("loading {plugin} failed"), &said, LIBRARY_HELP),
        }
        Ok(())
    }

    /// Its host may be one of the package's own libraries.
    fn load_alone_or_in_host(&mut self, plugin: &Path) -> Result<Loaded> {
        let Some(python) = self.native_python() else {
            return self.trace(plugin);
        };
        let load = (Action::Load, disk::text(plugin));
        let alone = self
            .probe
            .last_in_python(python, std::slice::from_ref(&load))?;

        let hosts = self.libraries();
        if alone.is_ok() || hosts.is_empty() {
            return Ok(alone);
        }
        let steps: Vec<_> = hosts
            .iter()
            .map(|host| (Action::LoadAsHost, disk::text(host)))
            .chain([load])
            .collect();
        let mut loaded = self.probe.in_python(python, &steps)?;
        Ok(if loaded.len() == steps.len() {
            loaded.pop().unwrap_or(alone)
        } else {
            alone
        })
    }

    /// A plugin whose symbols an installed binary exports has been proved as far as it can be without running that.
    fn look_for_host(&mut self, name: &str, said: &str) -> Result<()> {
        let mut lacking = Vec::new();
        for symbol in undefined_symbols(said) {
            if !self.blame.is_exported(symbol)? {
                lacking.push(symbol);
            }
        }
        if !lacking.is_empty() {
            self.gaps.push(format!(
                "{name} needs {} of a host that is not installed",
                some_of(lacking, 2)
            ));
        }
        Ok(())
    }
}

/// How libraries are being loaded.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    AsUsersGetIt,
    /// A wheel's `load_library()` would have loaded those of other wheels first.
    WithoutLoadLibrary,
}

fn unsupplied(library: &str, user: &str) -> Problem {
    problem!(
        "nothing supplies {library}, which {} needs",
        path::name(user)
    )
    .help(SUPPLY_HELP)
}
