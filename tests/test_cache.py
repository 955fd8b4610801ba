"""A damaged cache entry of any shape is made again."""

import os
import shutil
from pathlib import Path

import pytest

from support import make_tar, serving, sha256, snapshot


def damage(path, shape, mine):
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    if shape == "folder":
        (path / "inner").mkdir(parents=True)
    elif shape == "file":
        path.write_bytes(b"")
    elif shape == "pipe":
        os.mkfifo(path)
    else:
        path.symlink_to({"link": mine, "dangling": mine.with_name("gone"), "loop": path}[shape])


@pytest.mark.parametrize("shape", ["folder", "file", "pipe", "link", "dangling", "loop"])
def test_every_entry_is_made_again_whatever_has_taken_its_place(project, shape):
    project.write("served/.keep")
    make_tar(project.dir / "served/a.tar.gz", ("a/data", b"data"))
    mine = project.write("mine/file", "mine")
    cache = Path(project.env["L4TRELEASE_CACHE"])

    with serving(project.dir / "served") as url:
        source = f'{{ url = "{url}/a.tar.gz", sha256 = "{sha256(project.dir / "served/a.tar.gz")}" }}'
        project.recipe(f'[package.foo]\nsource = {source}\nbuild.script = "cp data $PREFIX/"')
        project.run("build", "--out=first")

        for entries in ("downloads/*/*", "*/" + "?" * 32, "*/*.json", "*/*.lock", "*"):
            assert list(cache.glob(entries))
            for path in list(cache.glob(entries)):
                damage(path, shape, mine)
            shutil.rmtree(project.dist, ignore_errors=True)
            project.run("build")
            assert project.packages() == project.packages("first"), entries
    assert snapshot(mine.parent) == {"file": b"mine"}


def test_a_fetched_tool_with_any_file_damaged_is_fetched_again(project):
    project.write(
        "stage/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(p NONE)\ninstall(FILES CMakeLists.txt DESTINATION share)",
    )
    project.one("build.cmake = true")
    project.sh(
        "mkdir bin; for name in python3 bash sh uname ninja; do printf '#!/bin/sh\\nexec %s \"$@\"' $(command -v $name) >bin/$name; done; chmod +x bin/*"
    )
    without_cmake = {"PATH": str(project.dir / "bin")}
    assert "fetching cmake" in project.run("build", **without_cmake)
    assert "fetching cmake" not in project.run("build", **without_cmake)

    project.file(
        "tools/*/cmake/data/share/*/Modules/CMakeDetermineSystem.cmake", project.env["L4TRELEASE_CACHE"]
    ).unlink()
    project.write("stage/changed")
    assert "fetching cmake" in project.run("build", **without_cmake)


def test_clean_removes_all_that_a_failed_build_and_a_good_one_leave(project):
    project.write("stage/data")
    project.one("build.script = 'false'")
    project.run("build", status=1)
    project.one("build.script = 'cp data $PREFIX/'")
    project.run("build")

    assert project.json("cache", "clean")["bytes"] == 0
    assert list(snapshot(project.env["L4TRELEASE_CACHE"])) == ["in-use.lock"]
