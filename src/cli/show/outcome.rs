//! The result of `build`, `cut`, `test` and `publish`.

use serde_json::{Value, json};

use super::result::{Show, lines, try_json};
use super::table::{self, Row};
use crate::base::error::Result;
use crate::base::list::list;
use crate::base::report::bytes;
use crate::commands::outcome::Outcome;
use crate::model::manifest::{Artifact, Status, Test};
use crate::pack::index::install::Install;

pub const FILE_COLUMNS: [&str; 5] = ["file", "size", "GPUs", "GPU code saved", "test"];

impl Show for Outcome {
    fn text(&self) -> String {
        if self.dry_run {
            return dry_run_text(&self.steps);
        }
        if self.manifest.files.is_empty() {
            return String::new();
        }

        let rows = self.manifest.files.iter().map(file_row).collect();
        let mut text = table::with_heading(&FILE_COLUMNS, rows) + "\n";

        if let Some(folder) = &self.folder {
            text += &format!(
                "{} is in {}\n",
                self.manifest.release.version,
                folder.display()
            );
        }
        match &self.url {
            Some(url) if self.steps.is_empty() => {
                text += &format!("It was already published at {url}\n")
            }
            Some(url) => text += &format!("Published at {url}\n"),
            None => {}
        }
        text.extend(self.install.iter().map(install_text));

        text
    }

    /// The manifest as it is stored, with more keys.
    fn json(&self) -> Result<Value> {
        let mut json = try_json(&self.manifest)?;

        json["out"] = try_json(&self.folder)?;
        json["url"] = json!(self.url);
        json["install"] = self.install.iter().map(install_json).collect();
        json["steps"] = json!(self.steps);
        json["dry_run"] = json!(self.dry_run);

        Ok(json)
    }
}

fn dry_run_text(steps: &[String]) -> String {
    if steps.is_empty() {
        return "the release is finished; there is nothing to do\n".into();
    }

    lines(steps.iter().map(|step| format!("would {step}")))
}

/// The cells of `FILE_COLUMNS`.
pub fn file_row(file: &Artifact) -> Row {
    let saved = match file.slimmed {
        0 => String::new(),
        slimmed => bytes(slimmed),
    };

    vec![
        file.file.clone(),
        bytes(file.size),
        list(&file.gpus),
        saved,
        test_text(&file.test),
    ]
}

fn test_text(test: &Test) -> String {
    let status = match test.status {
        Status::Untested => "not tested",
        Status::Partial => "partly tested",
        Status::Passed => "passed",
        Status::Failed => "failed",
    };

    match &test.note {
        Some(note) => format!("{status}: {note}"),
        None => status.into(),
    }
}

fn install_text(install: &Install) -> String {
    let commands = install.pip.iter().chain(&install.conda);
    let indented = lines(commands.map(|command| format!("  {command}")));

    format!("\nInstall on {}:\n{indented}", list(&install.targets))
}

fn install_json(install: &Install) -> Value {
    json!({ "targets": install.targets, "pip": install.pip, "conda": install.conda })
}
