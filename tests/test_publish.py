"""Publishing to the stand-in for GitHub: checks, installs, pruning and the site."""

import hashlib
import json

import pytest

from stand_in import REPO, TOKEN, GitHub, now
from support import SITE, Project, serving

RELEASE = f'repository = "{REPO}"'
LABELS = f'{RELEASE}\ntargets = ["linux-x86_64", "gpu"]\n[target.gpu]\nbase = "linux-x86_64"\nlabel = "fast"'


def test_cut_publishes_and_pip_conda_and_gh_take_it_from_there(libfoo, github):
    libfoo.one('depends = "meta"\n[package.meta]', version="1.0+abc", release=LABELS)
    commit = libfoo.commit()
    result = libfoo.json("cut")
    assert set(github.public()) == {
        "v1.0+abc",
        "fast-v1.0+abc",
        *(f"{label}conda/{subdir}" for label in ("", "fast-") for subdir in ("noarch", "linux-64")),
    }
    assert (github.latest, github.tags["v1.0+abc"], github.tags["fast-v1.0+abc"]) == ("v1.0+abc", commit, commit)
    assert (
        not any("fast" in name for name in github.public()["v1.0+abc"])
        and "meta-1.0+abc-py3-none-any.whl" in github.public()["fast-v1.0+abc"]
    )
    for install in result["install"]:
        assert install["pip"] in github.published("v1.0+abc")["body"] and "/releases/expanded_assets/" in install["pip"]
        venv, env = libfoo.as_printed(install, install["targets"][0])
        assert libfoo.sh(f"{venv}/bin/foo-info; {env}/bin/foo-info") == "42\n42"
        assert (
            bool(list(venv.glob(f"{SITE}/foo-*fast*")))
            == bool(list(env.glob("conda-meta/foo-*fast*")))
            == (install["targets"] == ["gpu"])
        )
    gh = {
        "GH_HOST": "github.localhost",
        "HTTP_PROXY": github.web,
        "GH_TOKEN": TOKEN,
        "GH_CONFIG_DIR": libfoo.dir / "gh",
        "GH_NO_UPDATE_NOTIFIER": 1,
        "GH_TELEMETRY": 0,
    }
    assert "v1.0+abc\tLatest" in libfoo.sh(f"gh release list -R {REPO}", **gh)
    libfoo.sh(f"gh release download v1.0+abc -R {REPO} -D dist-gh && cd dist-gh && sha256sum --check SHA256SUMS", **gh)
    github.requests.clear()
    assert "already published" in libfoo.run("cut") and github.writes() == []
    libfoo.run("verify", f"{REPO}@v1.0+abc")


@pytest.mark.parametrize(
    "spoil, says",
    [
        (lambda p, g: p.env.update(GITHUB_TOKEN=""), "needs a token"),
        (lambda p, g: p.env.update(GITHUB_TOKEN="wrong-token"), "wrong or has expired"),
        (lambda p, g: g.permissions.update(push=False), "cannot write"),
        (lambda p, g: (g.permissions.update(push=False, pull=False), setattr(g, "may_write", False)), "cannot write"),
        (lambda p, g: g.tags.update({"v1.0": "a" * 40}), "points at aaaa"),
        (lambda p, g: g.tags.update({"v1.0": "tag" + "b" * 40}), "points at bbbb"),
        (lambda p, g: p.write("stage/include/foo.h", "changed"), "--allow-dirty"),
        (lambda p, g: (p.one(version="1!2.0", release=RELEASE), p.commit()), "would rename"),
        (lambda p, g: (p.one(release=LABELS), p.commit()), "lacks gpu"),
        (
            lambda p, g: (
                p.one(release=RELEASE + '\nrolling = true\ntag = "all"'),
                p.commit(),
                r := g.add_release("all"),
                [g.add_asset(r, f"a{n}", b"x") for n in range(997)],
            ),
            "no room",
        ),
    ],
)
def test_what_would_stop_a_publish_is_found_before_the_build(libfoo, github, spoil, says):
    libfoo.one(release=RELEASE)
    libfoo.commit()
    spoil(libfoo, github)
    said = libfoo.run("cut", "--target=linux-x86_64", status=1)
    assert (
        says in said
        and "wrong-token" not in said
        and not libfoo.dist.exists()
        and not any(release["draft"] for release in github.releases)
    )


