"""pyarrow, a Debian library, and LLVM with MLIR."""

import os
from pathlib import Path

import pytest

from support import SITE, requires, statuses

INPUTS = Path(os.environ["L4T_INPUTS"])

ARROW_APP = """
    #include <arrow/api.h>
    #include <iostream>

    int main() {
        arrow::Int64Builder b;
        (void)b.Append(7);
        std::cout << b.Finish().ValueOrDie()->length();
    }
"""
YAML_APP = """
    #include <yaml.h>
    int main(void) { puts(yaml_get_version_string()); }
"""
PARQUET_ROUND_TRIP = """
    import pyarrow
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table({'n': [1, 2]}), 'f.parquet')
    print(pyarrow.parquet.read_table('f.parquet')['n'].to_pylist())
"""


def each_install(project, name):
    """The package's prefix, as pip, uv and micromamba install it."""
    project.sh(f"""
        uv venv -q uv
        uv pip install -q --python uv/bin/python --index-url {project.dist.as_uri()}/simple {name}
    """)
    return [project.pip(name) / SITE / name, project.file(f"lib/*/site-packages/{name}", "uv"), project.conda(name)]


def check_with_other_tools(project):
    wheel = project.file("*.whl")
    project.sh(f"""
        wheel unpack -d unpacked {wheel}
        twine check --strict {wheel}
        cph extract {project.file("*.conda")} --dest extracted
    """)

    tag = wheel.stem.split("-")[-1]
    assert f'following platform tag: "{tag}"' in project.auditwheel(wheel)


def test_arrows_cpp_libraries_are_compiled_against(project):
    package = f"""
        [package.libarrow]
        source = {{ path = "{INPUTS}/pyarrow-linux-x86_64/*.whl", subdir = "pyarrow" }}
        files = ["include", "libarrow.so.*", "libparquet.so.*"]
        move = {{ "lib*.so.*" = "lib" }}
    """
    project.recipe(package, version="21.0.0")
    project.write("main.cpp", ARROW_APP)

    result = project.json("cut", "--strict")

    assert statuses(result) == {"passed"}
    check_with_other_tools(project)

    for prefix in each_install(project, "libarrow"):
        flags = f"-I{prefix}/include -L{prefix}/lib -l:libarrow.so.2100 -Wl,-rpath,{prefix}/lib"
        project.sh(f"g++ -std=c++17 main.cpp {flags}")
        assert project.sh("./a.out") == "1"


def test_a_debian_library_goes_from_init_to_a_running_program(project):
    project.sh("apt-get download -qq libyaml-0-2 libyaml-dev")

    project.run("init")
    project.run("cut", "--strict")

    check_with_other_tools(project)

    project.write("main.c", YAML_APP)
    for prefix in each_install(project, "libyaml"):
        compile = f"gcc main.c $(pkg-config --cflags --libs yaml-0.1) -Wl,-rpath,{prefix}/lib"
        project.sh(compile, PKG_CONFIG_LIBDIR=prefix / "lib/pkgconfig")
        assert project.sh("./a.out").startswith("0.2.5")
        assert f"{prefix}/lib/libyaml-0.so.2" in project.sh("ldd a.out")


def repack_pyarrow(project, target, tag):
    """Packs the published wheel for a target again, and checks that it gets this tag."""
    package = f"""
        [package.pyarrow]
        source = "{INPUTS}/pyarrow-{{{{ target.name }}}}/*.whl"
    """
    project.recipe(package, version="21.0.0")

    print(project.run("build", "--target", target))

    assert project.file("*.whl").name == f"pyarrow-21.0.0-cp311-cp311-{tag}.whl"


def test_pyarrow_for_this_machine_earns_its_tag_and_runs(project):
    repack_pyarrow(project, "linux-x86_64", "manylinux_2_28_x86_64")

    check_with_other_tools(project)
    project.write("round_trip.py", PARQUET_ROUND_TRIP)
    assert project.sh(f"{project.pip('pyarrow')}/bin/python round_trip.py") == "[1, 2]"


