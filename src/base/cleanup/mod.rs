//! What must not outlive the run: child processes and scratch folders.
//!
//! They are listed here while they exist. An interrupt clears them itself, and after `kill -9` the guardian does.

mod family;
mod guardian;

use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use self::guardian::Guardian;

pub use family::{Activity, Family};

struct Open {
    children: Vec<(u32, Family)>,
    folders: Vec<PathBuf>,
    /// The steps that an interrupt has to wait for.
    uninterrupted: usize,
    guardian: Guardian,
}

fn open() -> MutexGuard<'static, Open> {
    static OPEN: Mutex<Open> = Mutex::new(Open {
        children: Vec::new(),
        folders: Vec::new(),
        uninterrupted: 0,
        guardian: Guardian::new(),
    });
    OPEN.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Open {
    fn tell_guardian(&mut self) {
        self.guardian.watch(&self.children, &self.folders);
    }
}

pub fn add_folder(folder: &Path) {
    let mut open = open();
    open.folders.push(folder.into());
    open.tell_guardian();
}

pub fn forget_folder(folder: &Path) {
    let mut open = open();
    open.folders.retain(|other| other != folder);
    open.tell_guardian();
}

/// Keeps a child on the list until it is dropped.
pub struct Listed {
    id: u32,
    pub family: Family,
}

/// Starts a child that ends with us, along with all that it starts.
pub fn spawn(command: &mut Command, family: Family) -> std::io::Result<(Child, Listed)> {
    let mut open = open();

    // The guardian learns of the family first, so that no moment is left in which a kill would miss the child.
    open.children.push((0, family.clone()));
    open.tell_guardian();
    let spawned = family.enrol(command).spawn();
    open.children.pop();

    let child = spawned?;
    let id = child.id();
    open.children.push((id, family.clone()));
    open.tell_guardian();
    Ok((child, Listed { id, family }))
}

impl Listed {
    /// Kills the child, if it still runs, and whatever it has left running.
    pub fn end(&self) {
        self.family.kill(self.id);
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        let mut open = open();
        open.children.retain(|(id, _)| *id != self.id);
        open.tell_guardian();
    }
}

/// Makes an interrupt wait until it is dropped, for a few renames that belong together.
pub struct Uninterrupted(());

impl Uninterrupted {
    pub fn begin() -> Self {
        open().uninterrupted += 1;
        Self(())
    }
}

impl Drop for Uninterrupted {
    fn drop(&mut self) {
        open().uninterrupted -= 1;
    }
}

/// Makes Ctrl-C, SIGTERM and SIGHUP end our children and clear our scratch folders.
pub fn handle_interrupts() {
    let _ = ctrlc::set_handler(|| {
        // The lock is never released, so no other child starts, and no other thread gets to report a failure.
        let open = loop {
            let open = open();
            if open.uninterrupted == 0 {
                break open;
            }
            drop(open);
            std::thread::sleep(Duration::from_millis(1));
        };

        for (id, family) in &open.children {
            family.kill(*id);
        }
        for folder in &open.folders {
            // Another thread may still be adding files. What it adds after the last try is the guardian's.
            let _ = (0..3).find(|_| std::fs::remove_dir_all(folder).is_ok());
        }
        std::process::exit(130);
    });
}
