"""pyarrow, a Debian library, and LLVM with MLIR."""

import os
import shutil
from pathlib import Path

import pytest

from support import ROOT, SITE, requires

INPUTS = Path(os.environ["L4T_INPUTS"])


def each_install(project, name):
    """The package's prefix, as pip, uv and micromamba install it."""
    project.sh(
        f"uv venv -q uv && uv pip install -q --python uv/bin/python --index-url {project.dist.as_uri()}/simple {name}"
    )
    return [project.pip(name) / SITE / name, project.file(f"lib/*/site-packages/{name}", "uv"), project.conda(name)]


def judged_by_other_tools(project):
    wheel = project.file("*.whl")
    project.sh(
        f"wheel unpack -d unpacked {wheel} && twine check --strict {wheel} && cph extract {project.file('*.conda')} --dest extracted"
    )
    assert f'following platform tag: "{wheel.stem.split("-")[-1]}"' in " ".join(
        project.sh(f"auditwheel show {wheel}").split()
    )


def test_arrows_cpp_libraries_are_compiled_against(project):
    source = f'{{ path = "{INPUTS}/pyarrow-linux-x86_64/*.whl", subdir = "pyarrow" }}'
    project.recipe(
        f'[package.libarrow]\nsource = {source}\nfiles = ["include", "libarrow.so.*", "libparquet.so.*"]\nmove = {{ "lib*.so.*" = "lib" }}',
        "21.0.0",
    )
    assert {file["test"]["status"] for file in project.json("cut", "--strict")["files"]} == {"passed"}
    judged_by_other_tools(project)
    project.write(
        "main.cpp",
        "#include <arrow/api.h>\n#include <iostream>\nint main() { arrow::Int64Builder b; (void)b.Append(7); std::cout << b.Finish().ValueOrDie()->length(); }",
    )
    for prefix in each_install(project, "libarrow"):
        assert (
            project.sh(
                f"g++ -std=c++17 main.cpp -I{prefix}/include -L{prefix}/lib -l:libarrow.so.2100 -Wl,-rpath,{prefix}/lib && ./a.out"
            )
            == "1"
        )


def test_a_debian_library_goes_from_init_to_a_running_program(project):
    project.sh("apt-get download -qq libyaml-0-2 libyaml-dev")
    project.run("init")
    project.run("cut", "--strict")
    judged_by_other_tools(project)
    project.write("main.c", "#include <yaml.h>\nint main(void) { puts(yaml_get_version_string()); }")
    for prefix in each_install(project, "libyaml"):
        said = project.sh(
            f"gcc main.c $(pkg-config --cflags --libs yaml-0.1) -Wl,-rpath,{prefix}/lib && ./a.out && ldd a.out",
            PKG_CONFIG_LIBDIR=prefix / "lib/pkgconfig",
        )
        assert said.startswith("0.2.5") and f"{prefix}/lib/libyaml-0.so.2" in said


@pytest.mark.parametrize(
    "target, tag",
    [
        ("linux-x86_64", "manylinux_2_28_x86_64"),
        ("linux-aarch64", "manylinux_2_28_aarch64"),
        ("macos-arm64", "macosx_12_0_arm64"),
        ("windows-x86_64", "win_amd64"),
    ],
)
def test_pyarrow_earns_its_tags_when_it_is_repacked(project, target, tag):
    project.recipe(f'[package.pyarrow]\nsource = "{INPUTS}/pyarrow-{{{{ target.name }}}}/*.whl"', "21.0.0")
    print(project.run("build", "--target", target))
    assert project.file("*.whl").name == f"pyarrow-21.0.0-cp311-cp311-{tag}.whl"
    if target.startswith("linux"):
        judged_by_other_tools(project)
    else:
        assert (
            project.json("download", "pyarrow==21.0.0", "--target", target, "--python=3.11", "--out=got")["files"][0][
                "file"
            ]
            == project.file("*.whl").name
        )
    if target == "linux-x86_64":
        code = "import pyarrow as a, pyarrow.parquet as p; p.write_table(a.table({'n': [1, 2]}), 'f.parquet'); print(p.read_table('f.parquet')['n'].to_pylist())"
        assert project.sh(f'{project.pip("pyarrow")}/bin/python -c "{code}"') == "[1, 2]"


def test_an_out_of_tree_mlir_project_builds_from_the_wheel_and_from_conda(project):
    shutil.copytree(ROOT / "examples/mlir", project.dir, dirs_exist_ok=True)
    commit = project.commit()
    result = project.json("cut", "--strict")
    assert result["version"] == f"16.0.6.2023121201+{commit[:7]}" and {
        file["test"]["status"] for file in result["files"]
    } == {"passed"}
    assert requires(project.file("mlir_native_tools*.whl")) == [] and "libLLVM-16" not in project.sh(
        "/sbin/ldconfig -p"
    )
    project.env["TZ"] = "America/Los_Angeles"
    project.sh(
        f"pip download -q --index-url {project.dist.as_uri()}/simple -d got mlir mlir-native-tools && for wheel in got/*; do unzip -q $wheel -d unzipped; done"
    )
    for number, prefix in enumerate([project.dir / "unzipped/mlir", project.conda("mlir mlir-native-tools")]):
        project.sh(f"cmake -GNinja -S consumer -B b{number} -DCMAKE_PREFIX_PATH={prefix} && ninja -C b{number}")
        assert project.sh(f"b{number}/consumer") == "loaded toy" and "no work to do" in project.sh(
            f"ninja -C b{number}"
        )


def test_a_real_cmake_project_and_a_real_sdist_build_from_source(project):
    cmake = "source = { apt = 'googletest', subdir = 'usr/src/googletest' }\nbuild.cmake = { BUILD_SHARED_LIBS = true, BUILD_GMOCK = false }\nload = 'libgtest.so*'"
    cmake += "\ntest = '$CXX $RECIPE_DIR/t.cpp -I$PREFIX/include -L$PREFIX/lib -lgtest_main -lgtest -Wl,-rpath,$PREFIX/lib && ./a.out | grep PASSED'"
    sdist = "source = { pypi = 'markupsafe==3.0.2' }\nbuild.python = true\ntest = 'python -c \"import markupsafe._speedups\"'"
    project.write("t.cpp", "#include <gtest/gtest.h>\nTEST(a, b) { EXPECT_EQ(1, 1); }")
    project.recipe(f"[package.gtest]\n{cmake}\n[package.markupsafe]\n{sdist}")
    assert [file["test"]["status"] for file in project.json("cut", "--strict")["files"]] == ["passed"] * 4


def test_a_file_of_five_gigabytes_takes_zip64(project):
    project.sh("mkdir -p stage/share && truncate -s 5G stage/share/huge && echo end >> stage/share/huge")
    project.one()
    project.run("build", "--no-cache")
    project.sh(f"uv venv -q uv && uv pip install -q --no-cache --python uv/bin/python {project.file('*.whl')}")
    assert project.sh("tail -c 4 uv/lib/*/site-packages/foo/share/huge; rm -r uv") == "end"
    assert project.sh(f"tail -c 4 {project.conda('foo')}/share/huge; rm -r env env-packages") == "end"