def test_folders_of_several_jobs_become_one_release_only_if_they_agree(libfoo, github):
    libfoo.one(release=LABELS)
    libfoo.commit()
    for target in ("linux-x86_64", "gpu"):
        libfoo.run("build", "--target", target, "--out", f"dist-{target}")
    libfoo.commit()
    libfoo.run("build", "--target=gpu", "--out=dist-later")
    assert "disagree on the commit" in libfoo.run("publish", "dist-linux-x86_64", "dist-later", status=1)
    assert "lacks gpu" in libfoo.run("publish", "dist-linux-x86_64", status=1)
    libfoo.sh("echo >> dist-later/*.whl")
    assert "does not have the hash" in libfoo.run(
        "publish", "dist-later", status=1
    ) and "does not have the hash" in libfoo.run("verify", "dist-later", status=1)
    assert (
        "would publish fast-v1.0" in libfoo.run("publish", "dist-linux-x86_64", "dist-gpu", "--dry-run")
        and github.writes() == []
    )
    libfoo.run("publish", "dist-linux-x86_64", "--partial")
    libfoo.run("publish", "dist-gpu", "--partial")
    assert json.loads(github.public()["v1.0"]["manifest.json"])["targets"] == ["gpu", "linux-x86_64"]
    assert libfoo.json("verify", f"{REPO}@v1.0")["files"] == 4
    github.requests.clear()
    libfoo.run("publish", "dist-linux-x86_64", "dist-gpu")
    assert github.writes() == []
    github.published("conda/linux-64")["assets"].pop(0)
    assert "is missing" in libfoo.run("verify", f"{REPO}@v1.0", status=1)


@pytest.mark.parametrize("digests", [True, False])
def test_other_bytes_under_a_published_name_are_an_error(libfoo, github, digests):
    github.digests = digests
    libfoo.one(version="1.0rc1", release=RELEASE)
    libfoo.run("cut", "--no-test")
    before = github.state()
    assert github.latest is None and github.published("v1.0rc1")["prerelease"]
    libfoo.write("stage/include/foo.h", "other")
    assert "with other bytes" in libfoo.run("cut", "--no-test", status=1) and github.state() == before


def test_a_private_enterprise_repository_is_installed_from_as_printed(libfoo):
    with GitHub("/api/v3") as github:
        github.private = True
        libfoo.env.update(github.env)
        libfoo.one(release=RELEASE)
        install = libfoo.json("cut", "--no-test")["install"][0]
        assert TOKEN not in libfoo.out + libfoo.err
        for prefix in libfoo.as_printed(install):
            assert libfoo.sh(f"{prefix}/bin/foo-info") == "42"
        assert (
            "needs GITHUB_TOKEN" in libfoo.run("download", "foo", "--from", f"{REPO}@v1.0", status=1, GITHUB_TOKEN="")
            and github.violations == []
        )


def test_only_own_or_long_dead_leftovers_are_deleted(libfoo, github):
    drafts = [
        github.add_release("v1.0", draft=True, body=body, created_at=now(age))
        for body, age in (("<!-- l4trelease 00000000 -->", 0), ("by hand", 9), ("<!-- l4trelease 11111111 -->", 9))
    ]
    channel = github.add_release("conda/linux-64")
    for name, age, state in (
        ("live.conda.00000000.part", 0, "uploaded"),
        ("half.conda", 0, "starter"),
        ("dead.conda.11111111.part", 9, "uploaded"),
        ("dead.conda", 9, "starter"),
    ):
        github.add_asset(channel, name, b"x", created_at=now(age), state=state)
    libfoo.one(release=RELEASE)
    libfoo.run("cut", "--no-test")
    assert [draft in github.releases for draft in drafts] == [True, True, False]
    assert [asset["name"][:4] for asset in channel["assets"]] == ["live", "half", "foo-", "repo", "repo"]


@pytest.mark.parametrize(
    "quirk, value, says", [("immutable", True, "channel = false"), ("most_assets", 2, "release is full")]
)
def test_a_final_refusal_is_explained_and_not_retried(libfoo, github, quirk, value, says):
    setattr(github, quirk, value)
    libfoo.one(release=RELEASE)
    assert says in libfoo.run("cut", "--no-test", status=1) and "trying again" not in libfoo.err


