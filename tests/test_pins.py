"""Pins, bumps, metapackages, patches and nightlies."""

import re
import shutil

from support import ROOT, SITE, conda_info, make_wheel, requires

PINS = '[pins]  # shared\na = { track = ">=1,<3", conda = ["a", "a-core"] }  # first\nb = "1"\n\n[package.meta]\ndepends = ["a", "b"]'


def test_pin_takes_the_newest_that_is_tracked_and_keeps_the_recipe_as_it_was(project):
    for name, version, metadata in [
        ("a", "1", ""),
        ("a", "2", "Requires-Dist: b>=2"),
        ("a", "3", ""),
        ("b", "1", ""),
        ("b", "2", ""),
    ]:
        make_wheel(project.dir / "links", name, version, metadata=metadata)
    project.recipe(PINS)
    recipe = project.write(
        "l4trelease.toml", (project.dir / "l4trelease.toml").read_text().replace("\n", "\r\n").encode("utf-8-sig")
    )
    before = recipe.read_bytes()
    assert "run `l4trelease pin a`" in project.run("build", status=2)
    assert "a 2 needs b>=2" in project.run("pin", "a", "--from=links", status=1) and "outside the track" in project.run(
        "pin", "a==3", "--from=links", status=1
    )
    assert recipe.read_bytes() == before
    assert "a: unpinned -> 2\nb: 1 -> 2" in project.run("pin", "--from=links")
    assert recipe.read_bytes() == before.replace(b'"a-core"] }', b'"a-core"], pin = "2" }').replace(
        b'b = "1"', b'b = "2"'
    )
    project.run("build")
    assert requires(project.file("*-py3-none-any.whl")) == ["a==2", "b==2"]
    assert conda_info(project.file("channel/noarch/*.conda"))["depends"] == ["a ==2", "a-core ==2", "b ==2"]
    project.sh("sed -i 's/<3/<2/' l4trelease.toml")
    assert "outside its track" in project.run("cut", status=2)


def test_bump_writes_all_files_or_none(project):
    texts = {
        "CMakeLists.txt": "cmake_minimum_required(VERSION 1.4.2)\r\nproject(foo\r\n  VERSION %s)\r\n",
        "pyproject.toml": '[tool.x]\nversion = "1.4.2"\n[project]\nversion = "%s"\n',
        "VERSION": "%s\n",
    }
    for name, text in texts.items():
        project.write(name, text % "1.4.2")
    project.write("other.txt", "no version here")
    project.recipe("[package.foo]", "v1.4.2", f"version-files = {[*texts, 'other.txt']}  # keep")
    assert "other.txt" in project.run("bump", "minor", status=1) and (project.dir / "VERSION").read_text() == "1.4.2\n"
    project.write("other.txt", "needs 11.4.2 and 1.4.20; version 1.4.2.")
    assert "v1.4.2 -> v1.5.0" in project.run("bump", "minor")
    assert all((project.dir / name).read_bytes() == (text % "1.5.0").encode() for name, text in texts.items())
    assert (project.dir / "other.txt").read_text() == "needs 11.4.2 and 1.4.20; version 1.5.0." and "  # keep" in (
        project.dir / "l4trelease.toml"
    ).read_text()


def test_nightlies_track_sort_before_the_release_and_refuse_a_shallow_clone(project):
    pins = '[pins]\na = { track = ">=1", pin = "2" }\n[package.tracked]\ndepends = "a"'
    project.recipe(
        f'[package.top]\ndepends = ["meta==1.5.*", "low>=1.5.0"]\n[package.meta]\n[package.low]\n{pins}', "1.5.0"
    )
    project.commit()
    project.commit()
    result = project.json("build", "--nightly")
    assert (result["version"], result["tag"], result["rolling"]) == ("1.5.0.dev2", "nightly", True)
    assert requires(project.file("top*.whl")) == ["meta==1.5.*,>=0.0.0a0", "low==1.5.0.dev2"] and requires(
        project.file("tracked*.whl")
    ) == ["a>=1"]
    for number, wanted in enumerate(["1.5.0.dev2", "1.5.0"]):
        assert (project.pip("--pre top", f"v{number}") / SITE / f"meta-{wanted}.dist-info").exists() and list(
            project.conda("top", f"e{number}").glob(f"conda-meta/meta-{wanted}-*")
        )
        project.run("build")
    project.sh(f"git clone -q --depth 1 {project.dir.as_uri()} shallow")
    assert "git fetch --unshallow" in project.run("plan", "--nightly", "-r", "shallow", status=1)


def test_a_patch_runs_after_its_module_and_goes_with_an_uninstall(project):
    project.write("patches/json/decoder.py", "runs = globals().get('runs', 0) + 1\nsaw = JSONDecoder.__name__")
    project.write("patches/colorsys.py", "import missing_module")
    project.recipe('[package.meta]\npatches = "patches"')
    project.run("build")
    python = f"{project.pip('meta')}/bin/python"
    for statement in (
        "import json",
        "from json.decoder import JSONDecoder; import json",
        "import importlib; json = importlib.import_module('json')",
    ):
        assert (
            project.sh(
                f'{python} -c "{statement}; print(json.decoder.runs, json.decoder.saw, type(json.decoder.__loader__).__name__)"'
            )
            == "1 JSONDecoder SourceFileLoader"
        )
    assert "the patch colorsys.py of meta failed" in project.sh(f"{python} -c 'import colorsys'", status=1)
    project.sh(f"{python} -c 'import colorsys'", L4TRELEASE_NO_PATCHES=1)
    imported = lambda: set(project.sh(f"{python} -c 'import sys; print(*sys.modules)'").split())
    with_hook = imported()
    print(re.findall(r".*_meta_patches", project.sh(f"{python} -X importtime -c pass 2>&1")))
    project.sh(f"pip --python {python} uninstall -qy meta", L4TRELEASE_NO_PATCHES=1)
    project.sh(f"{python} -c 'import colorsys'")
    assert with_hook - imported() == {"_meta_patches"}


def test_the_dask_example_pins_what_rapids_pins_and_patches_the_workers(project):
    shutil.copytree(ROOT / "examples/dask-pin", project.dir, dirs_exist_ok=True)
    project.sh(
        "sed -i 's/, pin = \"2025.9.1\"//' l4trelease.toml && pip download -q --no-deps rapids-dask-dependency==25.10.0"
    )
    project.run("pin", "dask==2025.9.1", "distributed==2025.9.1")
    result = project.json("cut", "--no-test")
    assert requires(project.file("*.whl")) == [
        line for line in requires(project.file("rapids*.whl", ".")) if "extra" not in line
    ]
    project.write(
        "cluster.py",
        "import dask, distributed\ndef ask():\n    import dask.utils\n    return dask.utils.patched_by()\nif __name__ == '__main__':\n    with distributed.LocalCluster(n_workers=1, host='127.0.0.1', dashboard_address=None, scheduler_kwargs={'dashboard_address': '127.0.0.1:0'}) as cluster:\n        print(dask.__version__, distributed.__version__, *distributed.Client(cluster).run(ask).values())",
    )
    for prefix in project.as_printed(result["install"][0]):
        assert project.sh(f"{prefix}/bin/python cluster.py") == "2025.9.1 2025.9.1 stack-dask-dependency"
