"""`download` picks as an installer on the target would."""

import functools
import json
import os
import time
import zipfile

import pytest
from packaging import tags
from packaging.utils import parse_wheel_filename

from stand_in import REPO
from support import Files, make_wheel, serving, sha256, statuses

# The tags of wheels that are on PyPI: numpy, pyarrow, cryptography, ruff, psutil, six and others.
REAL_TAGS = [
    "cp311-cp311-manylinux_2_28_x86_64",
    "cp311-cp311-manylinux_2_17_x86_64.manylinux2014_x86_64",
    "cp311-cp311-musllinux_1_2_x86_64",
    "cp36-abi3-manylinux_2_12_x86_64.manylinux2010_x86_64",
    "cp311-abi3-manylinux_2_34_x86_64",
    "py3-none-manylinux1_x86_64",
    "cp310-cp310-manylinux_2_27_aarch64.manylinux_2_28_aarch64",
    "cp38-cp38-manylinux2014_aarch64",
    "cp36-cp36m-manylinux2014_aarch64",
    "cp37-abi3-manylinux_2_34_aarch64",
    "cp310-cp310-linux_aarch64",
    "py3-none-manylinux_2_39_aarch64",
    "cp313-cp313t-manylinux_2_28_aarch64",
    "cp311-cp311-macosx_12_0_arm64",
    "cp311-cp311-macosx_14_0_arm64",
    "cp311-cp311-macosx_10_9_x86_64",
    "cp37-abi3-macosx_10_9_universal2",
    "py3-none-macosx_11_0_arm64",
    "cp311-cp311-win_amd64",
    "cp311-cp311-win32",
    "cp37-abi3-win_amd64",
    "pp310-pypy310_pp73-win_amd64",
    "py2.py3-none-any",
]
MANYLINUX_ALIASES = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


def linux_platforms(arch, glibc_minor):
    """The platform tags that a Linux machine accepts, the best first."""
    oldest = 5 if arch == "x86_64" else 17

    names = []
    for minor in range(glibc_minor, oldest - 1, -1):
        names.append(f"manylinux_2_{minor}")
        if minor in MANYLINUX_ALIASES:
            names.append(MANYLINUX_ALIASES[minor])

    return [f"{name}_{arch}" for name in [*names, "linux"]]


def in_order_of_choice(wheels, python, platforms):
    """The wheels that this Python can install, in the order in which `packaging` prefers them."""
    interpreter = f"cp{python[0]}{python[1]}"
    abi = f"{interpreter}m" if python < (3, 8) else interpreter
    accepted = [*tags.cpython_tags(python, [abi], platforms), *tags.compatible_tags(python, interpreter, platforms)]

    ranks = {}
    for wheel in wheels:
        *_, wheel_tags = parse_wheel_filename(wheel.name)
        places = [accepted.index(tag) for tag in wheel_tags if tag in accepted]
        if places:
            ranks[wheel] = min(places)

    return sorted(ranks, key=ranks.get)


def downloaded(project, *arguments):
    """The files that `download` picks. A pure wheel is given as NAME-VERSION."""
    files = project.json("download", *arguments)["files"]
    return [file["file"].removesuffix("-py3-none-any.whl") for file in files]


def without_versions(files):
    return [file.split("-")[0] for file in files]


