//! The files of `.dist-info` that a wheel and an installed conda package both have.

use super::about::About;
use crate::base::text::one_line;
use crate::base::tree::{File, Tree};
use crate::model::entry_point::EntryPoint;
use crate::model::name::normal_name;
use crate::model::staged::StagedPackage;

pub struct DistInfo<'a> {
    pub name: &'a str,
    pub version: &'a str,
    pub about: &'a About,
    pub staged: &'a StagedPackage,
    pub requirements: &'a [String],
    pub entry_points: &'a [EntryPoint],
}

impl DistInfo<'_> {
    /// `NAME-VERSION`, which starts the names of the folder and of a wheel.
    pub fn stem(&self) -> String {
        format!(
            "{}-{}",
            normal_name(self.name).replace('-', "_"),
            self.version
        )
    }

    pub fn folder(&self) -> String {
        format!("{}.dist-info", self.stem())
    }

    /// By their paths in the folder.
    pub fn files(&self) -> Tree {
        let mut files = self.staged.licenses.clone().into_folder("licenses");
        files.put("METADATA", File::of_bytes(self.metadata()));

        if !self.entry_points.is_empty() {
            let text = EntryPoint::print_all(self.entry_points);
            files.put("entry_points.txt", File::of_bytes(text));
        }

        files
    }

    fn metadata(&self) -> String {
        let about = self.about;
        let mut header = Header::default();

        header.add("Metadata-Version", ["2.4"]);
        header.add("Name", [self.name]);
        header.add("Version", [self.version]);
        header.add("Summary", &about.summary);
        header.add(
            "Project-URL",
            about
                .urls
                .iter()
                .map(|(label, url)| format!("{label}, {url}")),
        );
        header.add("License-Expression", &about.license);
        header.add("License-File", self.staged.licenses.keys());
        header.add("Requires-Python", &about.requires_python);
        header.add("Requires-Dist", self.requirements);

        for (name, value) in &self.staged.inherited.fields.0 {
            if self.is_carried_over(name, value) {
                header.add(name, [value]);
            }
        }
        header.add("Description-Content-Type", [&about.description.media_type]);

        format!("{}\n{}", header.0, about.description.text)
    }

    /// Whether a field of the Python project's own metadata goes into ours as it is.
    fn is_carried_over(&self, name: &str, value: &str) -> bool {
        match name {
            // PyPI refuses the older ways of naming a licence beside `License-Expression`.
            "License" => self.about.license.is_none(),
            "Classifier" => !value.starts_with("License ::"),
            "Provides-Extra" | "Keywords" => true,
            "Author" | "Author-email" | "Maintainer" | "Maintainer-email" => true,
            _ => false,
        }
    }
}

#[derive(Default)]
struct Header(String);

impl Header {
    /// One line for each value. A line break in a value would start a field of its own.
    fn add(&mut self, name: &str, values: impl IntoIterator<Item = impl AsRef<str>>) {
        for value in values {
            self.0 += &format!("{name}: {}\n", one_line(value.as_ref()));
        }
    }
}
