"""A damaged cache entry of any shape is made again."""

import os
import shutil

import pytest

from support import make_tar, serving, sha256, snapshot

# Downloaded files, stored files, their records, their locks, and the folders at the top.
KINDS_OF_ENTRY = ["downloads/*/*", "*/" + "?" * 32, "*/*.json", "*/*.lock", "*"]


def replace_with(shape, path, users_file):
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()

    match shape:
        case "folder":
            (path / "inner").mkdir(parents=True)
        case "file":
            path.write_bytes(b"")
        case "pipe":
            os.mkfifo(path)
        case "link":
            path.symlink_to(users_file)
        case "dangling":
            path.symlink_to(users_file.with_name("gone"))
        case "loop":
            path.symlink_to(path)


@pytest.mark.parametrize("shape", ["folder", "file", "pipe", "link", "dangling", "loop"])
def test_every_entry_is_made_again_whatever_has_taken_its_place(project, shape):
    users_file = project.write("mine/file", "mine")
    archive = project.dir / "served/a.tar.gz"
    archive.parent.mkdir()
    make_tar(archive, ("a/data", b"data"))

    with serving(archive.parent) as url:
        project.recipe(f"""
            [package.foo]
            source = {{ url = "{url}/a.tar.gz", sha256 = "{sha256(archive)}" }}
            build.script = "cp data $PREFIX/"
        """)
        project.run("build", "--out=first")

        for pattern in KINDS_OF_ENTRY:
            entries = list(project.cache.glob(pattern))
            assert entries
            for path in entries:
                replace_with(shape, path, users_file)
            shutil.rmtree(project.dist, ignore_errors=True)

            project.run("build")

            assert project.packages() == project.packages("first"), pattern

    assert snapshot(users_file.parent) == {"file": b"mine"}


def test_a_fetched_tool_with_any_file_damaged_is_fetched_again(project):
    cmake_lists = """
        cmake_minimum_required(VERSION 3.20)
        project(p NONE)
        install(FILES CMakeLists.txt DESTINATION share)
    """
    project.write("stage/CMakeLists.txt", cmake_lists)
    project.one("build.cmake = true")
    for name in ("python3", "bash", "sh", "uname", "ninja"):
        project.script(f"bin/{name}", f'exec {shutil.which(name)} "$@"')
    without_cmake = str(project.dir / "bin")

    assert "fetching cmake" in project.run("build", PATH=without_cmake)
    assert "fetching cmake" not in project.run("build", PATH=without_cmake)

    project.file("tools/*/cmake/data/share/*/Modules/CMakeDetermineSystem.cmake", project.cache).unlink()
    project.write("stage/changed")

    assert "fetching cmake" in project.run("build", PATH=without_cmake)


def test_clean_removes_all_that_a_failed_build_and_a_good_one_leave(project):
    project.write("stage/data")
    project.one("build.script = 'false'")
    project.run("build", status=1)
    project.one("build.script = 'cp data $PREFIX/'")
    project.run("build")

    result = project.json("cache", "clean")

    assert result["bytes"] == 0
    assert list(snapshot(project.cache)) == ["in-use.lock"]
