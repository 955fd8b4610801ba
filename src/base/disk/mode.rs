//! Permission bits, which Windows does not keep.

use std::fs::Metadata;
use std::path::Path;

use crate::base::error::Result;

pub fn set_executable(path: &Path, executable: bool) -> Result<()> {
    if executable {
        set_mode(path, 0o755)?;
    }
    Ok(())
}

#[cfg(unix)]
pub fn set_mode(path: &Path, mode: u32) -> Result<()> {
    use std::os::unix::fs::PermissionsExt;

    fs_err::set_permissions(path, PermissionsExt::from_mode(mode))?;
    Ok(())
}

#[cfg(not(unix))]
pub fn set_mode(_path: &Path, _mode: u32) -> Result<()> {
    Ok(())
}

#[cfg(unix)]
pub fn is_executable(metadata: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;

    metadata.mode() & 0o100 != 0
}

#[cfg(not(unix))]
pub fn is_executable(_metadata: &Metadata) -> bool {
    false
}
