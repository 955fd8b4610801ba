//! What can be wrong with a package's keys, found before any work.

use super::Node;
use crate::base::error::{Problem, Result};
use crate::base::list::list;
use crate::base::secret::Redacted;
use crate::base::tree::path::{self, Pattern};
use crate::model::format::Format;
use crate::model::gpu::Gpu;
use crate::model::requirement::match_spec;
use crate::recipe::Recipe;

pub fn keys(node: &Node, recipe: &Recipe) -> Vec<Problem> {
    let keys = &node.keys;
    let patterns = |patterns: &[String]| Pattern::all(patterns).map(drop);
    let exists =
        |written: &Option<String>| match written.as_ref().map(|written| recipe.path(written)) {
            Some(path) if !path.exists() => {
                bail!("{} is not there", path.display(); "paths are relative to the recipe")
            }
            _ => Ok(()),
        };
    let checks = [
        ("files", patterns(&keys.files)),
        ("exclude", patterns(&keys.exclude)),
        ("foreign", patterns(&keys.foreign)),
        ("keep-real", patterns(&keys.keep_real)),
        ("external", patterns(&keys.external)),
        ("test-skip", patterns(&keys.test_skip)),
        (
            "move",
            keys.r#move
                .iter()
                .try_for_each(|(from, to)| Pattern::new(from).and(path::inside(to)).map(drop)),
        ),
        ("readme", exists(&keys.readme)),
        ("patches", exists(&keys.patches)),
        (
            "license",
            keys.license
                .as_deref()
                .map_or(Ok(()), |text| crate::base::text::spdx(text).map(drop)),
        ),
        ("import-name", import_name(node)),
        ("from", from(node)),
        ("build", build(node)),
        ("cuda", cuda(node)),
        ("urls", urls(node)),
        (
            "run-exports",
            keys.run_exports
                .iter()
                .flatten()
                .try_for_each(|spec| match_spec(spec).map(drop)),
        ),
        (
            "requires-python",
            keys.requires_python.iter().try_for_each(|range| {
                range
                    .parse::<pep440_rs::VersionSpecifiers>()
                    .map(drop)
                    .map_err(|_| {
                        problem!("`{range}` is no version range").help("write it like \">=3.8\"")
                    })
            }),
        ),
    ];
    checks
        .into_iter()
        .filter_map(|(key, check)| check.err().map(node.blame(key)))
        .collect()
}

fn import_name(node: &Node) -> Result<()> {
    let is_keyword = regex!(
        "^(and|as|assert|async|await|break|class|continue|def|del|elif|else|except|finally|for|from|global|if|import|in|is|lambda|nonlocal|not|or|pass|raise|return|try|while|with|yield)$"
    );
    let name = &node.import_name;
    if node.formats.contains(&Format::Wheel)
        && (!regex!(r"^[A-Za-z_][A-Za-z0-9_]*$").is_match(name) || is_keyword.is_match(name))
    {
        bail!("Python cannot import a package named `{name}`";
            "set `import-name` to letters, digits and _, starting with a letter");
    }
    Ok(())
}

fn urls(node: &Node) -> Result<()> {
    for (label, address) in node
        .keys
        .urls
        .iter()
        .map(|(label, address)| (label.as_str(), address))
        .chain(
            node.keys
                .homepage
                .iter()
                .map(|address| ("Homepage", address)),
        )
    {
        let address = Redacted::text(address).to_string();
        if label.contains([',', '\n'])
            || label.chars().count() > 32
            || address.contains(char::is_whitespace)
            || url::Url::parse(&address).is_err()
        {
            bail!("the link `{label}` cannot go in a package's metadata";
                "give a whole address, under a label of up to 32 characters without a comma");
        }
    }
    Ok(())
}

fn from(node: &Node) -> Result<()> {
    match &node.keys.from {
        Some(parent) if !node.sources.is_empty() || node.keys.build.is_some() => {
            bail!("a package `from` {parent} has no source or build of its own"; "remove one or the other")
        }
        Some(parent) if node.keys.files.is_empty() => {
            bail!("{} takes no file from {parent}", node.name; "list them under `files`")
        }
        _ => Ok(()),
    }
}

fn build(node: &Node) -> Result<()> {
    let Some(build) = &node.keys.build else {
        return Ok(());
    };
    match [
        build.cmake.is_some(),
        !build.script.is_empty(),
        build.python.is_some(),
    ]
    .into_iter()
    .filter(|&given| given)
    .count()
    {
        0 if build.stage.is_empty() => {
            bail!("this build does nothing"; "give it `cmake`, `script` or `python`")
        }
        2.. => {
            bail!("a build takes one of `cmake`, `script` and `python`"; "call the others from a script")
        }
        _ if build.script.is_empty() && node.sources.is_empty() => {
            bail!("this build has no sources"; "add source = {{ path = \".\" }}")
        }
        _ => {}
    }
    if let Some(name) = build
        .env
        .keys()
        .find(|name| !regex!(r"^[A-Za-z_]\w*$").is_match(name))
    {
        bail!("`{name}` is no name for a variable");
    }
    build
        .folder
        .iter()
        .chain(build.stage.values())
        .try_for_each(|folder| path::inside(folder).map(drop))
}

fn cuda(node: &Node) -> Result<()> {
    let Some(oldest) = node
        .keys
        .cuda
        .min_gpu
        .as_deref()
        .map(str::parse::<Gpu>)
        .transpose()?
    else {
        return Ok(());
    };
    match node
        .target
        .gpus
        .iter()
        .filter(|gpu| **gpu < oldest)
        .map(|gpu| gpu.described())
        .collect::<Vec<_>>()
    {
        older if older.is_empty() => Ok(()),
        older => {
            bail!("{} needs {oldest} or newer, and {} has {}", node.name, node.target.name, list(older);
                "name a target whose `gpus` are new enough")
        }
    }
}
