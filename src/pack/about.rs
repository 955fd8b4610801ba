//! What a package says of itself to people: the recipe's keys, and else its Python project's.

use crate::audit::AuditedPackage;
use crate::base::error::{Result, Within};
use crate::base::secret::Redacted;
use crate::base::text::{self, one_line};
use crate::model::staged::Inherited;
use crate::plan::Readme;

const PLAIN_TEXT: &str = "text/plain";

pub struct About {
    pub summary: Option<String>,
    pub description: Description,
    pub license: Option<String>,
    /// Labels and addresses, the home page first.
    pub urls: Vec<(String, String)>,
    pub requires_python: Option<String>,
}

pub struct Description {
    pub text: String,
    pub media_type: String,
}

impl About {
    pub fn of(package: &AuditedPackage) -> Result<Self> {
        let own = &package.spec().description;
        let inherited = &package.staged().inherited;
        let fields = &inherited.fields;

        let summary = match &own.summary {
            Some(summary) => Some(one_line(Redacted::text(summary).public())),
            None => fields.get("Summary"),
        };
        let summary = summary.filter(|summary| !summary.is_empty());

        let description = match &own.readme {
            Some(readme) => Description::of_readme(readme)?,
            None => Description::inherited_or(
                inherited,
                summary.as_ref().unwrap_or(&package.spec().name),
            ),
        };

        let requires_python = own.requires_python.as_deref().map(one_line);

        Ok(Self {
            summary,
            description,
            license: own.license.clone().or(fields.get("License-Expression")),
            urls: merged_urls(&own.urls, inherited),
            requires_python: requires_python.or(fields.get("Requires-Python")),
        })
    }
}

impl Description {
    fn of_readme(readme: &Readme) -> Result<Self> {
        let bytes = fs_err::read(&readme.path)?;
        let (text, _) = text::decode(&bytes).within(&readme.written)?;

        Ok(Self {
            text,
            media_type: media_type_of(&readme.written).into(),
        })
    }

    /// PyPI wants a description, so one line stands in for a missing one.
    fn inherited_or(inherited: &Inherited, line: &str) -> Self {
        if inherited.description.trim().is_empty() {
            return Self {
                text: format!("{line}\n"),
                media_type: PLAIN_TEXT.into(),
            };
        }

        let media_type = inherited.fields.get("Description-Content-Type");
        Self {
            text: inherited.description.clone(),
            media_type: media_type.unwrap_or(PLAIN_TEXT.into()),
        }
    }
}

fn media_type_of(file_name: &str) -> &'static str {
    match file_name.to_lowercase().rsplit_once('.') {
        Some((_, "md")) => "text/markdown",
        Some((_, "rst")) => "text/x-rst",
        _ => PLAIN_TEXT,
    }
}

/// The recipe's links, then the project's under other labels. None keeps a login.
fn merged_urls(own: &[(String, String)], inherited: &Inherited) -> Vec<(String, String)> {
    let of_recipe = own
        .iter()
        .map(|(label, url)| (label.as_str(), url.as_str()));
    let of_project = inherited
        .fields
        .all("Project-URL")
        .filter_map(|line| line.split_once(", "))
        .filter(|(label, _)| own.iter().all(|(taken, _)| taken != label));

    of_recipe
        .chain(of_project)
        .map(|(label, url)| (label.to_string(), Redacted::text(url).to_string()))
        .collect()
}
