"""No command deletes or replaces a file that it cannot show to be its own."""

import json
import random
import shutil
import signal

import pytest

from stand_in import REPO
from support import ROOT, Project, make_wheel, snapshot, wait_until, wheel_names

LABELLED = 'targets = ["linux-x86_64", "fast"]\n[target.fast]\nbase = "linux-x86_64"\nlabel = "fast"'
UNPACK = ["download", "foo", "--python=3.11", "--unpack"]


def release(project, version, out="dist"):
    """Each version has one file of its own, one that it changes, and one that stays."""
    shutil.rmtree(project.dir / "stage", ignore_errors=True)
    project.write(f"stage/share/only-{version}/data", version)
    project.write("stage/include/foo.h", version)
    project.write("stage/include/same.h", "same")
    project.link("stage/include/link.h", "foo.h")
    project.one(version=version, release=LABELLED)
    if out:
        project.run("build", "--out", out)


def writing_commands(version):
    """For each folder, the commands that write to it."""
    download = ["download", f"foo=={version}", "--python=3.11", "--from=released"]
    return {
        "out": [["build", "--out=out"], [*download, "--out=out"], [*download, "--format=conda", "--out=out"]],
        "site": [["site", "site", f"--repo={REPO}"]],
        "prefix": [[*download, "--unpack", "--out=prefix"], [*download, "--format=conda", "--unpack", "--out=prefix"]],
        "cache": [["build", "--out=elsewhere"], ["cache", "clean"]],
    }


def lookalike(name, chance):
    """A name for the cache that has the form of one of ours. Under the very name, a file is a damaged entry."""
    return "".join(
        chance.choice("0123456789abcdef") if index > name.find("/") and letter in "0123456789" else letter
        for index, letter in enumerate(name)
    )


def plant(folder, name, content, chance, outside):
    """Puts something of the user's at a name: a file, our file with an edit, a link, or a folder with a file."""
    path = folder / name
    if any(above.is_symlink() or above.is_file() for above in path.parents):
        return {}
    if path.is_symlink() or path.is_file():
        path.unlink()
    elif path.exists():
        return {}

    path.parent.mkdir(parents=True, exist_ok=True)
    shape = chance.choice(["file", "file", "edited", "link", "folder"])
    if shape == "link":
        path.symlink_to(outside)
        return {name: f"-> {outside}"}
    if shape == "folder":
        path.mkdir()
        name, path = f"{name}/mine", path / "mine"
    is_edit = shape == "edited" and isinstance(content, bytes) and folder.name != "cache"
    path.write_bytes((content if is_edit else b"") + f"\nmine {chance.random()}".encode())
    return {name: path.read_bytes()}


@pytest.mark.parametrize("seed", range(4))
def test_a_users_files_under_our_names_survive_every_writing_command(project, github, seed):
    chance = random.Random(seed)
    project.env["L4TRELEASE_CACHE"] = str(project.dir / "cache")
    outside = project.write("outside/file", "outside")

    def publish(version):
        release(project, version, "released")
        project.run("publish", "released", f"--repo={REPO}")

    # A run of each version on empty folders shows which names we use.
    names, first = {}, {}
    for version in ("1.0", "2.0"):
        publish(version)
        for folder, commands in writing_commands(version).items():
            for command in commands[: 1 if folder == "cache" else None]:
                project.run(*command)
                names.setdefault(folder, {}).update(snapshot(project.dir / folder))
            if version == "1.0":
                first[folder] = shutil.copytree(project.dir / folder, project.dir / f"first-{folder}", symlinks=True)

    outcomes = set()
    for folder, commands in writing_commands("2.0").items():
        ours = sorted(name for name in names[folder] if ".l4trelease-" not in name and name != "in-use.lock")
        for _ in range(5):
            shutil.rmtree(project.dir / folder)
            if chance.random() < 0.6:
                shutil.copytree(first[folder], project.dir / folder, symlinks=True)

            planted = {}
            for name in chance.sample(ours, 8 if folder == "cache" else chance.choice([1, 1, 3])):
                content = names[folder][name]
                if folder == "cache":
                    name = lookalike(name, chance)
                elif chance.random() < 0.3:
                    name = chance.choice([name.split("/")[0], name.replace("foo", "mine")])
                if name not in planted:
                    target = chance.choice([outside, outside.parent])
                    planted |= plant(project.dir / folder, name, content, chance, target)

            for command in commands:
                before = snapshot(project.dir / folder)
                process = project.start(*command)
                said = process.communicate()[1]
                after = snapshot(project.dir / folder)

                assert {name: after.get(name) for name in planted} == planted, (command, said)
                assert snapshot(outside.parent) == {"file": b"outside"}
                assert process.returncode == 0 or (process.returncode == 1 and after == before), (command, said)
                assert process.returncode == 0 or folder != "cache", said
                outcomes.add(process.returncode)
    assert outcomes == {0, 1}


