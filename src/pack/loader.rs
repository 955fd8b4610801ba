//! What a wheel's generated Python needs to know: its tools, its folders, and its libraries in loading order.

use serde_json::json;

use super::Contents;
use crate::audit::needs::Supplier;
use crate::base::error::Result;
use crate::base::list::distinct;
use crate::base::text::fill;
use crate::base::tree::path::{self, Pattern};
use crate::base::tree::{File, Tree};
use crate::format::binary::{self, Binary, Kind};
use crate::model::libraries;
use crate::model::platform::Os;
use crate::model::staged::is_library_folder;
use crate::model::tag::Abi;

const MODULE: &str = "_l4trelease";

/// The libraries of a prefix that are loaded, each after those that it needs.
pub fn libraries(prefix: &Tree, contents: &Contents) -> Result<Vec<String>> {
    let chosen = contents
        .node
        .keys
        .load
        .as_deref()
        .map(Pattern::all)
        .transpose()?;
    let is_loadable = |name: &str, binary: &Binary| {
        binary.kind == Kind::Library
            && !binary.python_module
            && Abi::of_module(name).is_none()
            && !libraries::is_driver(path::name(name))
    };
    let all: Vec<(&str, &Binary)> = binary::all(prefix)
        .filter(|(name, binary)| is_loadable(name, binary))
        .collect();
    let is_usual = |name: &str| is_library_folder(path::parent(name));
    let has_usual = all.iter().any(|(name, _)| is_usual(name));
    let is_chosen = |name: &str| match &chosen {
        Some(patterns) => patterns
            .iter()
            .any(|pattern| pattern.matches(name) || pattern.matches(path::name(name))),
        None => {
            is_usual(name) || (!has_usual && regex!(r"(^|/)lib(64)?$").is_match(path::parent(name)))
        }
    };
    fn visit<'a>(
        all: &[(&'a str, &'a Binary)],
        (name, binary): (&'a str, &'a Binary),
        seen: &mut Vec<&'a str>,
        order: &mut Vec<String>,
    ) {
        // Copies of one library share its soname, and only one of them is loaded.
        let id = binary.name.as_deref().unwrap_or(name);
        if !seen.contains(&id) {
            seen.push(id);
            for needed in &binary.needed {
                all.iter()
                    .find(|other| path::name(other.0).eq_ignore_ascii_case(path::name(needed)))
                    .into_iter()
                    .for_each(|&other| visit(all, other, seen, order));
            }
            order.push(name.into());
        }
    }
    let mut wanted: Vec<_> = all
        .iter()
        .copied()
        .filter(|(name, _)| is_chosen(name))
        .collect();
    wanted.sort_by_key(|(name, binary)| {
        binary.name.as_deref().map(path::name) != Some(path::name(name))
    });
    let (mut seen, mut order) = (Vec::new(), Vec::new());
    wanted
        .into_iter()
        .for_each(|library| visit(&all, library, &mut seen, &mut order));
    Ok(order)
}

pub struct Generated {
    /// From `site-packages`.
    pub files: Tree,
    pub entry_points: Vec<(String, String, String)>,
    pub module: Option<String>,
    pub libraries: Vec<String>,
}

