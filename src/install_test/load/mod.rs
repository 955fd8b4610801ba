//! Imports every extension module and loads every library of an installed package.

mod libraries;
mod modules;
mod plugins;
mod programs;
mod session;

use self::session::Session;
use crate::base::error::Result;
use crate::base::list::some_of;
use crate::base::process::Env;
use crate::base::tree::path;
use crate::install_test::installation::Installation;
use crate::install_test::trial::Trial;

/// Returns the gaps, or fails with every fault that it has found.
pub fn load_everything(
    trial: &Trial,
    installation: &Installation,
    env: &Env,
) -> Result<Vec<String>> {
    let checks = &trial.checks;
    let mut session = Session::new(trial, installation, env);

    libraries::check_suppliers(&mut session)?;
    session.stop_if_failed()?;

    if !checks.skipped.is_empty() {
        let names = checks.skipped.iter().map(|file| path::name(file));
        session.gap(format!("`test-skip` leaves out {}", some_of(names, 3)));
    }

    libraries::load_all(&mut session)?;
    for module in checks.modules.iter().chain(&checks.loose_modules) {
        modules::import(&mut session, module)?;
    }
    for plugin in checks.plugins.iter().chain(&checks.false_modules) {
        plugins::load(&mut session, plugin)?;
    }
    for program in &checks.programs {
        programs::link(&mut session, program)?;
    }

    for file in &checks.false_modules {
        let name = path::name(file);
        session.gap(format!(
            "{name} is named like a module, but has no PyInit function of that name"
        ));
    }

    session.stop_if_failed()?;
    Ok(session.into_gaps())
}
