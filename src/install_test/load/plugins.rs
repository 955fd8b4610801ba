//! Loads the package's other shared libraries, which may need symbols of a host.

use std::path::Path;

use super::session::{LIBRARY_HELP, Session};
use crate::base::error::Result;
use crate::base::list::some_of;
use crate::base::tree::path;
use crate::install_test::blame::Cause;
use crate::install_test::loader_output::undefined_symbols;
use crate::install_test::outcome::Outcome;
use crate::install_test::probe::Step;
use crate::model::platform::Os;

pub fn load(session: &mut Session, plugin: &str) -> Result<()> {
    let file = session.installation.locate(plugin);
    let Outcome::Failed(mut output) = load_alone_or_in_host(session, &file)? else {
        return Ok(());
    };

    // `dlopen` names only the first symbol that it misses. The trace names them all.
    if matches!(session.blame.cause(&output)?, Cause::UndefinedSymbol)
        && let Some(Outcome::Failed(trace)) = session.probe.trace(&file)?
    {
        output = trace;
    }

    let name = path::name(plugin);
    match session.blame.cause(&output)? {
        Cause::Machine(gap) => session.gap(gap),
        Cause::Missing(needed) => session.fail_as_unsupplied(&needed, plugin),
        Cause::Unreached(needed) => {
            session.gap(format!("{name} needs its host to load {needed} first"));
        }
        Cause::UndefinedSymbol => look_for_host(session, name, &output)?,
        // Other systems' loaders do not say enough to tell a plugin from a broken library.
        Cause::Other if session.trial.platform().os != Os::Linux => {
            session.gap(format!("{name} does not load by itself"));
        }
        Cause::Other => session.fail(problem!("loading {plugin} failed"), &output, LIBRARY_HELP),
    }
    Ok(())
}

/// Its host may be one of the package's own libraries.
fn load_alone_or_in_host(session: &mut Session, plugin: &Path) -> Result<Outcome> {
    let Some(python) = &session.loading_python else {
        return session.trace(plugin);
    };

    let alone = session.probe.run_step(python, Step::load(plugin))?;
    let hosts = session.libraries();
    if alone == Outcome::Worked || hosts.is_empty() {
        return Ok(alone);
    }

    let mut steps: Vec<Step> = hosts.iter().map(|host| Step::load_as_host(host)).collect();
    steps.push(Step::load(plugin));
    let outcomes = session.probe.run_steps(python, &steps)?;

    // If a host has crashed, the plugin's turn never came.
    Ok(outcomes.into_iter().nth(hosts.len()).unwrap_or(alone))
}

/// A plugin whose symbols an installed binary exports has been proved as far as it can be without
/// running that.
fn look_for_host(session: &mut Session, name: &str, output: &str) -> Result<()> {
    let mut lacking = Vec::new();
    for symbol in undefined_symbols(output) {
        if !session.blame.is_exported(symbol)? {
            lacking.push(symbol);
        }
    }

    if !lacking.is_empty() {
        let symbols = some_of(lacking, 2);
        session.gap(format!(
            "{name} needs {symbols} of a host that is not installed"
        ));
    }
    Ok(())
}
