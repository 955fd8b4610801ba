"""l4trelease's own packages, and each way of installing it."""

import os
import shutil
from pathlib import Path

from support import QEMU, ROOT

INPUTS = Path(os.environ["L4T_INPUTS"])
# The builds share their dependencies.
CARGO = {"CARGO_TARGET_DIR": ROOT / "target"}


def cuts_the_sample(project, program, **env):
    shutil.copytree(ROOT / "examples/sample", project.dir / "sample", dirs_exist_ok=True)
    assert project.sh(f"{program} cut -r sample --out sample-out --no-cache", **env).count("passed") == 2


def test_its_wheel_and_conda_package_work_and_aarch64_packs_the_same_bytes(libfoo):
    own = {"L4TRELEASE_CACHE": str(INPUTS / "cache")}
    result = libfoo.json(
        "cut", "-r", ROOT, "--target=linux-x86_64", "--target=linux-aarch64", "--out=own", "--strict", **own
    )
    assert [file["test"]["status"] for file in result["files"]] == ["passed"] * 4
    venv, env = libfoo.as_printed(result["install"][0])
    assert (venv / "bin/patchelf").exists()
    for prefix in (venv, env):
        cuts_the_sample(libfoo, prefix / "bin/l4trelease")
    arm = libfoo.file("*manylinux_2_17_aarch64.whl", "own")
    libfoo.run("inspect", arm, "--target=jetpack4")
    libfoo.sh(
        f"unzip -q {arm} -d arm && unzip -q {INPUTS}/pyarrow-linux-x86_64/*.whl 'pyarrow/libparquet*' 'pyarrow/include/*' -d stage/share"
    )
    flags = "build --no-cache --target=linux-x86_64 --format=wheel --format=conda --format=tar.bz2"
    libfoo.sh(f"{QEMU} arm/l4trelease/bin/l4trelease {flags} --out by-arm && {venv}/bin/l4trelease {flags}")
    assert libfoo.packages("by-arm") == libfoo.packages() and len(libfoo.packages()) == 3


def test_cargo_installs_it_from_git_and_from_its_crate(project):
    project.sh(f"cargo install --quiet --locked --debug --git {ROOT.as_uri()} --root from-git l4trelease", **CARGO)
    cuts_the_sample(project, "from-git/bin/l4trelease")
    project.sh(
        f"cargo package --quiet --no-verify --allow-dirty --manifest-path {ROOT}/Cargo.toml && tar -xf {ROOT}/target/package/l4trelease-*.crate",
        **CARGO,
    )
    project.sh("cargo install --quiet --locked --debug --path l4trelease-* --root from-crate", **CARGO)
    cuts_the_sample(project, "from-crate/bin/l4trelease")


def test_it_type_checks_for_windows(project):
    rust = INPUTS / "windows-rust"
    if not rust.exists():
        project.sh(
            f"micromamba create -qy -p {rust} -c conda-forge --no-deps rust=1.95 rust-std-x86_64-unknown-linux-gnu=1.95 rust-std-x86_64-pc-windows-msvc=1.95"
        )
    # A check links nothing, so the C code of dependencies can be compiled by MinGW.
    project.write("cc", '#!/bin/sh\nexec x86_64-w64-mingw32-gcc "$@" -O0', 0o755)
    project.write(
        "ar",
        '#!/bin/sh\ncase $1 in -out:*) out=${1#-out:}; shift 2; exec ar rc $out $(echo $@ | sed "s|$out||");; esac\nexec ar "$@"',
        0o755,
    )
    env = {
        "RUSTC": rust / "bin/rustc",
        "CC_x86_64_pc_windows_msvc": project.dir / "cc",
        "AR_x86_64_pc_windows_msvc": project.dir / "ar",
        "CARGO_TARGET_DIR": INPUTS / "windows-target",
    }
    assert "warning" not in project.sh(
        f"{rust}/bin/cargo check --quiet --locked --manifest-path {ROOT}/Cargo.toml --target x86_64-pc-windows-msvc 2>&1 | grep -v '^warning: [a-z-]*@' || [ ${{PIPESTATUS[0]}} = 0 ]",
        **env,
    )
