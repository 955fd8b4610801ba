//! Runs another architecture's Linux programs under qemu.

use std::path::{Path, PathBuf};

use crate::base::disk;
use crate::base::error::Result;
use crate::base::process::{self, Program};
use crate::base::text::{shell_line, shell_word};
use crate::base::tree::Blob;
use crate::format::binary;
use crate::model::platform::{Arch, Platform};

pub struct Emulator {
    qemu: PathBuf,
    sysroot: PathBuf,
    /// The target's `ld.so`.
    pub loader: PathBuf,
}

/// glibc's `ld.so` under a root folder.
pub fn loader_in(root: &Path, platform: Platform) -> Option<PathBuf> {
    let name = match platform.arch {
        Arch::X86_64 => "ld-linux-x86-64.so.2",
        _ => "ld-linux-aarch64.so.1",
    };

    ["lib", "lib64"]
        .into_iter()
        .map(|folder| root.join(folder).join(name))
        .find(|loader| loader.is_file())
}

impl Emulator {
    /// `sysroot` is the recipe's. The error says what this machine lacks.
    pub fn find(platform: Platform, sysroot: Option<&str>) -> Result<Self> {
        let name = format!("qemu-{}", platform.arch_name());
        let qemu = process::find(&name).or_else(|| process::find(&format!("{name}-static")));
        let Some(qemu) = qemu else {
            bail!("there is no {name} on PATH");
        };

        let candidates = [
            sysroot.map(String::from),
            process::variable("QEMU_LD_PREFIX"),
            Some(format!("/usr/{}", platform.triplet())),
            Some("/".into()),
        ];
        for sysroot in candidates.into_iter().flatten().map(PathBuf::from) {
            if let Some(loader) = loader_in(&sysroot, platform) {
                return Ok(Self {
                    qemu,
                    sysroot,
                    loader,
                });
            }
        }

        bail!("there is no C library for {platform} here; name a `sysroot`")
    }

    /// What a shell line puts before a program of the target.
    pub fn command(&self) -> String {
        shell_line([&disk::text(&self.qemu), "-L", &disk::text(&self.sysroot)])
    }

    /// A program of the target. The variables are set for it alone, and not for qemu.
    pub fn program(&self, program: &Path, variables: &[(&str, &str)]) -> Program {
        let mut qemu = Program::new(&self.qemu).arg("-L").arg(&self.sysroot);
        for (name, value) in variables {
            qemu = qemu.arg("-E").arg(format!("{name}={value}"));
        }

        qemu.arg(program)
    }

    /// If a file is a program, puts a script of the same name in `folder` that runs it under qemu.
    pub fn write_wrapper(&self, file: &Path, folder: &Path) -> Result<()> {
        let Some(program) = program_behind(file)? else {
            return Ok(());
        };
        let program = shell_word(&disk::text(&program));
        let script = format!("#!/bin/sh\nexec {} {program} \"$@\"\n", self.command());

        let name = disk::file_name(file);
        if name == "python" {
            disk::write_script(&folder.join("python3"), &script)?;
        }
        disk::write_script(&folder.join(name), &script)
    }
}

/// The binary that running a file comes to, if any.
fn program_behind(file: &Path) -> Result<Option<PathBuf>> {
    if !file.is_file() {
        return Ok(None);
    }

    // In a wheel, a program's other names are scripts that run it.
    let text = Blob::of_file(file)?.text()?.unwrap_or_default();
    let program = match regex!(r#"(?m)^exec -a "\$0" .*"/(\S+) "\$@"$"#).captures(&text) {
        Some(alias) => file.with_file_name(&alias[1]),
        None => file.into(),
    };

    match Blob::of_file(&program).and_then(|blob| binary::read(&blob)) {
        Ok(Some(_)) => Ok(Some(program)),
        _ => Ok(None),
    }
}
