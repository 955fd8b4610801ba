//! Writing to disk so that a file is whole or absent, and scratch folders that do not outlive the run.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::error::{Result, Within};

/// Marks what a run has not finished.
pub const PARTIAL: &str = ".l4trelease-partial-";

static LIVE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A folder that goes when it is dropped, or when the run is interrupted.
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn new() -> Result<Self> {
        Self::named("l4trelease-", &std::env::temp_dir())
    }

    pub fn inside(parent: &Path) -> Result<Self> {
        Self::named(PARTIAL, parent)
    }

    fn named(prefix: &str, parent: &Path) -> Result<Self> {
        fs_err::create_dir_all(parent)?;
        let path = tempfile::Builder::new().prefix(prefix).tempdir_in(absolute(parent))?.keep();
        LIVE.lock().unwrap_or_else(PoisonError::into_inner).push(path.clone());
        Ok(Self(path))
    }

    /// Leaves the folder for the user to look at.
    pub fn keep(self) -> PathBuf {
        let path = self.0.clone();
        self.forget();
        std::mem::forget(self);
        path
    }

    fn forget(&self) {
        LIVE.lock().unwrap_or_else(PoisonError::into_inner).retain(|path| *path != self.0);
    }

    pub fn remove_all() {
        for path in LIVE.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            let _ = remove(path);
        }
    }
}

impl std::ops::Deref for Scratch {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = remove(&self.0);
        self.forget();
    }
}

/// The real path if it exists, else the absolute one.
pub fn absolute(path: &Path) -> PathBuf {
    dunce::canonicalize(path).or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.into())
}

pub fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// A path as CMake and shells on every system read it.
pub fn slashed(path: &Path) -> String {
    text(path).replace(std::path::MAIN_SEPARATOR, "/")
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn create_parent(path: &Path) -> Result<&Path> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs_err::create_dir_all(parent)?;
    Ok(parent)
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    write_all(&[(path, content.as_ref())])
}

/// Writes every file aside before it replaces any, so that a failed write changes none.
pub fn write_all(files: &[(&Path, &[u8])]) -> Result<()> {
    let mut ready = Vec::new();
    for &(path, content) in files {
        let path = absolute(path);
        let mut file = tempfile::Builder::new()
            .prefix(PARTIAL)
            .make_in(create_parent(&path)?, |path| std::fs::File::create_new(path))?;
        file.write_all(content).within(path.display())?;
        if let Ok(old) = path.metadata() {
            file.as_file().set_permissions(old.permissions())?;
        }
        ready.push((file, path));
    }
    ready
        .into_iter()
        .try_for_each(|(file, path)| file.persist(&path).map(drop).map_err(|e| e.error).within(path.display()))
}

pub fn write_script(path: &Path, content: &str) -> Result<()> {
    write(path, content)?;
    set_executable(path, true)
}

pub fn set_executable(path: &Path, executable: bool) -> Result<()> {
    #[cfg(unix)]
    if executable {
        fs_err::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    }
    #[cfg(not(unix))]
    let _ = (path, executable);
    Ok(())
}

/// Windows keeps no such bit.
pub fn is_executable(metadata: &std::fs::Metadata) -> bool {
    #[cfg(unix)]
    let mode = std::os::unix::fs::MetadataExt::mode(metadata);
    #[cfg(not(unix))]
    let (mode, _) = (0, metadata);
    mode & 0o100 != 0
}

pub fn symlink(target: &str, path: &Path) -> Result<()> {
    #[cfg(unix)]
    fs_err::os::unix::fs::symlink(target, path)?;
    #[cfg(windows)]
    fs_err::os::windows::fs::symlink_file(target.replace('/', "\\"), path)?;
    Ok(())
}

/// Removes a file or a folder, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => Ok(fs_err::remove_dir_all(path)?),
        Ok(_) => Ok(fs_err::remove_file(path)?),
        Err(_) => Ok(()),
    }
}

/// What a folder holds, sorted. A folder that is not there holds nothing.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|e| e.path()).collect();
    paths.sort();
    paths
}

/// Gives a file a second name, by a copy where the file system has no hard links.
pub fn link_or_copy(from: &Path, to: &Path) -> Result<()> {
    let stamp = |path: &Path| path.metadata().ok().map(|found| Stamp::of(&found));
    if stamp(to).is_some() && stamp(to) == stamp(from) {
        return Ok(());
    }
    let scratch = Scratch::inside(create_parent(to)?)?;
    let aside = scratch.join("file");
    if std::fs::hard_link(from, &aside).is_err() {
        fs_err::copy(from, &aside)?;
    }
    Ok(fs_err::rename(aside, to)?)
}

/// What tells that a file has not changed, without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Stamp {
    pub size: u64,
    inode: u64,
    modified: i64,
    changed: i64,
}

impl Stamp {
    pub fn of(metadata: &std::fs::Metadata) -> Self {
        let nanos = |seconds: i64, nanos: i64| seconds.saturating_mul(1_000_000_000).saturating_add(nanos);
        let time = filetime::FileTime::from_last_modification_time(metadata);
        let modified = nanos(time.unix_seconds(), time.nanoseconds().into());
        #[cfg(unix)]
        let (inode, changed) = {
            use std::os::unix::fs::MetadataExt;
            (metadata.ino(), nanos(metadata.ctime(), metadata.ctime_nsec()))
        };
        #[cfg(not(unix))]
        let (inode, changed) = (0, modified);
        Self { size: metadata.len(), inode, modified, changed }
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        Ok(Self::of(&fs_err::metadata(path)?))
    }

    /// Whether another write could still land within the same tick of the file system's clock.
    pub fn is_fresh(&self) -> bool {
        let tick = if self.changed % 1_000_000_000 == 0 { 2_000_000_000 } else { 20_000_000 };
        let now = std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as i64);
        (now - self.changed).abs() < tick
    }
}
