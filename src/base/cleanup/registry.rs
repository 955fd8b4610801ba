//! The children and scratch folders that exist at this moment, which an interrupt clears.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::family::Family;
use super::guardian::Guardian;

/// What a shell reports for a program that Ctrl-C has ended.
const INTERRUPTED_STATUS: i32 = 130;
const REMOVAL_TRIES: usize = 3;

struct Registry {
    /// Each child's process id, which it lacks while it is about to start, and its family.
    children: Vec<(Option<u32>, Family)>,
    folders: Vec<PathBuf>,
    /// The steps that an interrupt has to wait for.
    uninterrupted: usize,
    guardian: Guardian,
}

impl Registry {
    fn lock() -> MutexGuard<'static, Self> {
        static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
            children: Vec::new(),
            folders: Vec::new(),
            uninterrupted: 0,
            guardian: Guardian::new(),
        });

        REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn lock_when_interruptible() -> MutexGuard<'static, Self> {
        loop {
            let registry = Self::lock();
            if registry.uninterrupted == 0 {
                return registry;
            }

            drop(registry);
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn tell_guardian(&mut self) {
        self.guardian.watch(&self.children, &self.folders);
    }
}

pub fn add_folder(folder: &Path) {
    let mut registry = Registry::lock();
    registry.folders.push(folder.into());
    registry.tell_guardian();
}

pub fn forget_folder(folder: &Path) {
    let mut registry = Registry::lock();
    registry.folders.retain(|other| other != folder);
    registry.tell_guardian();
}

/// Starts a child that ends with us, along with all that it starts.
pub fn spawn(command: &mut Command, family: Family) -> io::Result<(Child, ChildGuard)> {
    let mut registry = Registry::lock();
    family.enrol(command);

    // The guardian learns of the family first, so that a kill at no moment misses the child.
    registry.children.push((None, family.clone()));
    registry.tell_guardian();
    let spawned = command.spawn();
    registry.children.pop();

    let child = spawned?;
    let id = child.id();
    registry.children.push((Some(id), family.clone()));
    registry.tell_guardian();

    Ok((child, ChildGuard { id, family }))
}

/// Keeps a child in the registry until it is dropped.
pub struct ChildGuard {
    id: u32,
    family: Family,
}

impl ChildGuard {
    pub fn family(&self) -> &Family {
        &self.family
    }

    /// Kills the child, if it still runs, and whatever it has left running.
    pub fn kill_family(&self) {
        self.family.kill(self.id);
    }
}

impl Drop for ChildGuard {
    fn drop(&mut self) {
        let mut registry = Registry::lock();
        registry.children.retain(|(id, _)| *id != Some(self.id));
        registry.tell_guardian();
    }
}

/// Makes an interrupt wait until it is dropped, for a few renames that belong together.
pub struct Uninterrupted(());

impl Uninterrupted {
    pub fn begin() -> Self {
        Registry::lock().uninterrupted += 1;
        Self(())
    }
}

impl Drop for Uninterrupted {
    fn drop(&mut self) {
        Registry::lock().uninterrupted -= 1;
    }
}

/// Makes Ctrl-C, SIGTERM and SIGHUP end our children and clear our scratch folders.
pub fn handle_interrupts() {
    let _ = ctrlc::set_handler(clear_and_exit);
}

fn clear_and_exit() {
    // The lock is never released, so no other child starts, and no other thread gets to report a
    // failure.
    let registry = Registry::lock_when_interruptible();

    for (id, family) in &registry.children {
        if let Some(id) = id {
            family.kill(*id);
        }
    }
    for folder in &registry.folders {
        remove_busy_folder(folder);
    }

    std::process::exit(INTERRUPTED_STATUS);
}

/// Another thread may still be adding files. What it adds after the last try is the guardian's.
fn remove_busy_folder(folder: &Path) {
    for _ in 0..REMOVAL_TRIES {
        if std::fs::remove_dir_all(folder).is_ok() {
            return;
        }
    }
}
