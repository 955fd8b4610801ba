"""Solving is for the target and not for this machine, whether we solve or the user's conda does."""

import json
import sys

import pytest

from support import ARM, Channel, make_wheel, serving, statuses, wheel_names

MACHINE_WORDS = ["log_history", "solver_problems", "libmamba", "--prefix", "-m pip"]


@pytest.fixture
def catalog(project):
    """The channel for `--from=catalog`."""
    return Channel(project.dir / "catalog")


def files(project, *arguments, **env):
    downloaded = project.json("download", *arguments, **env)["files"]
    return [file["file"].removesuffix(".tar.bz2").removesuffix("-py3-none-any.whl") for file in downloaded]


@pytest.fixture(params=["by_us", "by_conda"])
def solver(request, project, registry):
    """One channel, and a way to download from it: as a catalog, or through the user's conda."""
    source = ["--from=registry"] if request.param == "by_us" else []
    return registry, lambda *arguments, **env: set(files(project, *arguments, "--format=conda", *source, **env))


def test_a_build_is_for_the_python_that_was_asked_for(solver):
    channel, download = solver
    for version in ("3.13.1", "3.13.5", "3.14.0"):
        channel.add(f"python-{version}-0")
    for abi in ("cp313", "cp313t"):
        channel.add(f"python_abi-3.13-8_{abi}")
    channel.add("app-1-gil", ["python 3.13.*", "python_abi 3.13.* *_cp313"])
    channel.add("app-2-gil", ["python >=3.13.2,<3.14", "python_abi 3.13.* *_cp313"])
    channel.add("app-3-free", ["python 3.13.*", "python_abi 3.13.* *_cp313t"])
    channel.add("app-4-newer", ["python 3.14.*"])

    assert download("app", "--python=3.13") == {"app-2-gil", "python-3.13.5-0", "python_abi-3.13-8_cp313"}
    assert download("app", "--python=3.13.1") == {"app-1-gil", "python-3.13.1-0", "python_abi-3.13-8_cp313"}

    # mamba adds pip wherever a spec names Python.
    channel.add("pip-1-0")
    assert download("app", "python=3.14", "--target=jetpack6") - {"pip-1-0"} == {"app-4-newer", "python-3.14.0-0"}


def add_cuda_builds(channel):
    channel.add("arm-variant-1-sbsa")
    channel.add("arm-variant-1-tegra", track_features="tegra")
    for cuda in ("12.2", "13.0", "13.2"):
        channel.add(f"cuda-version-{cuda}-0")
        for age, variant in enumerate(["sbsa", "tegra"]):
            depends = [f"cuda-version {cuda}.*", f"arm-variant * {variant}"]
            channel.add(f"fft-{cuda}-{variant}", depends, timestamp=1000 + age)


def test_a_build_is_for_the_targets_cuda_and_arm_variant(solver):
    channel, download = solver
    add_cuda_builds(channel)
    channel.add("app-1-0", ["fft"])

    assert "fft-12.2-tegra" in download("app", "--target=jetpack6.0")
    assert "fft-13.0-sbsa" in download("app", "--target=jetpack7")
    assert "fft-13.2-sbsa" in download("app", "--target=linux-aarch64")
    assert download("fft", "--target=jetpack6.0", "--no-deps") == {"fft-12.2-tegra"}


def test_virtual_packages_are_the_targets(solver):
    channel, download = solver
    channel.add("app-1-linux", ["__linux"])
    channel.add("app-2-current", ["__glibc >=2.39", "__archspec 1.* x86_64"])
    channel.add("app-3-gpu", ["__cuda >=12"])
    channel.add("app-4-mac", ["__osx >=14", "__unix"])
    channel.add("app-5-windows", ["__win >=10"])
    expected = {
        "jetpack5": "app-1-linux",
        "linux-x86_64": "app-2-current",
        "jetpack6": "app-3-gpu",
        "macos-arm64": "app-4-mac",
        "windows-x86_64": "app-5-windows",
    }

    for target, build in expected.items():
        assert download("app", f"--target={target}", CONDA_OVERRIDE_CUDA="13.0") == {build}


