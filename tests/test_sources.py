"""Fetching, locking, and archives that must be refused."""

import gzip
import json
import random
import tarfile
import zipfile

import pytest

from support import (
    Files,
    Project,
    apt_repository,
    in_wheel,
    make_deb,
    make_tar,
    serving,
    sha256,
    statuses,
    tar_hard_link,
    tar_header,
    tar_symlink,
    wheel_names,
)

# Every request goes to a closed port.
OFFLINE = dict.fromkeys(["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"], "http://127.0.0.1:1")

PATCH = """\
--- a/include/a.h
+++ b/include/a.h
@@ -1,2 +1,2 @@
 one
-two
+2
"""


def pack_only(project, source, **more):
    """Writes a recipe with one package. `source` is TOML."""
    project.recipe(f"[package.foo]\nsource = {source}", **more)


def test_a_download_retries_resumes_and_is_checked(project):
    noise = random.Random(1).randbytes(500_000)
    archive = project.dir / "a.tgz"
    make_tar(archive, ("share/noise", noise))
    offsets = []

    class PoorServer(Files):
        """Fails the first request, and hangs up after 60 kB of each other."""

        def do_GET(self):
            offset = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").removesuffix("-"))
            offsets.append(offset)
            rest = archive.read_bytes()[offset:]

            if len(offsets) == 1:
                self.send_response(503)
            else:
                self.send_response(206 if offset else 200)
            self.send_header("Content-Length", len(rest))
            self.end_headers()
            self.wfile.write(rest[:60_000])

    with serving(PoorServer) as url:
        pack_only(project, f'{{ url = "{url}/a.tgz", sha256 = "{sha256(archive)}" }}')

        project.run("build")

        assert offsets == [0, *range(0, 500_000, 60_000)]
        assert in_wheel(project.file("*.whl"), "noise") == noise

        # The second build asks for nothing.
        project.run("build")
        assert len(offsets) == 10

        pack_only(project, f'{{ url = "{url}/a.tgz", sha256 = "{"0" * 64}" }}')
        assert "a.tgz has the wrong hash" in project.run("build", status=1)


def test_git_brings_submodules_and_patches_and_the_version_follows_the_rev(project, tmp_path):
    inner = Project(tmp_path / "inner")
    inner.write("inner.h", "inner")
    inner.commit()

    upstream = Project(tmp_path / "upstream")
    upstream.write("include/a.h", "one\ntwo\n")
    upstream.commit()
    upstream.sh("git -c protocol.file.allow=always submodule add -q ../inner include/sub")
    first = upstream.commit("2023-12-12T01:00:00Z")
    upstream.write("include/b.h")
    second = upstream.commit("2024-01-02T03:00:00Z")
    upstream.sh(f"git tag -a -m tag stable {first}")

    project.write("fix.patch", PATCH)
    source = f'{{ git = "{upstream.dir.as_uri()}", rev = "stable", patches = "fix.patch" }}'
    pack_only(project, source, version="1.{{ date }}{{ hour }}+{{ commit }}")

    # The lock holds the commit, although the tag moves on.
    project.run("lock")
    upstream.sh(f"git tag -f stable {second}")
    result = project.json("build", "--locked")

    wheel = project.file("*.whl")
    assert result["version"] == f"1.2023121201+{first[:7]}"
    assert in_wheel(wheel, "a.h") == b"one\n2\n"
    assert in_wheel(wheel, "sub/inner.h") == b"inner"

    result = project.json("build", "--rev", f"foo={second[:9]}")
    assert result["version"] == f"1.2024010203+{second[:7]}"

    # The cache outlives the repository.
    upstream.dir.rename(tmp_path / "gone")
    project.run("build", "--locked")

    project.write("fix.patch", PATCH.replace("-two", "-three"))
    assert "fix.patch: the patch does not apply" in project.run("build", status=1)


def test_registries_serve_the_target_and_a_warm_lock_needs_no_network(project):
    packages = """
        [package.a]
        source = { pypi = "markupsafe<3.1" }

        [package.b]
        source = { conda = "libffi" }

        [package.c]
        source = { apt = "libffi8", subdir = "usr" }
    """
    project.recipe(packages, release='targets = "linux-aarch64"')
    assert "l4trelease lock" in project.run("build", "--locked", status=1)

    project.run("lock")

    # The lock names files, and no mirror.
    lock = project.read("l4trelease.lock")
    assert "://" not in lock
    assert "libffi8_" in lock
    assert "_arm64.deb" in lock

    files = project.json("build", "--locked", **OFFLINE)["files"]
    assert len(files) == 6
    assert all("aarch64" in file["platform"] for file in files)

    project.run("build", "--locked", "--no-cache", "--out", "cold")
    assert project.packages("cold") == project.packages()

    # The registry's file differs from the locked one.
    deb = json.loads(lock)["sources"]["apt libffi8 for linux-aarch64"]["files"][0]
    project.write("l4trelease.lock", lock.replace(deb["sha256"], "0" * 64))
    assert "no longer what the lock says" in project.run("build", status=1)

    # The recipe asks for something that is not locked.
    project.sh("sed -i 's/<3.1/<3/' l4trelease.toml")
    assert "the lock does not have `pypi markupsafe<3 " in project.run("build", "--locked", status=1)


