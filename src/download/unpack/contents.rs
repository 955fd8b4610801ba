//! A package's files, written aside, and its links.

use std::io::Write;
use std::path::PathBuf;

use filetime::FileTime;

use crate::base::digest::Sha256;
use crate::base::disk;
use crate::base::error::Result;
use crate::base::owned::Wanted;
use crate::base::timestamp::Timestamp;
use crate::base::tree::Tree;

/// All paths are from the prefix.
pub struct Contents {
    pub files: Vec<(String, Wanted)>,
    pub links: Tree,
    /// The folders to put on `CMAKE_PREFIX_PATH`.
    pub cmake_roots: Vec<String>,
}

/// A file on its way to the prefix.
pub struct Aside {
    pub path: PathBuf,
    pub executable: bool,
}

impl Aside {
    /// `fill` returns the hash of what it wrote.
    pub fn write(self, fill: impl FnOnce(&mut dyn Write) -> Result<Sha256>) -> Result<Wanted> {
        let mut file = fs_err::File::create_new(&self.path)?;
        let sha256 = fill(&mut file)?;
        disk::set_executable(&self.path, self.executable)?;

        // Just before now: in the past for ninja, and newer than whatever was built against an
        // earlier version.
        let time = FileTime::from_unix_time(Timestamp::now().0 as i64 - 2, 0);
        filetime::set_file_handle_times(file.file(), None, Some(time))?;

        Ok(Wanted::Staged(self.path, sha256))
    }
}