def test_what_is_in_the_way_is_named_and_overwrite_replaces_it(project):
    release(project, "1.0", None)
    project.write("dist/SHA256SUMS", "mine")
    project.write("dist/simple/index.html", "mine")
    project.write("dist/simple/tutorial/index.html", "mine")

    said = project.run("build", status=1)
    assert "SHA256SUMS, simple/index.html" in said and "--overwrite" in said
    project.run("build", "--overwrite")
    project.run("verify", "dist")
    assert (project.dist / "simple/tutorial/index.html").read_text() == "mine"


def test_a_site_in_the_way_stops_a_publish_before_its_first_upload(project, github):
    release(project, "1.0")
    project.write("site/simple/foo/index.html", "mine")

    assert "simple/foo/index.html" in project.run("publish", "dist", f"--repo={REPO}", "--site=site", status=1)
    assert github.releases == []


def test_identical_bytes_are_no_conflict_and_stay_the_users(project):
    release(project, "1.0")
    project.write("deps/share/only-1.0/data", "1.0")
    project.run(*UNPACK, "--from=dist", "--out=deps")

    release(project, "2.0")
    project.run(*UNPACK, "--from=dist", "--out=deps")
    assert (project.dir / "deps/share/only-1.0/data").read_text() == "1.0"


@pytest.mark.parametrize("formats", [("wheel", "wheel"), ("conda", "conda"), ("wheel", "conda")])
def test_unpacking_a_version_over_another_gives_that_version(project, formats):
    project.write("a/lib/v1/x.h", "old")
    project.link("a/lib/current", "v1")
    project.write("a/share/becomes-folder", "file")
    project.write("a/bin/tool", "same", 0o644)
    project.write("b/lib/current/x.h", "new")
    project.write("b/share/becomes-folder/inner", "file")
    project.write("b/bin/tool", "same", 0o755)
    for version, source in (("1.0", "a"), ("2.0", "b")):
        project.recipe(f'[package.foo]\nsource = "{source}"', version)
        project.run("build")
    project.write("deps/lib/mine", "mine")

    def unpacked(version, format, out):
        project.run("download", f"foo=={version}", "--from=dist", "--unpack", f"--format={format}", f"--out={out}")
        return project.sh(
            f"cd {out} && find . ! -name mine ! -name '.l4t*' -printf '%p %y %m %l\\n' | sort; cat lib/current/x.h"
        )

    for number, (version, format) in enumerate(zip(["1.0", "2.0", "1.0"], formats * 2, strict=False)):
        assert unpacked(version, format, "deps") == unpacked(version, format, f"fresh{number}")
    assert (project.dir / "deps/lib/mine").read_text() == "mine"


def test_folders_without_a_record_are_still_ours(project, github):
    """These were written before there were records. `out` also holds a package of the user's."""
    shutil.copytree(ROOT / "tests/stored/1-folders", project.dir, symlinks=True, dirs_exist_ok=True)
    mine = make_wheel(project.dir / "out", "mine")
    before = mine.read_bytes()

    for version in ("1.0", "2.0"):
        release(project, version, "out")
        project.run("verify", "out")
    project.run("publish", "out", f"--repo={REPO}", "--site=site")
    project.run(*UNPACK, "--from=out", "--out=unpacked")
    project.run("download", "foo", "--from=out", "--format=conda", "--out=downloaded")

    assert mine.read_bytes() == before and "foo-2.0" in (project.dir / "site/simple/foo/index.html").read_text()
    assert sorted(path.name for path in (project.dir / "unpacked/include").iterdir()) == ["foo.h", "link.h", "same.h"]
    assert "foo-2.0" in (project.dir / "downloaded/channel/noarch/repodata.json").read_text()


