"""Packages work wherever they are unpacked: the loader, CMake and pkg-config judge."""

import os
import shutil

import pytest

from support import ARM, QEMU, SITE, conda_info, in_wheel, make_wheel, requires, wheel_names


def search_path(project, binary):
    return project.sh(f"patchelf --print-rpath {binary}")


@pytest.mark.parametrize("compiler, target, run", [("gcc", "linux-x86_64", ""), (ARM, "linux-aarch64", QEMU)])
def test_a_chain_of_three_packages_runs_from_every_kind_of_install(project, compiler, target, run):
    project.library("low/lib", "low", compiler=compiler)
    project.library("mid/lib", "mid", "int low(void); int mid(void) { return low() + 1; }", "-Llow/lib -llow", compiler)
    project.tool(
        "top/bin/top", "mid", f"-Lmid/lib -lmid -Wl,-rpath-link,low/lib -Wl,-rpath,{project.dir}/mid/lib", compiler
    )
    project.recipe(
        '[package.top]\nsource = "top"\ndepends = "mid"\ntest = "top | grep 43"\n[package.mid]\nsource = "mid"\ndepends = "low"\n[package.low]\nsource = "low"'
    )
    assert {file["test"]["status"] for file in project.json("cut", "--strict", "--target", target)["files"]} == {
        "passed"
    }
    project.sh("rm -r low mid top")
    arch = target.split("-")[1]
    install = f"pip install -q --index-url {project.dist.as_uri()}/simple --only-binary=:all: " + " ".join(
        f"--platform manylinux_2_{minor}_{arch}" for minor in (34, 17, 5)
    )
    project.sh(f"{install} --target flat top && {install} --target {project.venv() / SITE} top")
    project.conda("top", flags="--platform linux-aarch64" if run else "", CONDA_OVERRIDE_GLIBC="2.36")
    project.sh("mv env moved")
    for tool in ("flat/top/bin/top", f"venv/{SITE}/top/bin/top", "moved/bin/top"):
        assert project.sh(f"{run} {tool}") == "43"
        assert str(project.dir).encode() not in (project.dir / tool).read_bytes()
    if run:
        assert {
            line.split()[-1] for line in project.sh("readelf -lW flat/mid/lib/libmid.so.1 | grep LOAD").splitlines()
        } == {"0x10000"}
    else:
        assert (
            project.sh(
                f"{project.pip('top', 'second')}/bin/top && second/bin/python -c 'import mid; print(mid.load_library()[0].mid())'"
            )
            == "43\n43"
        )


def test_an_edit_that_fits_moves_no_byte_and_right_entries_stay(libfoo):
    libfoo.tool("stage/bin/kept", "foo", "-Lstage/lib -lfoo '-Wl,-rpath,$ORIGIN/../lib:$ORIGIN/../plugins'")
    libfoo.cc("stage/bin/needless", "int main(void) {}", "-Wl,-rpath,/home/builder/lib")
    libfoo.write("broken/patchelf", "#!/bin/sh\nexit 1", 0o755)
    libfoo.run("build", PATH=f"{libfoo.dir}/broken:{os.environ['PATH']}")
    libfoo.sh(f"unzip -q {libfoo.file('*.whl')} -d u && cmp stage/bin/kept u/foo/bin/kept && u/foo/bin/needless")
    assert search_path(libfoo, "u/foo/bin/foo-info") == "$ORIGIN/../lib" and "PATH" not in libfoo.sh(
        "readelf -d u/foo/bin/needless"
    )
    assert (libfoo.dir / "u/foo/bin/foo-info").stat().st_size == (libfoo.dir / "stage/bin/foo-info").stat().st_size
    libfoo.one("relocate = false")
    assert "foo-info will not find libfoo.so.1" in libfoo.run("build")
    assert in_wheel(libfoo.file("*.whl"), "bin/foo-info") == (libfoo.dir / "stage/bin/foo-info").read_bytes()


