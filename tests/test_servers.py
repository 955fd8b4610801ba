"""A server that fails is asked again, is not waited for for ever, and is never taken to have nothing."""

import json
import os

import pytest

from stand_in import REPO
from support import Project, apt_source, faulty, make_deb, make_wheel, serving

ATTEMPTS = 6


@pytest.fixture
def indexes(project):
    """`app` needs `dep`. Both are in `private/`, and `public/` has a newer namesake of `dep`."""
    make_wheel(project.dir / "private/app", "app", metadata="Requires-Dist: dep")
    make_wheel(project.dir / "private/dep", "dep")
    make_wheel(project.dir / "public", "dep", "99")
    project.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(project.dir / "public")}
    return project


@pytest.mark.parametrize("status", [401, 403, 500, 503])
def test_a_failing_page_of_an_index_lets_no_namesake_in(indexes, status):
    with serving(faulty(indexes.dir / "private", lambda path: path == "/dep/" and status)) as url:
        assert str(status) in indexes.run("download", "app", "--from", url, status=1)
    assert not indexes.dist.exists()


def test_an_object_store_forbids_what_it_does_not_have(indexes):
    indexes.sh("rm -r private/dep")
    with serving(faulty(indexes.dir / "private", lambda path: path == "/dep/" and 403)) as url:
        assert indexes.json("download", "app", "--from", url)["files"][1]["file"].startswith("dep-99")


@pytest.mark.parametrize("fault", [503, 401, 403, "stall"])
def test_pip_takes_no_namesake_when_one_of_its_indexes_fails(indexes, fault):
    requests = []
    indexes.recipe('[package.foo]\nsource = { pypi = "dep" }')
    with serving(faulty(indexes.dir / "private", lambda path: path == "/dep/" and fault, requests)) as url:
        said = indexes.run("build", status=1, PIP_NO_INDEX="0", PIP_INDEX_URL=url, L4TRELEASE_TIMEOUT="1")

    assert f"{url}/dep/" in said and requests.count("/dep/") == (1 if fault in (401, 403) else ATTEMPTS)


def test_pip_is_asked_again_until_its_index_answers(indexes):
    requests = []
    indexes.sh("rm public/*")
    indexes.recipe('[package.foo]\nsource = { pypi = "dep" }')
    with serving(faulty(indexes.dir / "private", lambda _: len(requests) < 3 and 502, requests)) as url:
        indexes.run("build", PIP_NO_INDEX="0", PIP_INDEX_URL=url)


def test_an_install_test_whose_index_fails_stops_the_run_and_proves_nothing(indexes):
    indexes.recipe('[package.foo]\ndepends = "dep"\nformats = "wheel"')
    with serving(faulty(indexes.dir / "private", lambda _: 401)) as url:
        indexes.run("cut", status=1, PIP_NO_INDEX="0", PIP_INDEX_URL=url)

    (file,) = json.loads((indexes.dist / "manifest.json").read_text())["files"]
    assert file["test"]["status"] == "untested" and "a server did not answer" in file["test"]["note"]


@pytest.fixture
def channels(project, tmp_path):
    """`private` has `dep` for linux-64 alone, and `public` has a namesake."""
    for name, version in (("private", "1"), ("public", "99")):
        maker = Project(tmp_path / name)
        maker.write("stage/share/dep", name)
        maker.recipe('[package.dep]\nsource = "stage"\nnoarch = false\nformats = "conda"', version)
        maker.run("build", "--out", project.dir / name)
    project.env["CONDA_PKGS_DIRS"] = str(tmp_path / "packages")
    return project


@pytest.mark.parametrize("failing", ["/linux-64/repodata", "/linux-64/repodata.json.zst"])
def test_a_failing_subdir_of_a_channel_lets_no_namesake_in(channels, failing):
    if failing.endswith("zst"):
        (channels.dir / "private/channel/linux-64/repodata.json").unlink()
    with serving(faulty(channels.dir / "private/channel", lambda path: path.startswith(failing) and 503)) as url:
        for format in ([], ["--format=conda"]):
            assert "503" in channels.run("download", "dep", "--from", url, "--from=public/channel", *format, status=1)


