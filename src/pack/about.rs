//! A package's metadata: the recipe's keys, and else what its Python project said.

use std::fmt::Write;

use crate::base::error::{Result, Within};
use crate::base::list::distinct;
use crate::base::secret::Redacted;
use crate::base::text::{self, one_line};
use crate::base::tree::{File, Tree};
use crate::model::name::{name_in, normal_name};
use crate::model::requirement::Requirement;
use crate::model::staged::StagedPackage;
use crate::plan::Node;
use crate::recipe::Recipe;

pub struct About {
    pub summary: Option<String>,
    /// The text and its media type.
    pub description: Option<(String, String)>,
    pub license: Option<String>,
    pub urls: Vec<(String, String)>,
    pub requires_python: Option<String>,
    /// What the Python project needs, where the recipe does not name the same package.
    pub inherited: Vec<Requirement>,
    pub accepts_nvidia_license: bool,
}

impl About {
    pub fn new(recipe: &Recipe, node: &Node, staged: &StagedPackage) -> Result<Self> {
        let (keys, fields) = (&node.keys, &staged.inherited.fields);
        let summary = keys
            .summary
            .as_deref()
            .map(|summary| one_line(Redacted::text(summary).public()))
            .or(fields.get("Summary"))
            .filter(|summary| !summary.is_empty());
        let description = match &keys.readme {
            Some(name) => {
                let kind = [(".md", "text/markdown"), (".rst", "text/x-rst")]
                    .into_iter()
                    .find(|kind| name.to_lowercase().ends_with(kind.0));
                Some((
                    text::decode(&fs_err::read(recipe.path(name))?)
                        .within(name)?
                        .0,
                    kind.map_or("text/plain", |kind| kind.1).into(),
                ))
            }
            None if staged.inherited.description.trim().is_empty() => Some((
                summary.clone().unwrap_or(node.name.clone()) + "\n",
                "text/plain".into(),
            )),
            None => Some((
                staged.inherited.description.clone(),
                fields
                    .get("Description-Content-Type")
                    .unwrap_or("text/plain".into()),
            )),
        };
        let own_urls = keys
            .homepage
            .iter()
            .map(|url| ("Homepage".to_string(), url.clone()))
            .chain(keys.urls.clone());
        let their_urls = fields
            .all("Project-URL")
            .filter_map(|line| line.split_once(", "))
            .map(|(label, url)| (label.to_string(), url.to_string()));
        let mut urls: Vec<(String, String)> = own_urls.collect();
        urls.extend(
            their_urls
                .filter(|theirs| !urls.iter().any(|own| own.0 == theirs.0))
                .collect::<Vec<_>>(),
        );
        for (_, url) in &mut urls {
            *url = Redacted::text(url).to_string();
        }
        let written = keys
            .depends
            .iter()
            .flat_map(|depend| depend.name.iter().chain(&depend.wheel));
        let named: Vec<String> = written
            .chain(&node.wheel_depends)
            .map(|text| name_in(text))
            .collect();
        let inherited = fields
            .all("Requires-Dist")
            .map(str::parse::<Requirement>)
            .collect::<Result<Vec<_>>>()
            .within("the project's own metadata")?;
        Ok(Self {
            summary,
            description,
            license: keys
                .license
                .as_deref()
                .map(text::spdx)
                .transpose()?
                .or(fields.get("License-Expression")),
            urls,
            requires_python: keys
                .requires_python
                .as_deref()
                .map(one_line)
                .or(fields.get("Requires-Python")),
            inherited: inherited
                .into_iter()
                .filter(|requirement| !named.contains(&requirement.name))
                .collect(),
            accepts_nvidia_license: recipe.release.accept_nvidia_license,
        })
    }

    pub fn requirements(&self, node: &Node) -> Vec<String> {
        distinct(
            node.wheel_depends
                .iter()
                .cloned()
                .chain(self.inherited.iter().map(ToString::to_string)),
        )
    }

    /// The files of `.dist-info` that an installed conda package has too.
    pub fn dist_info(
        &self,
        name: &str,
        version: &str,
        staged: &StagedPackage,
        requirements: &[String],
        entry_points: &[(String, String, String)],
    ) -> (String, Tree) {
        let mut head = format!("Metadata-Version: 2.4\nName: {name}\nVersion: {version}\n");
        let mut field = |name: &str, value: &str| head += &format!("{name}: {}\n", one_line(value));
        self.summary
            .iter()
            .for_each(|summary| field("Summary", summary));
        self.urls
            .iter()
            .for_each(|(label, url)| field("Project-URL", &format!("{label}, {url}")));
        self.license
            .iter()
            .for_each(|license| field("License-Expression", license));
        staged
            .licenses
            .keys()
            .for_each(|file| field("License-File", file));
        self.requires_python
            .iter()
            .for_each(|range| field("Requires-Python", range));
        requirements
            .iter()
            .for_each(|requirement| field("Requires-Dist", requirement));
        for (name, value) in &staged.inherited.fields.0 {
            let is_old_license = self.license.is_none() && name == "License";
            let is_carried = regex!(
                "^(Provides-Extra|Author(-email)?|Maintainer(-email)?|Keywords|Classifier)$"
            )
            .is_match(name)
                && !value.starts_with("License ::");
            if is_carried || is_old_license {
                field(name, value);
            }
        }
        self.description
            .iter()
            .for_each(|(_, kind)| field("Description-Content-Type", kind));
        let mut tree: Tree = staged
            .licenses
            .iter()
            .map(|(name, entry)| (format!("licenses/{name}"), entry.clone()))
            .collect();
        tree.put(
            "METADATA",
            File::of_bytes(format!(
                "{head}\n{}",
                self.description
                    .as_ref()
                    .map_or("", |description| &description.0)
            )),
        );
        let mut points = String::new();
        for group in distinct(entry_points.iter().map(|point| &point.0)) {
            let lines: String = entry_points
                .iter()
                .filter(|point| point.0 == *group)
                .map(|(_, name, object)| format!("{name} = {object}\n"))
                .collect();
            let _ = writeln!(points, "[{group}]\n{lines}");
        }
        if !points.is_empty() {
            tree.put("entry_points.txt", File::of_bytes(points));
        }
        (
            format!(
                "{}-{version}.dist-info",
                normal_name(name).replace('-', "_")
            ),
            tree,
        )
    }
}
