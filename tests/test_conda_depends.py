"""What a conda package depends on: markers, which conda lacks, and run exports."""

import pytest

from support import conda_info, make_wheel, requires


def depends(project, pattern="*.conda"):
    return conda_info(project.file(pattern))["depends"]


def repack(project, metadata, release=""):
    make_wheel(project.dir / "wheels", "foo", metadata=metadata)
    project.recipe('[package.foo]\nsource = "wheels/*.whl"', release=release)
    project.run("build", "--format=conda")


def test_a_package_for_many_pythons_brings_what_each_of_them_needs(project):
    repack(
        project,
        "Requires-Python: >=3.9\n"
        "Requires-Dist: tomli; python_version < '3.11'\n"
        "Requires-Dist: zipp; python_version < '3.9'\n"
        "Requires-Dist: six<1.16; python_version < '3.10'\n"
        "Requires-Dist: six>=1.16; python_version >= '3.10'",
    )

    assert depends(project) == ["tomli", "six <1.16|>=1.16", "python >=3.9"]
    project.conda("foo python=3.11", flags="-c conda-forge --dry-run")


def test_a_marker_on_the_platform_gives_each_target_its_own_package(project):
    targets = 'targets = ["linux-x86_64", "windows-x86_64"]'

    repack(project, "Requires-Dist: colorama; sys_platform == 'win32'", release=targets)

    by_subdir = {file["platform"]: file["depends"] for file in project.manifest()["files"]}
    assert by_subdir.keys() == {"linux-64", "win-64"}
    assert "colorama" in by_subdir["win-64"]
    assert "colorama" not in by_subdir["linux-64"]


def test_a_metapackages_markers_are_kept_in_its_wheel_and_decided_for_its_target(project):
    markers = ["intel; platform_machine == 'x86_64'", "patched; python_full_version >= '3.8.10'"]
    project.recipe(f"[package.foo]\ndepends = {markers}", release='targets = ["jetpack5"]')

    project.run("build")

    assert requires(project.file("*.whl")) == markers
    assert "patched" in depends(project)
    assert "intel" not in depends(project)


def test_a_package_for_any_target_refuses_a_marker_that_its_targets_disagree_on(project):
    project.recipe(
        """
        [package.foo]
        targets = "any"
        depends = "intel; platform_machine == 'x86_64'"
        """,
        release='targets = ["linux-x86_64", "jetpack6"]',
    )

    said = project.run("plan", status=2)

    assert "`intel` is needed on linux-x86_64 and not on jetpack6" in said


@pytest.mark.parametrize(
    ("when", "known"),
    [("arch == amd64", "x86_64"), ("os != Windows", "windows"), ("target == jetpak6", "jetpack6")],
)
def test_a_condition_with_an_unknown_value_is_refused_at_its_line(project, when, known):
    project.recipe(f'[package.foo]\ndepends = [{{ name = "bar", when = "{when}" }}]')

    said = project.run("plan", status=2)

    assert "l4trelease.toml:5" in said
    assert known in said.split("help:")[1]


def test_a_run_export_with_an_epoch_takes_its_own_package(libfoo):
    libfoo.one(version="1!2.0")
    libfoo.run("build", "--format=conda")

    (export,) = conda_info(libfoo.file("*.conda"), "run_exports.json")["weak"]

    assert export == "foo >=1!2.0,<1!3.0a0"
    assert (libfoo.conda(f"'{export}'") / "lib/libfoo.so.1").exists()


def test_run_exports_bring_dependencies_and_constraints(project, registry):
    registry.add("linked-1-0", run_exports={"weak_constrains": ["a <2"], "strong_constrains": ["b <2"]})
    registry.add("listed-1-0", run_exports=["listed >=1"])
    registry.add("run-1-0", run_exports={"weak": ["c"], "weak_constrains": ["d"], "strong_constrains": ["e <2"]})
    project.recipe(
        """
        [package.foo]
        build-depends = ["linked", "listed", { name = "run", host = true }]
        build.script = "echo x > $PREFIX/file"
        """,
        release=f'channels = ["{registry.folder.as_uri()}"]',
    )

    project.run("build", "--format=conda")

    index = conda_info(project.file("*.conda"))
    assert index["depends"] == ["listed >=1"]
    assert index["constrains"] == ["b <2", "a <2", "e <2"]