def test_pyarrow_for_arm_earns_its_tag(project):
    repack_pyarrow(project, "linux-aarch64", "manylinux_2_28_aarch64")

    check_with_other_tools(project)


@pytest.mark.parametrize("target, tag", [("macos-arm64", "macosx_12_0_arm64"), ("windows-x86_64", "win_amd64")])
def test_pyarrow_for_another_system_earns_the_published_tag(project, target, tag):
    repack_pyarrow(project, target, tag)

    published = project.json("download", "pyarrow==21.0.0", "--target", target, "--python=3.11", "--out=got")

    assert published["files"][0]["file"] == project.file("*.whl").name


def test_an_out_of_tree_mlir_project_builds_from_the_wheel_and_from_conda(project):
    project.copy_example("mlir")
    commit = project.commit()

    result = project.json("cut", "--strict")

    assert result["version"] == f"16.0.6.2023121201+{commit[:7]}"
    assert statuses(result) == {"passed"}
    assert requires(project.file("mlir_native_tools*.whl")) == []
    # Otherwise the consumer might work with this machine's LLVM.
    assert "libLLVM-16" not in project.sh("/sbin/ldconfig -p")

    # unzip takes a wheel's times as local. West of Greenwich, they must still not lie in the future for ninja.
    project.env["TZ"] = "America/Los_Angeles"
    project.sh(f"""
        pip download -q --index-url {project.dist.as_uri()}/simple -d got mlir mlir-native-tools
        for wheel in got/*; do unzip -q $wheel -d unzipped; done
    """)
    prefixes = {"from-wheel": project.dir / "unzipped/mlir", "from-conda": project.conda("mlir mlir-native-tools")}

    for build, prefix in prefixes.items():
        project.sh(f"cmake -GNinja -S consumer -B {build} -DCMAKE_PREFIX_PATH={prefix} && ninja -C {build}")
        assert project.sh(f"{build}/consumer") == "loaded toy"
        assert "no work to do" in project.sh(f"ninja -C {build}")


def test_a_real_cmake_project_and_a_real_sdist_build_from_source(project):
    code = """
        #include <gtest/gtest.h>
        TEST(a, b) { EXPECT_EQ(1, 1); }
    """
    compile = "$CXX $RECIPE_DIR/t.cpp -I$PREFIX/include -L$PREFIX/lib -lgtest_main -lgtest -Wl,-rpath,$PREFIX/lib"
    project.write("t.cpp", code)
    project.recipe(f"""
        [package.gtest]
        source = {{ apt = 'googletest', subdir = 'usr/src/googletest' }}
        build.cmake = {{ BUILD_SHARED_LIBS = true, BUILD_GMOCK = false }}
        load = 'libgtest.so*'
        test = '{compile} && ./a.out | grep PASSED'

        [package.markupsafe]
        source = {{ pypi = 'markupsafe==3.0.2' }}
        build.python = true
        test = 'python -c "import markupsafe._speedups"'
    """)

    files = project.json("cut", "--strict")["files"]

    assert [file["test"]["status"] for file in files] == ["passed"] * 4


def test_a_file_of_five_gigabytes_takes_zip64(project):
    project.sh("mkdir -p stage/share && truncate -s 5G stage/share/huge && echo end >> stage/share/huge")
    project.one()

    project.run("build", "--no-cache")

    # Each install is removed at once, to spare the disk.
    project.sh(f"uv venv -q uv && uv pip install -q --no-cache --python uv/bin/python {project.file('*.whl')}")
    assert project.sh("tail -c 4 uv/lib/*/site-packages/foo/share/huge; rm -r uv") == "end"

    env = project.conda("foo")
    assert project.sh(f"tail -c 4 {env}/share/huge; rm -r env env-packages") == "end"
