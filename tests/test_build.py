"""Builds from source: order, environment, the cache, memory and failures."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from support import QEMU, ROOT, Project, conda_info, in_wheel, is_alive, make_wheel, requires, wait_until, wheel_names


def built(said):
    return re.findall(r"^building (\S+) \(", said, re.MULTILINE)


@pytest.fixture
def chain(project):
    """top is built against low; lone stands apart."""
    for name in ("low", "top", "lone"):
        project.write(f"{name}/data", name)
        project.write(
            f"{name}/build.sh",
            f"mkdir -p $PREFIX/share; cat data $(ls $PREFIX/share/low 2>/dev/null) > out; cp out $PREFIX/share/{name}",
        )
    packages = [
        f'[package.{name}]\nsource = "{name}"\nbuild.script = "sh build.sh"\n{more}'
        for name, more in (("top", 'build-depends = "low"'), ("low", ""), ("lone", ""))
    ]
    project.recipe("\n".join(packages))
    return project


def test_the_stack_builds_crosses_installs_and_gives_the_same_bytes_elsewhere(project, tmp_path):
    shutil.copytree(ROOT / "examples/stack", project.dir, dirs_exist_ok=True)
    result = project.json("cut", "--strict")
    assert len(result["files"]) == 22 and {file["test"]["status"] for file in result["files"]} == {"passed"}
    assert built(project.err)[:4] == ["stack-span", "stack-gen", "libstack-base", "libstack-frame"]
    for prefix in (project.pip("stack"), project.conda("stack", flags="-c conda-forge")):
        assert (
            project.sh(
                f"{prefix}/bin/python -c 'import stack; print(stack.sum_of_squares([4, 5]))'; {prefix}/bin/stack-frame 2"
            )
            == "41\n4"
        )
        assert not (prefix / "bin/stack-gen").exists()

    other = Project(tmp_path / "a much longer folder/project")
    other.env["L4TRELEASE_CACHE"] = str(tmp_path / "another-and-longer-cache")
    shutil.copytree(ROOT / "examples/stack", other.dir, dirs_exist_ok=True)
    other.run("build", "--jobs=1")
    assert [name for name, data in other.packages().items() if data != project.packages()[name]] == []

    project.run(
        "download",
        "libstack-frame",
        "--from",
        "dist",
        "--target",
        "linux-aarch64",
        "--host-tools",
        "stack-gen",
        "--unpack",
        "--out",
        "deps",
    )
    project.write(
        "app/main.cpp",
        '#include <cstdio>\n#include <stack/frame.hpp>\nint main() { int n[] = {\n#include "n.inc"\n}; std::printf("%ld", stack::sum_of_squares({n, 3})); }',
    )
    project.write(
        "app/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(app CXX)\nfind_package(stack-frame REQUIRED)\nadd_custom_command(OUTPUT n.inc COMMAND stack-gen 3 n.inc)\nadd_executable(app main.cpp n.inc)\ntarget_include_directories(app PRIVATE ${CMAKE_BINARY_DIR})\ntarget_link_libraries(app stack::frame)",
    )
    project.sh(
        "cmake -GNinja -S app -B b -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_PREFIX_PATH=$PWD/deps && PATH=$PWD/deps/host/bin:$PATH ninja -C b",
        CXX="aarch64-linux-gnu-g++",
    )
    assert project.sh(f"{QEMU} b/app; {QEMU} deps/bin/stack-frame 3") == "179" and "no work to do" in project.sh(
        "ninja -C b"
    )
    assert os.readlink(project.dir / "deps/lib/libstack_base.so.1") == "libstack_base.so.1.0.0"


def test_a_changed_input_rebuilds_it_and_its_dependants_and_nothing_else(chain):
    assert built(chain.run("build")) == ["low", "top", "lone"]
    assert in_wheel(chain.file("top*.whl"), "share/top") == b"toplow" and requires(chain.file("top*.whl")) == []
    chain.sh("touch low/data && sed -i 's/^.package.low.$/&\\nsummary = \"new\"/' l4trelease.toml")
    assert built(chain.run("build", "--jobs=1", UNRELATED="x")) == []
    assert "packing" not in chain.run("build")
    chain.sh("touch -r low/data when && printf LOW > low/data && touch -r when low/data")
    assert built(chain.run("build")) == ["low", "top"] and in_wheel(chain.file("top*.whl"), "share/top") == b"topLOW"
    chain.write("top/unused")
    assert built(chain.run("build")) == ["top"]
    chain.sh("echo 'build.env = { A = \"1\" }' >> l4trelease.toml")
    assert built(chain.run("build")) == ["lone"]
    assert built(chain.run("build", CFLAGS="-O1")) == ["low", "top", "lone"]
    compiler = chain.write("tools/cc", '#!/bin/sh\nexec gcc "$@"\n', 0o755)
    assert len(built(chain.run("build", CC=str(compiler)))) == 3
    compiler.write_text('#!/bin/sh\nexec gcc -O3 "$@"\n')
    assert len(built(chain.run("build", CC=str(compiler)))) == 3
    assert built(chain.run("build", "--no-cache", "--package", "top", "--out", "part")) == ["low", "top"]
    assert {name.split("-")[0] for name in chain.packages("part")} == {"top"}


def test_two_runs_share_a_cache_and_a_damaged_entry_is_made_again(chain):
    runs = [chain.start("build", "--out", f"dist{number}") for number in range(2)]
    assert sorted(built("".join(run.communicate()[1] for run in runs))) == ["lone", "low", "top"] and [
        run.returncode for run in runs
    ] == [0, 0]
    cache = Path(chain.env["L4TRELEASE_CACHE"])
    chain.sh(f"cp -r {cache} {cache}.copy && rm -r {cache} && mv {cache}.copy {cache}")
    assert built(chain.run("build")) == []
    for pattern in ("[0-9a-f]" * 32, "*.json"):
        for path in cache.glob(f"*/{pattern}"):
            path.write_bytes(path.read_bytes()[:-2] + b"!!")
        shutil.rmtree(chain.dist)
        assert len(built(chain.run("build"))) == 3 and chain.packages() == chain.packages("dist0")
    (cache / "builds/mine.txt").write_text("kept")
    assert chain.json("cache")["bytes"] > 1000 and chain.json("cache", "clean")["bytes"] == 4
    assert len(built(chain.run("build"))) == 3


def test_a_new_version_reuses_the_compressed_payload(libfoo):
    libfoo.run("build")
    stored = lambda: sorted(Path(libfoo.env["L4TRELEASE_CACHE"]).glob("payloads/*"))
    before = [(path, path.stat().st_mtime_ns) for path in stored()]
    libfoo.one(version="2.0")
    libfoo.run("build", "--out", "warm")
    libfoo.run("build", "--out", "cold", "--no-cache")
    assert (
        libfoo.packages("warm") == libfoo.packages("cold")
        and before == [(path, path.stat().st_mtime_ns) for path in stored()] != []
    )


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_stack_resumes_and_an_interrupt_stops_the_children(chain, how):
    mark = chain.dir / "mark"
    chain.write(
        "top/build.sh", f"if [ ! -e {mark} ]; then sleep 60 & echo $! > {mark}; wait; exit 1; fi; touch $PREFIX/top"
    )
    process = chain.start("build")
    wait_until(lambda: mark.exists() and mark.read_text(), process)
    process.send_signal(how)
    process.communicate()
    sleeper = int(mark.read_text())
    wait_until(lambda: not is_alive(sleeper))
    assert process.returncode == (130 if how == signal.SIGINT else -9)
    assert built(chain.run("build")) == ["top", "lone"]


def test_a_killed_compiler_is_tried_again_with_fewer_jobs(project):
    project.write("stage/a.c", "int a;")
    project.write("stage/killer/cc1", "#!/bin/sh\nkill -9 $$\n", 0o755)
    script = "build.script = 'gcc $([ $CPU_COUNT -gt %d ] && echo -Bkiller/) -c a.c && echo $PARALLEL_LEVEL > $PREFIX/jobs'\nbuild.memory-per-job = '%s'"
    project.one(script % (2, "1MiB"))
    assert (
        re.findall(r"with (\d+) job", project.run("build", "--jobs=8")) == ["8", "4", "2"]
        and in_wheel(project.file("*.whl"), "jobs") == b"2\n"
    )
    project.one(script % (0, "100TiB"))
    assert re.search(r"add at least 102\d\d\d GiB of swap", project.run("build", status=1))
    jobs = project.json("plan")["packages"][0]["jobs"]
    assert jobs["count"] == 1 and "of memory free at" in jobs["why"]


def test_a_failed_build_shows_what_matters_and_can_be_entered(project):
    project.write("stage/a.c", "int main(void) { return missing; }")
    project.one("build.script = 'cc a.c || { seq 500; exit 3; }'\nbuild.env = { MINE = '$PKG_NAME; ok' }")
    said = project.run("build", status=1)
    assert "a.c:1:25: error" in said and "\n  500\n" in said and "\n  250\n" not in said
    assert "\n250\n" in Path(re.search(r"full log is (\S+)", said)[1]).read_text()
    assert project.sh(re.search(r"`(sh \S+)`", said)[1] + " -c 'echo $MINE; ls'") == "foo; ok\na.c"


def test_builds_and_tests_get_listed_variables_and_never_the_token(project):
    project.write("stage/docs/a.md", "text")
    project.one(
        "build.script = 'env > $PREFIX/env; touch made'\nbuild.stage = { 'docs/*.md' = 'share/doc', made = 'share/made' }\ntest = '! env | grep -e hunter22 -e STRAY && test -f $PREFIX/share/doc/a.md -a -f $PREFIX/share/made'"
    )
    assert {
        file["test"]["status"]
        for file in project.json("cut", GITHUB_TOKEN="hunter22", GH_TOKEN="hunter22", STRAY="1")["files"]
    } == {"passed"}
    seen = dict(line.split("=", 1) for line in in_wheel(project.file("*.whl"), "/env").decode().splitlines())
    assert {"PREFIX", "SRC_DIR", "CPU_COUNT", "PARALLEL_LEVEL", "PKG_VERSION"} <= set(seen) and not {
        "GITHUB_TOKEN",
        "GH_TOKEN",
        "STRAY",
    } & set(seen)
    assert not (project.dir / "stage/made").exists()


CMAKE_LISTS = "cmake_minimum_required(VERSION 3.20)\nproject(p NONE)\ninstall(FILES CMakeLists.txt DESTINATION share)\n"


@pytest.mark.parametrize(
    "build",
    [
        "build.cmake = true",
        "build.cmake = true\nbuild.env = { CMAKE_ARGS = '-DMINE=1' }",
        "build.script = 'cmake -S . -B b $CMAKE_ARGS && cmake --install b'",
    ],
)
def test_cmake_installs_into_the_prefix_whatever_an_activation_script_sets(project, build):
    project.write("compiler/etc/conda/activate.d/compiler.sh", "export CMAKE_ARGS=-DFROM_COMPILER=1")
    check = (
        'if(NOT FROM_COMPILER OR NOT CMAKE_INSTALL_PREFIX STREQUAL "$ENV{PREFIX}")\nmessage(FATAL_ERROR no)\nendif()'
    )
    project.write("stage/CMakeLists.txt", CMAKE_LISTS + check)
    compiler = '[package.compiler]\nsource = "compiler"\npublish = false'
    project.one(f'{build}\nbuild-depends = {{ name = "compiler", host = true }}\n{compiler}')

    project.run("build", "--strict")
    assert "foo/share/CMakeLists.txt" in wheel_names(project.file("*.whl"))


def test_what_cmake_would_install_elsewhere_is_named_and_not_written(project, tmp_path):
    elsewhere = tmp_path / "etc"
    link = 'install(CODE "file(CREATE_LINK CMakeLists.txt \\${CMAKE_INSTALL_PREFIX}/share/link SYMBOLIC)")'
    project.write("stage/CMakeLists.txt", f"{CMAKE_LISTS}{link}\ninstall(FILES CMakeLists.txt DESTINATION {elsewhere})")
    project.one("build.cmake = true")

    assert f"installs {elsewhere}/CMakeLists.txt outside the prefix" in project.run("build")
    assert "foo/share/link" in wheel_names(project.file("*.whl"))
    assert "outside the prefix" in project.run("build", "--strict", status=1) and "up to date" in project.err

    project.write("stage/CMakeLists.txt", CMAKE_LISTS)
    project.one(f"build.cmake = {{ CMAKE_INSTALL_PREFIX = '{elsewhere}' }}")
    assert "installs only outside its prefix" in project.run("build", status=1)
    assert not elsewhere.exists()


def test_conda_build_depends_have_their_own_environment_and_export_their_pins(project):
    project.write("stage/a.c", "#include <zstd.h>\nint v(void) { return ZSTD_versionNumber(); }")
    project.one(
        "build.script = '$CC $CFLAGS -shared a.c $LDFLAGS -lzstd -o $PREFIX/lib/libv.so'\nbuild-depends = 'zstd'\nbundle = 'libzstd.so.1'"
    )
    project.run("cut", "--strict")
    package = project.file("*.conda")
    assert (
        any(depend.startswith("zstd >=1.") for depend in conda_info(package)["depends"])
        and requires(project.file("*.whl")) == []
    )
    assert len(conda_info(package, "paths.json")["paths"]) == 2


def test_isolation_means_what_it_says_and_abi3_builds_once(project):
    project.write(
        "stage/m.c",
        '#include <Python.h>\nstatic PyModuleDef m = {PyModuleDef_HEAD_INIT, "m"};\nPyMODINIT_FUNC PyInit_m(void) { return PyModule_Create(&m); }',
    )
    project.write(
        "stage/setup.py",
        "import pytest, setuptools\nsetuptools.setup(name='m', ext_modules=[setuptools.Extension('m', ['m.c'], py_limited_api=True)])",
    )
    keys = "python = ['3.11', '3.12']\nabi3 = true\ntest = 'python -c \"import m\"'\nbuild = { python = true%s }"
    project.one(keys % "")
    assert "No module named 'pytest'" in project.run("build", status=1)
    project.one(keys % ", isolation = false" + "\nbuild-depends = ['pytest', 'setuptools']")
    files = project.json("cut")["files"]
    assert [(file["platform"], file["test"]["status"]) for file in files] == [
        ("cp311-abi3-manylinux_2_5_x86_64", "passed"),
        ("linux-64", "passed"),
    ]
    project.sh(f"{project.conda('foo python=3.12', flags='-c conda-forge')}/bin/python -c 'import m'")


def test_windows_is_crossed_with_a_static_runtime_by_one_key(project):
    project.write("stage/a.cpp", '#include <iostream>\nint main() { std::cout << "hi"; }')
    project.write(
        "stage/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(a CXX)\nadd_executable(a a.cpp)\ninstall(TARGETS a)",
    )
    project.one("build.cmake = true", release='targets = "windows-x86_64"')
    assert "nothing supplies libstdc++-6.dll" in project.run("build")
    project.one("build = { cmake = true, static-runtime = true }", release='targets = "windows-x86_64"')
    project.run("build", "--strict")
    assert in_wheel(project.file("*win_amd64.whl"), "bin/a.exe").startswith(b"MZ")


def test_the_very_file_is_tested_and_results_reach_the_manifest(libfoo):
    make_wheel(libfoo.dir / "links", "foo", tag="cp311-none-any", files={"foo.py": "raise SystemExit(1)"})
    libfoo.one(f'test = "foo-info | grep 42 && test -e {libfoo.dir}/ready"')
    assert "the test `foo-info" in libfoo.run("cut", status=1, PIP_FIND_LINKS=str(libfoo.dir / "links"))
    assert "has failed its test" in libfoo.run("publish", "dist", "--repo", "a/b", status=1)
    libfoo.write("ready")
    other = Project(libfoo.dir.parent / "other")
    shutil.copytree(libfoo.dist, other.dist)
    assert {
        file["test"]["status"] for file in other.json("test", "dist", PIP_FIND_LINKS=str(libfoo.dir / "links"))["files"]
    } == {"passed"}
    assert '"status": "failed"' not in (other.dist / "manifest.json").read_text()
