//! The folder in which one attempt at a build is made.

use std::path::{Path, PathBuf};

use crate::base::cache::{Area, Cache, WORK_DIGITS, key};
use crate::base::context::Context;
use crate::base::digest::Sha256;
use crate::base::disk::{self, Scratch};
use crate::base::error::Result;
use crate::base::text::shell_word;

/// It goes with the run, unless the build fails. Only its user can read it, since a build may write a login there.
pub(super) struct WorkFolder<'a> {
    scratch: Scratch,
    _attempt: Attempt<'a>,
}

/// Counts as stopped half-way, unless it gets to be dropped.
struct Attempt<'a> {
    cache: &'a Cache,
    counter: Sha256,
    /// How many earlier attempts at this build were stopped.
    number: u32,
}

impl<'a> Attempt<'a> {
    fn begin(cache: &'a Cache, build: Sha256) -> Result<Self> {
        let counter = key(&("attempts", build));
        let number: u32 = cache.recall(Area::Facts, counter).unwrap_or(0);
        cache.remember(Area::Facts, counter, &(number + 1))?;
        Ok(Self {
            cache,
            counter,
            number,
        })
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        let _ = self.cache.remember(Area::Facts, self.counter, &self.number);
    }
}

impl<'a> WorkFolder<'a> {
    /// The caller holds the lock of `build`.
    pub fn new(cx: &'a Context, build: Sha256) -> Result<Self> {
        // A process of a stopped attempt may still write to that one's path, so it is not used again.
        // Otherwise the path is the same every time, for builds that cannot keep it out of their result.
        let this = Attempt::begin(&cx.cache, build)?;
        let earlier = this.number;
        let attempt = |number: u32| key(&("attempt", build, number));

        let scratch = match place(cx, attempt(earlier)) {
            Some(folder) => {
                // The lock's file is what shows `cache clean` that the folder is ours.
                cx.cache.lock(attempt(earlier))?;
                if let Some(last) = earlier
                    .checked_sub(1)
                    .and_then(|number| place(cx, attempt(number)))
                {
                    let _ = disk::remove(&last);
                }
                Scratch::at(&folder)?
            }
            None => Scratch::new()?,
        };
        disk::set_mode(&scratch, 0o700)?;
        Ok(Self {
            scratch,
            _attempt: this,
        })
    }

    pub fn path(&self) -> &Path {
        &self.scratch
    }

    /// Leaves the folder for the user to enter.
    pub fn keep(self) {
        self.scratch.keep();
    }
}

/// `None` where the cache is no place to build in.
fn place(cx: &Context, attempt: Sha256) -> Option<PathBuf> {
    // Windows' tools fail on paths of over 260 characters.
    if let (true, Some(drive)) = (cfg!(windows), crate::base::process::variable("SystemDrive")) {
        return Some(format!("{drive}\\l4t\\{}", attempt.short(6)).into());
    }

    // Flags in CFLAGS cannot be quoted.
    let folder = cx.cache.folder(Area::Work).join(attempt.short(WORK_DIGITS));
    let text = disk::text(&folder);
    let is_plain = shell_word(&text) == text && !text.contains([':', ',', '=']);
    (cx.cache.is_lasting() && is_plain).then_some(folder)
}