def test_constraints_and_tracked_features_count(solver):
    channel, download = solver
    channel.add("cuda-version-12.6-0")
    channel.add("app-1-0")
    channel.add("app-2-0", constrains=["cuda-version >=13"])
    channel.add("app-3-0", constrains=["__cuda >=13"])
    channel.add("app-4-debug", track_features="debug")

    assert "app-1-0" in download("app", "--target=jetpack6")


def test_a_catalog_and_the_users_channels_are_solved_together(project, catalog, registry):
    catalog.add("app-1-0", ["glue"], constrains=["zip <2"])
    catalog.add("app-2-0", ["glue >=9"])
    catalog.add("core-1-0")
    registry.add("glue-1-0", ["core", "zip"])
    for stem in ("app-9-0", "core-9-0", "zip-1-0", "zip-2-0"):
        registry.add(stem)

    assert files(project, "app", "--from=catalog") == ["app-1-0", "core-1-0", "glue-1-0", "zip-1-0"]


def test_the_users_channels_supply_no_namesake_of_a_catalogs_package(project, catalog, registry):
    catalog.add("app-1-0", ["glue"])
    catalog.add("core-1-0")
    registry.add("glue-1-0", ["core"])
    registry.add("glue-2-0", ["core >=9"])
    registry.add("core-9-0")

    assert files(project, "app", "--from=catalog") == ["app-1-0", "core-1-0", "glue-1-0"]


def test_a_recipes_conda_source_is_for_its_target(project, registry):
    add_cuda_builds(registry)
    project.recipe('[package.foo]\nsource = { conda = "fft" }', release='channels = ["registry"]')

    assert "fft-12.2-tegra" in project.run("lock", "--target=jetpack6.0")


def test_a_failure_of_conda_or_pip_is_told_in_sentences(project, registry):
    registry.add("app-1-0", ["absent"])
    project.recipe('[package.foo]\nsource = { pypi = "absent" }')

    of_conda = project.run("download", "app", "--format=conda", status=1)
    of_pip = project.run("lock", status=1, PIP_NO_INDEX="1")

    for said in (of_conda, of_pip):
        assert "absent" in said and "help:" in said
        assert [word for word in MACHINE_WORDS if word in said] == []


@pytest.mark.parametrize("source", [["--from=links"], []], ids=["by_us", "by_pip"])
def test_wheels_are_for_the_patch_level_of_the_targets_python(project, source):
    links = project.dir / "links"
    needs = "Requires-Dist: shim; python_full_version < '3.10.5'"
    make_wheel(links, "app", "1", metadata=needs)
    make_wheel(links, "app", "2", metadata=f"Requires-Python: >=3.10.5\n{needs}")
    make_wheel(links, "app", "3", metadata="Requires-Python: >=3.11")
    make_wheel(links, "shim", "1")
    listed = "".join(f'<a href="{wheel.name}">{wheel.name}</a>' for wheel in links.glob("shim*"))
    for wheel, floor in zip(sorted(links.glob("app*")), ["3", "3.10.5", "3.11"], strict=True):
        listed += f'<a href="{wheel.name}" data-requires-python="&gt;={floor}">{wheel.name}</a>'
    project.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(project.write("links/all.html", listed))}
    request = ["app", "--target=jetpack6", *source]

    assert files(project, *request) == ["app-2"]
    assert files(project, *request, "--no-deps") == ["app-2"]
    assert files(project, *request, "--python=3.10.4") == ["app-1", "shim-1"]


def test_an_index_page_is_read_as_a_browser_reads_it(project):
    wheel = make_wheel(project.dir / "web/pool", "app", "1+local")
    project.write(
        "web/simple/app/index.html",
        f"""<HEAD><Base Target=_top HREF=/pool/></HEAD>
        <!-- <a href="app-9-py3-none-any.whl"> -->
        <a data-requires-python='&#62;=4' href='app-8-py3-none-any.whl'>too new</a>
        <A title="a > b"\r\n\tHref="{wheel.name.replace("+", "&#43;")}">ours</A>""",
    )

    with serving(project.dir / "web") as url:
        assert files(project, "app", f"--from={url}/simple") == ["app-1+local"]


