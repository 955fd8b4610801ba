"""A small archive cannot take the disk or the memory."""

import gzip
import random
import tarfile
import zipfile

import pytest

from support import make_deb, make_tar, tar_hard_link, tar_symlink

LARGE = bytes(32 << 20)


def pack_only(project, source):
    project.recipe(f"""
        [package.foo]
        source = "{source}"
    """)


def run_with_little_memory(project, command, kilobytes=700_000, status=0):
    return project.sh(f"ulimit -v {kilobytes}; l4trelease {command} -j1", status=status)


def doubling_folders(levels):
    """Each folder has two links to the one before, down to `d0`."""
    return [tar_symlink(f"d{level + 1}/{name}", f"../d{level}") for level in range(levels) for name in "ab"]


@pytest.mark.parametrize(
    "first, links",
    [
        (("share/large", LARGE), [tar_hard_link(f"share/{number}", "share/large") for number in range(300)]),
        (("share/large", LARGE), [tar_symlink(f"share/{number}", "large") for number in range(300)]),
        (("d0/large", LARGE), doubling_folders(9)),
        (tar_symlink("d0/nowhere", "gone"), doubling_folders(40)),
    ],
    ids=["hard links", "symlinks", "links to folders", "links to nothing"],
)
def test_links_count_as_what_they_expand_to(project, first, links):
    make_tar(project.dir / "a.tar.gz", first, *links)
    pack_only(project, "a.tar.gz")

    for command in ("build", "inspect a.tar.gz"):
        assert "limit" in run_with_little_memory(project, command, kilobytes=1_000_000, status=1)


def test_the_packages_in_an_installer_share_its_limit(project):
    for number in range(3):
        project.write(f"inner{number}/usr/{number}/large", LARGE)
        for name in range(100):
            project.link(f"inner{number}/usr/{number}/{name}", "large")
        make_deb(project.dir / f"inner{number}", project.dir / f"outer/var/repo/{number}.deb", "inner")

    make_deb(project.dir / "outer", project.dir / "installer.deb", "outer")
    pack_only(project, "installer.deb")

    assert "more than its limit" in project.run("build", status=1)


def tar_of_long_names(path):
    with gzip.open(path, "wb", compresslevel=1) as archive:
        for number in range(50_000):
            header = tarfile.TarInfo(f"{'n' * 4000}/{number}")
            archive.write(header.tobuf(tarfile.GNU_FORMAT))


def tar_of_long_link_targets(path):
    copies = [tar_hard_link(str(number), "first") for number in range(20_000)]
    make_tar(path, tar_symlink("first", "t" * 4000), *copies)


def zip_of_long_link_targets(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(20_000):
            link = zipfile.ZipInfo(str(number))
            link.external_attr = 0o120777 << 16
            archive.writestr(link, "t" * 4000, zipfile.ZIP_DEFLATED)


@pytest.mark.parametrize("make_archive", [tar_of_long_names, tar_of_long_link_targets, zip_of_long_link_targets])
def test_names_are_held_to_a_cap_on_memory(project, make_archive):
    make_archive(project.dir / "archive")
    pack_only(project, "archive")

    assert "cap on this process's memory" in run_with_little_memory(project, "build", status=1)


def test_an_index_is_held_to_a_cap_on_memory(project):
    project.write("channel/noarch/repodata.json", gzip.compress(b" " * (200 << 20), compresslevel=1))

    assert "limit" in run_with_little_memory(project, "download a --from=channel --format=conda", status=1)


def test_an_ordinary_package_is_made_under_that_cap(project):
    noise = random.Random(1).randbytes(5_000_000)
    make_tar(project.dir / "a.tar.gz", ("share/noise", noise), tar_symlink("share/link", "noise"))
    pack_only(project, "a.tar.gz")

    assert "foo-1.0" in run_with_little_memory(project, "build")
