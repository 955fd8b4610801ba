//! Writes a conda package, as `.conda` or as `.tar.bz2`.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use rayon::prelude::*;
use serde_json::{Value, json};

use super::{Contents, Folders, Made, loader, reuse};
use crate::base::archive::zip::ZipWriter;
use crate::base::archive::{bzip2, tar};
use crate::base::context::Context;
use crate::base::digest::Sha256;
use crate::base::error::Result;
use crate::base::list::distinct;
use crate::base::tree::{Entry, File, SITE, Tree, path};
use crate::format::extras::EXTRAS_FILE;
use crate::model::format::Format;
use crate::model::manifest::{Artifact, Test};
use crate::model::platform::Os;
use crate::model::requirement::conda_range;
use crate::model::staged::PLACEHOLDER;
use crate::model::tag::Abi;
use crate::model::version::Dotted;
use crate::plan::exact_pins;

type Placeholders = BTreeMap<String, (String, bool)>;

/// `site` is the folder of the laid-out tree that holds modules; `placeholders` are by laid-out path.
pub fn write(
    cx: &Context,
    contents: &Contents,
    format: Format,
    site: &str,
    mut placeholders: Placeholders,
    folders: &Folders,
) -> Result<Made> {
    let Contents {
        node,
        staged,
        about,
        laid,
        ..
    } = contents;
    let has_python = laid.tree.is_folder(site);
    // Conda itself moves `site-packages/` into place, for a package that fits several Pythons.
    let any_python = has_python && !matches!(staged.abi, Abi::Exact(..));
    let mut payload = laid.tree.clone();
    let scripts: Vec<_> = staged
        .inherited
        .entry_points
        .iter()
        .filter(|point| point.0.ends_with("_scripts"))
        .collect();
    if has_python && !staged.inherited.fields.0.is_empty() {
        let (folder, mut info) = about.dist_info(
            &node.name,
            &node.version.to_string(),
            staged,
            &about
                .inherited
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>(),
            &staged.inherited.entry_points,
        );
        info.put("INSTALLER", File::of_bytes("conda\n"));
        payload.extend(
            info.0
                .into_iter()
                .map(|(name, entry)| (format!("{site}/{folder}/{name}"), entry)),
        );
    }
    if any_python {
        let moved = |name: &str| {
            path::below(name, site).map_or(name.into(), |module| path::join(SITE, module))
        };
        payload = payload.rename(moved)?;
        placeholders = placeholders
            .into_iter()
            .map(|(name, placeholder)| (moved(&name), placeholder))
            .collect();
    } else {
        for (_, name, object) in &scripts {
            let (file, script) = launcher(name, object, node.target.os());
            placeholders.extend(
                script
                    .contains(PLACEHOLDER)
                    .then(|| (file.clone(), (PLACEHOLDER.to_string(), false))),
            );
            payload.entry(file).or_insert(Entry::File(File {
                executable: true,
                ..File::of_bytes(script)
            }));
        }
    }

    let subdir = if contents.floor.is_some() {
        node.target.subdir()
    } else {
        "noarch".into()
    };
    let python = staged
        .abi
        .python()
        .map_or(String::new(), |python| format!("py{}", python.compact()));
    let label = node
        .target
        .label
        .as_ref()
        .map_or(String::new(), |label| format!("{label}_"));
    let build = format!(
        "{label}{python}h{}_{}",
        Sha256::of_value(&(&subdir, &label, staged.abi.to_string())).short(7),
        node.keys.build_number
    );
    if build.len() > 64 {
        bail!("the conda build string {build} has over 64 characters"; "give the target a shorter `label`");
    }
    let depends = depends(contents, has_python);
    let mut index = json!({
        "name": node.conda_name(),
        "version": node.version.conda(),
        "build": build,
        "build_number": node.keys.build_number,
        "depends": depends, "subdir": subdir, "timestamp": cx.time.0 * 1000,
    });
    let noarch = if any_python {
        Some("python")
    } else {
        (subdir == "noarch").then_some("generic")
    };
    for (key, value) in [("noarch", noarch), ("license", about.license.as_deref())] {
        value
            .into_iter()
            .for_each(|value| index[key] = json!(value));
    }
    let libraries = loader::libraries(&staged.tree, contents)?;
    let homepage = about.urls.first().map(|url| &url.1);
    let mut texts = vec![
        ("index.json", index.clone()),
        (
            "about.json",
            json!({
                "summary": about.summary,
                "description": about.description.as_ref().map(|text| &text.0),
                "license": about.license,
                "home": homepage,
            }),
        ),
        (EXTRAS_FILE, json!(contents.extras())),
    ];
    texts[1]
        .1
        .as_object_mut()
        .into_iter()
        .for_each(|about| about.retain(|_, value| !value.is_null()));
    texts.extend(
        run_exports(contents, !libraries.is_empty()).map(|exports| ("run_exports.json", exports)),
    );
    let points: Vec<String> = scripts
        .iter()
        .map(|(_, name, object)| format!("{name} = {object}"))
        .collect();
    texts.extend(any_python.then(|| {
        ("link.json", json!({ "noarch": { "type": "python", "entry_points": points }, "package_metadata_version": 1 }))
    }));
    let mut info: Tree = staged
        .licenses
        .iter()
        .map(|(name, entry)| (format!("info/licenses/{name}"), entry.clone()))
        .collect();
    texts.into_iter().for_each(|(name, value)| {
        info.put(
            format!("info/{name}"),
            File::of_bytes(crate::base::text::json(&value)),
        )
    });

    let stem = format!("{}-{}-{build}", node.conda_name(), node.version.conda());
    let name = format!("{stem}{}", format.extension());
    let key = reuse::payload_key(cx, format, &payload)?;
    let mut rest = info.clone();
    rest.put("", File::of_bytes(serde_json::to_vec(&placeholders)?));
    let (path, written) = reuse::package(cx, folders, &name, key, &rest, |path| {
        let progress = cx.report.task(&format!("packing {name}"), payload.size());
        let with_paths = || add_paths(info.clone(), &payload, &placeholders);
        if format == Format::TarBz2 {
            // Clients look for info/ at the start, so the files are hashed ahead.
            let info = with_paths()?;
            let mut out = std::io::BufWriter::new(fs_err::File::create(path)?);
            bzip2::write(cx.threads, &mut out, |out| {
                tar::write(&[&info, &payload], cx.time, out, &*progress)
            })?;
            return Ok(out.flush()?);
        }
        write_zip(cx, path, &stem, key, &payload, with_paths, &*progress)
    })?;
    let record = crate::format::conda::repodata::record(
        index,
        written.sha256,
        written.md5.as_deref().unwrap_or(""),
        written.size,
    );
    let artifact = contents.artifact(format, name, &written);
    let test = Test {
        libraries: libraries
            .into_iter()
            .filter(|name| path::below(name, SITE).is_none())
            .collect(),
        ..artifact.test.clone()
    };
    let test = contents.with_checks(test, format, &contents.extras())?;
    Ok(Made {
        artifact: Artifact {
            name: node.conda_name(),
            version: node.version.conda(),
            platform: subdir,
            depends,
            record: Some(record),
            test,
            ..artifact
        },
        path,
    })
}

