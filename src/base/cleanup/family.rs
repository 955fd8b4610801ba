//! A child and all that it starts.
//!
//! A process group is not enough: ninja gives each compiler a group of its own, and a daemon leaves its session.
//! So on Linux the members are also known by a variable that they inherit.

use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};

const VARIABLE: &str = "L4TRELEASE_FAMILY";

#[derive(Clone)]
pub struct Family(String);

/// What a family has done so far.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Activity {
    /// Read and written, on files, pipes and sockets.
    pub bytes: u64,
    /// Of processor time, in hundredths of a second.
    pub ticks: u64,
}

impl Family {
    /// No other running child may have this name.
    pub fn named(name: String) -> Self {
        Self(name)
    }

    pub fn unique() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let now = std::time::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_nanos();
        Self(format!(
            "{}-{now}-{}",
            std::process::id(),
            COUNT.fetch_add(1, Ordering::Relaxed)
        ))
    }

    pub(super) fn enrol<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env(VARIABLE, &self.0)
    }

    /// The entry that each member has in its environment.
    pub(super) fn mark(&self) -> String {
        format!("{VARIABLE}={}", self.0)
    }

    /// Empty on a system without `/proc`.
    fn members(&self) -> Vec<u32> {
        let mark = self.mark();
        let is_member = |id: &u32| {
            let environment = std::fs::read(format!("/proc/{id}/environ")).unwrap_or_default();
            environment
                .split(|&byte| byte == 0)
                .any(|entry| entry == mark.as_bytes())
        };
        let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        processes
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .filter(is_member)
            .collect()
    }

    /// `None` where the system does not count it.
    pub fn activity(&self) -> Option<Activity> {
        let mut total: Option<Activity> = None;
        for activity in self.members().into_iter().filter_map(activity_of) {
            let total = total.get_or_insert_default();
            total.bytes += activity.bytes;
            total.ticks += activity.ticks;
        }
        total
    }

    /// `child` is the process that we started. Its group goes too, if it leads one.
    pub(super) fn kill(&self, child: u32) {
        kill_group(child);

        // A member may start another just before it is killed.
        for _ in 0..100 {
            let members = self.members();
            if members.is_empty() {
                return;
            }
            members.into_iter().for_each(kill);
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
    }
}

fn activity_of(id: u32) -> Option<Activity> {
    let io = std::fs::read_to_string(format!("/proc/{id}/io")).ok()?;
    let counts = io.lines().filter_map(|line| {
        line.strip_prefix("rchar: ")
            .or(line.strip_prefix("wchar: "))
    });

    // User and system time are the 12th and 13th fields after the program's name.
    let stat = std::fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    let times = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(2);

    let number = |text: &str| text.parse::<u64>().unwrap_or(0);
    Some(Activity {
        bytes: counts.map(number).sum(),
        ticks: times.map(number).sum(),
    })
}

#[cfg(unix)]
fn kill(id: u32) {
    // SAFETY: kill has no effect on memory.
    unsafe { libc::kill(id as i32, libc::SIGKILL) };
}

#[cfg(unix)]
fn kill_group(leader: u32) {
    // SAFETY: killpg has no effect on memory.
    unsafe { libc::killpg(leader as i32, libc::SIGKILL) };
    if cfg!(not(target_os = "linux")) {
        kill(leader);
    }
}

#[cfg(not(unix))]
fn kill(id: u32) {
    let _ = Command::new("taskkill")
        .args(["/T", "/F", "/PID", &id.to_string()])
        .output();
}

/// Windows gives a process's id to another at once, so its children are left to the job object.
#[cfg(not(unix))]
fn kill_group(_: u32) {}
