//! Inside GitHub Actions: annotations, the job's page and step outputs.

use std::io::Write;

use super::results::package_rows;
use crate::base::error::{Problem, Result};
use crate::base::process::variable;
use crate::base::secret::scrub;
use crate::commands::cut::Outcome;
use crate::pack::index::install::notes;

pub fn is_inside() -> bool {
    variable("GITHUB_ACTIONS").as_deref() == Some("true")
}

/// The runner takes such lines for commands.
pub fn defuse(text: &str) -> String {
    regex!(r"(?m)^(\s*):(:)|(#)(#\[)")
        .replace_all(text, |found: &regex::Captures| {
            if found.get(1).is_some() {
                format!("{}: :", &found[1])
            } else {
                "# #[".into()
            }
        })
        .into()
}

pub fn annotation(level: &str, problem: &Problem) -> String {
    let escape = |text: &str| {
        text.replace('%', "%25")
            .replace('\r', "%0D")
            .replace('\n', "%0A")
    };
    let place = problem.place.as_ref().map_or(String::new(), |place| {
        format!(
            " file={},line={},col={}",
            escape(&place.file).replace(':', "%3A").replace(',', "%2C"),
            place.line,
            place.column
        )
    });
    format!("::{level}{place}::{}", escape(&scrub(&problem.to_string())))
}

pub fn hand_on(outcome: &Outcome) -> Result<()> {
    let append = |name: &str, text: String| -> Result<()> {
        let Some(path) = variable(name) else {
            return Ok(());
        };
        Ok(fs_err::OpenOptions::new()
            .create(true)
            .append(true)
            .open(path)?
            .write_all(scrub(&text).as_bytes())?)
    };
    let plain = |cell: &String| {
        regex!(r"[\\`*\[\]<>|&~]")
            .replace_all(&crate::base::text::one_line(cell), r"\$0")
            .into_owned()
    };
    let mut rows: Vec<String> = package_rows(&outcome.manifest)
        .iter()
        .map(|row| {
            format!(
                "| {} |\n",
                row.iter().map(plain).collect::<Vec<_>>().join(" | ")
            )
        })
        .collect();
    rows.insert(
        1,
        format!("{}|\n", "|---".repeat(rows[0].matches(" | ").count() + 1)),
    );
    let install = if outcome.url.is_some() {
        notes(&outcome.install)
    } else {
        String::new()
    };
    append(
        "GITHUB_STEP_SUMMARY",
        format!(
            "### {}\n\n{}\n{install}\n",
            plain(&outcome.manifest.release.version),
            rows.concat()
        ),
    )?;
    let (release, files) = (
        &outcome.manifest.release,
        serde_json::to_string(&outcome.manifest.hashes().keys().collect::<Vec<_>>())?,
    );
    let outputs = [
        ("files", files.as_str()),
        ("url", outcome.url.as_deref().unwrap_or("")),
        ("version", &release.version),
        ("tag", &release.tag),
    ];
    append(
        "GITHUB_OUTPUT",
        outputs
            .map(|(name, value)| format!("{name}={}\n", crate::base::text::one_line(value)))
            .concat(),
    )
}
