//! Writes a first recipe from what a folder holds.

use std::path::Path;

use serde::Serialize;

use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::list::distinct;
use crate::base::tree::{Tree, path};
use crate::base::{disk, text};
use crate::format::binary;
use crate::model::format::Format;
use crate::model::platform::Platform;
use crate::model::version::Version;

#[derive(Default, Serialize)]
pub struct Guess {
    /// What the folder was taken for.
    pub found: &'static str,
    pub name: String,
    pub version: Option<String>,
    target: Option<String>,
    source: String,
    ignore: Vec<String>,
    build: Option<&'static str>,
    moves: Vec<(String, String)>,
    exclude: Vec<String>,
    licenses: Vec<String>,
}

pub fn guess(cx: &Context, folder: &Path) -> Result<Guess> {
    let read = |name: &str| {
        std::fs::read(folder.join(name))
            .ok()
            .and_then(|bytes| text::decode(&bytes).ok())
            .map(|decoded| decoded.0)
    };
    let children: Vec<String> = disk::children(folder)
        .iter()
        .map(|child| disk::file_name(child))
        .filter(|name| !name.starts_with('.'))
        .collect();
    let is_prefix = |name: &str| {
        ["bin", "lib", "lib64", "include"]
            .iter()
            .any(|part| folder.join(name).join(part).is_dir())
    };
    let mut guess = Guess {
        name: disk::file_name(folder),
        source: ".".into(),
        ..Guess::default()
    };
    let python = read("pyproject.toml")
        .filter(|text| text.contains("[build-system]") || text.contains("[project]"));
    if let Some(project) = python
        .into_iter()
        .chain(read("setup.py"))
        .reduce(|first, second| first + "\n" + &second)
    {
        let value = |key: &str| {
            regex!(r#"(?m)(?:^|[ (,])(name|version)\s*=\s*["']([^"']+)["']"#)
                .captures_iter(&project)
                .filter(|found| &found[1] == key)
                .min_by_key(|found| !found[0].starts_with(key))
                .map(|found| found[2].to_string())
        };
        guess = Guess {
            found: "a Python project",
            name: value("name").unwrap_or(guess.name),
            version: value("version"),
            build: Some("python"),
            ..guess
        };
    } else if let Some(lists) = read("CMakeLists.txt") {
        let project =
            regex!(r#"(?ims)^\s*project\s*\(\s*"?([\w.+-]+)(?:[^)]*?\bVERSION\s+"?([\d.]+))?"#)
                .captures(&lists);
        let part = |index| {
            project
                .as_ref()?
                .get(index)
                .map(|part| part.as_str().to_string())
        };
        guess = Guess {
            found: "a CMake project",
            name: part(1).unwrap_or(guess.name),
            version: part(2),
            build: Some("cmake"),
            ..guess
        };
    } else if let Some(first) = children
        .iter()
        .filter(|name| name.ends_with(".deb"))
        .min_by_key(|name| (!name.contains("-dev_"), name.len()))
    {
        let mut tree = Tree::default();
        for name in children.iter().filter(|name| name.ends_with(".deb")) {
            tree.merge(cx.cache.unpacked_file(&folder.join(name), name)?)?;
        }
        let parts =
            regex!(r"^([^_]+?)(?:-dev)?(?:_(?:\d+%3a)?(\d+(?:\.\d+)*).*)?\.deb$").captures(first);
        let part = |index| {
            parts
                .as_ref()?
                .get(index)
                .map(|part| part.as_str().to_string())
        };
        guess = Guess {
            found: "Debian packages",
            name: part(1).unwrap_or(guess.name),
            version: part(2),
            source: "*.deb".into(),
            ..guess
        };
        guess.shape(&tree);
    } else if let Some(prefix) = [".".to_string()]
        .iter()
        .chain(&children)
        .find(|name| is_prefix(name))
    {
        let tree = Tree::scan(&folder.join(prefix), &|path, _, _| path.ends_with(".git"))?;
        let versions = binary::all(&tree).filter_map(|(name, _)| {
            Some(regex!(r"\.so\.(\d+\.\d+[\d.]*)$").captures(name)?[1].to_string())
        });
        guess = Guess {
            found: "an installed prefix",
            version: versions.into_iter().next(),
            source: prefix.clone(),
            ..guess
        };
        guess.shape(&tree);
    } else if let Some(archive) = children.iter().find(|name| {
        Format::of_file(name).is_some() || regex!(r"\.(zip|tgz|tar(\.\w+)?)$").is_match(name)
    }) {
        let parts = regex!(r"^(.+?)-v?(\d+(?:\.\d+)*)").captures(archive);
        guess = Guess {
            found: "an archive",
            name: parts.as_ref().map_or(guess.name, |parts| parts[1].into()),
            version: parts.map(|parts| parts[2].into()),
            source: archive.clone(),
            ..guess
        };
        guess.target = foreign_platform(&cx.cache.unpacked_file(&folder.join(archive), archive)?);
    } else if children.is_empty() {
        bail!("{} is empty", folder.display();
            "run this in a CMake or Python project, an installed prefix, or a folder of .deb files");
    } else {
        guess.found = "plain files";
    }
    if guess.build.is_some() {
        let is_output = |child: &std::path::PathBuf| {
            ["CMakeCache.txt", "pyvenv.cfg", "conda-meta"]
                .iter()
                .any(|sign| child.join(sign).exists())
        };
        guess.ignore = disk::children(folder)
            .iter()
            .filter(|child| is_output(child))
            .map(|child| disk::file_name(child))
            .collect();
    }
    guess.licenses = children
        .into_iter()
        .filter(|name| {
            regex!(r"(?i)^(licen[cs]e|copying)([.-]\w+)*$").is_match(name)
                && folder.join(name).is_file()
        })
        .collect();
    guess.version = guess
        .version
        .or(read("VERSION").map(|text| text.trim().into()))
        .filter(|version| {
            version
                .parse::<Version>()
                .is_ok_and(|version| version.check_for_conda().is_ok())
        });
    let name = regex!(r"[^a-z0-9]+")
        .replace_all(&guess.name.to_lowercase(), "-")
        .trim_matches('-')
        .to_string();
    guess.name = if regex!(r"^[a-z].{0,60}$").is_match(&name) {
        name
    } else {
        format!("lib{}", &name[..name.len().min(40)])
            .trim_end_matches('-')
            .into()
    };
    Ok(guess)
}

fn foreign_platform(tree: &Tree) -> Option<String> {
    let found = distinct(binary::all(tree).flat_map(|(_, binary)| binary.platforms.clone()));
    found
        .first()
        .filter(|first| !found.contains(&Platform::HOST) && Platform::ALL.contains(first))
        .map(Platform::to_string)
}

impl Guess {
    /// The moves and exclusions that make a tree a plain prefix.
    fn shape(&mut self, tree: &Tree) {
        self.target = foreign_platform(tree);
        let folders = tree
            .keys()
            .flat_map(|name| path::ancestors(path::parent(name)))
            .filter(|folder| regex!(r"^(usr|(usr/)?lib/\w+-linux-gnu)$").is_match(folder));
        self.moves = distinct(folders)
            .into_iter()
            .map(|folder| {
                (
                    folder.into(),
                    if folder == "usr" { "." } else { "lib" }.into(),
                )
            })
            .collect();
        self.exclude = tree
            .links()
            .filter(|(name, _)| tree.follow(name).is_none_or(|real| !tree.has(&real)))
            .map(|link| link.0.into())
            .collect();
    }

    pub fn recipe(&self) -> String {
        text::fill(include_str!("../../templates/recipe.toml"), self)
    }
}
