//! `build.cmake`: CMake with Ninja.

use std::collections::BTreeMap;

use serde_json::Value;

use super::system::{BuildSystem, cmake_option_text};
use crate::base::disk;
use crate::base::error::Result;
use crate::base::secret::{FillIn, Redacted};
use crate::base::text::{shell_line, shell_word};
use crate::build::destdir;
use crate::build::shell::Shell;
use crate::recipe::keys::Build;

struct CMake<'a> {
    cache_variables: &'a BTreeMap<String, Value>,
}

pub(super) fn select(table: &Build) -> Option<Box<dyn BuildSystem + '_>> {
    let cache_variables = table.cmake.as_ref()?;
    Some(Box::new(CMake { cache_variables }))
}

impl CMake<'_> {
    fn definitions(&self, fill_in: FillIn) -> String {
        let flags = self
            .cache_variables
            .iter()
            .map(|(name, value)| format!("-D{name}={}", cmake_option_text(value, fill_in)));
        shell_line(flags)
    }
}

impl BuildSystem for CMake<'_> {
    fn name(&self) -> &'static str {
        "cmake"
    }

    fn script(&self, shell: &Shell) -> Result<Redacted> {
        let project = shell_word(&disk::slashed(&shell.folders.project));
        let configure = format!(r#"cmake -G Ninja -S {project} -B "$BUILD_DIR" $CMAKE_ARGS"#);
        // A recipe's `env` may have replaced CMAKE_ARGS, so the prefix is named again.
        let prefix = r#"-DCMAKE_INSTALL_PREFIX="$PREFIX""#;
        let build = r#"cmake --build "$BUILD_DIR" --parallel "$CPU_COUNT""#;
        let install = destdir::confine(r#"cmake --install "$BUILD_DIR""#, shell.folders)?;

        Ok(Redacted::composed(|fill_in| {
            let definitions = self.definitions(fill_in);
            format!("{configure} {prefix} {definitions}\n{build}\n{install}")
        }))
    }

    fn programs(&self) -> &[&str] {
        &["cmake", "ninja"]
    }

    /// It gets the version only through a template, so that a new one alone rebuilds nothing.
    fn is_given_the_version(&self) -> bool {
        false
    }
}