@pytest.mark.parametrize(
    "target, python, platforms",
    [
        ("linux-x86_64", (3, 11), linux_platforms("x86_64", 41)),
        ("old", (3, 12), linux_platforms("x86_64", 17)),
        ("jetpack4", (3, 6), linux_platforms("aarch64", 27)),
        ("jetpack5", (3, 8), linux_platforms("aarch64", 31)),
        ("jetpack6", (3, 10), linux_platforms("aarch64", 35)),
        ("linux-aarch64", (3, 13), linux_platforms("aarch64", 41)),
        ("mac", (3, 11), list(tags.mac_platforms((13, 0), "arm64"))),
        ("macos-x86_64", (3, 11), list(tags.mac_platforms((26, 0), "x86_64"))),
        ("windows-x86_64", (3, 11), ["win_amd64"]),
    ],
)
def test_our_order_of_choice_is_that_of_packaging_and_the_pip_line_agrees(project, target, python, platforms):
    project.recipe("""
        [package.a]

        [target.old]
        base = "linux-x86_64"
        glibc = "2.17"

        [target.mac]
        base = "macos-arm64"
        macos = "13.0"
    """)
    wheels = [make_wheel(project.dir / "links", "foo", tag=tag) for tag in REAL_TAGS]
    expected = in_order_of_choice(wheels, python, platforms)
    download = ["download", "foo", "--from=links", "--target", target, f"--python=3.{python[1]}"]

    pip_commands = project.json(*download, "--print-pip", "--out=by-pip")
    project.sh(pip_commands[0])
    assert os.listdir(project.dir / "by-pip") == [expected[0].name]

    # Each wheel is the choice once all better ones are gone.
    for wheel in expected:
        assert project.json(*download)["files"][0]["file"] == wheel.name
        wheel.unlink()

    assert "win32.whl: it is for another platform" in project.run(*download, status=1)


def test_dependencies_follow_the_targets_markers_to_a_consistent_set(project):
    links = project.dir / "links"
    app_needs = [
        "Requires-Dist: lib",
        "Requires-Dist: core<2",
        'Requires-Dist: win; sys_platform == "win32"',
        'Requires-Dist: gpu; extra == "cuda" and platform_machine == "aarch64"',
    ]
    make_wheel(links, "app", "1", metadata="\n".join(app_needs))
    make_wheel(links, "lib", "2", metadata="Requires-Dist: core>=2")
    make_wheel(links, "lib", "1", metadata="Requires-Dist: core")
    make_wheel(links, "core", "1")
    make_wheel(links, "core", "1.5", metadata="Requires-Python: >=3.11")
    make_wheel(links, "core", "2")
    make_wheel(links, "win", "1")
    make_wheel(links, "gpu", "1")

    for_a_jetson = downloaded(project, "app[cuda]", "--from", links, "--target=jetpack6")
    for_windows = downloaded(project, "app[cuda]", "--from", links, "--target=windows-x86_64", "--python=3.12")
    alone = downloaded(project, "app", "--from", links, "--no-deps")
    conflict = project.run("download", "app", "lib==2", "--from", links, status=1)

    assert for_a_jetson == ["app-1", "core-1", "gpu-1", "lib-1"]
    assert for_windows == ["app-1", "core-1.5", "lib-1", "win-1"]
    assert alone == ["app-1"]
    assert "lib 2 needs core>=2" in conflict
    assert "app 1 needs core<2" in conflict


def index_entry(wheel, yanked=False):
    url = "../../" + wheel.name.replace("+", "%2B")
    return {"filename": wheel.name, "url": url, "hashes": {"sha256": sha256(wheel)}, "yanked": yanked}


def index_page(form, entries):
    if form == "json":
        return json.dumps({"files": entries})

    links = []
    for entry in entries:
        yanked = "data-yanked" if entry["yanked"] else ""
        links.append(f"<A {yanked} HREF='{entry['url']}#sha256={entry['hashes']['sha256']}'>x</A>")
    return "".join(links)


@pytest.mark.parametrize("form", ["html", "json"])
def test_an_index_is_read_by_the_rules_and_its_hashes_are_checked(project, form):
    class Index(Files):
        def guess_type(self, path):
            return f"application/vnd.pypi.simple.v1+{form}"

    web = project.dir / "web"
    local = make_wheel(web, "foo", "1.0+local")
    entries = [
        index_entry(make_wheel(web, "foo", "1.0")),
        index_entry(local),
        index_entry(make_wheel(web, "foo", "1.1"), yanked=True),
        index_entry(make_wheel(web, "foo", "2.0rc1")),
    ]
    project.write("web/simple/foo/index.html", index_page(form, entries))

    with serving(functools.partial(Index, directory=web)) as url:

        def pick(*arguments):
            return downloaded(project, *arguments, "--from", f"{url}/simple")[0]

        # A yanked version needs an exact pin. A pre-release must be asked for, or be the only choice.
        assert pick("foo") == "foo-1.0+local"
        assert pick("foo==1.1") == "foo-1.1"
        assert pick("foo", "--pre") == "foo-2.0rc1"
        assert pick("foo>1.0.1") == "foo-2.0rc1"
        assert pick("foo>=0.0.0a0") == "foo-2.0rc1"

        # The cache still has the right bytes, and the server has not.
        local.write_bytes(b"other")
        assert pick("foo") == "foo-1.0+local"
        assert "has the wrong hash" in project.run("download", "foo", "--from", f"{url}/simple", "--no-cache", status=1)


