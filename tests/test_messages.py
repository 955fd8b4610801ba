"""When git, apt or pip fails, the user gets a sentence and what to do, and never other files."""

import json
import re
import shutil
import sys

import pytest

from support import Project, apt_source, faulty, flat_repository, make_deb, serving

NO_SUCH_COMMIT = "1234567890" * 4
RAW_OUTPUT = r"autocrlf|fatal:|exit status|-oAPT::|Dir::|\bE: |--no-input|failed \("


def failure(project, *arguments, **env):
    """The error of a run, which must have help, and no command line or raw output."""
    said = project.run(*arguments, status=1, **env)

    assert not re.search(RAW_OUTPUT, said)
    assert "help: " in said
    return said


def git_source(project, address, rev="HEAD"):
    project.recipe(f'[package.foo]\nsource = {{ git = "{address}", rev = "{rev}" }}')


def repository(folder):
    """One commit on `main`, tagged v0.19.0."""
    made = Project(folder)
    made.write("share/data", folder.name)
    made.commit()
    made.sh("git tag v0.19.0")
    return made


@pytest.fixture
def upstream(tmp_path):
    return repository(tmp_path / "upstream")


@pytest.fixture
def submodule(upstream, tmp_path):
    inner = repository(tmp_path / "inner")
    upstream.sh("git -c protocol.file.allow=always submodule add -q ../inner third/inner")
    upstream.commit()
    return inner


@pytest.mark.parametrize("scheme", ["", "file://"])
@pytest.mark.parametrize(
    ("rev", "advice"),
    [
        ("v0.19.00", "did you mean `v0.19.0`?"),
        ("mian", "did you mean `main`?"),
        ("trunk", "choose from main, v0.19.0"),
        (NO_SUCH_COMMIT, "push that commit"),
        (NO_SUCH_COMMIT[:8], "push that commit"),
    ],
)
def test_a_missing_revision_is_named_with_what_to_do(project, upstream, scheme, rev, advice):
    git_source(project, f"{scheme}{upstream.dir}", rev)

    said = failure(project, "lock")

    assert f"cannot find `{rev}`" in said
    assert advice in said


@pytest.mark.parametrize("scheme", ["", "file://"])
@pytest.mark.parametrize("rev", ["main", NO_SUCH_COMMIT])
def test_a_missing_repository_is_told_from_a_missing_revision(project, tmp_path, scheme, rev):
    git_source(project, f"{scheme}{tmp_path}/absent", rev)

    assert "there is no git repository there" in failure(project, "lock")


def test_an_empty_repository_has_nothing_to_suggest(project):
    project.sh("git init -q empty")
    git_source(project, "empty")

    assert "no branch and no tag" in failure(project, "lock")


def test_a_plain_folder_is_not_taken_for_the_repository_around_it(project):
    project.write("vendor/share/data")
    project.commit()
    git_source(project, ".")
    project.run("lock")

    git_source(project, "vendor")

    assert "there is no git repository there" in failure(project, "lock")


@pytest.mark.parametrize(
    ("status", "sentence"),
    [
        (404, "there is no git repository there"),
        (403, "the server does not let git in"),
        (503, "git cannot reach the server"),
    ],
)
def test_each_answer_of_a_git_server_has_its_own_sentence(project, status, sentence):
    with serving(faulty(project.dir, lambda _: status)) as url:
        git_source(project, f"{url}/a.git")

        assert sentence in failure(project, "lock")


def test_a_submodule_whose_repository_is_gone_is_named(project, upstream, submodule):
    shutil.rmtree(submodule.dir)
    git_source(project, upstream.dir)

    said = failure(project, "lock")

    assert "the submodule `third/inner`" in said
    assert "there is no git repository there" in said


def test_a_submodule_at_a_commit_that_was_never_pushed_is_named(project, upstream, submodule):
    upstream.sh("cd third/inner && git commit -q --allow-empty -m unpushed")
    upstream.commit()
    git_source(project, upstream.dir)

    assert "the submodule `third/inner` is at the commit" in failure(project, "lock")


def test_a_submodule_without_an_address_is_named(project, upstream, submodule):
    upstream.sh("git rm -q .gitmodules && git commit -q -m change")
    git_source(project, upstream.dir)

    assert "the submodule `third/inner` is not in .gitmodules" in failure(project, "lock")


@pytest.mark.parametrize("entry", [{"commit": "main"}, {"files": []}])
def test_a_damaged_entry_of_the_lock_is_not_resolved_afresh(project, upstream, entry):
    git_source(project, upstream.dir)
    project.run("lock")
    lock = json.loads((project.dir / "l4trelease.lock").read_text())
    lock["sources"] = dict.fromkeys(lock["sources"], entry)
    project.write("l4trelease.lock", json.dumps(lock))

    assert "is damaged" in failure(project, "build", "--locked")


def add_deb(project, folder, content=""):
    project.write(f"{folder}-tree/usr/share/data", content)
    make_deb(project.dir / f"{folder}-tree", project.dir / folder / "libfoo.deb", "libfoo", arch="all")


@pytest.fixture
def apt(project):
    """The user's apt has one source, with libfoo 1.0."""
    add_deb(project, "repo")
    project.env |= apt_source(project, {"repo": f"copy:{project.dir}/repo"})


@pytest.mark.parametrize(
    ("wanted", "sentence", "advice"),
    [
        ("libfo", "none of its sources has `libfo`", "did you mean `libfoo`?"),
        ("libfoo=2", "none of its sources has libfoo at `2`", "it has 1.0"),
    ],
)
def test_a_missing_apt_package_is_named_with_what_there_is(project, apt, wanted, sentence, advice):
    project.recipe(f'[package.foo]\nsource = {{ apt = "{wanted}" }}')

    said = failure(project, "lock")

    assert sentence in said
    assert advice in said


def test_a_file_that_apts_source_has_dropped_is_named(project, apt):
    (project.dir / "repo/libfoo.deb").unlink()
    project.recipe('[package.foo]\nsource = { apt = "libfoo" }')

    assert re.search(r"cannot fetch \S+/libfoo.deb", failure(project, "lock"))


def test_one_apt_repository_does_not_answer_for_another(project):
    for folder in ("one", "other"):
        add_deb(project, folder, content=folder)
        flat_repository(project.dir / folder)
    project.recipe(
        '[package.a]\nsource = { apt = "libfoo", repository = "one" }\n'
        '[package.b]\nsource = { apt = "libfoo", repository = "other" }'
    )

    assert "would share the lock's entry" in failure(project, "lock")


def test_a_tool_that_pip_cannot_supply_is_named(project, tmp_path):
    project.write("stage/CMakeLists.txt", "project(foo NONE)")
    project.one("build.cmake = true")
    project.write("bin/python3", f'#!/bin/sh\nexec {sys.executable} "$@"', 0o755)

    said = failure(project, "build", PATH=str(project.dir / "bin"), PIP_NO_INDEX="1", PIP_FIND_LINKS=str(tmp_path))

    assert "cmake is not on PATH, and pip cannot supply it" in said