def test_a_named_apt_repository_is_read_in_debians_order(project):
    debs = [
        ("aa", "1.9", ""),
        ("aa", "1.10", "Depends: bb (<< 2), libc6\n"),
        ("aa", "1.10~rc1", ""),
        ("bb", "1", ""),
        ("bb", "2", ""),
    ]
    for number, (name, version, control) in enumerate(debs):
        tree = project.dir / f"tree{number}"
        project.write(tree / "usr/share" / name, version)
        make_deb(tree, project.dir / f"repo/pool/{number}.deb", name, version, "arm64", control)
    listing = apt_repository(project)

    with serving(project.dir / "repo") as url:
        source = f'{{ apt = "aa", repository = "{url}", suite = "r36.4", with-depends = true }}'
        pack_only(project, source, release='targets = "jetpack6"')

        project.run("build")

        wheel = project.file("*.whl")
        assert in_wheel(wheel, "share/aa") == b"1.10"
        assert in_wheel(wheel, "share/bb") == b"1"

        listing.write_bytes(gzip.compress(b""))
        assert "Packages.gz has the wrong hash" in project.run("build", "--no-cache", status=1)


def write_unchecked_tar(path, members):
    """Like `make_tar`, but a header may state a size with no data after it."""
    with gzip.open(path, "wb") as archive:
        for name, content in members:
            archive.write(tar_header(name, content).tobuf())
            if isinstance(content, bytes) and content:
                archive.write(content.ljust(tarfile.BLOCKSIZE, b"\0"))

        archive.write(bytes(2 * tarfile.BLOCKSIZE))


@pytest.mark.parametrize(
    "members, message",
    [
        ([("../out", b"x")], "../out leaves the archive"),
        ([("/tmp/out", b"x")], "/tmp/out leaves the archive"),
        ([tar_symlink("a", ".."), ("a/out", b"x")], "a/out would be written through a"),
        ([tar_symlink("a", "../../out")], "link a -> ../../out leaves"),
        ([tar_hard_link("a", "../out")], "hard link a"),
        ([("dev", {"type": tarfile.CHRTYPE})], "dev is a pipe, socket or device"),
        ([("huge", {"size": 10**12})], "at huge, it unpacks to more than its limit"),
        ([("a/" * 200 + "f", b"")], "128 folders"),
        ([("n" * 5_000_000, b"")], "limit of 1 MiB"),
    ],
)
def test_a_bad_tar_is_refused_by_name(project, members, message):
    write_unchecked_tar(project.dir / "bad.tgz", members)
    pack_only(project, '"bad.tgz"')

    output = project.run("build", status=1)

    assert message in output
    assert not list(project.dir.parent.rglob("out"))


def write_zip_that_lies(path, stated_size):
    """Its one member has a million bytes."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("liar", bytes(10**6))
        archive.infolist()[0].file_size = stated_size


def test_a_zip_member_cannot_leave_by_a_backslash(project):
    with zipfile.ZipFile(project.dir / "bad.zip", "w") as archive:
        archive.writestr("..\\out", "x")
    pack_only(project, '"bad.zip"')

    assert "../out leaves the archive" in project.run("build", status=1)


@pytest.mark.parametrize("stated_size, message", [(10, "liar is damaged"), (10**11, "at liar, it unpacks to more")])
def test_a_zip_member_with_a_false_size_is_refused_by_name(project, stated_size, message):
    write_zip_that_lies(project.dir / "bad.zip", stated_size)
    pack_only(project, '"bad.zip"')

    assert message in project.run("build", status=1)


def test_a_zip_that_is_cut_short_is_refused_by_name(project):
    archive = project.dir / "bad.zip"
    write_zip_that_lies(archive, 10**11)
    archive.write_bytes(archive.read_bytes()[:100])
    pack_only(project, '"bad.zip"')

    assert "bad.zip" in project.run("build", status=1)


def test_installers_nest_one_level_and_no_more(project):
    # Each folder holds the one before, as a Debian package.
    project.write("d0/usr/share/inner", "x")
    for level in range(3):
        make_deb(project.dir / f"d{level}", project.dir / f"d{level + 1}/var/cuda-repo-local/a.deb", "aa")

    pack_only(project, '"d2/var/cuda-repo-local/a.deb"')
    project.run("build")
    assert "foo/usr/share/inner" in wheel_names(project.file("*.whl"))

    pack_only(project, '"d3/var/cuda-repo-local/a.deb"')
    assert "nests archives past the limit" in project.run("build", status=1)


def test_more_indexes_and_channels_supply_dependencies(project):
    project.recipe("[package.elsewhere-only]")
    project.run("build", "--out=other")
    project.recipe("""
        indexes = "other/simple"
        channels = "other/channel"

        [package.foo]
        depends = "elsewhere-only"
    """)

    assert statuses(project.json("cut")) == {"passed"}


def test_the_login_of_a_git_source_stays_hidden(project):
    pack_only(project, '{ git = "http://me:hunter2@127.0.0.1:1/a.git" }')

    assert "hunter2" not in project.run("plan", "--json")
    assert "hunter2" not in project.run("build", status=1)
