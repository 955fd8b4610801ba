"""A server that fails is asked again, is not waited for for ever, and is never taken to have nothing."""

import json
import os

import pytest

from stand_in import REPO
from support import Project, apt_source, faulty, make_deb, make_wheel, serving

ATTEMPTS = 6

DEP_FROM_PIP = """
    [package.foo]
    source = { pypi = "dep" }
"""


class Outage:
    """A fault for `faulty`. Until it ends, each path that starts with `under` gets `failure`."""

    def __init__(self, failure, under="/"):
        self.failure = failure
        self.under = under

    def __call__(self, path):
        return self.failure if path.startswith(self.under) else None

    def end(self):
        self.failure = None


def failing_page(page, failure):
    """A fault for `faulty` that hits one path, and not the files below it."""
    return {page: failure}.get


def failing_requests(numbers, failure):
    """A fault for `faulty` that hits these requests, counted from 1."""
    seen = []

    def fault(path):
        seen.append(path)
        return failure if len(seen) in numbers else None

    return fault


def pip_index(url):
    return {"PIP_NO_INDEX": "0", "PIP_INDEX_URL": url}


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
    with serving(faulty(indexes.dir / "private", failing_page("/dep/", status))) as url:
        output = indexes.run("download", "app", "--from", url, status=1)

    assert str(status) in output
    assert not indexes.dist.exists()


def test_an_object_store_forbids_what_it_does_not_have(indexes):
    indexes.sh("rm -r private/dep")

    with serving(faulty(indexes.dir / "private", failing_page("/dep/", 403))) as url:
        files = indexes.json("download", "app", "--from", url)["files"]

    assert files[1]["file"].startswith("dep-99")


@pytest.mark.parametrize("failure, attempts", [(503, ATTEMPTS), (401, 1), (403, 1), ("stall", ATTEMPTS)])
def test_pip_takes_no_namesake_when_one_of_its_indexes_fails(indexes, failure, attempts):
    indexes.recipe(DEP_FROM_PIP)
    requests = []

    with serving(faulty(indexes.dir / "private", failing_page("/dep/", failure), requests)) as url:
        output = indexes.run("build", status=1, L4TRELEASE_TIMEOUT="1", **pip_index(url))

    assert f"{url}/dep/" in output
    assert requests.count("/dep/") == attempts


def test_pip_is_asked_again_until_its_index_answers(indexes):
    indexes.sh("rm public/*")
    indexes.recipe(DEP_FROM_PIP)

    with serving(faulty(indexes.dir / "private", failing_requests([1, 2], 502))) as url:
        indexes.run("build", **pip_index(url))


def test_an_install_test_whose_index_fails_stops_the_run_and_proves_nothing(indexes):
    indexes.recipe("""
        [package.foo]
        depends = "dep"
        formats = "wheel"
    """)

    with serving(faulty(indexes.dir / "private", Outage(401))) as url:
        indexes.run("cut", status=1, **pip_index(url))

    (file,) = indexes.manifest()["files"]
    assert file["test"]["status"] == "untested"
    assert "a server did not answer" in file["test"]["note"]


@pytest.fixture
def channels(project, tmp_path):
    """`private` has `dep` for linux-64 alone, and `public` has a namesake."""
    package = """
        [package.dep]
        source = "stage"
        noarch = false
        formats = "conda"
    """
    for name, version in (("private", "1"), ("public", "99")):
        maker = Project(tmp_path / name)
        maker.write("stage/share/dep", name)
        maker.recipe(package, version)
        maker.run("build", "--out", project.dir / name)

    project.env["CONDA_PKGS_DIRS"] = str(tmp_path / "packages")
    return project


@pytest.mark.parametrize("failing", ["/linux-64/repodata", "/linux-64/repodata.json.zst"])
def test_a_failing_subdir_of_a_channel_lets_no_namesake_in(channels, failing):
    channel = channels.dir / "private/channel"
    if failing.endswith("zst"):
        (channel / "linux-64/repodata.json").unlink()

    with serving(faulty(channel, Outage(503, under=failing))) as url:
        download = ["download", "dep", "--from", url, "--from=public/channel"]

        assert "503" in channels.run(*download, status=1)
        assert "503" in channels.run(*download, "--format=conda", status=1)


