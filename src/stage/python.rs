//! The Python side of a prefix: one `site-packages/`, its project's own metadata, its ABI, and `patches`.

use std::path::Path;

use crate::base::error::Result;
use crate::base::list::{distinct, list};
use crate::base::text::fill;
use crate::base::tree::{File, SITE, Tree, path};
use crate::format::binary;
use crate::format::extras::EXTRAS_FILE;
use crate::model::fields::Fields;
use crate::model::name::{name_in, normal_name};
use crate::model::staged::{Inherited, StagedPackage};
use crate::model::tag::Abi;
use crate::model::version::Dotted;
use crate::plan::Node;

/// Gathers modules in `site-packages/`, wherever an installer or a wheel had them, and takes their metadata out.
pub fn normalise(staged: &mut StagedPackage, node: &Node) -> Result<()> {
    let installed = regex!(
        r"^(?:lib(?:64)?/python3[\d.t]*|Lib)/(?:site|dist)-packages/|^site-packages/[^/]+\.data/(?:(purelib|platlib)|(scripts)|(headers)|data)/|^(python-scripts)/"
    );
    if staged.tree.keys().any(|name| installed.is_match(name)) {
        let place = |found: &regex::Captures| match (1..5).find(|&group| found.get(group).is_some())
        {
            Some(2 | 4) => "bin/",
            Some(3) => "include/",
            None if found[0].starts_with(SITE) => "",
            _ => "site-packages/",
        };
        staged.tree = staged
            .tree
            .rename(|name| installed.replace(name, place).into_owned())?;
    }
    let is_metadata = |top: &&str| top.ends_with(".dist-info") || top.ends_with(".egg-info");
    let folders = distinct(
        staged
            .tree
            .below(SITE)
            .filter_map(|(name, _)| name.split('/').next())
            .filter(is_metadata)
            .map(|top| path::join(SITE, top)),
    );
    let own = folders.iter().find(|folder| {
        name_in(path::name(folder).split('-').next().unwrap_or("")) == normal_name(&node.name)
    });
    if let Some(folder) = own.or(folders.first().filter(|_| folders.len() == 1)) {
        let info = staged.tree.subtree(folder);
        staged.inherited = inherit(&info)?;
        // One of our own wheels gives its prefix back without the Python that we generated for it.
        let generated = |object: &str| {
            format!(
                "{SITE}/{}/_l4trelease.py",
                object.split('.').next().unwrap_or("")
            )
        };
        let is_gone = |(group, _, object): &(String, String, String)| {
            (group == "cmake.prefix" || object.contains("._l4trelease:"))
                && info.contains_key(EXTRAS_FILE)
                && !staged.tree.contains_key(&generated(object))
        };
        staged
            .inherited
            .entry_points
            .retain(|point| !is_gone(point));
        if staged.licenses.is_empty() {
            staged.licenses = info.subtree("licenses");
        }
    }
    staged.tree.retain(|name, _| {
        !folders
            .iter()
            .any(|folder| path::below(name, folder).is_some())
            && !name.contains("/__pycache__/")
    });
    Ok(())
}

fn inherit(info: &Tree) -> Result<Inherited> {
    let text = |name| info.text(name).map(Option::unwrap_or_default);
    let (fields, description) = Fields::parse(&text("METADATA")?);
    let (mut group, mut entry_points) = (String::new(), Vec::new());
    for line in text("entry_points.txt")?
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with(['#', ';']))
    {
        match line.split_once('=') {
            Some((name, object)) => {
                entry_points.push((group.clone(), name.trim().into(), object.trim().into()))
            }
            None if line.starts_with('[') => group = line.trim_matches(['[', ']']).into(),
            None => {}
        }
    }
    let abi = regex!(r"(?m)^Tag: cp3(\d+)-(abi3|cp)")
        .captures(&text("WHEEL")?)
        .map_or(Abi::None, |found| {
            let python = Dotted::new(3, found[1].parse().unwrap_or(0));
            if &found[2] == "abi3" {
                Abi::Stable(python)
            } else {
                Abi::exact(&python)
            }
        });
    Ok(Inherited {
        fields,
        description,
        entry_points,
        abi,
    })
}

