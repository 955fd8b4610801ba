"""Pins, bumps, metapackages, patches and nightlies."""

import re

from support import SITE, conda_info, make_wheel, requires

PINS_WITH_COMMENTS = """
    [pins]  # shared
    a = { track = ">=1,<3", conda = ["a", "a-core"] }  # first
    b = "1"

    [package.meta]
    depends = ["a", "b"]
"""


def test_pin_takes_the_newest_that_is_tracked_and_keeps_the_recipe_as_it_was(project):
    links = project.dir / "links"
    make_wheel(links, "a", "1")
    make_wheel(links, "a", "2", metadata="Requires-Dist: b>=2")
    make_wheel(links, "a", "3")
    make_wheel(links, "b", "1")
    make_wheel(links, "b", "2")

    # The recipe is saved as on Windows.
    project.recipe(PINS_WITH_COMMENTS)
    before = project.read("l4trelease.toml").replace("\n", "\r\n").encode("utf-8-sig")
    recipe = project.write("l4trelease.toml", before)

    assert "run `l4trelease pin a`" in project.run("build", status=2)

    # A refused pin changes nothing.
    assert "a 2 needs b>=2" in project.run("pin", "a", "--from=links", status=1)
    assert "outside the track" in project.run("pin", "a==3", "--from=links", status=1)
    assert recipe.read_bytes() == before

    output = project.run("pin", "--from=links")

    expected = before.replace(b'"a-core"] }', b'"a-core"], pin = "2" }').replace(b'b = "1"', b'b = "2"')
    assert "a: unpinned -> 2\nb: 1 -> 2" in output
    assert recipe.read_bytes() == expected

    project.run("build")

    assert requires(project.file("*-py3-none-any.whl")) == ["a==2", "b==2"]
    assert conda_info(project.file("channel/noarch/*.conda"))["depends"] == ["a ==2", "a-core ==2", "b ==2"]

    # The track is narrowed, and leaves the pin out.
    project.sh("sed -i 's/<3/<2/' l4trelease.toml")
    assert "outside its track" in project.run("cut", status=2)


def version_files(version):
    """Two of the files also hold 1.4.2 as the version of something else."""
    return {
        "CMakeLists.txt": f"cmake_minimum_required(VERSION 1.4.2)\r\nproject(foo\r\n  VERSION {version})\r\n",
        "pyproject.toml": f'[tool.x]\nversion = "1.4.2"\n[project]\nversion = "{version}"\n',
        "VERSION": f"{version}\n",
    }


def test_bump_writes_all_files_or_none(project):
    for name, text in version_files("1.4.2").items():
        project.write(name, text)
    listed = 'version-files = ["CMakeLists.txt", "pyproject.toml", "VERSION", "other.txt"]  # keep'
    project.recipe("[package.foo]", version="v1.4.2", release=listed)

    project.write("other.txt", "no version here")
    output = project.run("bump", "minor", status=1)

    assert "other.txt" in output
    assert project.read("VERSION") == "1.4.2\n"

    project.write("other.txt", "needs 11.4.2 and 1.4.20; version 1.4.2.")
    output = project.run("bump", "minor")

    assert "v1.4.2 -> v1.5.0" in output
    for name, text in version_files("1.5.0").items():
        assert (project.dir / name).read_bytes() == text.encode()
    assert project.read("other.txt") == "needs 11.4.2 and 1.4.20; version 1.5.0."
    assert "  # keep" in project.read("l4trelease.toml")


def test_nightlies_track_sort_before_the_release_and_refuse_a_shallow_clone(project):
    packages = """
        [package.top]
        depends = ["meta==1.5.*", "low>=1.5.0"]

        [package.meta]

        [package.low]

        [pins]
        a = { track = ">=1", pin = "2" }

        [package.tracked]
        depends = "a"
    """
    project.recipe(packages, version="1.5.0")
    project.commit()
    project.commit()

    def check_that_installers_pick(version):
        venv = project.pip("--pre top", f"venv-{version}")
        env = project.conda("top", f"env-{version}")
        assert (venv / SITE / f"meta-{version}.dist-info").exists()
        assert list(env.glob(f"conda-meta/meta-{version}-*"))

    result = project.json("build", "--nightly")

    assert result["version"] == "1.5.0.dev2"
    assert result["tag"] == "nightly"
    assert result["rolling"] is True
    assert requires(project.file("top*.whl")) == ["meta==1.5.*,>=0.0.0a0", "low==1.5.0.dev2"]
    assert requires(project.file("tracked*.whl")) == ["a>=1"]
    check_that_installers_pick("1.5.0.dev2")

    # The release joins the nightly in the same folder.
    project.run("build")
    check_that_installers_pick("1.5.0")

    # A shallow clone cannot count its commits.
    project.sh(f"git clone -q --depth 1 {project.dir.as_uri()} shallow")
    assert "git fetch --unshallow" in project.run("plan", "--nightly", "-r", "shallow", status=1)


def test_a_patch_runs_after_its_module_and_goes_with_an_uninstall(project):
    counts_its_runs = """
        runs = globals().get('runs', 0) + 1
        saw = JSONDecoder.__name__
    """
    project.write("patches/json/decoder.py", counts_its_runs)
    project.write("patches/colorsys.py", "import missing_module")
    project.recipe("""
        [package.meta]
        patches = "patches"
    """)
    project.run("build")
    python = project.pip("meta") / "bin/python"

    def modules_at_start():
        return set(project.sh(f"{python} -c 'import sys; print(*sys.modules)'").split())

    # However the module is imported, the patch runs once and leaves the usual loader in place.
    report = "print(json.decoder.runs, json.decoder.saw, type(json.decoder.__loader__).__name__)"
    for statement in (
        "import json",
        "from json.decoder import JSONDecoder; import json",
        "import importlib; json = importlib.import_module('json')",
    ):
        assert project.sh(f'{python} -c "{statement}; {report}"') == "1 JSONDecoder SourceFileLoader"

    # A broken patch is named, and can be switched off.
    assert "the patch colorsys.py of meta failed" in project.sh(f"{python} -c 'import colorsys'", status=1)
    project.sh(f"{python} -c 'import colorsys'", L4TRELEASE_NO_PATCHES=1)

    # The hook costs one import at start, whose time is printed.
    with_the_hook = modules_at_start()
    print(re.findall(r".*_meta_patches", project.sh(f"{python} -X importtime -c pass 2>&1")))

    project.sh(f"pip --python {python} uninstall -qy meta", L4TRELEASE_NO_PATCHES=1)

    project.sh(f"{python} -c 'import colorsys'")
    assert with_the_hook - modules_at_start() == {"_meta_patches"}
