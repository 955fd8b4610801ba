//! Python builds through PEP 517. We call the backend ourselves, so that a cross build installs its build
//! requirements for this machine and compiles for the target.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::environment::append;
use super::run::Shell;
use super::toolchain::Toolchain;
use super::{Folders, project, setting};
use crate::base::disk::{self, slashed};
use crate::base::error::{Result, Within};
use crate::base::process::{Env, Program};
use crate::base::secret::Redacted;
use crate::base::text::{shell_line, shell_word};
use crate::fetch::Resolver;
use crate::model::platform::Os;
use crate::plan::Node;
use crate::recipe::keys::Build;
use crate::service::pip;

/// Settings for any build that has a Python.
pub(super) fn add_settings(
    node: &Node,
    toolchain: &Toolchain,
    python: &Path,
    folders: &Folders,
    env: &mut Env,
) -> Result<()> {
    let (Some(version), Os::Linux) = (&node.python, node.target.platform_or_host().os) else {
        return Ok(());
    };
    let printed = Program::new(python)
        .args(["-c", "import sys, sysconfig; print(sys.base_prefix); print(sysconfig.get_paths()['include'])"])
        .read()?;
    let (home, include) = printed.split_once('\n').unwrap_or_default();
    let abi = crate::model::tag::Abi::exact(version).to_string();
    let flags = abi
        .rsplit('-')
        .next()
        .unwrap_or("")
        .trim_start_matches("cp")
        .to_string();
    let crossed = folders.work.join(format!(
        "python/include/python{version}{}",
        flags.trim_start_matches(char::is_numeric)
    ));
    let include = if node.target.is_cross() {
        slashed(&crossed)
    } else {
        include.into()
    };
    let suffix = if node.keys.abi3 {
        ".abi3.so".into()
    } else {
        format!(
            ".cpython-{flags}-{}.so",
            node.target.platform_or_host().triplet()
        )
    };
    let own_map = if home == "/usr" {
        String::new()
    } else {
        toolchain.path_map(home.as_ref(), "python")
    };
    // setuptools drops its own optimisation flags when CFLAGS is set.
    for name in ["CFLAGS", "CXXFLAGS"] {
        env.insert(
            name.into(),
            format!(
                "-O2 -DNDEBUG -I{include} {own_map} {}",
                env.get(name).map_or("", String::as_str)
            ),
        );
    }
    // A Python's own link line may hold its install folder as a search path.
    append(env, "LDSHARED", &format!("{} -shared", toolchain.cc));
    append(env, "LDCXXSHARED", &format!("{} -shared", toolchain.cxx));
    env.extend([
        ("PYTHON_INCLUDE_DIR".into(), include),
        ("EXT_SUFFIX".into(), suffix.clone()),
    ]);
    env.extend(
        node.target
            .is_cross()
            .then(|| ("SETUPTOOLS_EXT_SUFFIX".into(), suffix)),
    );
    Ok(())
}

/// Installs the build's requirements, and returns its commands. They leave a wheel in the work folder's `wheel/`.
pub(super) fn prepare(
    resolver: &Resolver,
    build: &Build,
    settings: &BTreeMap<String, Value>,
    shell: &Shell,
) -> Result<Redacted> {
    let Shell {
        node, env, folders, ..
    } = shell;
    let project = project(build, folders);
    let file = Path::new(&project).join("pyproject.toml");
    let text = if file.is_file() {
        crate::base::text::decode(&fs_err::read(&file)?)?.0
    } else {
        String::new()
    };
    if text.is_empty() && !Path::new(&project).join("setup.py").is_file() {
        bail!("the sources of {node} hold no pyproject.toml and no setup.py";
            "name the project's folder under `folder`");
    }
    let document: toml_edit::DocumentMut = text
        .parse()
        .map_err(|error| problem!("{error}"))
        .within("pyproject.toml")?;
    let key = |name: &str| {
        document
            .get("build-system")
            .and_then(|table| table.get(name))
    };
    let list = |name: &str| {
        key(name).and_then(|item| item.as_array()).map(|items| {
            items
                .iter()
                .filter_map(|item| item.as_str().map(String::from))
                .collect::<Vec<_>>()
        })
    };

    let driver = folders.work.join("pep517/driver.py");
    let job_file = folders.work.join("pep517/job.json");
    let asked_file = folders.work.join("pep517/requires.json");
    let platform = node
        .target
        .platform
        .filter(|platform| platform.os == Os::Linux && node.target.is_cross());
    let job = json!({
        "backend": key("build-backend").and_then(|item| item.as_str()).unwrap_or("setuptools.build_meta:__legacy__"),
        "backend_path": list("backend-path").unwrap_or_default(),
        "siblings": env["SP_DIR"],
        "platform": platform.map(|platform| platform.to_string()),
        "requires_file": slashed(&asked_file),
        "out": slashed(&folders.work.join("wheel")),
    });
    disk::write(&driver, include_str!("../../templates/pep517_driver.py"))?;
    disk::write(&job_file, job.to_string())?;

    // The settings may hold a token, so they are part of the script, which is kept without it.
    let call = |preamble: &str, python: &str, step: &str| {
        Redacted::composed(|fill_in| {
            let text_of = |value: &Value| {
                if value.is_boolean() {
                    value.to_string()
                } else {
                    setting(value, fill_in)
                }
            };
            let settings: BTreeMap<_, _> = settings
                .iter()
                .map(|(name, value)| (name, text_of(value)))
                .collect();
            let words = [
                python,
                &slashed(&driver),
                &slashed(&job_file),
                step,
                &json!(settings).to_string(),
            ];
            format!("{preamble}\n{}", shell_line(words))
        })
    };
    let enter = format!("cd {}", shell_word(&project));
    if build.isolation == Some(false) {
        return Ok(call(&enter, &env["PYTHON"], "wheel"));
    }

    let (python, pip) = pip::venv(env["PYTHON"].as_ref(), &folders.work.join("venv"))?;
    let install = |requirements: Vec<String>| {
        if requirements.is_empty() {
            return Ok(());
        }
        let command = || {
            let pip = pip()?
                .only(env)
                .inside(project.as_ref())
                .args(["install", "--quiet"]);
            Ok(pip
                .args(pip::index_flags(&resolver.indexes))
                .args(&requirements))
        };
        pip::run_install(command).map_err(|failure| {
            problem!(
                "pip cannot install the build requirements {}",
                requirements.join(", ")
            )
            .because(&failure)
        })
    };
    let bin = python.parent().map(slashed).unwrap_or_default();
    let activate = format!("{enter}\nexport PATH={}:\"$PATH\"", shell_word(&bin));
    let script = |step| call(&activate, &slashed(&python), step);

    install(list("requires").unwrap_or(vec!["setuptools>=40.8.0".into()]))?;
    shell.run(&script("requires"))?;
    install(serde_json::from_slice(&fs_err::read(&asked_file)?)?)?;
    Ok(script("wheel"))
}
