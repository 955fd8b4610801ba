//! Knows our files in a folder whose record does not list them.
//!
//! Folders of format version 1 may have no record, and a copy of a folder often lacks its hidden files. An index is
//! then ours if it is byte for byte what we would write for its content, and a package if such an index lists it.

use crate::format::output_folder::{has_our_index, read, read_text};

use super::folder::LABEL_FILE;
use super::site;
use crate::base::digest::Sha256;
use crate::base::disk;
use crate::base::owned::{Content, OwnedFolder};
use crate::base::tree::path;
use crate::format::conda::repodata::{self, FILE_NAMES, Repodata};
use crate::format::metadata;
use crate::format::output_folder::PACKAGES;
use crate::format::wheel::simple;
use crate::model::format::Format;
use crate::model::manifest::{self, FILE_NAME, Manifest, SUMS_NAME};

struct Finder<'f, 'a> {
    folder: &'f mut OwnedFolder<'a>,
    /// A release that keeps no record has written to the folder since the record was made.
    is_record_stale: bool,
}

/// Adds to a folder's record all the files that show themselves to be ours.
pub fn adopt_all(folder: &mut OwnedFolder) {
    let root = folder.root().to_path_buf();
    let text = read_text(&root.join(FILE_NAME)).unwrap_or_default();
    let manifest = Manifest::parse(text.as_bytes())
        .ok()
        .filter(|manifest| crate::base::text::json(manifest) == text);

    let is_recorded = folder.recorded(FILE_NAME) == Some(&Content::File(Sha256::of(&text)));
    let has_no_checks =
        |manifest: &Manifest| manifest.files.iter().all(|file| file.test.checks.is_none());
    let mut finder = Finder {
        folder,
        is_record_stale: !is_recorded && manifest.as_ref().is_some_and(has_no_checks),
    };
    if manifest.is_some() {
        finder.adopt(FILE_NAME, FILE_NAME, Sha256::of(&text));
    }

    finder.packages(manifest.as_ref());
    finder.text_file(site::FRONT_PAGE, site::FRONT_PAGE, site::is_our_front_page);
    finder.indexes("");
    for home in disk::children(&root)
        .iter()
        .filter(|child| has_our_index(child))
        .map(|home| disk::file_name(home))
    {
        let label = path::join(&home, LABEL_FILE);
        finder.text_file(&label, &label, |text| {
            regex!(r"^[a-z][a-z0-9.]*\n$").is_match(text)
        });
        finder.indexes(&home);
    }
}

impl Finder<'_, '_> {
    /// A file that the record lists with other content has been changed by the user.
    fn is_open(&self, path: &str) -> bool {
        self.is_record_stale || self.folder.recorded(path).is_none()
    }

    fn adopt(&mut self, part: &str, path: &str, sha256: Sha256) {
        if self.is_open(path) {
            self.folder.adopt(part, path, Content::File(sha256));
        }
    }

    fn text_file(&mut self, part: &str, path: &str, is_ours: impl Fn(&str) -> bool) {
        if !self.is_open(path) {
            return;
        }
        if let Some(text) = read_text(&self.folder.root().join(path)).filter(|text| is_ours(text)) {
            self.adopt(part, path, Sha256::of(text));
        }
    }

    fn packages(&mut self, manifest: Option<&Manifest>) {
        let root = self.folder.root().to_path_buf();
        let released = manifest.map(Manifest::hashes).unwrap_or_default();
        for (name, sha256) in &released {
            self.adopt(PACKAGES, name, *sha256);
        }

        if !self.is_open(SUMS_NAME) {
            return;
        }
        let Some(text) = read_text(&root.join(SUMS_NAME)) else {
            return;
        };
        let listed: std::collections::BTreeMap<&str, Sha256> = text
            .lines()
            .filter_map(|line| line.split_once("  "))
            .filter(|(_, name)| Format::of_file(name).is_some() && !name.contains(['/', '\\']))
            .filter_map(|(hash, name)| Some((name, hash.parse().ok()?)))
            .collect();
        let is_ours = manifest::sums(listed.clone()) == text
            && (manifest.is_some() || has_our_index(&root))
            && released
                .iter()
                .all(|(name, sha256)| listed.get(name) == Some(sha256));
        if !is_ours {
            return;
        }

        self.adopt(SUMS_NAME, SUMS_NAME, Sha256::of(&text));
        // The list has the user's own packages too.
        for (name, sha256) in listed
            .into_iter()
            .filter(|(name, _)| metadata::is_made_by_us(&root.join(name)))
        {
            self.adopt(PACKAGES, name, sha256);
        }
    }

    fn indexes(&mut self, home: &str) {
        let root = self.folder.root().to_path_buf();
        let names_in = |folder: &str| -> Vec<String> {
            disk::children(&root.join(folder))
                .iter()
                .map(|child| disk::file_name(child))
                .collect()
        };

        let index = path::join(home, "simple");
        self.text_file(&index, &format!("{index}/index.html"), |page| {
            simple::is_our_page(page, None)
        });
        for project in names_in(&index) {
            let page = format!("{index}/{project}/index.html");
            self.text_file(&index, &page, |page| {
                simple::is_our_page(page, Some(&project))
            });
        }

        let channel = path::join(home, "channel");
        for subdir in names_in(&channel) {
            self.subdir(&channel, &subdir);
        }
    }

    /// Other indexers may write the same JSON, but do not compress it to the same bytes.
    fn subdir(&mut self, channel: &str, subdir: &str) -> Option<()> {
        let paths = FILE_NAMES.map(|name| format!("{channel}/{subdir}/{name}"));
        if !self.is_open(&paths[0]) {
            return None;
        }
        let found = [
            read(&self.folder.root().join(&paths[0]))?,
            read(&self.folder.root().join(&paths[1]))?,
        ];
        let listed = Repodata::parse(&found[0]).ok()?;
        if FILE_NAMES
            .iter()
            .zip(&found)
            .any(|(name, bytes)| listed.bytes(subdir, name).ok().as_ref() != Some(bytes))
        {
            return None;
        }

        for (path, bytes) in paths.iter().zip(found) {
            self.adopt(channel, path, Sha256::of(bytes));
        }
        for (name, record) in listed
            .records
            .iter()
            .filter(|(name, _)| !name.contains(['/', '\\']))
        {
            self.adopt(
                channel,
                &format!("{channel}/{subdir}/{name}"),
                repodata::sha256_in(record)?,
            );
        }
        Some(())
    }
}