fn write_zip(
    cx: &Context,
    path: &Path,
    stem: &str,
    key: Option<Sha256>,
    payload: &Tree,
    info: impl FnOnce() -> Result<Tree>,
    progress: &dyn Fn(u64),
) -> Result<()> {
    let mut zip = ZipWriter::create(path, cx.time)?;
    zip.add_stored("metadata.json", 0, |out| {
        Ok(out.write_all(br#"{"conda_pkg_format_version": 2}"#)?)
    })?;
    let mut fresh = None;
    zip.add_stored(
        &format!("pkg-{stem}.tar.zst"),
        tar::size_bound(payload),
        |out| {
            match reuse::restore(cx, key, payload) {
                Some((mut stored, _)) => drop(std::io::copy(&mut stored, out)?),
                None => {
                    let start = out.offset;
                    tar::write_zstd(payload, cx.time, cx.threads, out, progress)?;
                    fresh = Some(start..out.offset);
                }
            }
            Ok(())
        },
    )?;
    let info = info()?;
    zip.add_stored(
        &format!("info-{stem}.tar.zst"),
        tar::size_bound(&info),
        |out| tar::write_zstd(&info, cx.time, cx.threads, out, &|_| ()),
    )?;
    zip.finish()?;
    fresh.map_or(Ok(()), |range| {
        reuse::store(cx, key, payload, path, range, Vec::new())
    })
}

fn add_paths(mut info: Tree, tree: &Tree, placeholders: &Placeholders) -> Result<Tree> {
    let entries: Vec<_> = tree.iter().collect();
    let described = entries.into_par_iter().map(|(name, entry)| {
        let mut path =
            json!({ "_path": name, "path_type": if entry.file().is_some() { "hardlink" } else { "softlink" } });
        // A link carries its target's hash and size.
        let blob = entry.file().or_else(|| tree.reach(name)).map(|file| &file.blob);
        path["sha256"] = json!(blob.map_or(Ok(Sha256::of("")), |blob| blob.sha256())?);
        path["size_in_bytes"] = json!(blob.map_or(0, |blob| blob.size));
        if let Some((prefix, is_binary)) = placeholders.get(name) {
            (path["prefix_placeholder"], path["file_mode"]) =
                (json!(prefix), json!(if *is_binary { "binary" } else { "text" }));
        }
        Ok(path.to_string())
    });
    let described = described.collect::<Result<Vec<String>>>()?.join(",\n");
    info.put(
        "info/paths.json",
        File::of_bytes(format!(
            "{{\"paths\": [\n{described}\n], \"paths_version\": 1}}\n"
        )),
    );
    info.put(
        "info/files",
        File::of_bytes(
            tree.keys()
                .map(|name| format!("{name}\n"))
                .collect::<String>(),
        ),
    );
    let quoted = |text: &str| {
        if text.contains(' ') {
            format!("\"{text}\"")
        } else {
            text.into()
        }
    };
    let lines = placeholders.iter().map(|(name, (prefix, is_binary))| {
        format!(
            "{} {} {}\n",
            quoted(prefix),
            if *is_binary { "binary" } else { "text" },
            quoted(name)
        )
    });
    if !placeholders.is_empty() {
        info.put("info/has_prefix", File::of_bytes(lines.collect::<String>()));
    }
    Ok(info)
}

fn launcher(name: &str, object: &str, os: Option<Os>) -> (String, String) {
    let (module, function) = object
        .split('[')
        .next()
        .unwrap_or("")
        .trim()
        .split_once(':')
        .unwrap_or((object, "main"));
    let call = format!(
        "import importlib, sys; sys.exit(importlib.import_module('{}').{}())",
        module.trim(),
        function.trim()
    );
    match os {
        Some(Os::Windows) => (
            format!("Scripts/{name}.bat"),
            format!("@\"%~dp0..\\python.exe\" -c \"{call}\" %*\r\n"),
        ),
        _ => (
            format!("bin/{name}"),
            format!("#!{PLACEHOLDER}/bin/python\nif __name__ == '__main__':\n    {call}\n"),
        ),
    }
}

fn depends(contents: &Contents, has_python: bool) -> Vec<String> {
    let Contents {
        node,
        staged,
        about,
        floor,
        ..
    } = contents;
    let (target, mut all) = (
        &node.target,
        [&node.conda_depends[..], &staged.exported].concat(),
    );
    let python = staged.abi.python().cloned().unwrap_or(node.marker_python());
    let inherited = about
        .inherited
        .iter()
        .filter(|requirement| requirement.applies(target, &python, None));
    all.extend(inherited.map(|requirement| requirement.conda(&requirement.name)));
    match &staged.abi {
        Abi::Exact(python, flags) => all.extend([
            format!("python >={python},<3.{}.0a0", python.minor() + 1),
            format!("python_abi {python}.* *_cp{}{flags}", python.compact()),
        ]),
        Abi::Stable(python) => all.push(format!("python >={python}")),
        Abi::None if has_python => all.push(format!(
            "python {}",
            conda_range(about.requires_python.as_deref().unwrap_or(">=3.6"))
        )),
        Abi::None => {}
    }
    if let Some(floor) = floor {
        let glibc = floor
            .glibc
            .clone()
            .unwrap_or(Dotted::new(2, 17))
            .max(Dotted::new(2, 17));
        all.extend((target.os() == Some(Os::Linux)).then(|| format!("__glibc >={glibc},<3.0.a0")));
        all.extend(floor.macos.iter().map(|oldest| format!("__osx >={oldest}")));
    }
    if let Some(cuda) = &target.cuda {
        let (major, minor) = (cuda.major(), cuda.minor());
        // From 11 on, a newer minor of the same major runs the same code.
        all.push(if major < 11 {
            format!("cuda-version {major}.{minor}.*")
        } else {
            format!("cuda-version >={major}.{minor},<{}.0a0", major + 1)
        });
        all.push(format!(
            "__cuda >={}",
            if major < 11 {
                Dotted::new(major, minor)
            } else {
                Dotted(vec![major])
            }
        ));
        all.extend(
            target
                .arm_variant()
                .map(|variant| format!("arm-variant * {variant}")),
        );
    }
    distinct(all)
}

fn run_exports(contents: &Contents, has_libraries: bool) -> Option<Value> {
    let node = contents.node;
    if node.keys.cuda.nvcc_shim {
        return Some(
            json!({ "strong": node.keys.run_exports.as_ref().unwrap_or(&node.conda_depends) }),
        );
    }
    let next = match *node.version.numbers() {
        [0, minor, ..] => format!("0.{}", minor + 1),
        [major, ..] => format!("{}.0", major + 1),
        [] => return None,
    };
    let label = exact_pins(node)
        .1
        .split(' ')
        .nth(2)
        .map_or(String::new(), |build| format!(" {build}"));
    let own = has_libraries.then(|| {
        format!(
            "{} >={},<{next}a0{label}",
            node.conda_name(),
            node.version.conda()
        )
    });
    Some(
        node.keys
            .run_exports
            .clone()
            .unwrap_or(own.into_iter().collect()),
    )
    .filter(|specs| !specs.is_empty())
    .map(|specs| json!({ "weak": specs }))
}
