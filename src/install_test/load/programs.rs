//! Asks the loader whether a program could start. It is not run, since nothing says what it would
//! do.

use super::session::{LIBRARY_HELP, Session};
use crate::base::error::Result;
use crate::base::tree::path;
use crate::install_test::blame::Cause;
use crate::install_test::outcome::Outcome;

pub fn link(session: &mut Session, program: &str) -> Result<()> {
    let file = session.installation.locate(program);
    let Some(Outcome::Failed(output)) = session.probe.trace(&file)? else {
        return Ok(());
    };

    // A line of the trace ends with the file that needs the symbol, which may be a library.
    let name = path::name(program);
    let own_ending = format!("/{name})");
    let lacks_symbol_itself = output.lines().any(|line| line.ends_with(&own_ending));

    match session.blame.cause(&output)? {
        Cause::Machine(gap) => session.gap(gap),
        Cause::Missing(needed) | Cause::Unreached(needed) => {
            session.gap(format!("{name} does not find {needed} by itself"));
        }
        Cause::UndefinedSymbol if lacks_symbol_itself => {
            session.fail(problem!("{name} cannot start"), &output, LIBRARY_HELP);
        }
        _ => session.gap(format!("the loader cannot link {name} by itself")),
    }
    Ok(())
}
