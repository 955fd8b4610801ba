//! Writing to disk so that a file is whole or absent, and scratch folders that do not outlive the run.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use crate::base::cleanup::{self, Uninterrupted};
use crate::base::error::{Result, Within};

/// Marks what a run has not finished.
pub const PARTIAL: &str = ".l4trelease-partial-";

/// Whether a name is one that we give to what a run has not finished.
pub fn is_partial(name: &str) -> bool {
    name.strip_prefix(PARTIAL)
        .is_some_and(|rest| rest.len() == 6 && rest.bytes().all(|c| c.is_ascii_alphanumeric()))
}

/// A folder that goes when it is dropped, or when the run is interrupted or killed.
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn new() -> Result<Self> {
        let scratch = Self::named("l4trelease-", &std::env::temp_dir())?;
        // Other programs' logs and settings pass through it, logins and all.
        set_mode(&scratch, 0o700)?;
        Ok(scratch)
    }

    pub fn inside(parent: &Path) -> Result<Self> {
        Self::named(PARTIAL, parent)
    }

    /// Whatever is at this path goes first.
    pub fn at(path: &Path) -> Result<Self> {
        remove(path)?;
        fs_err::create_dir_all(path)?;
        let path = absolute(path);
        cleanup::add_folder(&path);
        Ok(Self(path))
    }

    fn named(prefix: &str, parent: &Path) -> Result<Self> {
        fs_err::create_dir_all(parent)?;
        let path = tempfile::Builder::new()
            .prefix(prefix)
            .tempdir_in(absolute(parent))?
            .keep();
        cleanup::add_folder(&path);
        Ok(Self(path))
    }

    /// Leaves the folder for the user to look at.
    pub fn keep(self) -> PathBuf {
        let path = self.0.clone();
        cleanup::forget_folder(&path);
        std::mem::forget(self);
        path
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
        cleanup::forget_folder(&self.0);
    }
}

/// The real path if it exists, else the absolute one.
pub fn absolute(path: &Path) -> PathBuf {
    dunce::canonicalize(path)
        .or_else(|_| std::path::absolute(path))
        .unwrap_or_else(|_| path.into())
}

pub fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// A path as CMake and shells on every system read it.
pub fn slashed(path: &Path) -> String {
    text(path).replace(std::path::MAIN_SEPARATOR, "/")
}

pub fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

pub fn create_parent(path: &Path) -> Result<&Path> {
    let parent = path
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    fs_err::create_dir_all(parent)?;
    Ok(parent)
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    write_all(&[(path, content.as_ref())])
}

/// Writes every file aside before it replaces any, so that a failed write changes none.
pub fn write_all(files: &[(&Path, &[u8])]) -> Result<()> {
    let _whole = Uninterrupted::begin();
    let mut ready = Vec::new();
    for &(path, content) in files {
        let path = absolute(path);
        let mut file = tempfile::Builder::new()
            .prefix(PARTIAL)
            .make_in(create_parent(&path)?, |path| {
                std::fs::File::create_new(path)
            })?;
        file.write_all(content).within(path.display())?;
        if let Ok(old) = path.metadata() {
            file.as_file().set_permissions(old.permissions())?;
        }
        ready.push((file, path));
    }
    ready.into_iter().try_for_each(|(file, path)| {
        file.persist(&path)
            .map(drop)
            .map_err(|e| e.error)
            .within(path.display())
    })
}

pub fn write_script(path: &Path, content: &str) -> Result<()> {
    write(path, content)?;
    set_executable(path, true)
}

pub fn set_executable(path: &Path, executable: bool) -> Result<()> {
    if executable {
        set_mode(path, 0o755)
    } else {
        Ok(())
    }
}

/// Windows keeps no mode.
pub fn set_mode(path: &Path, mode: u32) -> Result<()> {
    #[cfg(unix)]
    fs_err::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode))?;
    #[cfg(not(unix))]
    let _ = (path, mode);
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
    let removed = match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs_err::remove_dir_all(path).or_else(|_| {
            make_writable(path);
            fs_err::remove_dir_all(path)
        }),
        Ok(_) => fs_err::remove_file(path),
        Err(_) => Ok(()),
    };
    match removed {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
}