/// Which Pythons can load the extension modules of a tree.
pub fn abi(staged: &StagedPackage, node: &Node) -> Result<Abi> {
    let is_module = |name: &str, binary: &binary::Binary| {
        name.ends_with(".pyd")
            || name.ends_with(".abi3.so")
            || Abi::of_module(name).is_some()
            || (binary.python_module && name.starts_with(SITE))
    };
    let modules: Vec<&str> = binary::all(&staged.tree)
        .filter(|(name, binary)| is_module(name, binary))
        .map(|(name, _)| name)
        .collect();
    let python = node
        .python
        .as_ref()
        .or(staged.inherited.abi.python())
        .or(node.target.python.first());
    let named = distinct(modules.iter().filter_map(|name| Abi::of_module(name)));
    let example = |abi: &Abi| {
        modules
            .iter()
            .find(|name| Abi::of_module(name).as_ref() == Some(abi))
            .copied()
            .unwrap_or("")
    };
    let is_stable = node.keys.abi3
        || matches!(staged.inherited.abi, Abi::Stable(_))
        || modules.iter().all(|name| name.ends_with(".abi3.so"));
    Ok(match (&named[..], python) {
        _ if modules.is_empty() => Abi::None,
        ([abi], _) if node.keys.abi3 => {
            bail!("`abi3` is set, and {} is for one Python alone", example(abi);
                "build it with Py_LIMITED_API, so that it is named .abi3.so")
        }
        ([abi], _) if node.python.is_some() && abi.python() != node.python.as_ref() => {
            bail!("{} is not for Python {}", example(abi), list(&node.python);
                "build it with $PYTHON, or change `python`")
        }
        ([abi], _) => abi.clone(),
        ([], Some(python)) if is_stable => Abi::Stable(python.clone()),
        // The generated Python runs from 3.6 on.
        ([], None) if is_stable => Abi::Stable(Dotted::new(3, 6)),
        ([], Some(python)) => Abi::exact(python),
        ([], None) => {
            bail!("the name of {} does not say which Python it is for", modules[0];
                "set python = \"3.X\", and `abi3` if it uses the stable ABI")
        }
        (several, _) => {
            bail!("one package cannot hold modules for several Pythons: {}", list(several.iter().map(example));
                "list the versions under `python`, and pick each one's files with {{{{ python }}}}")
        }
    })
}

/// Adds the patches of a folder, and the import hook that runs them.
pub fn add_patches(tree: &mut Tree, folder: &Path, node: &Node) -> Result<()> {
    let package = format!("_{}_patches", node.import_name);
    let mut patches = Tree::scan(folder, &|_, name, is_folder| {
        !is_folder && !name.ends_with(".py")
    })?;
    patches.retain(|_, entry| entry.file().is_some());
    if patches.is_empty() {
        bail!("{} holds no .py file", folder.display(); "a patch for dask.utils is dask/utils.py in that folder");
    }
    let module = |name: &str| {
        name.trim_end_matches(".py")
            .trim_end_matches("/__init__")
            .replace('/', ".")
    };
    let modules: std::collections::BTreeMap<String, &String> =
        patches.keys().map(|name| (module(name), name)).collect();
    let values = serde_json::json!({ "patches": modules, "name": node.name });
    tree.put(
        format!("{SITE}/{package}/__init__.py"),
        File::of_bytes(fill(include_str!("../../templates/patch_hook.py"), values)),
    );
    tree.put(
        format!("{SITE}/{package}.pth"),
        File::of_bytes(format!("import {package}\n")),
    );
    tree.merge(patches.rename(|name| format!("{SITE}/{package}/files/{name}"))?)
}