def test_a_release_that_we_did_not_make_unpacks_with_links_modes_and_past_times(project, github):
    files = {"foo/lib/libfoo.so.1": "library", "foo/lib/libfoo.so": "INPUT(libfoo.so.1)", "foo/include/foo.h": ""}
    wheel = make_wheel(project.dir, "foo", files=files)
    with zipfile.ZipFile(wheel, "a") as archive:
        from_the_future = zipfile.ZipInfo("foo/bin/tool", (2099, 1, 1, 0, 0, 0))
        from_the_future.external_attr = 0o100755 << 16
        archive.writestr(from_the_future, "#!/bin/sh\necho ran")
    github.add_asset(github.add_release("latest"), wheel.name, wheel.read_bytes())

    sources = {"by-tag": f"{REPO}@latest", "by-page": f"{github.web}/{REPO}/releases/expanded_assets/latest"}
    for out, source in sources.items():
        result = project.json("download", "foo", "--from", source, "--unpack", "--out", out)

        prefix = project.dir / out / "foo"
        assert result["cmake_prefix_path"] == [str(prefix)]
        assert project.sh(f"{prefix}/bin/tool") == "ran"
        assert os.readlink(prefix / "lib/libfoo.so") == "libfoo.so.1"
        assert (prefix / "bin/tool").stat().st_mtime < time.time() - 1


def test_a_channel_serves_a_package_with_its_dependencies(libfoo):
    libfoo.one("""
        depends = "meta"

        [package.meta]
    """)
    libfoo.run("build")

    with serving(libfoo.dist / "channel") as url:
        files = downloaded(libfoo, "foo >=1", "--from", url, "--unpack", "--out=unpacked")

    assert without_versions(files) == ["foo", "meta"]
    assert libfoo.sh("unpacked/bin/foo-info") == "42"


def test_the_users_own_pip_and_conda_serve_other_platforms(project):
    project.recipe("[package.foo]")

    wheels = downloaded(project, "click==8.1.7", "--target=windows-x86_64", "--out=wheels")
    packages = downloaded(project, "libffi", "--format=conda", "--target=linux-aarch64", "--no-deps", "--out=conda")

    # click needs colorama only on Windows.
    assert without_versions(wheels) == ["click", "colorama"]
    assert packages[0] in os.listdir(project.dir / "conda/channel/linux-aarch64")


def test_a_recipe_builds_against_a_published_release_locked_and_cached(libfoo, github):
    libfoo.run("cut", "--no-test", "--repo", REPO, "--out=published")
    code = """
        #include <foo.h>
        int main(void) { return foo() != 42; }
    """
    libfoo.write("app/main.c", code)
    libfoo.recipe(f"""
        [package.app]
        source = 'app'
        build.script = 'mkdir -p $PREFIX/bin; $CC $CFLAGS main.c $LDFLAGS -lfoo -o $PREFIX/bin/app'
        build-depends = {{ name = 'foo', release = '{REPO}@v1.0' }}
        bundle = 'libfoo.so.1'
        test = 'app'

        [package.again]
        source = {{ release = '{REPO}@v1.0', package = 'foo==1.0' }}
        test = 'foo-info'
    """)
    libfoo.run("lock")
    github.requests.clear()

    result = libfoo.json("cut", "--locked", "--strict")

    assert statuses(result) == {"passed"}
    assert github.requests == []
    assert os.readlink(libfoo.conda("again") / "lib/libfoo.so.1") == "libfoo.so.1.2.3"
