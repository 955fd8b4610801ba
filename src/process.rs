//! The one place that finds and runs other programs.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Mutex, PoisonError};

use crate::disk::{self, Scratch};
use crate::error::{Problem, Result};
use crate::text::shell_line;

/// Variables that hold a token. No child gets them, no template reads them, and no output shows their values.
pub const SECRETS: [&str; 6] = [
    "GITHUB_TOKEN",
    "GH_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITEA_TOKEN",
    "ACTIONS_RUNTIME_TOKEN",
];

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

pub fn environment() -> Env {
    let all =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    all.map(|(name, value)| (if cfg!(windows) { name.to_uppercase() } else { name }, value)).collect()
}

/// The environment that a build or a test starts from.
pub fn clean_environment() -> Env {
    let mut env = environment();
    env.retain(|name, _| PASSED.contains(&name.to_uppercase().as_str()) || name.starts_with("PIP_"));
    let fixed = [("LC_ALL", "C.UTF-8"), ("TZ", "UTC"), ("PYTHONDONTWRITEBYTECODE", "1"), ("PYTHONHASHSEED", "0")];
    env.extend(fixed.map(|(name, value)| (name.into(), value.into())));
    env
}

/// Puts folders ahead of a variable's list of folders.
pub fn prepend(env: &mut Env, name: &str, folders: impl IntoIterator<Item = PathBuf>) {
    let parts: Vec<String> = folders.into_iter().map(|folder| disk::text(&folder)).chain(env.remove(name)).collect();
    env.insert(name.into(), parts.join(if cfg!(windows) { ";" } else { ":" }));
}

/// Takes tokens, and passwords in addresses, out of text that is shown or stored.
pub fn hide_secrets(text: &str) -> String {
    let secrets = SECRETS.iter().filter_map(|name| variable(name)).filter(|secret| secret.trim().len() >= 6);
    let text = regex!(r"://[^/@\s:]*:[^/@\s]+@").replace_all(text, "://***@");
    secrets.fold(text.into(), |text, secret| text.replace(secret.trim(), "***"))
}

pub fn find(program: &str) -> Option<PathBuf> {
    find_in(program, &variable("PATH")?)
}

pub fn find_in(program: &str, path: &str) -> Option<PathBuf> {
    let endings: &[&str] = if cfg!(windows) { &[".exe", ".bat", ".cmd"] } else { &[""] };
    let files = std::env::split_paths(path)
        .flat_map(|folder| endings.iter().map(move |end| folder.join(format!("{program}{end}"))));
    files.into_iter().find(|file| {
        file.metadata().is_ok_and(|found| found.is_file() && (cfg!(windows) || disk::is_executable(&found)))
    })
}

static CHILDREN: Mutex<Vec<u32>> = Mutex::new(Vec::new());

/// Makes Ctrl-C and SIGTERM stop our children and clear our scratch folders.
pub fn stop_children_on_interrupt() {
    let _ = ctrlc::set_handler(|| {
        // The lock is never released, so no other child starts.
        let children = CHILDREN.lock().unwrap_or_else(PoisonError::into_inner);
        children.iter().copied().for_each(stop);
        Scratch::remove_all();
        std::process::exit(130);
    });
}

/// Stops a child, and its process group if it leads one.
fn stop(child: u32) {
    #[cfg(unix)]
    // SAFETY: kill has no effect on memory, and the id is that of a child that we have not yet waited for.
    unsafe {
        libc::kill(-(child as i32), libc::SIGKILL);
        libc::kill(child as i32, libc::SIGKILL);
    }
    #[cfg(not(unix))]
    let _ = Command::new("taskkill").args(["/T", "/F", "/PID", &child.to_string()]).output();
}

pub struct Program(Command);

impl Program {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(program);
        command.stdin(Stdio::null());
        for name in SECRETS {
            command.env_remove(name);
        }
        Self(command)
    }

    /// A script for bash that stops at its first failing command. Where there is no bash, sh runs it.
    pub fn script(script: &str) -> Self {
        // On Windows, the first bash on PATH may be the launcher of WSL.
        let beside_git = || Some(find("git")?.parent()?.parent()?.join("bin/bash.exe")).filter(|bash| bash.is_file());
        match beside_git().or_else(|| find("bash")) {
            Some(bash) => Self::new(bash).args(["-e", "-o", "pipefail", "-c", script]),
            None => Self::new("sh").args(["-e", "-c", script]),
        }
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.0.arg(arg);
        self
    }

    pub fn args<T: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = T>) -> Self {
        self.0.args(args);
        self
    }

    pub fn inside(mut self, folder: &Path) -> Self {
        self.0.current_dir(folder);
        self
    }

    pub fn set(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    pub fn unset(mut self, name: &str) -> Self {
        self.0.env_remove(name);
        self
    }

    pub fn only(mut self, env: &Env) -> Self {
        self.0.env_clear().envs(env);
        self
    }

    pub fn words(&self) -> Vec<String> {
        std::iter::once(self.0.get_program())
            .chain(self.0.get_args())
            .map(|word| word.to_string_lossy().into_owned())
            .collect()
    }

    fn finish(&mut self) -> Result<std::process::Output> {
        let mut children = CHILDREN.lock().unwrap_or_else(PoisonError::into_inner);
        let child = self.0.spawn().map_err(|error| {
            problem!("cannot run {}: {error}", self.0.get_program().display()).help("install it, and put it on PATH")
        })?;
        let id = child.id();
        children.push(id);
        drop(children);
        let output = child.wait_with_output();
        CHILDREN.lock().unwrap_or_else(PoisonError::into_inner).retain(|&other| other != id);
        Ok(output?)
    }

    /// Runs it and returns what it printed. A failure carries the end of its output.
    pub fn read(mut self) -> Result<String> {
        self.0.stdout(Stdio::piped()).stderr(Stdio::piped());
        let output = self.finish()?;
        let printed = String::from_utf8_lossy(&output.stdout).into_owned();
        if output.status.success() {
            return Ok(printed.trim_end().into());
        }
        let said = printed + &String::from_utf8_lossy(&output.stderr);
        Err(Problem::new(format!("`{}` failed ({})", shell_line(self.words()), output.status))
            .detail(last_lines(&said, 20)))
    }

    /// Runs it in a process group of its own, and adds all its output to a log.
    pub fn log(mut self, log: &Path) -> Result<ExitStatus> {
        let (file, _) = fs_err::OpenOptions::new().create(true).append(true).open(log)?.into_parts();
        self.0.stdout(file.try_clone()?).stderr(file);
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut self.0, 0);
        Ok(self.finish()?.status)
    }
}

pub fn last_lines(text: &str, count: usize) -> String {
    let lines: Vec<String> =
        text.lines().filter(|l| !l.trim().is_empty()).map(|l| l.chars().take(300).collect()).collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}
