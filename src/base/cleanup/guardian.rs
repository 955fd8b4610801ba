//! What ends our children when we are killed and cannot do it ourselves.

#[cfg(unix)]
pub(super) use unix::Guardian;
#[cfg(windows)]
pub(super) use windows::Guardian;

#[cfg(unix)]
mod unix {
    use std::io::{self, Write};
    use std::os::unix::process::CommandExt;
    use std::path::PathBuf;
    use std::process::{Child, Command, Stdio};

    use crate::base::cleanup::family::Family;
    use crate::base::text::shell_line;

    const SCRIPT: &str = include_str!("../../../templates/guardian.sh");

    /// A shell that waits for the end of a pipe from us.
    /// It is no copy of this program, so `pkill` passes it over.
    pub struct Guardian {
        shell: Option<Child>,
    }

    impl Guardian {
        pub const fn new() -> Self {
            Self { shell: None }
        }

        /// Replaces the list of what it has to clear.
        pub fn watch(&mut self, children: &[(Option<u32>, Family)], folders: &[PathBuf]) {
            if self.shell.is_none() {
                self.shell = start_shell().ok();
            }

            if let Some(shell) = &mut self.shell
                && let Some(pipe) = &mut shell.stdin
            {
                let _ = pipe.write_all(watch_list(children, folders).as_bytes());
            }
        }
    }

    /// One line, as the script reads it.
    fn watch_list(children: &[(Option<u32>, Family)], folders: &[PathBuf]) -> String {
        let mut items = Vec::new();
        for id in children.iter().filter_map(|(id, _)| *id) {
            items.push(format!("child:{id}"));
        }
        for (_, family) in children {
            items.push(format!("family:{}", family.mark()));
        }
        for folder in folders.iter().filter_map(|folder| folder.to_str()) {
            items.push(format!("folder:{folder}"));
        }

        items.retain(|item| !item.contains('\n'));
        shell_line(items) + "\n"
    }

    fn start_shell() -> io::Result<Child> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT]).env_clear();
        if let Some(path) = std::env::var_os("PATH") {
            shell.env("PATH", path);
        }

        shell
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
    }
}

#[cfg(windows)]
mod windows {
    use std::path::PathBuf;

    use win32job::{ExtendedLimitInfo, Job, JobError};

    use crate::base::cleanup::family::Family;

    /// A job object that holds us and so all our children.
    /// Windows ends them when our handle to it closes.
    pub struct Guardian {
        has_job: bool,
    }

    impl Guardian {
        pub const fn new() -> Self {
            Self { has_job: false }
        }

        pub fn watch(&mut self, _children: &[(Option<u32>, Family)], _folders: &[PathBuf]) {
            if !self.has_job {
                self.has_job = enter_job().is_ok();
            }
        }
    }

    fn enter_job() -> Result<(), JobError> {
        let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close())?;
        job.assign_current_process()?;

        // Dropping it would close the handle, and end us too.
        std::mem::forget(job);
        Ok(())
    }
}