def test_a_finished_release_of_300_wheels_is_confirmed_in_few_requests(project, github):
    project.recipe("\n".join(f'[package.p{number}]\nformats = "wheel"' for number in range(300)), release=RELEASE)
    project.commit()
    project.run("cut", "--no-test")
    for digests in (True, False):
        github.digests, github.requests = digests, []
        project.run("publish", "dist")
        assert len(github.public()["v1.0"]) == 302 and github.writes() == []
        assert len([path for _, path in github.requests if path.startswith("/repos")]) <= 15


def test_a_large_asset_is_streamed_and_one_too_large_is_refused(libfoo, github):
    libfoo.one('formats = "wheel"', release=RELEASE)
    manifest, github.keeps_bytes = libfoo.json("build"), False
    for size, status in ((2**31, 1), (1_500_000_000, 0)):
        with open(libfoo.file("*.whl"), "r+b") as wheel:
            wheel.truncate(size)
            manifest["files"][0] |= {"size": size, "sha256": hashlib.file_digest(wheel, "sha256").hexdigest()}
        libfoo.write("dist/manifest.json", json.dumps(manifest))
        said = libfoo.sh("/usr/bin/time -f %M -o kilobytes l4trelease publish dist", status=status)
        assert ("under 2 GiB" if status else "Published") in said
    print("peak kB:", (libfoo.dir / "kilobytes").read_text())
    assert int((libfoo.dir / "kilobytes").read_text()) < 100_000


def test_jobs_that_publish_at_once_all_end_up_indexed(github, tmp_path):
    jobs = [Project(tmp_path / f"job{number}") for number in range(4)]
    for number, job in enumerate(jobs):
        job.recipe("[package.foo]", f"1.{number}", RELEASE + '\nrolling = true\ntag = "all"')
        job.run("build")
    runs = [job.start("publish", "dist", **github.env) for job in jobs]
    assert [(run.communicate()[1], run.returncode)[1] for run in runs] == [0] * 4
    assert (
        len(json.loads(github.public()["conda/noarch"]["repodata.json"])["packages.conda"]) == 4
        and len(github.public()["conda/noarch"]) == 6
    )
    assert jobs[0].json("verify", f"{REPO}@all", **github.env)["files"] == 8


def test_prune_removes_whole_versions_and_spares_what_is_pinned(project, github):
    for version, more in (
        ("1.9", ""),
        ("1.10", ""),
        ("1.11", ""),
        ("1.12", '\n[package.user]\ndepends = { wheel = "old==1.9", conda = "old ==1.9" }'),
    ):
        name = "old" if version == "1.9" else "foo"
        project.recipe(
            f'[package.{name}]\n[package.steady]\nversion = "7"{more}',
            version,
            RELEASE + '\nrolling = true\ntag = "all"',
        )
        project.run("cut", "--no-test", "--out", f"dist{version}")
    github.requests.clear()
    assert project.json("prune", "--keep=1", "--dry-run")["removed"] == ["1.10", "1.11"] and github.writes() == []
    assert project.json("prune", "--keep=1")["pinned"] == ["1.9"]
    names = " ".join(name for assets in github.public().values() for name in assets)
    assert "1.10" not in names and "1.11" not in names and "steady-7" in names
    assert sorted(project.json("verify", f"{REPO}@all")["versions"]) == ["1.12", "1.9"]


def test_the_site_indexes_all_releases_and_keeps_markup_as_text(libfoo, github):
    for version in ("1.0", "2.0"):
        libfoo.one("summary = '<script>alert(1)</script> & <b>'", version=version, release=LABELS)
        libfoo.run("cut", "--no-test", "--site", "site")
    page = (libfoo.dir / "site/index.html").read_text()
    assert "&lt;script&gt;alert(1)" in page and "<script" not in page and "expanded_assets/fast-v2.0" in page
    assert "fast" not in (libfoo.dir / "site/simple/foo/index.html").read_text()
    with serving(libfoo.dir / "site") as url:
        libfoo.sh(
            f"uv venv -q && uv pip install -q --index-url {url}/fast/simple 'foo<2' && ls -d .venv/lib/*/site-packages/foo-1.0+fast.dist-info"
        )