@pytest.mark.parametrize("tidy", ["rm dist/*.* dist/SHA256SUMS", "rm -r dist/simple", "find dist -name '.*' -delete"])
def test_a_folder_that_the_user_has_half_emptied_is_still_ours(project, tidy):
    release(project, "1.0")
    project.sh(tidy)

    release(project, "2.0")
    project.run("verify", "dist")


def test_an_input_is_never_an_output(project):
    wheel = make_wheel(project.dist, "foo", files={"foo/__init__.py": "", "foo/data": "the only copy"})
    before = wheel.read_bytes()
    project.recipe('[package.foo]\nsource = "dist/*.whl"\nexclude = "site-packages/foo/data"')
    assert "is an input of this run" in project.run("build", "--overwrite", status=1)

    project.write("dist/simple/notes.txt", "mine")
    project.recipe('[package.bar]\nsource = "dist/simple"')
    assert "is an input of this run" in project.run("build", "--overwrite", status=1)
    assert wheel.read_bytes() == before


def test_a_wildcard_in_the_output_folder_takes_no_earlier_output(project):
    make_wheel(project.dist, "foo")
    project.recipe('[package.foo]\nsource = "dist/*.whl"', "2.0")
    project.run("build")
    first = project.packages()

    assert "passes over foo-2.0" in project.run("build") and project.packages() == first


def test_generated_project_files_replace_only_their_like(project):
    release(project, "1.0", None)
    for command, name in (("lock", "l4trelease.lock"), ("ci", ".github/workflows/l4trelease.yml")):
        mine = project.write(name, b"mine, in Latin-1: \xe9")
        assert "--overwrite" in project.run(command, status=1) and mine.read_bytes().startswith(b"mine")
        project.run(command, "--overwrite")
        project.run(command)


def test_what_is_skipped_on_a_guess_is_named(project):
    project.write("stage/model/manifest.json", '{"layers": 3}')
    project.write("stage/model/SHA256SUMS", "")
    project.write("stage/tagged/CACHEDIR.TAG", "")
    project.write("stage/.env.example", "")
    project.write("stage/lib/mine.txt", "")
    project.one()
    project.run("build", "--out=stage/earlier")

    (warning,) = project.json("build", "--out=stage/lib", "--strict")["warnings"]
    assert [line.split(":")[0] for line in warning["details"]] == [".env.example", "earlier", "lib", "tagged"]
    assert "foo/model/manifest.json" in wheel_names(project.file("*.whl", "stage/lib"))

    project.recipe('[package.foo]\nsource = { path = "stage", ignore = [".env*", "earlier", "lib", "tagged"] }')
    assert project.json("build")["warnings"] == []


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_unpack_leaves_whole_files_and_can_be_finished(project, how):
    for version in "12":
        for number in range(1500):
            project.write(f"stage/share/{number}", version * 3000)
        project.one(version=version)
        project.run("build", "--format=wheel")
    project.run("download", "foo==1", "--from=dist", "--unpack", "--out=deps")

    process = project.start(*UNPACK, "--from=dist", "--out=deps")
    wait_until(lambda: (project.dir / "deps/share/0").read_text()[0] == "2")
    process.send_signal(how)
    process.communicate()
    assert set(snapshot(project.dir / "deps/share").values()) <= {b"1" * 3000, b"2" * 3000}

    project.run("download", "foo==1", "--from=dist", "--unpack", "--out=deps")
    assert set(snapshot(project.dir / "deps/share").values()) == {b"1" * 3000}
    assert [path.name for path in project.dir.glob("deps/site-packages/*")] == ["foo-1.dist-info"]