@pytest.mark.parametrize("failure", [503, "stall"])
def test_conda_takes_no_namesake_when_one_of_its_channels_fails(channels, failure):
    download = ["download", "dep", "--format=conda", "--no-deps"]
    outage = Outage(failure, under="/linux-64")

    with serving(faulty(channels.dir / "private/channel", outage)) as url:
        public = (channels.dir / "public/channel").as_uri()
        condarc = channels.write("condarc", json.dumps({"channels": [url, public]}))
        channels.env |= {"CONDARC": str(condarc), "HOME": str(channels.dir)}

        assert "answer" in channels.run(*download, status=1, L4TRELEASE_TIMEOUT="1")

        outage.end()

        assert channels.json(*download)["files"][0]["file"].startswith("dep-1-")


@pytest.mark.parametrize("failure", [503, 403, "stall"])
def test_apt_takes_no_namesake_when_one_of_its_sources_fails(project, failure):
    for name, version in (("private", "2"), ("public", "1")):
        project.write(f"{name}-tree/usr/share/from", name)
        make_deb(project.dir / f"{name}-tree", project.dir / f"{name}/dep.deb", "dep", version)
    project.recipe("""
        [package.foo]
        source = { apt = "dep" }
    """)
    outage = Outage(failure)

    with serving(faulty(project.dir / "private", outage)) as url:
        project.env |= apt_source(project, {"private": url, "public": f"copy:{project.dir}/public"})

        assert url in project.run("lock", status=1, L4TRELEASE_TIMEOUT="1")

        outage.end()

        assert "dep_2_amd64.deb" in project.run("lock")


def test_a_failing_release_lets_no_namesake_in(indexes, github):
    def fail_to_find_a_release(number, method, path):
        return "500" if "/releases/tags/" in path else None

    indexes.recipe("[package.dep]")
    indexes.run("cut", "--no-test", f"--repo={REPO}")
    github.fault = fail_to_find_a_release

    assert "500" in indexes.run("download", "dep", f"--from={REPO}@v1.0", "--from=public", status=1)


@pytest.mark.parametrize("scheme", ["http", "git", "ssh"])
def test_a_silent_git_server_is_asked_again_and_then_given_up(project, scheme):
    counts_its_calls = f"""
        echo >>{project.dir}/calls
        PATH="{os.environ["PATH"]}" exec git "$@"
    """
    project.script("bin/git", counts_its_calls)
    project.env |= {"PATH": project.path_with("bin"), "GIT_SSH_COMMAND": "sleep 300 #"}

    with serving(faulty(project.dir, Outage("stall"))) as url:
        project.recipe(f"""
            [package.foo]
            source = {{ git = "{scheme}://{url.removeprefix("http://")}/a.git" }}
        """)
        output = project.run("build", status=1, L4TRELEASE_TIMEOUT="0.3")

    assert "no answer" in output
    assert project.read("calls").count("\n") == ATTEMPTS


def test_git_is_asked_again_until_its_server_answers(project, tmp_path):
    upstream = Project(tmp_path / "upstream")
    upstream.write("share/data", "data")
    upstream.commit()
    upstream.sh("git update-server-info")

    with serving(faulty(upstream.dir, failing_requests([1, 2, 5], 503))) as url:
        project.recipe(f"""
            [package.foo]
            source = {{ git = "{url}/.git" }}
        """)
        project.run("build")


def test_a_page_of_links_is_read_from_an_object_store(indexes):
    store = indexes.dir / "private"
    indexes.write("private/links.html", '<a href="dep/dep-1.0-py3-none-any.whl">.</a>')

    def forbid_all_but_files(path):
        return None if (store / path.removeprefix("/")).is_file() else 403

    with serving(faulty(store, forbid_all_but_files)) as url:
        files = indexes.json("download", "dep", "--from", f"{url}/links.html")["files"]

    assert files[0]["file"].startswith("dep-1.0")


def test_the_git_that_pip_runs_is_given_up_too(project):
    with serving(faulty(project.dir, Outage("stall"))) as url:
        pyproject = f"""
            [build-system]
            requires = ["x @ git+{url}/x.git"]
        """
        project.write("stage/pyproject.toml", pyproject)
        project.one("build.python = true")

        assert "no answer" in project.run("build", status=1, L4TRELEASE_TIMEOUT="0.1")
