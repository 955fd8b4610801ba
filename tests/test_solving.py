"""Solving is for the target and not for this machine, whether we solve or the user's conda does."""

import io
import json
import tarfile

import pytest

from support import make_wheel, serving, sha256

MACHINE_WORDS = ["log_history", "solver_problems", "libmamba", "--prefix", "-m pip"]


class Channel:
    """A conda channel of empty packages."""

    def __init__(self, folder):
        self.folder = folder
        for subdir in ("noarch", "linux-64", "linux-aarch64", "osx-arm64", "win-64"):
            (folder / subdir).mkdir(parents=True)
            (folder / subdir / "repodata.json").write_text(json.dumps({"info": {"subdir": subdir}, "packages": {}}))

    def add(self, stem, depends=(), **fields):
        name, version, build = stem.rsplit("-", 2)
        index = {"name": name, "version": version, "build": build, "build_number": 0, "subdir": "noarch"}
        index |= {"depends": list(depends), **fields}

        package = self.folder / "noarch" / f"{stem}.tar.bz2"
        with tarfile.open(package, "w:bz2") as archive:
            for file, content in {"index.json": index, "paths.json": {"paths": [], "paths_version": 1}}.items():
                data = json.dumps(content).encode()
                member = tarfile.TarInfo(f"info/{file}")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))

        listing = package.with_name("repodata.json")
        repodata = json.loads(listing.read_text())
        repodata["packages"][package.name] = index | {"sha256": sha256(package), "size": package.stat().st_size}
        listing.write_text(json.dumps(repodata))


@pytest.fixture
def registry(project):
    """The only channel that the user's conda is set up with."""
    channel = Channel(project.dir / "registry")
    condarc = project.write("condarc", json.dumps({"channels": [channel.folder.as_uri()]}))
    project.env |= {
        "CONDARC": str(condarc),
        "HOME": str(project.dir),
        "CONDA_PKGS_DIRS": str(project.dir / "packages"),
    }
    return channel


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
    assert download("app", "python=3.14", "--target=jetpack6") == {"app-4-newer", "python-3.14.0-0"}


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