def test_a_dry_run_writes_nothing_in_any_command(project, github, tmp_path):
    release(project, "1.0", None)
    project.one(f"test = 'touch {project.dir}/ran'\n[pins]\nfoo = '1.0'", release="rolling = true\ntag = 'all'")
    project.commit()
    project.run("build")
    project.run("publish", "dist", f"--repo={REPO}")
    project.write("new/include/a.h")
    remote = [f"--repo={REPO}", "--site=site"]
    commands = [
        ["init", "new"], ["plan"], ["build", "--out=other"], ["cut", *remote], ["test", "dist"], ["publish", "dist", *remote],
        ["inspect", project.file("*.whl")], ["download", "foo", f"--from={REPO}@all", "--out=got"],
        [*UNPACK, "--from=dist", "--format=conda", "--out=got"], ["pin", "--from=dist"], ["bump", "major"], ["lock"],
        ["verify", "dist"], ["prune", "--keep=1", *remote], ["site", "site", f"--repo={REPO}"], ["ci"], ["cache"],
        ["cache", "clean"], ["cache", "path"], ["schema"], ["completions", "bash"],
    ]  # fmt: skip
    offered = project.run("--help").split("Commands:")[1].split("  help ")[0]
    assert {command[0] for command in commands} == {
        line.split()[0] for line in offered.splitlines() if line[2:3].strip()
    }

    state = lambda: (project.sh(f"find {tmp_path} -printf '%p %s %T@\\n' | sort"), github.state())
    before = state()
    for command in commands:
        project.run(*command, "--dry-run")
        project.run(*command, "--dry-run", L4TRELEASE_CACHE=str(tmp_path / "no-cache-yet"))
        assert state() == before, command


def test_runs_on_one_folder_do_not_undo_each_other(project, tmp_path):
    projects = [Project(tmp_path / name) for name in ("one", "two", "three")]
    for each in projects:
        each.write(f"stage/share/{each.dir.name}")
        each.recipe(f'[package.{each.dir.name}]\nsource = "stage"')
    finish = lambda runs: [(run.communicate(), run.returncode)[1] for run in runs]

    assert finish([each.start("build", "--out", project.dist) for each in projects]) == [0] * 3
    assert len((project.dist / "SHA256SUMS").read_text().splitlines()) == 6
    project.run("verify", "dist")

    unpack = lambda name: project.start("download", name, "--from=dist", "--unpack", "--out=deps")
    assert finish([unpack(each.dir.name) for each in projects]) == [0] * 3
    record = json.loads((project.dir / "deps/.l4trelease-files.json").read_text())
    assert {"share/one", "share/two", "share/three"} <= set(record["files"])


def test_a_build_waits_for_a_test_of_the_same_folder(project):
    project.write("stage/share/x")
    project.one(
        f"formats = 'wheel'\ntest = 'touch {project.dir}/started; until [ -e {project.dir}/go ]; do sleep 0.05; done'"
    )
    project.run("build")
    testing = project.start("test", "dist")
    wait_until((project.dir / "started").exists, testing)

    project.one(version="2.0")
    building = project.start("build")
    assert "waiting for another run" in building.stderr.readline()
    project.write("go")
    assert [(run.communicate(), run.returncode)[1] for run in (testing, building)] == [0, 0]
    assert json.loads((project.dist / "manifest.json").read_text())["version"] == "2.0"


@pytest.mark.parametrize(
    "command", ["schema", "--help", "--version", "plan", "plan --json", "build", "completions bash"]
)
def test_a_result_that_cannot_be_written_is_a_failure(project, command):
    release(project, "1.0", None)
    assert "cannot write the result" in project.sh(f"l4trelease {command} >/dev/full", status=1)
    assert "cannot write the result" in project.sh(f"l4trelease {command} 1</dev/null", status=1)


def test_an_edited_manifest_and_a_file_named_like_our_record_are_the_users(project):
    release(project, "1.0")
    project.sh("""sed -i 's/"note": null/"note": "mine"/' dist/manifest.json""")
    assert "manifest.json" in project.run("build", status=1)

    mine = project.write("dist/.l4trelease-files.json", "mine")
    assert "is no record of ours" in project.run("test", "dist", status=1) and mine.read_text() == "mine"


def test_a_users_wheel_that_pip_could_take_for_ours_is_named(project):
    mine = make_wheel(project.dist, "foo")
    project.library("stage/lib", "foo")
    project.one()

    assert f"pip may take {mine.name}" in project.run("build")
