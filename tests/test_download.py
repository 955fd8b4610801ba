"""`download` picks as an installer on the target would."""

import json
import os
import time
import zipfile

import pytest
from packaging import tags
from packaging.utils import parse_wheel_filename

from stand_in import REPO
from support import Files, make_wheel, serving, sha256

# The tags of wheels that are on PyPI: numpy, pyarrow, cryptography, ruff, psutil, six and others.
REAL_TAGS = """
cp311-cp311-manylinux_2_28_x86_64 cp311-cp311-manylinux_2_17_x86_64.manylinux2014_x86_64 cp311-cp311-musllinux_1_2_x86_64
cp36-abi3-manylinux_2_12_x86_64.manylinux2010_x86_64 cp311-abi3-manylinux_2_34_x86_64 py3-none-manylinux1_x86_64
cp310-cp310-manylinux_2_27_aarch64.manylinux_2_28_aarch64 cp38-cp38-manylinux2014_aarch64 cp36-cp36m-manylinux2014_aarch64
cp37-abi3-manylinux_2_34_aarch64 cp310-cp310-linux_aarch64 py3-none-manylinux_2_39_aarch64 cp313-cp313t-manylinux_2_28_aarch64
cp311-cp311-macosx_12_0_arm64 cp311-cp311-macosx_14_0_arm64 cp311-cp311-macosx_10_9_x86_64 cp37-abi3-macosx_10_9_universal2
py3-none-macosx_11_0_arm64 cp311-cp311-win_amd64 cp311-cp311-win32 cp37-abi3-win_amd64 pp310-pypy310_pp73-win_amd64 py2.py3-none-any
""".split()


def linux(arch, glibc):
    aliases = {17: ["manylinux2014"], 12: ["manylinux2010"], 5: ["manylinux1"]}
    oldest = 5 if arch == "x86_64" else 17
    return [
        f"{name}_{arch}"
        for minor in range(glibc, oldest - 1, -1)
        for name in [f"manylinux_2_{minor}", *aliases.get(minor, [])]
    ] + [f"linux_{arch}"]


def names(project, *arguments, **more):
    return [
        file["file"].removesuffix("-py3-none-any.whl") for file in project.json("download", *arguments, **more)["files"]
    ]


@pytest.mark.parametrize(
    "target, python, platforms",
    [
        ("linux-x86_64", (3, 11), linux("x86_64", 41)),
        ("old", (3, 12), linux("x86_64", 17)),
        ("jetpack4", (3, 6), linux("aarch64", 27)),
        ("jetpack5", (3, 8), linux("aarch64", 31)),
        ("jetpack6", (3, 10), linux("aarch64", 35)),
        ("linux-aarch64", (3, 13), linux("aarch64", 41)),
        ("mac", (3, 11), list(tags.mac_platforms((13, 0), "arm64"))),
        ("macos-x86_64", (3, 11), list(tags.mac_platforms((26, 0), "x86_64"))),
        ("windows-x86_64", (3, 11), ["win_amd64"]),
    ],
)
def test_our_order_of_choice_is_that_of_packaging_and_the_pip_line_agrees(project, target, python, platforms):
    project.recipe(
        '[package.a]\n[target.old]\nbase = "linux-x86_64"\nglibc = "2.17"\n[target.mac]\nbase = "macos-arm64"\nmacos = "13.0"'
    )
    abi = "cp%d%d" % python  # noqa: UP031
    accepted = [
        *tags.cpython_tags(python, [abi + "m" * (python < (3, 8))], platforms),
        *tags.compatible_tags(python, abi, platforms),
    ]
    rank = lambda wheel: min(
        (accepted.index(tag) for tag in parse_wheel_filename(wheel.name)[3] if tag in accepted), default=None
    )
    fitting = sorted(
        (
            wheel
            for wheel in [make_wheel(project.dir / "links", "foo", tag=tag) for tag in REAL_TAGS]
            if rank(wheel) is not None
        ),
        key=rank,
    )
    arguments = ["foo", "--from=links", "--target", target, f"--python=3.{python[1]}"]
    project.sh(project.json("download", *arguments, "--print-pip", "--out=by-pip")[0])
    assert os.listdir(project.dir / "by-pip") == [fitting[0].name]
    for wheel in fitting:
        assert project.json("download", *arguments)["files"][0]["file"] == wheel.name
        wheel.unlink()
    assert "win32.whl: it is for another platform" in project.run("download", *arguments, status=1)


def test_dependencies_follow_the_targets_markers_to_a_consistent_set(project):
    links = project.dir / "links"
    make_wheel(
        links,
        "app",
        "1",
        metadata='Requires-Dist: lib\nRequires-Dist: core<2\nRequires-Dist: win; sys_platform == "win32"\nRequires-Dist: gpu; extra == "cuda" and platform_machine == "aarch64"',
    )
    for name, version, metadata in [
        ("lib", "2", "Requires-Dist: core>=2"),
        ("lib", "1", "Requires-Dist: core"),
        ("core", "1", ""),
        ("core", "1.5", "Requires-Python: >=3.11"),
        ("core", "2", ""),
        ("win", "1", ""),
        ("gpu", "1", ""),
    ]:
        make_wheel(links, name, version, metadata=metadata)
    assert names(project, "app[cuda]", "--from", links, "--target=jetpack6") == ["app-1", "core-1", "gpu-1", "lib-1"]
    assert names(project, "app[cuda]", "--from", links, "--target=windows-x86_64", "--python=3.12") == [
        "app-1",
        "core-1.5",
        "lib-1",
        "win-1",
    ]
    assert names(project, "app", "--from", links, "--no-deps") == ["app-1"]
    said = project.run("download", "app", "lib==2", "--from", links, status=1)
    assert "lib 2 needs core>=2" in said and "app 1 needs core<2" in said