/// Builds leave read-only folders behind, from which nothing can be removed.
fn make_writable(folder: &Path) {
    let _ = set_mode(folder, 0o700);
    let inner = children(folder)
        .into_iter()
        .filter(|child| is_plain_folder(child));
    inner.for_each(|child| make_writable(&child));
}

/// Whether a path is a plain file, and no link, folder or pipe.
pub fn is_plain_file(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_file())
}

pub fn is_plain_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// What a folder holds, sorted, where "cannot be read" must not pass for "empty".
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = fs_err::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// What a folder holds, sorted. A folder that is not there holds nothing.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    list(folder).unwrap_or_default()
}

/// Gives a file a second name, by a copy where the file system has no hard links.
pub fn link_or_copy(from: &Path, to: &Path) -> Result<()> {
    create_parent(to)?;
    if std::fs::hard_link(absolute(from), to).is_err() {
        fs_err::copy(from, to)?;
    }
    Ok(())
}

/// Keeps other runs from writing to a folder until it is dropped. A run may take the same folder twice.
pub struct Turn {
    lock: Option<Arc<std::fs::File>>,
}

impl Turn {
    /// Calls `on_wait` if another run has the folder. A file system that locks no folder gives every run its turn.
    pub fn take(folder: &Path, on_wait: impl FnOnce()) -> Self {
        static HELD: Mutex<BTreeMap<PathBuf, Weak<std::fs::File>>> = Mutex::new(BTreeMap::new());
        let mut held = HELD.lock().unwrap_or_else(PoisonError::into_inner);
        let folder = absolute(folder);
        if let Some(lock) = held.get(&folder).and_then(Weak::upgrade) {
            return Self { lock: Some(lock) };
        }

        let Ok(lock) = lockable(&folder).map(Arc::new) else {
            return Self { lock: None };
        };
        if matches!(lock.try_lock(), Err(std::fs::TryLockError::WouldBlock)) {
            on_wait();
        }
        if lock.lock().is_err() {
            return Self { lock: None };
        }
        held.insert(folder, Arc::downgrade(&lock));
        Self { lock: Some(lock) }
    }

    pub fn is_held(&self) -> bool {
        self.lock.is_some()
    }

    /// Whether it is sure that nobody else is at work in the folder, not even another step of this run.
    pub fn is_exclusive(&self) -> bool {
        self.lock
            .as_ref()
            .is_some_and(|lock| Arc::strong_count(lock) == 1)
    }
}

/// Windows locks no folder, so a file elsewhere stands for it.
fn lockable(folder: &Path) -> std::io::Result<std::fs::File> {
    if !cfg!(windows) {
        return std::fs::File::open(folder);
    }
    let name = format!(
        "l4trelease-{}.lock",
        crate::base::digest::Sha256::of(text(folder)).short(16)
    );
    std::fs::File::create(std::env::temp_dir().join(name))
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
        let nanos =
            |seconds: i64, nanos: i64| seconds.saturating_mul(1_000_000_000).saturating_add(nanos);
        let time = filetime::FileTime::from_last_modification_time(metadata);
        let modified = nanos(time.unix_seconds(), time.nanoseconds().into());
        #[cfg(unix)]
        let (inode, changed) = {
            use std::os::unix::fs::MetadataExt;
            (
                metadata.ino(),
                nanos(metadata.ctime(), metadata.ctime_nsec()),
            )
        };
        #[cfg(not(unix))]
        let (inode, changed) = (0, modified);
        Self {
            size: metadata.len(),
            inode,
            modified,
            changed,
        }
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        Ok(Self::of(&fs_err::metadata(path)?))
    }

    /// Whether another write could still land within the same tick of the file system's clock.
    pub fn is_fresh(&self) -> bool {
        let tick = if self.changed % 1_000_000_000 == 0 {
            2_000_000_000
        } else {
            20_000_000
        };
        let now = std::time::UNIX_EPOCH
            .elapsed()
            .map_or(0, |since| since.as_nanos() as i64);
        (now - self.changed).abs() < tick
    }
}
