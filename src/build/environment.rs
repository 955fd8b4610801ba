//! The variables that a build is given.

use std::path::{Path, PathBuf};

use super::toolchain::Toolchain;
use super::{Folders, cuda};
use crate::base::disk::{self, slashed};
use crate::base::error::Result;
use crate::base::process::{self, Env};
use crate::base::secret::Redacted;
use crate::base::timestamp::Timestamp;
use crate::model::platform::{Os, Platform};
use crate::plan::Node;
use crate::recipe::keys::Build;

/// The user's own compiler settings, which are passed on.
const SETTINGS: [&str; 10] = [
    "CFLAGS",
    "CXXFLAGS",
    "CPPFLAGS",
    "LDFLAGS",
    "CUDAFLAGS",
    "RUSTFLAGS",
    "SDKROOT",
    "MACOSX_DEPLOYMENT_TARGET",
    "CMAKE_C_COMPILER_LAUNCHER",
    "CMAKE_CXX_COMPILER_LAUNCHER",
];

/// The variables that can change what is built, and that name no folder of ours. They are part of the cache key.
pub(super) fn settings(node: &Node, build: &Build, time: Timestamp) -> Env {
    let mut env = process::environment();
    let is_native = !node.target.is_cross() && node.builder.toolchain.triple.is_none();
    env.retain(|name, _| {
        SETTINGS.contains(&name.as_str()) || (is_native && ["CC", "CXX"].contains(&name.as_str()))
    });
    let mut set = |name: &str, value: String| env.insert(name.into(), value);
    let platform = node.target.platform_or_host();
    set("SOURCE_DATE_EPOCH", time.0.to_string());
    set("PKG_NAME", node.name.clone());
    // A CMake build gets the version only through a template, so that a new one alone rebuilds nothing.
    if build.cmake.is_none() {
        set("PKG_VERSION", node.version.to_string());
        set("PKG_BUILDNUM", node.keys.build_number.to_string());
    }
    set("target_platform", platform.subdir());
    set("build_platform", Platform::HOST.subdir());
    set(
        "CONDA_BUILD_CROSS_COMPILATION",
        u8::from(node.target.is_cross()).to_string(),
    );
    let ending = match platform.os {
        Os::Linux => ".so",
        Os::Macos => ".dylib",
        Os::Windows => ".dll",
    };
    set("SHLIB_EXT", ending.into());
    node.python
        .iter()
        .for_each(|python| drop(set("PY_VER", python.to_string())));
    node.target
        .macos
        .iter()
        .for_each(|oldest| drop(set("MACOSX_DEPLOYMENT_TARGET", oldest.to_string())));
    env
}

pub(super) fn append(env: &mut Env, name: &str, words: &str) {
    let value = env.entry(name.into()).or_default();
    *value = format!("{value} {words}").trim().into();
}

