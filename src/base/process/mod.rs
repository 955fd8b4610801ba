//! The one place that finds and runs other programs.

mod output;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use crate::base::cleanup::{self, Family, Listed};
use crate::base::error::{Kind, Problem, Result};
use crate::base::secret::variables::RESERVED;
use crate::base::text::shell_line;
use crate::base::{disk, secret};

/// What builds and tests keep of our own environment, so that tools and registries are found.
#[rustfmt::skip]
const PASSED: [&str; 38] = [
    "PATH", "HOME", "USER", "TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "CARGO_HOME", "RUSTUP_HOME", "PYENV_ROOT", "PYENV_VERSION",
    "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "ALL_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "CUDA_VISIBLE_DEVICES", "CCACHE_DIR", "SCCACHE_DIR", "CONDARC",
    "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "TEMP", "TMP", "USERPROFILE", "APPDATA", "LOCALAPPDATA",
    "PROGRAMFILES", "PROGRAMFILES(X86)", "INCLUDE", "LIB", "LIBPATH",
];

pub type Env = BTreeMap<String, String>;

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// A variable that holds a number of seconds, such as `0.5`.
pub fn seconds_variable(name: &str) -> Option<Duration> {
    let seconds = variable(name)?.parse().ok()?;
    Duration::try_from_secs_f64(seconds).ok()
}

pub fn environment() -> Env {
    let all = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    all.map(|(name, value)| {
        (
            if cfg!(windows) {
                name.to_uppercase()
            } else {
                name
            },
            value,
        )
    })
    .collect()
}

/// The environment that a build or a test starts from.
pub fn clean_environment() -> Env {
    let mut env = environment();
    env.retain(|name, _| {
        PASSED.contains(&name.to_uppercase().as_str()) || name.starts_with("PIP_")
    });
    let fixed = [
        ("LC_ALL", "C.UTF-8"),
        ("TZ", "UTC"),
        ("PYTHONDONTWRITEBYTECODE", "1"),
        ("PYTHONHASHSEED", "0"),
    ];
    env.extend(fixed.map(|(name, value)| (name.into(), value.into())));
    env
}

/// Puts folders ahead of a variable's list of folders.
pub fn prepend(env: &mut Env, name: &str, folders: impl IntoIterator<Item = PathBuf>) {
    let parts: Vec<String> = folders
        .into_iter()
        .map(|folder| disk::text(&folder))
        .chain(env.remove(name))
        .collect();
    env.insert(
        name.into(),
        parts.join(if cfg!(windows) { ";" } else { ":" }),
    );
}

pub fn find(program: &str) -> Option<PathBuf> {
    find_in(program, &variable("PATH")?)
}

pub fn find_in(program: &str, path: &str) -> Option<PathBuf> {
    let endings: &[&str] = if cfg!(windows) {
        &[".exe", ".bat", ".cmd"]
    } else {
        &[""]
    };
    let files = std::env::split_paths(path).flat_map(|folder| {
        endings
            .iter()
            .map(move |end| folder.join(format!("{program}{end}")))
    });
    files.into_iter().find(|file| {
        file.metadata()
            .is_ok_and(|found| found.is_file() && (cfg!(windows) || disk::is_executable(&found)))
    })
}

pub struct Program {
    command: Command,
    family: Family,
}

/// A child that has ended, and what it printed.
pub struct Finished {
    pub status: ExitStatus,
    /// As it is, since it is data. It may hold secrets.
    pub stdout: String,
    /// Without secrets.
    pub stderr: String,
    command_line: String,
}

impl Finished {
    /// What it printed. A failure carries the end of its output.
    pub fn into_stdout(self) -> Result<String> {
        if self.status.success() {
            return Ok(self.stdout.trim_end().into());
        }
        let said = secret::scrub(&self.stdout) + &self.stderr;
        Err(
            Problem::new(format!("`{}` failed ({})", self.command_line, self.status))
                .detail(last_lines(&said, 20)),
        )
    }
}

impl Program {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(program);
        command.stdin(Stdio::null());
        for name in RESERVED {
            command.env_remove(name);
        }
        Self {
            command,
            family: Family::unique(),
        }
    }

    /// A script for bash that stops at its first failing command. Where there is no bash, sh runs it.
    pub fn script(script: &str) -> Self {
        // On Windows, the first bash on PATH may be the launcher of WSL.
        let beside_git = || {
            Some(find("git")?.parent()?.parent()?.join("bin/bash.exe"))
                .filter(|bash| bash.is_file())
        };
        match beside_git().or_else(|| find("bash")) {
            Some(bash) => Self::new(bash).args(["-e", "-o", "pipefail", "-c", script]),
            None => Self::new("sh").args(["-e", "-c", script]),
        }
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn args<T: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = T>) -> Self {
        self.command.args(args);
        self
    }

    pub fn inside(mut self, folder: &Path) -> Self {
        self.command.current_dir(folder);
        self
    }

    pub fn set(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn unset(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    pub fn only(mut self, env: &Env) -> Self {
        self.command.env_clear().envs(env);
        self
    }

    /// Names its family, for a child whose environment must be the same in every run.
    pub fn in_family(self, name: String) -> Self {
        Self {
            family: Family::named(name),
            ..self
        }
    }

    fn command_line(&self) -> String {
        let words = std::iter::once(self.command.get_program()).chain(self.command.get_args());
        shell_line(words.map(|word| secret::scrub(&word.to_string_lossy())))
    }

    fn spawn(mut self) -> Result<(Child, Listed)> {
        cleanup::spawn(&mut self.command, self.family).map_err(|error| {
            let program = self.command.get_program().display();
            problem!("cannot run {program}: {error}").help("install it, and put it on PATH")
        })
    }

    /// Runs it to its end. With `patience`, it is a client of the network: it is killed once it has done nothing for
    /// that long, and its helpers end with it.
    pub fn finish(mut self, patience: Option<Duration>) -> Result<Finished> {
        let command_line = self.command_line();
        let name = disk::file_name(self.command.get_program().as_ref());
        self.command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let (child, listed) = self.spawn()?;

        let output = match patience {
            None => child.wait_with_output()?,
            Some(patience) => {
                let output = output::unless_stalled(child, &listed, patience);
                listed.end();
                output?.ok_or_else(|| {
                    let why = format!("{name} got no answer for {patience:?}");
                    problem!("`{command_line}` stalled")
                        .detail(why)
                        .of_kind(Kind::Unreachable)
                })?
            }
        };
        Ok(Finished {
            status: output.status,
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: secret::scrub(&String::from_utf8_lossy(&output.stderr)),
            command_line,
        })
    }

    /// Runs it and returns what it printed.
    pub fn read(self) -> Result<String> {
        self.finish(None)?.into_stdout()
    }

    /// Runs it in a process group of its own, and adds all its output to a log. Nothing that it starts outlives it.
    pub fn log(mut self, log: &Path) -> Result<ExitStatus> {
        let log = fs_err::OpenOptions::new()
            .create(true)
            .append(true)
            .open(log)?;
        let (printed, pipe) = std::io::pipe()?;
        self.command.stdout(pipe.try_clone()?).stderr(pipe);
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut self.command, 0);

        let (mut child, listed) = self.spawn()?;
        let copying = output::LogCopy::start(printed, log);
        let status = child.wait()?;
        listed.end();
        copying.finish()?;
        Ok(status)
    }
}

pub fn last_lines(text: &str, count: usize) -> String {
    let lines: Vec<String> = text
        .lines()
        .filter(|l| !l.trim().is_empty())
        .map(|l| l.chars().take(300).collect())
        .collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}
