"""Fetching, locking, and archives that must be refused."""

import gzip
import json
import random
import tarfile
import zipfile

import pytest

from support import Files, Project, apt_repository, in_wheel, make_deb, make_tar, serving, sha256, wheel_names

OFFLINE = {name: "http://127.0.0.1:1" for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")}


def test_a_download_retries_resumes_and_is_checked(project):
    archive, noise, asked = project.dir / "a.tgz", random.Random(1).randbytes(500_000), []
    make_tar(archive, ("share/noise", noise))

    class Poor(Files):
        def do_GET(self):
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
            asked.append(start)
            rest = archive.read_bytes()[start:]
            self.send_response(503 if len(asked) == 1 else 206 if start else 200)
            self.send_header("Content-Length", len(rest))
            self.end_headers()
            self.wfile.write(rest[:60_000])

    with serving(Poor) as url:
        project.recipe(f'[package.foo]\nsource = {{ url = "{url}/a.tgz", sha256 = "{sha256(archive)}" }}')
        project.run("build")
        assert asked == [0, *range(0, 500_000, 60_000)] and in_wheel(project.file("*.whl"), "noise") == noise
        project.run("build")
        assert len(asked) == 10
        project.recipe(f'[package.foo]\nsource = {{ url = "{url}/a.tgz", sha256 = "{"0" * 64}" }}')
        assert "a.tgz has the wrong hash" in project.run("build", status=1)


def test_git_brings_submodules_and_patches_and_the_version_follows_the_rev(project, tmp_path):
    inner, upstream = Project(tmp_path / "inner"), Project(tmp_path / "upstream")
    inner.write("inner.h", "inner")
    inner.commit()
    upstream.write("include/a.h", "one\ntwo\n")
    upstream.commit()
    upstream.sh("git -c protocol.file.allow=always submodule add -q ../inner include/sub")
    first = upstream.commit("2023-12-12T01:00:00Z")
    upstream.write("include/b.h")
    second = upstream.commit("2024-01-02T03:00:00Z")
    upstream.sh(f"git tag -a -m tag stable {first}")
    project.write("fix.patch", "--- a/include/a.h\n+++ b/include/a.h\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n")
    project.recipe(
        f'[package.foo]\nsource = {{ git = "{upstream.dir.as_uri()}", rev = "stable", patches = "fix.patch" }}',
        version="1.{{ date }}{{ hour }}+{{ commit }}",
    )
    project.run("lock")
    upstream.sh(f"git tag -f stable {second}")
    assert project.json("build", "--locked")["version"] == f"1.2023121201+{first[:7]}"
    assert (in_wheel(project.file("*.whl"), "a.h"), in_wheel(project.file("*.whl"), "sub/inner.h")) == (
        b"one\n2\n",
        b"inner",
    )
    assert project.json("build", "--rev", f"foo={second[:9]}")["version"] == f"1.2024010203+{second[:7]}"
    upstream.dir.rename(tmp_path / "gone")
    project.run("build", "--locked")
    project.write("fix.patch", "--- a/include/a.h\n+++ b/include/a.h\n@@ -1,2 +1,2 @@\n one\n-three\n+2\n")
    assert "fix.patch: the patch does not apply" in project.run("build", status=1)


def test_registries_serve_the_target_and_a_warm_lock_needs_no_network(project):
    sources = {"a": 'pypi = "markupsafe<3.1"', "b": 'conda = "libffi"', "c": 'apt = "libffi8", subdir = "usr"'}
    project.recipe(
        "\n".join(f"[package.{name}]\nsource = {{ {keys} }}" for name, keys in sources.items()),
        release='targets = "linux-aarch64"',
    )
    assert "l4trelease lock" in project.run("build", "--locked", status=1)
    project.run("lock")
    lock = (project.dir / "l4trelease.lock").read_text()
    assert "://" not in lock and "libffi8_" in lock and "_arm64.deb" in lock
    files = project.json("build", "--locked", **OFFLINE)["files"]
    assert len(files) == 6 and all("aarch64" in file["platform"] for file in files)
    project.run("build", "--locked", "--no-cache", "--out", "cold")
    assert project.packages("cold") == project.packages()
    project.write(
        "l4trelease.lock",
        lock.replace(json.loads(lock)["sources"]["apt libffi8 for linux-aarch64"]["files"][0]["sha256"], "0" * 64),
    )
    assert "no longer what the lock says" in project.run("build", status=1)
    project.sh("sed -i 's/<3.1/<3/' l4trelease.toml")
    assert "the lock does not have `pypi markupsafe<3 " in project.run("build", "--locked", status=1)


def test_a_named_apt_repository_is_read_in_debians_order(project):
    for number, (name, version, control) in enumerate(
        [
            ("a", "1.9", ""),
            ("a", "1.10", "Depends: b (<< 2), libc6\n"),
            ("a", "1.10~rc1", ""),
            ("b", "1", ""),
            ("b", "2", ""),
        ]
    ):
        project.write(f"d{number}/usr/share/{name}{name}", version)
        make_deb(
            project.dir / f"d{number}",
            project.dir / f"repo/pool/{number}.deb",
            name * 2,
            version,
            "arm64",
            control.replace("b (", "bb ("),
        )
    listing = apt_repository(project)
    with serving(project.dir / "repo") as url:
        project.recipe(
            f'[package.foo]\nsource = {{ apt = "aa", repository = "{url}", suite = "r36.4", with-depends = true }}',
            release='targets = "jetpack6"',
        )
        project.run("build")
        assert [in_wheel(project.file("*.whl"), name) for name in ("share/aa", "share/bb")] == [b"1.10", b"1"]
        listing.write_bytes(gzip.compress(b""))
        assert "Packages.gz has the wrong hash" in project.run("build", "--no-cache", status=1)


@pytest.mark.parametrize(
    "members, says",
    [
        ([("../out", b"x")], "../out leaves the archive"),
        ([("/tmp/out", b"x")], "/tmp/out leaves the archive"),
        ([("a", {"type": tarfile.SYMTYPE, "linkname": ".."}), ("a/out", b"x")], "a/out would be written through a"),
        ([("a", {"type": tarfile.SYMTYPE, "linkname": "../../out"})], "link a -> ../../out leaves"),
        ([("a", {"type": tarfile.LNKTYPE, "linkname": "../out"})], "hard link a"),
        ([("dev", {"type": tarfile.CHRTYPE})], "dev is a pipe, socket or device"),
        ([("huge", {"size": 10**12})], "at huge, it unpacks to more than its limit"),
        ([("a/" * 200 + "f", b"")], "128 folders"),
        ([("n" * 5_000_000, b"")], "limit of 1 MiB"),
    ],
)
def test_a_bad_tar_is_refused_by_name(project, members, says):
    with gzip.open(project.dir / "bad.tgz", "wb") as archive:
        for name, content in members:
            info = tarfile.TarInfo(name)
            for field, value in content.items() if isinstance(content, dict) else [("size", len(content))]:
                setattr(info, field, value)
            archive.write(info.tobuf() + (content.ljust(512, b"\0") if content and isinstance(content, bytes) else b""))
        archive.write(b"\0" * 1024)
    project.recipe('[package.foo]\nsource = "bad.tgz"')
    assert says in project.run("build", status=1) and not list(project.dir.parent.rglob("out"))


def test_a_bad_zip_is_refused_by_name(project):
    project.recipe('[package.foo]\nsource = "bad.zip"')
    with zipfile.ZipFile(project.dir / "bad.zip", "w") as archive:
        archive.writestr("..\\out", "x")
    assert "../out leaves the archive" in project.run("build", status=1)
    for size, says in ((10, "liar is damaged"), (10**11, "at liar, it unpacks to more")):
        with zipfile.ZipFile(project.dir / "bad.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("liar", b"\0" * 10**6)
            archive.infolist()[0].file_size = size
        assert says in project.run("build", status=1)
    project.write("bad.zip", (project.dir / "bad.zip").read_bytes()[:100])
    assert "bad.zip" in project.run("build", status=1)


def test_installers_nest_one_level_and_no_more(project):
    project.write("d0/usr/share/inner", "x")
    for level in range(3):
        make_deb(project.dir / f"d{level}", project.dir / f"d{level + 1}/var/cuda-repo-local/a.deb", "aa")
    project.recipe('[package.foo]\nsource = "d2/var/cuda-repo-local/a.deb"')
    project.run("build")
    assert "foo/usr/share/inner" in wheel_names(project.file("*.whl"))
    project.recipe('[package.foo]\nsource = "d3/var/cuda-repo-local/a.deb"')
    assert "nests archives past the limit" in project.run("build", status=1)


def test_more_indexes_and_channels_supply_dependencies_and_logins_stay_hidden(project):
    project.recipe("[package.elsewhere-only]")
    project.run("build", "--out=other")
    more = 'indexes = "other/simple"\nchannels = "other/channel"'
    project.recipe('[package.foo]\ndepends = "elsewhere-only"', release=more)
    assert {file["test"]["status"] for file in project.json("cut")["files"]} == {"passed"}
    project.recipe('[package.foo]\nsource = { git = "http://me:hunter2@127.0.0.1:1/a.git" }')
    assert "hunter2" not in project.run("plan", "--json") + project.run("build", status=1)
