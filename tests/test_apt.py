"""Debian packages come with any hash that apt accepts, and none is left out without a word."""

import pytest

from support import apt_source, flat_repository, make_deb, wheel_names

STRONG = [("SHA256",), ("SHA512",), ("MD5sum", "SHA256", "SHA512")]


def add(project, name, control="", version="1.0"):
    project.write(f"trees/{name}/usr/share/{name}")
    make_deb(project.dir / f"trees/{name}", project.dir / f"repo/{name}.deb", name, version, "all", control)


def packed(project):
    return [name.split("/")[-1] for name in wheel_names(project.file("*.whl")) if "/share/" in name]


@pytest.mark.parametrize("hashes", STRONG)
@pytest.mark.parametrize("scheme", ["copy", "file"])
def test_the_users_apt_serves_every_package_whatever_its_hash(project, hashes, scheme):
    add(project, "aa", version="1:2.0+b1~rc")
    add(project, "bb", "Provides: virtual\n")
    settings = apt_source(project, {"repo": f"{scheme}:{project.dir}/repo"}, hashes)
    project.recipe('[package.foo]\nsource = { apt = ["aa", "bb"] }')

    project.run("build", **settings)
    assert packed(project) == ["aa", "bb"]

    project.recipe('[package.foo]\nsource = { apt = ["aa", "virtual"] }')
    assert "virtual" in project.run("build", status=1, **settings)


@pytest.mark.parametrize("hashes", STRONG)
def test_a_named_repository_is_checked_by_any_strong_hash(project, hashes):
    add(project, "aa")
    flat_repository(project.dir / "repo", hashes)
    project.recipe('[package.foo]\nsource = { apt = "aa", repository = "repo" }')
    project.run("build")

    add(project, "aa", version="1.1")
    assert "aa.deb has the wrong hash" in project.run("build", status=1)


def test_a_repository_with_only_weak_hashes_is_refused_with_the_reason(project):
    add(project, "aa")
    flat_repository(project.dir / "repo", ["MD5sum"])
    project.recipe('[package.foo]\nsource = { apt = "aa", repository = "repo" }')

    assert "no SHA-256 or SHA-512" in project.run("build", status=1)

    settings = apt_source(project, {"repo": f"copy:{project.dir}/repo"}, ["MD5sum"])
    project.recipe('[package.foo]\nsource = { apt = "aa" }')
    assert "[weak]" in project.run("build", status=1, **settings)


def test_with_depends_follows_every_relation_and_names_what_it_leaves_out(project):
    add(project, "aa", "Pre-Depends: bb\nDepends: virtual, libc6 (>= 2.17), dd (>= 2)\n")
    add(project, "bb")
    add(project, "cc", "Provides: virtual\n")
    add(project, "dd")
    flat_repository(project.dir / "repo")
    project.recipe('[package.foo]\nsource = { apt = "aa", repository = "repo", with-depends = true }')

    said = project.run("build")
    assert packed(project) == ["aa", "bb", "cc"] and "libc6" in said and "aa needs dd (>= 2)" in said