def test_a_direct_url_gives_that_wheel_or_says_why_not(project):
    links = project.dir / "links"
    exact = make_wheel(project.dir / "elsewhere", "core", "1")
    make_wheel(links, "core", "2")
    metadata = [
        "Requires-Dist: core",
        f"Requires-Dist: core @ {exact.as_uri()} ; extra == 'exact'",
        "Requires-Dist: core @ git+http://127.0.0.1:1/core.git ; extra == 'head'",
    ]
    make_wheel(links, "app", "1", metadata="\n".join(metadata))

    assert files(project, "app", "--from=links") == ["app-1", "core-2"]
    assert files(project, "app[exact]", "--from=links") == ["app-1", "core-1"]
    assert "no wheel that we can fetch" in project.run("download", "app[head]", "--from=links", status=1)


@pytest.mark.parametrize(
    "flags",
    [
        ["--format=wheel", "--format=conda"],
        ["--python=3.10", "--python=3.11"],
        ["--target=jetpack5", "--target=jetpack6", "--unpack"],
    ],
)
def test_a_repeated_flag_that_could_not_count_is_refused(project, flags):
    make_wheel(project.dir / "links", "app")

    project.run("download", "app", "--from=links", *flags, status=2)

    assert not project.dist.exists()


def test_host_tools_fit_this_machines_glibc(project, registry):
    registry.add("app-1-0")
    registry.add("tool-1-old", ["__glibc >=2.17"])
    registry.add("tool-1-new", ["__glibc >=2.40"], build_number=1)

    arguments = ["app", "--format=conda", "--target=linux-aarch64", "--host-tools=tool"]

    assert files(project, *arguments, CONDA_OVERRIDE_GLIBC="2.31") == ["app-1-0", "tool-1-old"]


@pytest.fixture
def needs_numpy(project, registry):
    """A package for one Python, whose build needs a conda package that has a build for each."""
    minor = sys.version_info.minor
    for version in (minor, minor + 1):
        registry.add(f"python-3.{version}.0-0")
        registry.add(f"numpy-2-py3{version}_0", [f"python 3.{version}.*"])

    keys = f'python = "3.{minor}"\nbuild-depends = "numpy"\nbuild.script = "echo x > $PREFIX/file"'
    project.recipe(f"[package.foo]\n{keys}", release=f'channels = ["{registry.folder.as_uri()}"]')
    return minor


def test_a_builds_conda_packages_are_for_its_own_python(project, needs_numpy):
    (entry,) = project.json("lock")["sources"].values()

    assert f"numpy-2-py3{needs_numpy}_0" in json.dumps(entry)


def test_a_lock_whose_conda_entry_names_no_python_still_serves(project, needs_numpy):
    project.run("lock")
    lock = project.read("l4trelease.lock")
    project.write("l4trelease.lock", lock.replace(f" python 3.{needs_numpy}", ""))
    assert project.read("l4trelease.lock") != lock

    project.run("build", "--locked", "--format=conda")


def test_a_pypi_source_follows_its_marker_on_the_target(project):
    for name in ("arm", "intel"):
        make_wheel(project.dir / "index", name)
    sources = ["arm; platform_machine == 'aarch64'", "intel; platform_machine == 'x86_64'"]
    project.recipe(f"[package.foo]\nsource.pypi = {sources}", release='targets = ["jetpack6"]')

    project.run("build", "--format=wheel", PIP_NO_INDEX="1", PIP_FIND_LINKS=str(project.dir / "index"))

    names = wheel_names(project.file("*.whl"))
    assert "arm.py" in names
    assert "intel.py" not in names


def test_an_emulated_install_test_follows_the_targets_markers(project):
    project.library("stage/lib", "foo", compiler=ARM)
    make_wheel(project.dir / "index", "arm", metadata="Requires-Dist: mkl; platform_machine == 'x86_64'")
    depends = ["arm; platform_machine == 'aarch64'", "intel; platform_machine == 'x86_64'"]
    project.one(f"depends = {depends}\ntest = 'test -f $PYTHONPATH/arm.py'", release='targets = ["linux-aarch64"]')

    result = project.json("cut", "--format=wheel", PIP_NO_INDEX="1", PIP_FIND_LINKS=str(project.dir / "index"))

    assert statuses(result) == {"passed"}