@pytest.mark.parametrize("fault", [503, "stall"])
def test_conda_takes_no_namesake_when_one_of_its_channels_fails(channels, fault):
    download = ["download", "dep", "--format=conda", "--no-deps"]
    is_failing = [True]
    with serving(
        faulty(channels.dir / "private/channel", lambda path: is_failing and "linux-64" in path and fault)
    ) as url:
        condarc = channels.write("condarc", json.dumps({"channels": [url, (channels.dir / "public/channel").as_uri()]}))
        settings = {"CONDARC": str(condarc), "HOME": str(channels.dir)}
        assert "answer" in channels.run(*download, status=1, L4TRELEASE_TIMEOUT="1", **settings)

        is_failing.clear()
        assert channels.json(*download, **settings)["files"][0]["file"].startswith("dep-1-")


@pytest.mark.parametrize("fault", [503, 403, "stall"])
def test_apt_takes_no_namesake_when_one_of_its_sources_fails(project, fault):
    for name, version in (("private", "2"), ("public", "1")):
        project.write(f"{name}-tree/usr/share/from", name)
        make_deb(project.dir / f"{name}-tree", project.dir / f"{name}/dep.deb", "dep", version)
    project.recipe('[package.foo]\nsource = { apt = "dep" }')

    is_failing = [True]
    with serving(faulty(project.dir / "private", lambda _: is_failing and fault)) as url:
        settings = apt_source(project, {"private": url, "public": f"copy:{project.dir}/public"})
        assert url in project.run("lock", status=1, L4TRELEASE_TIMEOUT="1", **settings)

        is_failing.clear()
        assert "dep_2_amd64.deb" in project.run("lock", **settings)


def test_a_failing_release_lets_no_namesake_in(indexes, github):
    indexes.recipe("[package.dep]")
    indexes.run("cut", "--no-test", f"--repo={REPO}")
    github.fault = lambda _, method, path: "500" if "/releases/tags/" in path else None

    assert "500" in indexes.run("download", "dep", f"--from={REPO}@v1.0", "--from=public", status=1)


@pytest.mark.parametrize("address", ["{http}/a.git", "git://{host}/a.git", "ssh://{host}/a.git"])
def test_a_silent_git_server_is_asked_again_and_then_given_up(project, address):
    with serving(faulty(project.dir, lambda _: "stall")) as url:
        source = address.format(http=url, host=url.removeprefix("http://"))
        project.recipe(f'[package.foo]\nsource = {{ git = "{source}" }}')
        project.write(
            "bin/git", f'#!/bin/sh\necho >>{project.dir}/calls\nPATH="{os.environ["PATH"]}" exec git "$@"', 0o755
        )
        path = f"{project.dir}/bin:{os.environ['PATH']}"

        said = project.run("build", status=1, L4TRELEASE_TIMEOUT="0.3", PATH=path, GIT_SSH_COMMAND="sleep 300 #")
    assert "no answer" in said and (project.dir / "calls").read_text().count("\n") == ATTEMPTS


def test_git_is_asked_again_until_its_server_answers(project, tmp_path):
    upstream = Project(tmp_path / "upstream")
    upstream.write("share/data", "data")
    upstream.commit()
    upstream.sh("git update-server-info")

    requests = []
    with serving(faulty(upstream.dir, lambda _: len(requests) in (1, 2, 5) and 503, requests)) as url:
        project.recipe(f'[package.foo]\nsource = {{ git = "{url}/.git" }}')
        project.run("build")


def test_a_page_of_links_is_read_from_an_object_store(indexes):
    indexes.write("private/links.html", '<a href="dep/dep-1.0-py3-none-any.whl">.</a>')
    forbid_missing = lambda path: not (indexes.dir / "private" / path[1:]).is_file() and 403
    with serving(faulty(indexes.dir / "private", forbid_missing)) as url:
        assert indexes.json("download", "dep", "--from", f"{url}/links.html")["files"][0]["file"].startswith("dep-1.0")


def test_the_git_that_pip_runs_is_given_up_too(project):
    with serving(faulty(project.dir, lambda _: "stall")) as url:
        project.write("stage/pyproject.toml", f'[build-system]\nrequires = ["x @ git+{url}/x.git"]')
        project.one("build.python = true")

        assert "no answer" in project.run("build", status=1, L4TRELEASE_TIMEOUT="0.1")
