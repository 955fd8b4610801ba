//! What a failed script's log tells, and how the user gets into its environment.

use std::path::Path;
use std::process::ExitStatus;

use itertools::Itertools;

use super::activation;
use crate::base::error::Result;
use crate::base::process::{Env, last_lines};
use crate::base::secret::{Redacted, variables};
use crate::base::text::shell_word;
use crate::base::tree::Blob;

/// Of a failed script's log, this much is searched for the cause.
const MOST_READ: u64 = 4 << 20;
/// How many lines are shown from the first error on, and from the end of the log.
const ERROR_LINES: usize = 8;
const TAIL_LINES: usize = 12;
/// How a shell reports a child that SIGKILL ended.
const KILLED: i32 = 137;

pub(super) struct Failure {
    pub status: ExitStatus,
    /// The end of what the script printed.
    pub output: String,
    pub env: Env,
}

impl Failure {
    pub fn is_out_of_memory(&self) -> bool {
        matches!(self.status.code(), None | Some(KILLED)) || tells_of_no_memory(&self.output)
    }

    /// The lines of the log that matter.
    pub fn excerpt(&self) -> String {
        excerpt(&self.output)
    }

    /// A script that starts a shell with the build's variables, in its source folder.
    pub fn enter_script(&self) -> String {
        enter_script(&self.env)
    }
}

/// The end of what a log holds from `start` on.
pub(super) fn read_log(path: &Path, start: u64) -> Result<String> {
    let log = Blob::of_file(path)?;
    let length = log.size.saturating_sub(start).min(MOST_READ);

    let mut bytes = vec![0; length as usize];
    log.open()?.read_at(log.size - length, &mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Build tools pass on only the words of a compiler that was killed, and not its status.
fn tells_of_no_memory(output: &str) -> bool {
    let signs = regex!(concat!(
        r"(?m)Killed signal terminated|internal compiler error: Killed",
        r"|signal:? 9\b|\bKilled( .*)?$|\[code=(137|265)\]|Error 137",
        r"|virtual memory exhausted|out of memory|C1060",
    ));
    signs.is_match(output)
}

/// In a parallel build, the first error is often far from the end, so both are shown.
fn excerpt(log: &str) -> String {
    let tail = last_lines(log, TAIL_LINES);

    let error_line =
        regex!(r"(?m)^.*(\berror\b[: ]|CMake Error|undefined reference|Error:|command not found)");
    let Some(found) = error_line.find(log) else {
        return tail;
    };
    let from_error = log[found.start()..].lines().take(ERROR_LINES).join("\n");
    let error = last_lines(&from_error, ERROR_LINES);

    let first_line = error.lines().next().unwrap_or("");
    if tail.contains(first_line) {
        tail
    } else {
        format!("{error}\n...\n{tail}")
    }
}

/// A variable that holds a secret is taken from whoever runs the script, and else is set without
/// the secret.
fn enter_script(env: &Env) -> String {
    let shell_variable = regex!(r"^[A-Za-z_][A-Za-z0-9_]*$");

    let mut defaults = String::new();
    let mut assignments = String::new();
    for (name, value) in env {
        let value = Redacted::text(&variables::withhold(value, std::iter::once(name.as_str())));
        if !value.holds_secret() {
            let assignment = shell_word(&format!("{name}={value}"));
            assignments += &format!(" \\\n  {assignment}");
        } else if shell_variable.is_match(name) {
            let without_secret = shell_word(value.public());
            defaults += &format!("[ -n \"${name}\" ] || {name}={without_secret}\n");
            assignments += &format!(" \\\n  \"{name}=${name}\"");
        }
    }

    let activate = activation::of_build();
    let enter = shell_word(&format!(
        "{activate}cd \"$SRC_DIR\" && exec bash --norc \"$@\""
    ));
    format!(
        "#!/bin/sh\n\
         {defaults}\
         exec env -i TERM=\"$TERM\"{assignments} \\\n  bash -c {enter} bash \"$@\"\n"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_killed_compiler_is_told_from_a_compile_error() {
        assert!(tells_of_no_memory(
            "g++: fatal error: Killed signal terminated program cc1plus"
        ));
        assert!(tells_of_no_memory("make: *** [a.o] Error 137"));
        assert!(!tells_of_no_memory("a.c:1:25: error: 'x' undeclared"));
    }

    #[test]
    fn an_early_error_is_shown_ahead_of_the_end_of_the_log() {
        let log = format!("compiling\na.c:1: error: no\n{}", (1..=100).join("\n"));

        let expected = format!(
            "a.c:1: error: no\n{}\n...\n{}",
            (1..=7).join("\n"),
            (89..=100).join("\n")
        );
        assert_eq!(excerpt(&log), expected);
    }

    #[test]
    fn an_error_near_the_end_is_shown_once() {
        let log = "compiling\na.c:1: error: no\nstopped";

        assert_eq!(excerpt(log), log);
    }

    #[test]
    fn the_enter_script_holds_no_login() {
        let index = "https://me:unit-0123456789@host.example/simple";
        let env = Env::from([("MY_INDEX".into(), index.into())]);

        let script = enter_script(&env);

        assert!(script.contains(r#"[ -n "$MY_INDEX" ] || MY_INDEX=https://host.example/simple"#));
        assert!(!script.contains("0123456789"));
    }
}
