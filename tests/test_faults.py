"""A publish is failed or killed at every request in turn, and then run again."""

import copy
import hashlib
import json
import random
import re

import pytest
from backports import zstd

from stand_in import FAULTS, REPO


def check_indexes(github):
    """Whatever an index names can be downloaded, with the hash that it gives."""
    public = github.public()
    has = lambda tag, name, sha256: hashlib.sha256(public.get(tag, {}).get(name, b"")).hexdigest() == sha256
    for tag, assets in public.items():
        for name, data in assets.items():
            if name in ("repodata.json", "repodata.json.zst"):
                records = json.loads(zstd.decompress(data) if name.endswith("zst") else data)["packages.conda"]
                assert all(has(tag, file, record["sha256"]) for file, record in records.items())
            elif re.fullmatch(r"manifest.*\.json", name):
                assert all(
                    has(f"{file['label']}-{tag}" if file["label"] else tag, file["file"], file["sha256"])
                    for file in json.loads(data)["files"]
                )
            elif name.startswith("SHA256SUMS") and not name.endswith(".part"):
                assert all(has(tag, *line.split("  ")[::-1]) for line in data.decode().splitlines())


def at_every_request(project, github, arguments, check):
    start = copy.deepcopy((github.releases, github.tags))

    def attempt(fault=lambda *_: None, way=None):
        github.requests, github.fault = [], fault
        running[:] = [project.start(*arguments, L4TRELEASE_TIMEOUT="1" if way == "stall" else "60")]
        return running[0].communicate()[1], running[0].returncode

    def reset():
        (github.releases, github.tags), github.latest = copy.deepcopy(start), None

    running, chance = [], random.Random(87)
    assert attempt()[1] == 0
    count, finished = len(github.requests), copy.deepcopy(github.state())
    github.watch = lambda: check(finished)
    for number in range(1, count + 1):
        passing = chance.choice(FAULTS)
        ways = {
            passing: lambda n, *_, number=number, passing=passing: passing if n == number else None,
            "kill": lambda n, *_, number=number: (
                (lambda: (running[0].kill(), running[0].wait())) if n == number else None
            ),
            "outage": lambda n, *_, number=number: "500" if n >= number else None,
        }
        for way, fault in ways.items():
            reset()
            said, status = attempt(fault, way)
            assert (status == 0) == (way == passing) or number > len(github.requests), (number, way, said)
            if status:
                said, status = attempt()
            assert (status, github.violations) == (0, []) and github.state() == finished, (number, way, said)
    return count


def build(project, version, release="", out="dist"):
    project.write("stage/include/foo.h", version)
    targets = 'targets = ["linux-x86_64", "gpu"]\n[target.gpu]\nbase = "linux-x86_64"\nlabel = "fast"'
    project.one(
        '[package.foo.target.gpu]\nformats = "wheel"',
        version=version,
        release=f'repository = "{REPO}"\n{release}\n{targets}',
    )
    project.commit()
    project.run("build", "--out", out)


@pytest.mark.parametrize("digests", [True, False])
def test_no_partial_release_is_ever_public(project, github, digests):
    github.digests = digests
    build(project, "1.0", "" if digests else "channel = false")

    def whole_or_absent(finished):
        check_indexes(github)
        if github.public():
            versions = lambda state: [(tag, assets) for tag, *_, assets in state[0] if "v1.0" in tag]
            assert versions(github.state()) == versions(finished)

    assert at_every_request(project, github, ["publish", "dist"], whole_or_absent) > 15


@pytest.mark.parametrize("arguments", [["publish", "dist2"], ["prune", "--keep=1"]], ids=["publish", "prune"])
def test_an_index_of_a_rolling_tag_never_names_a_missing_file(project, github, arguments):
    for version in "12":
        build(project, version, 'rolling = true\ntag = "all"', f"dist{version}")
    for folder in ["dist1"] + ["dist2"] * (arguments[0] == "prune"):
        project.run("publish", folder)

    def never_broken(_):
        check_indexes(github)
        assert {"repodata.json", "repodata.json.zst"} & set(github.public()["conda/noarch"])

    assert at_every_request(project, github, arguments, never_broken) > 15


def test_a_failed_replacement_puts_the_published_index_back(project, github):
    for version in "12":
        build(project, version, out=f"dist{version}")
    project.run("publish", "dist1")
    before = github.public()["conda/noarch"]["repodata.json"]
    new = lambda: [
        f"/{asset['id']}?"
        for asset in github.published("conda/noarch")["assets"]
        if asset["name"].startswith("repodata") and asset["name"].endswith(".part")
    ]
    github.fault = lambda _, method, path: "500" if method == "PATCH" and path.endswith(tuple(new())) else None
    project.run("publish", "dist2", status=1)
    assert github.public()["conda/noarch"]["repodata.json"] == before


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_of_an_upload_is_survived_and_retries_are_bounded(project, github, fault):
    build(project, "1.0", "channel = false")
    hits = []
    github.fault = lambda _, method, path: (
        hits.append(path) or fault if method == "POST" and "name=manifest" in path and len(hits) < 2 else None
    )
    project.run("publish", "dist", L4TRELEASE_TIMEOUT="1")
    assert hits and project.json("verify", f"{REPO}@v1.0")["files"] == 3
    github.releases.clear()
    github.fault = lambda _, method, path: fault if method == "POST" and "name=manifest" in path else None
    if not fault.endswith("after") and fault not in ("stall", "secondary"):
        project.run("publish", "dist", status=1)
        assert github.public() == {}
