//! Runs another architecture's Linux programs under qemu.

use std::path::{Path, PathBuf};

use crate::base::disk;
use crate::base::error::Result;
use crate::base::process::{self, Program};
use crate::base::text::{shell_line, shell_word};
use crate::base::tree::Blob;
use crate::format::binary;
use crate::model::platform::{Arch, Platform};
use crate::recipe::keys::Toolchain;

pub struct Emulator {
    qemu: PathBuf,
    root: PathBuf,
    /// The target's `ld.so`.
    pub loader: PathBuf,
}

/// glibc's `ld.so` under a root folder.
pub fn loader_in(root: &Path, platform: Platform) -> Option<PathBuf> {
    let name = if platform.arch == Arch::X86_64 {
        "ld-linux-x86-64.so.2"
    } else {
        "ld-linux-aarch64.so.1"
    };
    ["lib", "lib64"]
        .into_iter()
        .map(|folder| root.join(folder).join(name))
        .find(|loader| loader.is_file())
}

impl Emulator {
    /// The error says what is missing.
    pub fn find(platform: Platform, toolchain: Option<&Toolchain>) -> Result<Self, String> {
        let name = format!("qemu-{}", platform.arch_name());
        let qemu = process::find(&name)
            .or_else(|| process::find(&format!("{name}-static")))
            .ok_or(format!("there is no {name} on PATH"))?;
        let roots = toolchain
            .and_then(|toolchain| toolchain.sysroot.clone())
            .into_iter()
            .chain(process::variable("QEMU_LD_PREFIX"));
        let mut roots = roots
            .chain([format!("/usr/{}", platform.triplet()), "/".into()])
            .map(PathBuf::from);
        let (loader, root) = roots
            .find_map(|root| Some((loader_in(&root, platform)?, root)))
            .ok_or(format!(
                "there is no C library for {platform} here; name a `sysroot`"
            ))?;
        Ok(Self { qemu, root, loader })
    }

    pub fn command(&self) -> String {
        shell_line([&disk::text(&self.qemu), "-L", &disk::text(&self.root)])
    }

    /// Runs a program of the target.
    pub fn program(&self, variables: &[&str], program: &Path) -> Program {
        let variables = variables.iter().flat_map(|variable| ["-E", variable]);
        Program::new(&self.qemu)
            .arg("-L")
            .arg(&self.root)
            .args(variables)
            .arg(program)
    }

    /// Puts a script of the same name in `folder` for each of these files that is a program.
    pub fn wrap(&self, files: impl Iterator<Item = PathBuf>, folder: &Path) -> Result<()> {
        for file in files.filter(|file| file.is_file()) {
            // In a wheel, a program's other names are scripts that run it.
            let text = Blob::of_file(&file)?.text()?.unwrap_or_default();
            let real = regex!(r#"(?m)^exec -a "\$0" .*"/(\S+) "\$@"$"#)
                .captures(&text)
                .map_or(file.clone(), |found| file.with_file_name(&found[1]));
            if Blob::of_file(&real)
                .and_then(|blob| binary::read(&blob))
                .is_ok_and(|binary| binary.is_some())
            {
                let script = format!(
                    "#!/bin/sh\nexec {} {} \"$@\"\n",
                    self.command(),
                    shell_word(&disk::text(&real))
                );
                let name = disk::file_name(&file);
                let names = [name.as_str()]
                    .into_iter()
                    .chain((name == "python").then_some("python3"));
                names
                    .into_iter()
                    .try_for_each(|name| disk::write_script(&folder.join(name), &script))?;
            }
        }
        Ok(())
    }
}
