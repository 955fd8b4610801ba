//! What tells that a file has not changed, without reading it.

use std::fs::Metadata;
use std::path::Path;
use std::time::UNIX_EPOCH;

use filetime::FileTime;
use serde::{Deserialize, Serialize};

use crate::base::error::Result;

/// Times here are in nanoseconds.
const SECOND: i64 = 1_000_000_000;
/// The tick of a file system that keeps no fractions of a second.
const COARSE_TICK: i64 = 2 * SECOND;
const FINE_TICK: i64 = SECOND / 50;

/// The cache stores it under these field names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    inode: u64,
    modified: i64,
    changed: i64,
}

impl Stamp {
    #[cfg(unix)]
    pub fn of(metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;

        Self {
            size: metadata.len(),
            inode: metadata.ino(),
            modified: modification_time(metadata),
            changed: nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    #[cfg(not(unix))]
    pub fn of(metadata: &Metadata) -> Self {
        let modified = modification_time(metadata);

        Self {
            size: metadata.len(),
            inode: 0,
            modified,
            changed: modified,
        }
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        Ok(Self::of(&fs_err::metadata(path)?))
    }

    /// Whether another write could still land within the same tick of the file system's clock.
    pub fn is_fresh(&self) -> bool {
        let tick = if self.changed % SECOND == 0 {
            COARSE_TICK
        } else {
            FINE_TICK
        };
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i64;

        (now - self.changed).abs() < tick
    }
}

fn modification_time(metadata: &Metadata) -> i64 {
    let time = FileTime::from_last_modification_time(metadata);
    nanoseconds(time.unix_seconds(), time.nanoseconds().into())
}

fn nanoseconds(seconds: i64, fraction: i64) -> i64 {
    seconds.saturating_mul(SECOND).saturating_add(fraction)
}