@pytest.mark.parametrize("form", ["html", "json"])
def test_an_index_is_read_by_the_rules_and_its_hashes_are_checked(project, form):
    wheels = {
        version: make_wheel(project.dir / "web", "foo", version) for version in ("1.0", "1.0+local", "1.1", "2.0rc1")
    }
    files = [
        {
            "filename": wheel.name,
            "url": f"../../{wheel.name.replace('+', '%2B')}",
            "hashes": {"sha256": sha256(wheel)},
            "yanked": version == "1.1",
        }
        for version, wheel in wheels.items()
    ]
    html = "".join(
        f"<A {'data-yanked' * file['yanked']} HREF='{file['url']}#sha256={file['hashes']['sha256']}'>x</A>"
        for file in files
    )
    project.write("web/simple/foo/index.html", html if form == "html" else json.dumps({"files": files}))

    class Index(Files):
        def guess_type(self, path):
            return f"application/vnd.pypi.simple.v1+{form}"

    with serving(lambda *more: Index(*more, directory=project.dir / "web")) as url:
        pick = lambda *arguments: names(project, *arguments, "--from", f"{url}/simple")[0]
        assert [pick("foo"), pick("foo==1.1"), pick("foo", "--pre"), pick("foo>1.0.1"), pick("foo>=0.0.0a0")] == [
            "foo-1.0+local",
            "foo-1.1",
            *["foo-2.0rc1"] * 3,
        ]
        wheels["1.0+local"].write_bytes(b"other")
        assert pick("foo") == "foo-1.0+local"
        assert "has the wrong hash" in project.run("download", "foo", "--from", f"{url}/simple", "--no-cache", status=1)


def test_a_release_that_we_did_not_make_unpacks_with_links_modes_and_past_times(project, github):
    wheel = make_wheel(
        project.dir,
        "foo",
        files={"foo/lib/libfoo.so.1": "library", "foo/lib/libfoo.so": "INPUT(libfoo.so.1)", "foo/include/foo.h": ""},
    )
    with zipfile.ZipFile(wheel, "a") as archive:
        entry = zipfile.ZipInfo("foo/bin/tool", (2099, 1, 1, 0, 0, 0))
        entry.external_attr = 0o100755 << 16
        archive.writestr(entry, "#!/bin/sh\necho ran")
    github.add_asset(github.add_release("latest"), wheel.name, wheel.read_bytes())
    for number, source in enumerate([f"{REPO}@latest", f"{github.web}/{REPO}/releases/expanded_assets/latest"]):
        assert project.json("download", "foo", "--from", source, "--unpack", "--out", f"u{number}")[
            "cmake_prefix_path"
        ] == [f"{project.dir}/u{number}/foo"]
        assert project.sh(f"u{number}/foo/bin/tool; readlink u{number}/foo/lib/libfoo.so") == "ran\nlibfoo.so.1"
        assert (project.dir / f"u{number}/foo/bin/tool").stat().st_mtime < time.time() - 1


def test_a_channel_and_the_users_own_set_up_serve_other_platforms(libfoo):
    libfoo.one('depends = "meta"\n[package.meta]')
    libfoo.run("build")
    with serving(libfoo.dist / "channel") as url:
        assert [name.split("-")[0] for name in names(libfoo, "foo >=1", "--from", url, "--unpack", "--out=u")] == [
            "foo",
            "meta",
        ]
    assert libfoo.sh("u/bin/foo-info") == "42"
    assert [name.split("-")[0] for name in names(libfoo, "click==8.1.7", "--target=windows-x86_64", "--out=w")] == [
        "click",
        "colorama",
    ]
    assert names(libfoo, "libffi", "--format=conda", "--target=linux-aarch64", "--no-deps", "--out=c")[0] in os.listdir(
        libfoo.dir / "c/channel/linux-aarch64"
    )


def test_a_recipe_builds_against_a_published_release_locked_and_cached(libfoo, github):
    libfoo.run("cut", "--no-test", "--repo", REPO, "--out=published")
    libfoo.write("app/main.c", "#include <foo.h>\nint main(void) { return foo() != 42; }")
    app = f"[package.app]\nsource = 'app'\nbuild.script = 'mkdir -p $PREFIX/bin; $CC $CFLAGS main.c $LDFLAGS -lfoo -o $PREFIX/bin/app'\nbuild-depends = {{ name = 'foo', release = '{REPO}@v1.0' }}\nbundle = 'libfoo.so.1'\ntest = 'app'"
    libfoo.recipe(
        f"{app}\n[package.again]\nsource = {{ release = '{REPO}@v1.0', package = 'foo==1.0' }}\ntest = 'foo-info'"
    )
    libfoo.run("lock")
    github.requests.clear()
    assert {file["test"]["status"] for file in libfoo.json("cut", "--locked", "--strict")["files"]} == {
        "passed"
    } and github.requests == []
    assert os.readlink(libfoo.conda("again") / "lib/libfoo.so.1") == "libfoo.so.1.2.3"
