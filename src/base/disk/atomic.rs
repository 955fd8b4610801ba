//! Writes a file so that it is either complete or as it was before.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use tempfile::NamedTempFile;

use super::entries::create_parent;
use super::mode::set_mode;
use super::partial;
use super::paths::absolute;
use crate::base::cleanup::Uninterrupted;
use crate::base::error::{Result, Within};

pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    write_all(&[(path, content.as_ref())])
}

pub fn write_script(path: &Path, content: &str) -> Result<()> {
    write(path, content)?;
    set_mode(path, 0o755)
}

/// Writes every file aside before it replaces any, so that a failed write changes none.
pub fn write_all(files: &[(&Path, &[u8])]) -> Result<()> {
    let _uninterrupted = Uninterrupted::begin();

    let mut written = Vec::new();
    for &(path, content) in files {
        let path = absolute(path);
        let temporary = write_beside(&path, content)?;
        written.push((temporary, path));
    }

    for (temporary, path) in written {
        let renamed = temporary.persist(&path).map_err(|failure| failure.error);
        renamed.within(path.display())?;
    }
    Ok(())
}

/// A temporary file that can take the place of `path`, with the permissions of what is there.
fn write_beside(path: &Path, content: &[u8]) -> Result<NamedTempFile> {
    // A file that `tempfile` creates itself would be private to the user.
    let mut temporary = tempfile::Builder::new()
        .prefix(partial::PREFIX)
        .make_in(create_parent(path)?, |path| File::create_new(path))?;
    temporary.write_all(content).within(path.display())?;

    if let Ok(replaced) = path.metadata() {
        temporary
            .as_file()
            .set_permissions(replaced.permissions())?;
    }
    Ok(temporary)
}
