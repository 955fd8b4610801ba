//! A child that has ended, and what it printed.

use std::process::{ExitStatus, Output};

use itertools::Itertools;

use crate::base::error::Result;
use crate::base::secret;

const LINES_IN_FAILURE: usize = 20;
const LONGEST_QUOTED_LINE: usize = 300;

pub struct Finished {
    pub status: ExitStatus,
    /// As it is, since it is data. It may hold secrets.
    pub stdout: String,
    /// Without secrets.
    pub stderr: String,
    program: String,
}

impl Finished {
    pub(super) fn new(program: String, output: &Output) -> Self {
        Self {
            status: output.status,
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: secret::scrub(&String::from_utf8_lossy(&output.stderr)),
            program,
        }
    }

    /// What it printed. A failure carries the end of its output.
    pub fn into_stdout(self) -> Result<String> {
        if self.status.success() {
            return Ok(self.stdout.trim_end().into());
        }

        let printed = secret::scrub(&self.stdout) + &self.stderr;
        let problem = problem!("{} failed ({})", self.program, self.status);
        Err(problem.detail(last_lines(&printed, LINES_IN_FAILURE)))
    }
}

/// The end of a program's output, for a message: without blank lines, and with long ones cut.
pub fn last_lines(text: &str, count: usize) -> String {
    let shorten = |line: &str| line.chars().take(LONGEST_QUOTED_LINE).collect::<String>();

    text.lines()
        .filter(|line| !line.trim().is_empty())
        .tail(count)
        .map(shorten)
        .join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_quotes_the_last_lines_that_say_something() {
        assert_eq!(last_lines("a\nb\n\n  \nc\n\n", 2), "b\nc");
        assert_eq!(last_lines("a", 2), "a");
        assert_eq!(last_lines(&"é".repeat(400), 2), "é".repeat(300));
    }
}
