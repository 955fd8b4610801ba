"""What cannot run on a target is refused, with real binaries for Linux, macOS and Windows."""

import random
import struct
import zipfile

import pytest

from support import ARM, conda_info, in_wheel, wheel_names

MINGW = "x86_64-w64-mingw32-gcc"


def macho(project, out, target, flags="-install_name @rpath/libfoo.dylib"):
    return project.cc(
        out, "int foo(void) { return 42; }", f"--target={target} -fuse-ld=lld -nostdlib -shared {flags}", "clang"
    )


def fat(path, *parts):
    head, body = struct.pack(">II", 0xCAFEBABE, len(parts)), b""
    for data in (part.read_bytes() for part in parts):
        head += struct.pack(">5I", *struct.unpack("<II", data[4:12]), 16384 + len(body), len(data), 14)
        body += data.ljust(-(-len(data) // 16384) * 16384, b"\0")
    path.write_bytes(head.ljust(16384, b"\0") + body)


def test_one_run_lists_every_error(libfoo):
    libfoo.library("stage/lib", "arm", compiler=ARM)
    libfoo.cc("stage/bin/foo.exe", "int main(void) {}", compiler=MINGW)
    macho(libfoo, "stage/lib/libfoo.dylib", "x86_64-apple-macos11")
    libfoo.cc(
        "stage/lib/new.so",
        "#include <thread>\n#include <condition_variable>\nvoid f(std::condition_variable& c, std::unique_lock<std::mutex>& l) { c.wait(l); }",
        "-shared -fPIC",
        "g++",
    )
    libfoo.sh(
        f"echo 'int a;' | {ARM} -c -xc - -o a.o && ar rc stage/lib/libarm.a a.o && head -c 3000 stage/bin/foo-info > stage/bin/cut-short"
    )
    libfoo.link("stage/lib/out", "/usr/lib")
    libfoo.one('[target.old]\nbase = "linux-x86_64"\nglibc = "2.28"')
    said = libfoo.run("build", "--target", "old", status=1)
    for part in [
        "lib/libarm.a, lib/libarm.so.1.2.3 cannot run on old\n  built for linux-aarch64",
        "built for windows-x86_64",
        "built for macos-x86_64",
        "GLIBC_2.34 for __libc_start_main",
        "GLIBCXX_3.4.30 for _ZNSt18condition_variable4wait",
        "link lib/out",
        "bin/cut-short is a damaged binary",
    ]:
        assert part in said
    assert not libfoo.dist.exists()


def test_two_files_on_one_path_are_refused(libfoo):
    libfoo.library("other/lib", "foo", "int foo(void) { return 1; }")
    libfoo.recipe('[package.foo]\nsource = ["stage", "other"]')
    assert "two different files would be at lib/libfoo.so.1.2.3" in libfoo.run("build", status=1)
    libfoo.one('move = { "bin/foo-info" = "lib/libfoo.so.1.2.3" }')
    assert "two different files would be at lib/libfoo.so.1.2.3" in libfoo.run("build", status=1)
    libfoo.one('depends = "bar"\n[package.bar]\nsource = "other"')
    assert "bar installs lib/libfoo.so.1.2.3 too" in libfoo.run("build", status=1)


def test_a_library_that_nothing_supplies_costs_the_tag_unless_it_is_external(libfoo):
    libfoo.sh("mv stage/lib elsewhere")
    assert "linux_x86_64.whl: nothing supplies libfoo.so.1" in libfoo.run("cut", status=1)
    result = libfoo.json("build")
    assert libfoo.file("*-linux_x86_64.whl") and [warning["message"] for warning in result["warnings"]] == [
        "foo (linux-x86_64): nothing supplies libfoo.so.1, which foo-info needs"
    ]
    assert "error: foo (linux-x86_64): nothing supplies" in libfoo.run("build", "--strict", status=1)
    libfoo.one('external = "libfoo.so.*"\ntest = "foo-info"')
    result = libfoo.json("cut", "--strict")
    assert {(file["test"]["status"], file["test"]["note"]) for file in result["files"]} == {
        ("partial", "this machine lacks libfoo.so.1")
    }
    assert libfoo.json("inspect", libfoo.file("*-manylinux_2_34_x86_64.whl"))["tag"] == "manylinux_2_34_x86_64"


@pytest.mark.parametrize(
    "compiler, code",
    [
        ("gcc", "int f(void) { return 1; }"),
        ("gcc", "#include <string.h>\nvoid f(char *a, char *b, int n) { memcpy(a, b, n); }"),
        ("g++", '#include <filesystem>\nbool f() { return std::filesystem::exists("a"); }'),
        (ARM, "#include <math.h>\ndouble f(double x) { return exp(x); }"),
    ],
)
def test_the_tag_is_the_one_that_auditwheel_finds(project, compiler, code):
    project.library("stage/lib", "foo", code, "-Wl,--no-as-needed -lm", compiler)
    project.one()
    project.run("build", "--format=wheel", "--target", "linux-aarch64" if compiler == ARM else "linux-x86_64")
    wheel = project.file("*.whl")
    assert f'following platform tag: "{wheel.stem.split("-")[-1]}"' in " ".join(
        project.sh(f"auditwheel show {wheel}").split()
    )


def test_inspect_tells_what_forces_the_tag_and_gives_a_verdict(libfoo):
    libfoo.cc("stage/lib/path.so", 'const char *where = "/home/builder/src/foo/lib/a.c";', "-shared")
    libfoo.run("build")
    for path in ("stage", libfoo.file("*.whl"), libfoo.file("*.conda")):
        report = libfoo.json("inspect", path, "--target", "linux-x86_64")
        assert (report["platforms"], report["glibc"], report["forced_by"]["symbol"]) == (
            ["linux-x86_64"],
            "2.34",
            "__libc_start_main",
        )
        assert {need["library"]: need["supplier"] for need in report["needs"]} == {
            "libc.so.6": "system",
            "libfoo.so.1": "package",
        }
        assert report["build_paths"] == ["/home/builder/src/foo"] and dict(report["bytes"])["headers"] == 15
        assert "linux-aarch64: cannot run" in libfoo.run("inspect", path, "--target", "linux-aarch64", status=1)
    assert f"{libfoo.dir}/stage/lib" in libfoo.run("inspect", "stage/bin/foo-info")
    assert "no binary and no package" in libfoo.run("inspect", "l4trelease.toml", status=1)


def test_macos_tags_follow_the_load_commands(project):
    project.one('[target.old]\nbase = "macos-arm64"\nmacos = "11.0"')
    tags = lambda *targets: {
        file["platform"] for file in project.json("build", *[f"--target={name}" for name in targets])["files"]
    }
    library = macho(project, "stage/lib/libfoo.dylib", "arm64-apple-macos12.3", "-install_name /opt/build/libfoo.dylib")
    assert (
        tags("macos-arm64") == {"py3-none-macosx_12_0_arm64", "osx-arm64"}
        and "install_name_tool -id @rpath/libfoo.dylib lib/libfoo.dylib" in project.err
    )
    assert conda_info(project.file("*.conda"))["depends"] == ["__osx >=12.3"]
    assert "needs macOS 12.3" in project.run("build", "--target=old", status=1)
    assert "built for macos-arm64" in project.run("build", "--target=macos-x86_64", status=1)
    fat(library, macho(project, "intel", "x86_64-apple-macos10.14"), macho(project, "arm", "arm64-apple-macos11"))
    project.link("stage/lib/libfoo.1.dylib", "libfoo.dylib")
    assert tags("macos-arm64", "macos-x86_64") == {"py3-none-macosx_10_14_universal2", "osx-arm64", "osx-64"}
    assert in_wheel(project.file("*universal2.whl"), "libfoo.1.dylib") == library.read_bytes()


def test_windows_gets_its_own_layout_and_checks(project):
    project.cc("stage/bin/foo.dll", "int foo(void) { return 42; }", "-shared -Wl,--out-implib,libfoo.dll.a", MINGW)
    project.tool("stage/bin/foo-info.exe", "foo", "libfoo.dll.a", MINGW)
    project.cc(
        "stage/site-packages/m.cp311-win_amd64.pyd",
        "int foo(void); int PyInit_m(void) { return foo(); }",
        "-shared libfoo.dll.a",
        MINGW,
    )
    project.one(release='targets = "windows-x86_64"')
    result = project.json("cut", "--strict")
    assert {file["test"]["note"] for file in result["files"]} == {"this machine cannot run windows-x86_64"}
    wheel = project.file("foo-1.0-cp311-cp311-win_amd64.whl")
    assert b"foo-info = foo._l4trelease:tool_0" in in_wheel(
        wheel, "entry_points.txt"
    ) and "_foo_dlls.pth" in wheel_names(wheel)
    zipfile.ZipFile(wheel).extractall(project.dir / "u")
    assert (
        project.sh(
            "cd u && python -c \"import os, sys; sys.platform = 'win32'; os.add_dll_directory = print; import _foo_dlls\""
        )
        == f"{project.dir}/u/foo/bin"
    )
    assert [entry["_path"] for entry in conda_info(project.file("*.conda"), "paths.json")["paths"]] == [
        "Lib/site-packages/m.cp311-win_amd64.pyd",
        "Library/bin/foo-info.exe",
        "Library/bin/foo.dll",
    ]

    project.write("stage/include/" + "long/" * 40 + "a.h")
    project.sh(
        "mkdir stage/lib && echo 'int a;' | clang --target=x86_64-pc-windows-msvc -Xclang --dependent-lib=libcmt -c -xc - -o a.obj && ar rc stage/lib/static.lib a.obj"
    )
    said = project.run("build")
    assert "will pass 260 characters" in said and "static: lib/static.lib" in said
    for name in ("aux.h", "Foo.h", "foo.h", "dot.", "a:b"):
        project.write(f"stage/include/{name}")
    said = project.run("build", status=1)
    assert all(
        part in said
        for part in (
            "named include/aux.h",
            "include/Foo.h and include/foo.h",
            "named include/dot.",
            "named include/a:b",
        )
    )


def test_damaged_copies_of_real_binaries_never_panic(libfoo):
    libfoo.sh(
        "echo 'int a(void) { return 1; }' > a.c && gcc -c a.c && ar rc a.a a.o && clang --target=x86_64-pc-windows-msvc -c a.c -o a.obj && ar rc a.lib a.obj"
    )
    fat(libfoo.dir / "fat", macho(libfoo, "intel", "x86_64-apple-macos11"), macho(libfoo, "arm", "arm64-apple-macos11"))
    dll = libfoo.cc("a.dll", "int a;", "-shared -s", MINGW)
    chance = random.Random(87)
    for original in [
        libfoo.dir / name for name in ("stage/bin/foo-info", "stage/lib/libfoo.so", "a.a", "a.lib", "fat", "intel")
    ] + [dll]:
        data = original.read_bytes()
        places = [index for index, byte in enumerate(data) if byte]
        for number in range(400):
            copy = bytearray(data)
            for _ in range(chance.choice([1, 2, 8, 30])):
                at = chance.choice(places[: chance.choice([60, 600, len(places)])]) + chance.randrange(4)
                copy[at : at + 1] = chance.choice([b"\0", b"\xff", b"\x7f", b"\x80", chance.randbytes(1)])
            libfoo.write(
                f"damaged/{original.name}-{number}",
                bytes(copy[: chance.choice([len(copy)] * 4 + [chance.randrange(len(copy))])]),
            )
    errors = libfoo.json("inspect", "damaged", status=1)["errors"]
    assert len(errors) > 300
    for error in errors:
        (libfoo.dir / "damaged" / error["message"].removesuffix(" is a damaged binary")).unlink()
    assert len(libfoo.json("inspect", "damaged", "--target=jetpack6", status=1)["binaries"]) > 300
