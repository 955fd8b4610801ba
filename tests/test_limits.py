"""A small archive cannot take the disk or the memory."""

import gzip
import io
import random
import tarfile
import zipfile

import pytest

from support import make_deb, make_tar

LARGE = ("share/large", bytes(32 << 20))
hard = lambda name, target: (name, {"type": tarfile.LNKTYPE, "linkname": target})
soft = lambda name, target: (name, {"type": tarfile.SYMTYPE, "linkname": target})


def doubling(levels, first):
    """Each folder has two links to the one before."""
    return [first, *(soft(f"d{n + 1}/{name}", f"../d{n}") for n in range(levels) for name in "ab")]


@pytest.mark.parametrize(
    "members",
    [
        [LARGE, *(hard(f"share/{n}", "share/large") for n in range(300))],
        [LARGE, *(soft(f"share/{n}", "large") for n in range(300))],
        doubling(9, ("d0/large", LARGE[1])),
        doubling(40, soft("d0/nowhere", "gone")),
    ],
    ids=["hard links", "symlinks", "links to folders", "links to nothing"],
)
def test_links_count_as_what_they_expand_to(project, members):
    make_tar(project.dir / "a.tar.gz", *members)
    project.recipe('[package.foo]\nsource = "a.tar.gz"')

    for command in ("build", "inspect a.tar.gz"):
        assert "limit" in project.sh(f"ulimit -v 1000000; l4trelease {command} -j1", status=1)


def test_the_packages_in_an_installer_share_its_limit(project):
    for number in range(3):
        project.write(f"inner{number}/usr/{number}/large", LARGE[1])
        for name in range(100):
            project.link(f"inner{number}/usr/{number}/{name}", "large")
        make_deb(project.dir / f"inner{number}", project.dir / f"outer/var/repo/{number}.deb", "inner")
    make_deb(project.dir / "outer", project.dir / "installer.deb", "outer")
    project.recipe('[package.foo]\nsource = "installer.deb"')

    assert "more than its limit" in project.run("build", status=1)


def long_names(path):
    with gzip.open(path, "wb", 1) as out:
        for number in range(50_000):
            out.write(tarfile.TarInfo(f"{'n' * 4000}/{number}").tobuf(tarfile.GNU_FORMAT))


def long_targets(path):
    target = soft("first", "t" * 4000)
    make_tar(path, target, *(hard(str(number), "first") for number in range(20_000)))


def zip_links(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(20_000):
            link = zipfile.ZipInfo(str(number))
            link.external_attr = 0o120777 << 16
            archive.writestr(link, "t" * 4000, zipfile.ZIP_DEFLATED)


@pytest.mark.parametrize("make", [long_names, long_targets, zip_links])
def test_names_are_held_to_a_cap_on_memory(project, make):
    make(project.dir / "archive")
    project.recipe('[package.foo]\nsource = "archive"')

    assert "cap on this process's memory" in project.sh("ulimit -v 700000; l4trelease build -j1", status=1)


def test_an_index_is_held_to_a_cap_on_memory(project):
    packed = io.BytesIO()
    with gzip.open(packed, "wb", 1) as out:
        out.write(b" " * (200 << 20))
    project.write("channel/noarch/repodata.json", packed.getvalue())

    assert "limit" in project.sh("ulimit -v 700000; l4trelease download a --from=channel --format=conda -j1", status=1)


def test_an_ordinary_package_is_made_under_that_cap(project):
    make_tar(
        project.dir / "a.tar.gz", ("share/noise", random.Random(1).randbytes(5_000_000)), soft("share/link", "noise")
    )
    project.recipe('[package.foo]\nsource = "a.tar.gz"')

    assert "foo-1.0" in project.sh("ulimit -v 700000; l4trelease build -j1")
