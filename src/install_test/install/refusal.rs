//! What it means for the test that an installer has failed.

use crate::base::error::{Kind, Problem};
use crate::install_test::outcome::Stop;

const HELP: &str = "if a dependency is not found, name its index or channel under [release] \
    `indexes` or `channels`";

pub fn refusal(installer: &str, failure: &Problem) -> Stop {
    if failure.kind == Kind::UnsupportedPlatform {
        return Stop::Untested("this machine is older than the wheel's tag".into());
    }

    let problem = problem!("{installer} cannot install it").because(failure);
    if failure.kind.is_unanswered() {
        Stop::Failed(problem.within("a server did not answer"))
    } else {
        Stop::Failed(problem.help(HELP))
    }
}