pub fn generate(
    contents: &Contents,
    python_files: &std::collections::BTreeSet<String>,
) -> Result<Generated> {
    let (node, tree) = (contents.node, &contents.laid.tree);
    let is_windows = node.target.os() == Some(Os::Windows);
    let mut generated = Generated {
        files: Tree::default(),
        entry_points: contents.staged.inherited.entry_points.clone(),
        module: None,
        libraries: Vec::new(),
    };
    let supplied = contents
        .needs
        .iter()
        .filter_map(|needed| match &needed.supplier {
            Supplier::Package { path } | Supplier::Dependency { path, .. } => Some(path.as_str()),
            _ => None,
        });
    let own_dlls = binary::all(tree)
        .map(|(name, _)| name)
        .filter(|name| name.to_lowercase().ends_with(".dll"));
    let dll_folders = distinct(
        own_dlls
            .chain(supplied.clone())
            .filter(|_| is_windows)
            .map(path::parent),
    );
    if contents.staged.abi != Abi::None && !dll_folders.is_empty() {
        // Python searches neither PATH nor other packages for the DLLs of an extension module.
        let module = format!("_{}_dlls", node.import_name);
        generated.files.put(
            format!("{module}.py"),
            File::of_bytes(fill(
                include_str!("../../templates/dll_folders.py"),
                json!({ "name": node.name, "folders": dll_folders }),
            )),
        );
        generated.files.put(
            format!("{module}.pth"),
            File::of_bytes(format!("import {module}\n")),
        );
    }
    let Some(root) = &contents.laid.root else {
        return Ok(generated);
    };
    let mut prefix = tree.subtree(root);
    prefix.retain(|name, _| !python_files.contains(name));
    let mut tools = Vec::new();
    for (name, file) in prefix
        .files()
        .filter(|(name, _)| regex!(r"^(usr/(local/)?)?s?bin/[^/]+$").is_match(name))
    {
        let is_tool = if is_windows {
            regex!(r"(?i)\.(exe|bat|cmd)$").is_match(name)
        } else {
            file.executable
                && binary::of(name, file).is_none_or(|binary| binary.kind == Kind::Program)
        };
        let command = regex!(r"(?i)\.(exe|bat|cmd)$")
            .replace(path::name(name), if is_windows { "" } else { "$0" });
        let is_free = !generated
            .entry_points
            .iter()
            .any(|point| point.0 == "console_scripts" && point.1 == command);
        if is_tool && is_free && regex!(r"^\w[\w.+@-]*$").is_match(&command) {
            generated.entry_points.push((
                "console_scripts".into(),
                command.into(),
                format!("{root}.{MODULE}:tool_{}", tools.len()),
            ));
            tools.push(name);
        }
    }
    generated
        .entry_points
        .push(("cmake.prefix".into(), root.clone(), root.clone()));
    generated.libraries = libraries(&prefix, contents)?;
    let linkable = binary::all(&prefix)
        .filter(|(_, binary)| matches!(binary.kind, Kind::Library | Kind::StaticLibrary))
        .map(|(name, _)| path::parent(name));
    let mut library_dirs = distinct(linkable.filter(|folder| {
        is_library_folder(folder)
            || generated
                .libraries
                .iter()
                .any(|name| path::parent(name) == *folder && !folder.ends_with(".libs"))
    }));
    library_dirs.sort_by_key(|folder| !folder.contains("lib"));
    let siblings: Vec<&String> = contents
        .siblings
        .iter()
        .filter_map(|sibling| sibling.root.as_ref())
        .collect();
    let is_borrowed = |library: &&str| {
        !siblings
            .iter()
            .chain([&root])
            .any(|ours| path::below(library, ours).is_some())
            && !tree.contains_key(*library)
    };
    let values = json!({
        "name": node.name,
        "siblings": siblings.iter().map(|sibling| format!("{sibling}.{MODULE}")).collect::<Vec<_>>(),
        "borrowed": supplied.filter(is_borrowed).collect::<Vec<_>>(),
        "libraries": generated.libraries,
        "library_dirs": library_dirs,
        "dll_dirs": dll_folders.iter().map(|folder| path::relative(root, folder)).collect::<Vec<_>>(),
        "include_dirs": (["include", "usr/include", "usr/local/include"].into_iter().filter(|folder| prefix.is_folder(folder)).collect::<Vec<_>>()),
        "tools": tools,
    });
    let native = fill(include_str!("../../templates/native.py"), values);
    generated
        .files
        .put(format!("{root}/{MODULE}.py"), File::of_bytes(native));
    if !tree
        .below(root)
        .any(|(name, _)| regex!(r"^__init__\.([\w-]+\.)?(py|so|pyd)$").is_match(name))
    {
        generated.files.put(
            format!("{root}/__init__.py"),
            File::of_bytes(fill(
                include_str!("../../templates/package_init.py"),
                json!({ "name": node.name, "version": node.wheel_version() }),
            )),
        );
    }
    if let Some(name) = generated.files.keys().find(|name| tree.contains_key(*name)) {
        bail!("{name} is in the way of the module that we generate"; "`exclude` it, or set another `import-name`");
    }
    generated.module = Some(format!("{root}.{MODULE}"));
    Ok(generated)
}
