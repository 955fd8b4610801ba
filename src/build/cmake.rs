//! CMake builds, which cannot install outside their folders.
//!
//! The install runs with a `DESTDIR` in which the work folder's path is a link to the work folder. So what goes to
//! the prefix arrives there, even from a script that ignores `DESTDIR`, and anything else is caught.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use super::{Folders, project, setting};
use crate::base::disk;
use crate::base::error::Result;
use crate::base::secret::Redacted;
use crate::base::text::{shell_line, shell_word};
use crate::base::tree::Tree;
use crate::recipe::keys::Build;

pub(super) const ELSEWHERE_HELP: &str = "make the destinations relative with the project's own variables or a patch, and leave CMAKE_INSTALL_PREFIX alone";

fn destdir(folders: &Folders) -> PathBuf {
    folders.work.join("elsewhere")
}

pub(super) fn script(
    build: &Build,
    variables: &BTreeMap<String, Value>,
    folders: &Folders,
) -> Result<Redacted> {
    let source = shell_word(&project(build, folders));

    // Windows has no DESTDIR.
    let mut install = r#"cmake --install "$BUILD_DIR""#.to_string();
    if let Ok(below_root) = folders.work.strip_prefix("/") {
        let link = destdir(folders).join(below_root);
        disk::create_parent(&link)?;
        disk::symlink(&disk::text(&folders.work), &link)?;
        install = format!(
            "DESTDIR={} {install}",
            shell_word(&disk::text(&destdir(folders)))
        );
    }

    // A recipe's `env` may have replaced CMAKE_ARGS, so the prefix is named again.
    Ok(Redacted::composed(|fill_in| {
        let definitions = variables
            .iter()
            .map(|(name, value)| format!("-D{name}={}", setting(value, fill_in)));
        let definitions = shell_line(definitions);
        format!(
            "cmake -G Ninja -S {source} -B \"$BUILD_DIR\" $CMAKE_ARGS -DCMAKE_INSTALL_PREFIX=\"$PREFIX\" {definitions}\n\
             cmake --build \"$BUILD_DIR\" --parallel \"$CPU_COUNT\"\n\
             {install}"
        )
    }))
}

/// The absolute paths outside the work folder that the build would have installed to.
pub(super) fn installed_elsewhere(folders: &Folders) -> Result<Vec<String>> {
    if !destdir(folders).is_dir() {
        return Ok(Vec::new());
    }
    let caught = Tree::scan(&destdir(folders), &|_, _, _| false)?;
    let work = disk::slashed(&folders.work);
    Ok(caught
        .keys()
        .map(|name| format!("/{name}"))
        .filter(|path| *path != work)
        .collect())
}
