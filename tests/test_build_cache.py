"""A warm cache gives what a cold one would: whatever a build or an edit can see is in its key."""

import os
import re
import shutil
import sys

import pytest

from support import in_wheel, make_wheel, wheel_names

PYTHON = f"3.{sys.version_info.minor}"


def build(project, *flags, **env):
    """Builds the wheel, and returns whether the build ran."""
    said = project.run("build", "--format=wheel", *flags, **env)
    return bool(re.search(r"^building foo ", said, re.MULTILINE))


def result(project):
    return in_wheel(project.file("*.whl"), "/result").decode().strip()


def path_with(*folders):
    return os.pathsep.join([*map(str, folders), os.environ["PATH"]])


@pytest.fixture
def project(project):
    project.write("stage/data")
    return project


def test_abi3_changes_the_modules_suffix(project):
    script = "build.script = 'echo $EXT_SUFFIX >$PREFIX/result'"
    project.one(f"python = '{PYTHON}'\n{script}")
    build(project)
    assert result(project).startswith(".cpython-")

    project.one(f"python = '{PYTHON}'\nabi3 = true\n{script}")
    build(project)
    assert result(project) == ".abi3.so"


def test_a_binary_added_to_replace_prefix_loses_the_build_folder(project):
    project.write("stage/a.c", "const char *where = WHERE;\nint main(void) {}")
    script = (
        """build.script = 'mkdir $PREFIX/bin; for n in a b; do cc a.c -DWHERE=\\"$PREFIX\\" -o $PREFIX/bin/$n; done'"""
    )
    project.one(f"replace-prefix = 'bin/a'\n{script}")
    build(project)

    project.one(f"replace-prefix = 'bin/*'\n{script}")
    build(project)
    assert b"/opt/l4trelease_prefix___" in in_wheel(project.file("*.whl"), "bin/b")


@pytest.mark.parametrize("name", ["USER", "HOME", "CUDA_VISIBLE_DEVICES", "PIP_CONSTRAINT", "INCLUDE"])
def test_an_inherited_variable_builds_again(project, name):
    project.write("stage/build.sh", f"echo ${name} >$PREFIX/result")
    project.one("build.script = 'sh build.sh'")

    for value in (project.dir / "one", project.dir / "two"):
        build(project, **{name: str(value)})
        assert result(project) == str(value)


def test_what_cannot_change_the_result_builds_nothing(project, tmp_path):
    script = "build.script = 'cp data $PREFIX/'"
    project.one(script)
    assert build(project, PIP_INDEX_URL="http://me:first@127.0.0.1:1/simple")

    project.one(f"{script}\nbuild.memory-per-job = '1MiB'", release="indexes = 'http://127.0.0.1:1/more'")
    assert not build(
        project,
        "--jobs=1",
        PIP_INDEX_URL="http://me:second@127.0.0.1:1/simple",
        TMPDIR=str(tmp_path),
        HTTPS_PROXY="http://127.0.0.1:1",
    )


def test_a_program_that_the_script_names_is_known_by_its_content(project):
    project.one("build.script = 'generate >$PREFIX/result'")

    for word in ("one", "two"):
        project.write("tools/generate", f"#!/bin/sh\necho {word}", 0o755)
        build(project, PATH=path_with(project.dir / "tools"))
        assert result(project) == word


def test_another_path_builds_again(project):
    project.write("stage/build.sh", "generate >$PREFIX/result")
    project.one("build.script = 'sh build.sh'")

    for word in ("one", "two"):
        project.write(f"{word}/generate", f"#!/bin/sh\necho {word}", 0o755)
        build(project, PATH=path_with(project.dir / word))
        assert result(project) == word


def test_another_linker_builds_again(project):
    project.one("build.script = 'cp data $PREFIX/'")
    path = path_with(project.dir / "tools")

    for release in ("one", "two"):
        project.write("tools/ld", f"#!/bin/sh\necho {release}", 0o755)
        assert build(project, PATH=path)
    assert not build(project, PATH=path)


