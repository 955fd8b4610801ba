//! The folder in which one attempt at a build is made.

use std::fs::File;
use std::path::{Path, PathBuf};

use crate::base::cache::{Area, Cache, WORK_DIGITS, key};
use crate::base::digest::Sha256;
use crate::base::disk::{self, Scratch};
use crate::base::error::Result;
use crate::base::process;
use crate::base::text::shell_word;

/// It is removed when dropped, unless it is kept. Only its user can read it, since a build may
/// write a login there.
pub(super) struct WorkFolder<'a> {
    path: PathBuf,
    /// `None` once the folder is kept.
    scratch: Option<Scratch>,
    _attempt: Attempt<'a>,
}

impl<'a> WorkFolder<'a> {
    /// Waits for any other build that has the same `work_key`.
    pub fn new(cache: &'a Cache, work_key: Sha256) -> Result<Self> {
        let attempt = Attempt::begin(cache, work_key)?;
        let scratch = attempt.make_folder()?;
        disk::set_mode(&scratch, 0o700)?;

        Ok(Self {
            path: scratch.to_path_buf(),
            scratch: Some(scratch),
            _attempt: attempt,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Leaves the folder for the user to enter.
    pub fn keep(&mut self) {
        if let Some(scratch) = self.scratch.take() {
            scratch.keep();
        }
    }
}

/// Counts as stopped half-way, unless it gets to be dropped.
///
/// A process of a stopped attempt may still write to that one's path, so it is not used again.
/// Otherwise the path is the same every time, for builds that cannot keep it out of their result.
struct Attempt<'a> {
    cache: &'a Cache,
    work_key: Sha256,
    /// How many earlier attempts at this build were stopped.
    number: u32,
    _lock: File,
}

impl<'a> Attempt<'a> {
    fn begin(cache: &'a Cache, work_key: Sha256) -> Result<Self> {
        let lock = cache.lock(work_key)?;

        let counter = counter_key(work_key);
        let number: u32 = cache.recall(Area::Facts, counter).unwrap_or(0);
        cache.remember(Area::Facts, counter, &(number + 1))?;

        Ok(Self {
            cache,
            work_key,
            number,
            _lock: lock,
        })
    }

    fn make_folder(&self) -> Result<Scratch> {
        let Some(folder) = self.fixed_path(self.number) else {
            return Scratch::new();
        };

        // The lock's file is what shows `cache clean` that the folder is ours.
        self.cache.lock(self.folder_key(self.number))?;
        if self.number > 0
            && let Some(stopped) = self.fixed_path(self.number - 1)
        {
            let _ = disk::remove(&stopped);
        }
        Scratch::at(&folder)
    }

    fn folder_key(&self, number: u32) -> Sha256 {
        key(&("attempt", self.work_key, number))
    }

    /// `None` where the cache is no place to build in.
    fn fixed_path(&self, number: u32) -> Option<PathBuf> {
        let name = self.folder_key(number);

        // Windows' tools fail on paths of over 260 characters.
        if cfg!(windows)
            && let Some(drive) = process::variable("SystemDrive")
        {
            return Some(format!("{drive}\\l4t\\{}", name.short(6)).into());
        }

        let folder = self.cache.folder(Area::Work).join(name.short(WORK_DIGITS));
        let is_usable = self.cache.is_lasting() && fits_in_flags(&disk::text(&folder));
        is_usable.then_some(folder)
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        let counter = counter_key(self.work_key);
        let _ = self.cache.remember(Area::Facts, counter, &self.number);
    }
}

fn counter_key(work_key: Sha256) -> Sha256 {
    key(&("attempts", work_key))
}

/// A path in CFLAGS cannot be quoted, and several flags take lists or pairs.
fn fits_in_flags(path: &str) -> bool {
    shell_word(path) == path && !path.contains([':', ',', '='])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_with_a_space_or_a_separator_does_not_fit_in_flags() {
        assert!(fits_in_flags("/home/me/.cache/l4trelease"));
        for path in ["/my cache", "/a,b", "/a:b", "/a=b"] {
            assert!(!fits_in_flags(path), "{path}");
        }
    }
}
