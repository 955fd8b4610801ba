//! `build.script`: the recipe's own commands.

use super::system::BuildSystem;
use crate::base::disk;
use crate::base::error::Result;
use crate::base::secret::Redacted;
use crate::base::text::shell_word;
use crate::build::shell::Shell;
use crate::recipe::keys::Build;

struct Script<'a> {
    commands: &'a [String],
}

pub(super) fn select(table: &Build) -> Box<dyn BuildSystem + '_> {
    Box::new(Script {
        commands: &table.script,
    })
}

impl BuildSystem for Script<'_> {
    fn name(&self) -> &'static str {
        "script"
    }

    fn script(&self, shell: &Shell) -> Result<Redacted> {
        let project = shell_word(&disk::slashed(&shell.folders.project));
        let commands = self.commands.join("\n");
        Ok(Redacted::text(&format!("cd {project}\n{commands}")))
    }

    /// A script may only copy files.
    fn needs_compiler(&self) -> bool {
        false
    }
}