def test_a_symbol_that_shares_the_search_paths_tail_survives(project):
    project.library("stage/lib", "tail")
    project.tool("stage/bin/tool", "tail", "-Lstage/lib -ltail -Wl,-rpath,/a/long/build/folder/named/tail")
    project.one('test = "tool | grep 42"')
    assert {file["test"]["status"] for file in project.json("cut")["files"]} == {"passed"}


def test_patchelf_is_fetched_through_pip_where_it_is_absent(libfoo):
    libfoo.tool("stage/bin/foo-info", "foo", "-Lstage/lib -lfoo")
    libfoo.write("path/python3", f'#!/bin/sh\nexec {shutil.which("python3")} "$@"', 0o755)
    assert "fetching patchelf with pip" in libfoo.run("build", PATH=str(libfoo.dir / "path"))
    assert libfoo.sh(f"{libfoo.conda('foo')}/bin/foo-info") == "42"


def test_a_library_in_another_partys_wheel_is_found(project):
    project.library("theirs", "dep")
    make_wheel(
        project.dir / "links",
        "dep",
        tag="py3-none-manylinux_2_17_x86_64",
        files={"vendor/dep/lib/libdep.so.1": (project.dir / "theirs/libdep.so.1").read_bytes()},
    )
    project.tool("stage/bin/tool", "dep", "-Ltheirs -ldep")
    project.one('depends = "dep"\nformats = "wheel"\ntest = "tool | grep 42"')
    (file,) = project.json("cut", "--strict", PIP_NO_INDEX="1", PIP_FIND_LINKS=str(project.dir / "links"))["files"]
    assert (file["platform"], file["test"]["status"]) == ("py3-none-manylinux_2_34_x86_64", "passed")


def test_bundled_libraries_get_names_of_their_own_and_nvidias_keep_their_bytes(project):
    project.write("versions", "V1 { global: *; };")
    project.library("system", "deep", flags="-Wl,--version-script=versions")
    project.library("system", "near", "int deep(void); int near(void) { return deep() + 1; }", "-Lsystem -ldeep")
    project.library("system", "cublas", flags="-Wl,-rpath,/their/folder")
    project.tool(
        "stage/bin/tool", "near", f"-Lsystem -lnear -Wl,--no-as-needed -lcublas -Wl,-rpath,{project.dir}/system"
    )
    project.one('bundle = ["libnear.so.1", "libcublas.so.*"]\nstrip = true')
    project.run("build", "--strict")
    wheel = project.file("*manylinux*.whl")
    assert [name.split("/")[-1].split("-")[0] for name in wheel_names(wheel) if ".libs/" in name] == [
        "libcublas.so.1",
        "libdeep",
        "libnear",
    ]
    assert in_wheel(wheel, "libcublas.so.1") == (project.dir / "system/libcublas.so.1").read_bytes()
    project.sh("rm -r system")
    assert project.sh(f"{project.pip('foo')}/bin/tool && {project.conda('foo')}/bin/tool") == "43\n43"
    assert ".symtab" not in project.sh("readelf -S env/bin/tool")
    project.one('bundle = "libcuda.so.1"')
    assert "GPU driver" in project.run("build", status=1)