def test_a_changed_header_of_the_sysroot_builds_again(project):
    project.write("stage/a.c", "#include <board.h>\nWORD")
    project.one(
        "build.script = '$CC $CFLAGS -E -P a.c >$PREFIX/result'\n"
        "[target.board]\nbase = 'linux-x86_64'\ntoolchain.sysroot = 'root'"
    )
    (project.dir / "root").mkdir()
    os.mkfifo(project.dir / "root/pipe")

    for word in ("one", "two"):
        project.write("root/usr/include/board.h", f"#define WORD {word}\n")
        build(project, "--target=board")
        assert result(project) == word
    assert not build(project, "--target=board")


def test_a_package_installed_beside_python_builds_again(project):
    venv = project.venv()
    (site,) = venv.glob("lib/*/site-packages")
    project.one(f"python = '{PYTHON}'\nbuild.script = '$PYTHON -m helper >$PREFIX/result'")

    for version in ("1.0", "2.0"):
        wheel = make_wheel(project.dir / "wheels", "helper", version, files={"helper.py": f"print({version})"})
        for earlier in site.glob("helper-*.dist-info"):
            shutil.rmtree(earlier)
        shutil.unpack_archive(wheel, site, "zip")

        build(project, PATH=path_with(venv / "bin"))
        assert result(project) == version


BACKEND = """
import shutil

def build_wheel(out, settings):
    import helper
    shutil.copy(helper.WHEEL, out)
"""


def test_build_requirements_come_from_the_recipes_current_index(project):
    project.write("stage/backend.py", BACKEND)
    project.write(
        "stage/pyproject.toml", "[build-system]\nrequires = ['helper']\nbuild-backend = 'backend'\nbackend-path = ['.']"
    )
    empty_index = project.write("empty/index.html").parent.as_uri()

    for word in ("one", "two"):
        product = make_wheel(project.dir / f"product-{word}", "foo", files={f"{word}.py": ""})
        helper = make_wheel(project.dir / word / "helper", "helper", files={"helper.py": f"WHEEL = '{product}'"})
        project.write(f"{word}/helper/index.html", f'<a href="{helper.name}">{helper.name}</a>')
        project.one("build.python = true", release=f"indexes = '{(project.dir / word).as_uri()}'")

        build(project, PIP_INDEX_URL=empty_index)
        assert f"{word}.py" in wheel_names(project.file("*.whl"))


def test_another_strip_behind_the_same_wrapper_strips_again(project):
    project.library("stage/lib", "foo")
    project.one("strip = true")
    project.write("tools/x86_64-linux-gnu-strip", f'#!/bin/sh\nexec {project.dir}/real-strip "$@"', 0o755)

    for release in ("one", "two"):
        marks_the_file = f'[ "$1" = --version ] && echo {release} || printf {release}$STRAY >>"$2"'
        project.write("real-strip", f"#!/bin/sh\n{marks_the_file}", 0o755)

        build(project, PATH=path_with(project.dir / "tools"), STRAY="seen")
        assert in_wheel(project.file("*.whl"), "libfoo.so.1").endswith(release.encode())


def test_another_shell_builds_in_the_same_folder_and_so_gives_the_same_bytes(project):
    project.write("stage/a.c", "const char *where = WHERE;\nint main(void) {}")
    project.one("""build.script = 'mkdir $PREFIX/bin; cc a.c -DWHERE=\\"$PREFIX\\" -o $PREFIX/bin/a'""")
    build(project)
    first = project.packages()

    assert build(project, PATH=path_with(project.dir / "venv/bin"), CUDA_VISIBLE_DEVICES="1")

    assert project.packages() == first


@pytest.mark.parametrize(
    "keys",
    [
        "build = { script = '$MAKER >$PREFIX/result', env.MAKER = 'maker' }",
        "build.script = 'FOLDER/maker >$PREFIX/result'",
        "build.script = '$CC >$PREFIX/result'\n[target.linux-x86_64]\ntoolchain.cc = 'maker cc'",
    ],
)
def test_a_new_release_of_a_program_that_the_recipe_names_builds_again(project, keys):
    folder = project.dir / "tools"
    project.one(keys.replace("FOLDER", str(folder)))

    for release in ("one", "two"):
        project.script("tools/maker", f"echo {release}")
        build(project, PATH=path_with(folder))
        assert result(project) == release
