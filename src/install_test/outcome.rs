//! How a test, or one step of it, can end.

use crate::base::error::Problem;

/// Why a test ended before its last step.
pub enum Stop {
    /// This machine cannot install the package, for this reason.
    Untested(String),
    Failed(Problem),
}

impl Stop {
    /// For a tool that this machine lacks, which is no fault of the package.
    pub fn untested(problem: Problem) -> Self {
        Self::Untested(problem.message.clone())
    }
}

impl<E: Into<Problem>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// The result of running or loading something of the package.
#[derive(Debug, PartialEq)]
pub enum Outcome {
    Worked,
    /// With what the program or the loader said.
    Failed(String),
}