def test_cmake_and_pkg_config_work_after_a_move_a_split_and_an_exclude(project):
    project.write("src/foo.c", "int foo(void) { return 42; }")
    project.write("src/gen.c", '#include <stdio.h>\nint main(void) { puts("generated"); }')
    project.write("src/foo.h", "int foo(void);")
    project.write(
        "src/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(foo C)\nadd_library(foo SHARED foo.c)\nadd_library(fixed STATIC foo.c)\nadd_executable(gen gen.c)\nset_target_properties(foo PROPERTIES VERSION 1.2 SOVERSION 1)\ntarget_include_directories(foo INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_PREFIX}/include>)\ninstall(FILES foo.h DESTINATION include)\ninstall(TARGETS foo fixed gen EXPORT foo LIBRARY DESTINATION lib/x86_64-linux-gnu)\ninstall(EXPORT foo FILE foo-config.cmake DESTINATION lib/x86_64-linux-gnu/cmake/foo)",
    )
    stage = project.dir / "stage"
    project.sh(f"cmake -GNinja -S src -B b -DCMAKE_INSTALL_PREFIX={stage} && ninja -C b install")
    project.write(
        "stage/lib/x86_64-linux-gnu/pkgconfig/foo.pc",
        "prefix=/opt/foo\nlibdir=${prefix}/lib/x86_64-linux-gnu\nName: foo\nDescription: foo\nVersion: 1\nLibs: -L${libdir} -lfoo -Wl,-rpath,${libdir}\nCflags: -I/opt/foo/include\n",
    )
    project.write("stage/bin/foo-config", f'#!/bin/sh\nprefix={stage}\necho "$prefix"\n', 0o755)
    project.write("stage/bin/foo-py", f"#!{stage}/bin/python3.11\nprint('script')\n", 0o755)
    project.write("stage/etc/foo.conf", f"data = {stage}/include\n")
    project.one(
        'move = { "lib/x86_64-linux-gnu" = "lib" }\nexclude = "lib/*.a"\n[package.foo-tools]\nfrom = "foo"\nfiles = "bin/gen"'
    )
    said = project.run("build")
    assert "lib/libfixed.a, which it does not hold" in said and "etc/foo.conf, and a wheel cannot update it" in said
    assert requires(project.file("foo_tools*.whl")) == []
    shutil.rmtree(stage)
    project.write("app/main.c", "#include <foo.h>\nint main(void) { return foo() != 42; }")
    project.write(
        "app/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(app C)\nfind_package(foo REQUIRED)\nadd_executable(app main.c)\ntarget_link_libraries(app foo)\nadd_custom_target(generate COMMAND gen)",
    )
    prefixes = [
        project.pip("foo foo-tools") / SITE / "foo",
        project.conda("foo foo-tools"),
        project.conda("foo", "alone"),
    ]
    for number, prefix in enumerate(prefixes):
        project.sh(
            f"cmake -GNinja -S app -B b{number} -DCMAKE_PREFIX_PATH={prefix} && ninja -C b{number} && b{number}/app"
        )
        assert number == 2 or "generated" in project.sh(f"ninja -C b{number} generate")
        project.sh(
            "gcc app/main.c $(pkg-config --cflags --libs foo) && ./a.out", PKG_CONFIG_PATH=prefix / "lib/pkgconfig"
        )
        assert project.sh(f"{prefix}/bin/foo-config && {prefix}/bin/foo-py") == f"{prefix}\nscript"
    assert (prefixes[1] / "etc/foo.conf").read_text() == f"data = {prefixes[1]}/include\n"


def test_a_binarys_prefix_is_replaced_only_when_asked(project):
    project.write(
        "stage/main.c", "#include <stdio.h>\nint main(void) { const char *volatile data = DATA; puts(data); }"
    )
    script = "build.script = 'mkdir $PREFIX/bin && cc -DDATA=\\\"$PREFIX/share\\\" main.c -o $PREFIX/bin/where'"
    project.one(script)
    assert "build folder is compiled into bin/where" in project.run("build")
    assert "prefix_placeholder" not in conda_info(project.file("*.conda"), "paths.json")["paths"][0]
    project.one(f'{script}\nreplace-prefix = "bin/where"\nformats = "conda"')
    project.run("build", "--strict")
    longest = "e" * (254 - len(str(project.dir)))
    assert project.sh(f"{project.conda('foo', longest)}/bin/where") == f"{project.dir}/{longest}/share"

    project.recipe('[package.again]\nsource = "dist/*.conda"')
    assert "only conda fills in is compiled into bin/where" in project.run("build", "--out=again")


def test_a_prefix_too_short_to_replace_in_a_binary_is_refused(project):
    project.cc("stage/bin/where", '#include <stdio.h>\nint main(void) { puts("/opt/short/share"); }')
    project.recipe('[package.foo]\nsource = { path = "stage", prefix = "/opt/short" }\nreplace-prefix = "bin/where"')

    assert "bin/where holds the prefix /opt/short, which is too short" in project.run("build", status=2)
    project.run("build", "--format=wheel")
