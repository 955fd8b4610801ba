"""Debian packages come with any hash that apt accepts, and none is left out without a word."""

import pytest

from support import apt_source, flat_repository, make_deb, wheel_names

STRONG_HASHES = [("SHA256",), ("SHA512",), ("MD5sum", "SHA256", "SHA512")]

FROM_A_NAMED_REPOSITORY = """
    [package.foo]
    source = { apt = "aa", repository = "repo" }
"""


def add_deb(project, name, control="", version="1.0"):
    """Puts a package in `repo`. It holds one file, named after it."""
    project.write(f"trees/{name}/usr/share/{name}")
    make_deb(project.dir / f"trees/{name}", project.dir / f"repo/{name}.deb", name, version, "all", control)


def debs_in_the_wheel(project):
    return [name.split("/")[-1] for name in wheel_names(project.file("*.whl")) if "/share/" in name]


@pytest.mark.parametrize("hashes", STRONG_HASHES)
@pytest.mark.parametrize("scheme", ["copy", "file"])
def test_the_users_apt_serves_every_package_whatever_its_hash(project, hashes, scheme):
    add_deb(project, "aa", version="1:2.0+b1~rc")
    add_deb(project, "bb", "Provides: virtual\n")
    apt_settings = apt_source(project, {"repo": f"{scheme}:{project.dir}/repo"}, hashes)
    project.recipe("""
        [package.foo]
        source = { apt = ["aa", "bb"] }
    """)

    project.run("build", **apt_settings)

    assert debs_in_the_wheel(project) == ["aa", "bb"]

    # A virtual package has no file to fetch.
    project.recipe("""
        [package.foo]
        source = { apt = ["aa", "virtual"] }
    """)
    assert "virtual" in project.run("build", status=1, **apt_settings)


@pytest.mark.parametrize("hashes", STRONG_HASHES)
def test_a_named_repository_is_checked_by_any_strong_hash(project, hashes):
    add_deb(project, "aa")
    flat_repository(project.dir / "repo", hashes)
    project.recipe(FROM_A_NAMED_REPOSITORY)
    project.run("build")

    # The file changes, and its index does not.
    add_deb(project, "aa", version="1.1")

    assert "aa.deb has the wrong hash" in project.run("build", status=1)


def test_a_named_repository_with_only_weak_hashes_is_refused_with_the_reason(project):
    add_deb(project, "aa")
    flat_repository(project.dir / "repo", ["MD5sum"])
    project.recipe(FROM_A_NAMED_REPOSITORY)

    assert "no SHA-256 or SHA-512" in project.run("build", status=1)


def test_an_apt_source_with_only_weak_hashes_is_refused_with_the_reason(project):
    add_deb(project, "aa")
    apt_settings = apt_source(project, {"repo": f"copy:{project.dir}/repo"}, ["MD5sum"])
    project.recipe("""
        [package.foo]
        source = { apt = "aa" }
    """)

    assert "[weak]" in project.run("build", status=1, **apt_settings)


def test_with_depends_follows_every_relation_and_names_what_it_leaves_out(project):
    add_deb(project, "aa", "Pre-Depends: bb\nDepends: virtual, libc6 (>= 2.17), dd (>= 2)\n")
    add_deb(project, "bb")
    add_deb(project, "cc", "Provides: virtual\n")
    add_deb(project, "dd")
    flat_repository(project.dir / "repo")
    project.recipe("""
        [package.foo]
        source = { apt = "aa", repository = "repo", with-depends = true }
    """)

    output = project.run("build")

    assert debs_in_the_wheel(project) == ["aa", "bb", "cc"]
    assert "libc6" in output
    assert "aa needs dd (>= 2)" in output