pub(super) fn of(
    node: &Node,
    build: &Build,
    time: Timestamp,
    toolchain: &Toolchain,
    folders: &Folders,
    programs: &[PathBuf],
    python: Option<&Path>,
) -> Result<Env> {
    let (mut env, platform, is_cross) = (
        process::clean_environment(),
        node.target.platform_or_host(),
        node.target.is_cross(),
    );
    env.extend(settings(node, build, time));
    let Folders {
        prefix,
        tools,
        work,
        ..
    } = folders;
    let site = prefix.join(crate::model::staged::conda_site(
        Some(platform.os),
        node.python.as_ref(),
    ));
    let places = [
        ("PREFIX", prefix),
        ("BUILD_PREFIX", tools),
        ("SRC_DIR", &folders.sources),
        ("BUILD_DIR", &folders.build),
        ("SP_DIR", &site),
        ("CMAKE_PREFIX_PATH", prefix),
    ];
    env.extend(places.map(|(name, folder)| (name.into(), slashed(folder))));
    env.extend(
        Some(work.join("recipe"))
            .filter(|folder| folder.is_dir())
            .map(|folder| ("RECIPE_DIR".into(), slashed(&folder))),
    );
    env.extend(
        [("CC", &toolchain.cc), ("CXX", &toolchain.cxx)]
            .map(|(name, command)| (name.into(), command.clone())),
    );
    if let Some(triple) = &toolchain.triple {
        env.insert("HOST".into(), disk::file_name(triple.as_ref()));
        env.insert("BUILD".into(), Platform::HOST.triplet());
        env.extend(
            [("AR", "ar"), ("RANLIB", "ranlib"), ("STRIP", "strip")]
                .map(|(name, program)| (name.into(), format!("{triple}-{program}"))),
        );
    }
    let runnable: Vec<&PathBuf> = [Some(tools), Some(prefix).filter(|_| !is_cross)]
        .into_iter()
        .flatten()
        .collect();
    let own_python = runnable
        .iter()
        .map(|folder| {
            folder.join(if cfg!(windows) {
                "python.exe"
            } else {
                "bin/python"
            })
        })
        .find(|python| python.is_file());
    let python = own_python.as_deref().or(python);
    env.extend(python.map(|python| ("PYTHON".into(), slashed(python))));
    let bins = runnable
        .iter()
        .flat_map(|folder| {
            [
                folder.join("bin"),
                folder.join("Library/bin"),
                folder.join("Scripts"),
            ]
        })
        .filter(|folder| folder.is_dir());
    let others = programs
        .iter()
        .filter(|program| process::find(&disk::file_name(program)).is_none())
        .filter_map(|program| Some(program.parent()?.to_path_buf()));
    process::prepend(&mut env, "PATH", bins.chain(others));
    process::prepend(
        &mut env,
        if is_cross {
            "PKG_CONFIG_LIBDIR"
        } else {
            "PKG_CONFIG_PATH"
        },
        ["lib/pkgconfig", "share/pkgconfig"].map(|folder| prefix.join(folder)),
    );

    let mut cmake = vec![
        format!("-DCMAKE_INSTALL_PREFIX={}", slashed(prefix)),
        "-DCMAKE_INSTALL_LIBDIR=lib".into(),
        "-DCMAKE_BUILD_TYPE=Release".into(),
    ];
    if is_cross || toolchain.sysroot.is_some() {
        let file = slashed(&toolchain.cmake_file(folders)?);
        cmake.push(format!("-DCMAKE_TOOLCHAIN_FILE={file}"));
        env.insert("CMAKE_TOOLCHAIN_FILE".into(), file);
    }
    let sysroot = toolchain
        .sysroot
        .as_ref()
        .map_or(String::new(), |root| format!("--sysroot={root}"));
    let path_map = toolchain.path_map(work, ".");
    for name in ["CFLAGS", "CXXFLAGS"]
        .into_iter()
        .filter(|_| !cfg!(windows))
    {
        append(
            &mut env,
            name,
            &format!("{path_map} {sysroot} -isystem {}/include", slashed(prefix)),
        );
    }
    match platform.os {
        Os::Linux => {
            append(
                &mut env,
                "LDFLAGS",
                &format!(
                    "{sysroot} -L{0}/lib -Wl,-rpath-link,{0}/lib",
                    slashed(prefix)
                ),
            );
            // The absolute entry is dropped when the package is relocated. It leaves room to do that in place.
            let room = if node.relocates() {
                format!(";/{}", "_".repeat(200))
            } else {
                String::new()
            };
            cmake.extend([
                format!("-DCMAKE_INSTALL_RPATH=$ORIGIN/../lib{room}"),
                "-DCMAKE_BUILD_RPATH_USE_ORIGIN=ON".into(),
            ]);
        }
        Os::Macos => {
            append(&mut env, "LDFLAGS", &format!("-L{}/lib", slashed(prefix)));
            cmake.push("-DCMAKE_INSTALL_RPATH=@loader_path/../lib".into());
        }
        Os::Windows if build.static_runtime => {
            cmake.extend([
                "-DCMAKE_POLICY_DEFAULT_CMP0091=NEW".into(),
                "-DCMAKE_MSVC_RUNTIME_LIBRARY=MultiThreaded".into(),
            ]);
            append(
                &mut env,
                if is_cross { "LDFLAGS" } else { "_CL_" },
                if is_cross { "-static" } else { "-MT" },
            );
        }
        Os::Windows => {}
    }
    if platform.os == Os::Windows && is_cross {
        append(&mut env, "LDFLAGS", "-Wl,--no-insert-timestamp");
    }
    if let Some(python) = python.filter(|_| node.python.is_some()) {
        cmake.extend(
            ["Python", "Python3"].map(|name| format!("-D{name}_EXECUTABLE={}", slashed(python))),
        );
        super::python::add_settings(node, toolchain, python, folders, &mut env)?;
    }
    cuda::add_settings(node, toolchain, folders, &path_map, &mut env, &mut cmake);
    append(&mut env, "CMAKE_ARGS", &cmake.join(" "));
    // `$NAME` in the recipe's own variables stands for what we would have set.
    let expand = |value: &str| {
        regex!(r"\$(\w+)|\$\{(\w+)\}")
            .replace_all(value, |found: &regex::Captures| {
                env.get(found[0].trim_matches(['$', '{', '}']))
                    .cloned()
                    .unwrap_or(found[0].into())
            })
            .into_owned()
    };
    let own: Env = build
        .env
        .iter()
        .map(|(name, value)| (name.clone(), Redacted::text(&expand(value)).expose().into()))
        .collect();
    env.extend(own);
    Ok(env)
}
