//! The folder in which one attempt at a build is made.

use std::path::{Path, PathBuf};

use crate::cache::{Area, WORK_DIGITS, key};
use crate::context::Context;
use crate::digest::Sha256;
use crate::disk::{self, Scratch};
use crate::error::Result;
use crate::text::shell_word;

/// It goes with the run, unless the build fails. Only its user can read it, since a build may write a login there.
pub(super) struct WorkFolder(Scratch);

impl WorkFolder {
    /// The caller holds the lock of `build`.
    pub fn new(cx: &Context, build: Sha256) -> Result<Self> {
        // A process that an earlier attempt left behind may still write to that one's path, so no attempt reuses it.
        // The first attempt's path is the same on every machine, for builds that cannot keep it out of their result.
        let counter = key(&("attempts", build));
        let earlier: u32 = cx.cache.recall(Area::Facts, counter).unwrap_or(0);
        cx.cache.remember(Area::Facts, counter, &(earlier + 1))?;
        let attempt = |number: u32| key(&("attempt", build, number));

        let scratch = match place(cx, attempt(earlier)) {
            Some(folder) => {
                // The lock's file is what shows `cache clean` that the folder is ours.
                cx.cache.lock(attempt(earlier))?;
                if let Some(last) = earlier.checked_sub(1).and_then(|number| place(cx, attempt(number))) {
                    let _ = disk::remove(&last);
                }
                Scratch::at(&folder)?
            }
            None => Scratch::new()?,
        };
        disk::set_mode(&scratch, 0o700)?;
        Ok(Self(scratch))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Leaves the folder for the user to enter.
    pub fn keep(self) {
        self.0.keep();
    }
}

/// `None` where the cache is no place to build in.
fn place(cx: &Context, attempt: Sha256) -> Option<PathBuf> {
    // Windows' tools fail on paths of over 260 characters.
    if let (true, Some(drive)) = (cfg!(windows), crate::process::variable("SystemDrive")) {
        return Some(format!("{drive}\\l4t\\{}", attempt.short(6)).into());
    }

    // Flags in CFLAGS cannot be quoted.
    let folder = cx.cache.folder(Area::Work).join(attempt.short(WORK_DIGITS));
    let text = disk::text(&folder);
    let is_plain = shell_word(&text) == text && !text.contains([':', ',', '=']);
    (cx.cache.is_lasting() && is_plain).then_some(folder)
}
