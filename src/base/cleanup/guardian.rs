//! What ends our children when we are killed and cannot do it ourselves.

#[cfg(unix)]
pub(super) use unix::Guardian;
#[cfg(windows)]
pub(super) use windows::Guardian;

/// A shell that waits for the end of a pipe from us. It is no copy of this program, so `pkill` passes it over.
#[cfg(unix)]
mod unix {
    use std::io::Write;
    use std::os::unix::process::CommandExt;
    use std::path::PathBuf;
    use std::process::{Child, Command, Stdio};

    use crate::base::cleanup::Family;
    use crate::base::text::shell_line;

    pub struct Guardian(Option<Child>);

    impl Guardian {
        pub const fn new() -> Self {
            Self(None)
        }

        /// Replaces the list of what is open. A child with the id 0 is about to start.
        pub fn watch(&mut self, children: &[(u32, Family)], folders: &[PathBuf]) {
            let started = children
                .iter()
                .filter(|(id, _)| *id != 0)
                .map(|(id, _)| format!("child:{id}"));
            let families = children
                .iter()
                .map(|(_, family)| format!("family:{}", family.mark()));
            let folders = folders
                .iter()
                .filter_map(|folder| Some(format!("folder:{}", folder.to_str()?)));
            let items = started
                .chain(families)
                .chain(folders)
                .filter(|item| !item.contains('\n'));

            if self.0.is_none() {
                self.0 = start().ok();
            }
            if let Some(input) = self.0.as_mut().and_then(|shell| shell.stdin.as_mut()) {
                let _ = input.write_all(format!("{}\n", shell_line(items)).as_bytes());
            }
        }
    }

    fn start() -> std::io::Result<Child> {
        Command::new("/bin/sh")
            .args(["-c", include_str!("../../../templates/guardian.sh")])
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
    }
}

/// A job object that holds us and so all our children. Windows ends them when our handle to it closes.
#[cfg(windows)]
mod windows {
    use std::path::PathBuf;

    use crate::base::cleanup::Family;

    pub struct Guardian {
        has_job: bool,
    }

    impl Guardian {
        pub const fn new() -> Self {
            Self { has_job: false }
        }

        pub fn watch(&mut self, _: &[(u32, Family)], _: &[PathBuf]) {
            if !self.has_job {
                self.has_job = enter_job().is_ok();
            }
        }
    }

    fn enter_job() -> Result<(), win32job::JobError> {
        let job = win32job::Job::create_with_limit_info(
            win32job::ExtendedLimitInfo::new().limit_kill_on_job_close(),
        )?;
        job.assign_current_process()?;
        std::mem::forget(job);
        Ok(())
    }
}
