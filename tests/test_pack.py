"""Wheels, conda packages and the output folder, judged by installers and by other tools."""

import json
import os
import pty
import random
import shutil
import subprocess
import time
import zipfile

import pytest

from support import PROGRAM, ROOT, SITE, Project, conda_info, in_wheel, make_deb, make_tar, requires, wheel_names

ALL_FORMATS = ["--format", "wheel", "--format", "conda", "--format", "tar.bz2"]
CONSUMER = '#include <greet.h>\nint main(void) { return greet("C") < 0; }'


def test_the_sample_installs_as_printed_and_links_in_every_way(project):
    result = project.json("cut", "-r", ROOT / "examples/sample")
    assert [file["test"]["status"] for file in result["files"]] == ["passed", "passed"]
    venv, env = project.as_printed(result["install"][0])
    project.sh(
        f"uv venv -q uv && uv pip install -q --python uv/bin/python --index-url {project.dist.as_uri()}/simple greet"
    )
    project.write("app/main.c", CONSUMER)
    project.write(
        "app/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(app C)\nfind_package(greet REQUIRED)\nadd_executable(app main.c)\ntarget_link_libraries(app greet::greet)",
    )
    for number, (bin, prefix) in enumerate(
        [
            (venv, venv / SITE / "greet"),
            (project.dir / "uv", project.file("lib/*/site-packages/greet", "uv")),
            (env, env),
        ]
    ):
        assert project.sh(f"{bin}/bin/greet you") == "Hello, you, from greet 1.0.0"
        for linker in ("bfd", "gold", "lld"):
            assert "Hello, C" in project.sh(
                f"gcc -fuse-ld={linker} app/main.c -I{prefix}/include -L{prefix}/lib -lgreet -Wl,-rpath,{prefix}/lib && ./a.out"
            )
        assert "Hello, C" in project.sh(
            f"cmake -GNinja -S app -B b{number} -DCMAKE_PREFIX_PATH={prefix} && ninja -C b{number} && b{number}/app"
        )
    assert os.readlink(env / "lib/libgreet.so") == "libgreet.so.1"
    code = "import greet, importlib.metadata as m; print(greet.load_library()[0].greet(b'x'), greet.get_include(), *greet.get_library_dirs(), *m.entry_points(group='cmake.prefix').names)"
    assert f"27 {venv / SITE}/greet/include {venv / SITE}/greet/lib greet" in project.sh(
        f'{venv}/bin/python -c "{code}"'
    )


def test_other_tools_accept_what_we_write(libfoo):
    libfoo.write("README.md", "# Foo\n\nCafé.\n")
    libfoo.write("LICENSE", "Terms")
    libfoo.write("stage/share/noise", random.Random(1).randbytes(3_000_000) + b"text " * 900_000)
    libfoo.one(
        'summary = "One\\nRequires-Dist: evil"\nreadme = "README.md"\nlicense = "mit"\nlicense-files = "LICENSE"\nhomepage = "https://example.invalid"\nbuild-number = 3'
    )
    libfoo.run("build", *ALL_FORMATS)
    wheel = libfoo.file("foo-1.0-3-py3-none-manylinux_2_34_x86_64.whl")
    libfoo.sh(f"wheel unpack -d unpacked {wheel} && twine check --strict {wheel} && unzip -tq {wheel}")
    assert '"manylinux_2_34_x86_64"' in libfoo.sh(f"auditwheel show {wheel}")
    assert (
        requires(wheel) == []
        and b"License-Expression: MIT" in in_wheel(wheel, "/METADATA")
        and in_wheel(wheel, "licenses/LICENSE") == b"Terms"
    )
    assert not any(entry.flag_bits & 8 for entry in zipfile.ZipFile(wheel).infolist())
    for ending in ("conda", "tar.bz2"):
        package = libfoo.file(f"*_3.{ending}")
        libfoo.sh(
            f"cph extract {package} --dest {ending} && cmp {ending}/share/noise stage/share/noise && cmp unpacked/*/foo/share/noise stage/share/noise"
        )
        assert conda_info(package)["depends"] == ["__glibc >=2.34,<3.0.a0"]
        assert conda_info(package, "run_exports.json") == {"weak": ["foo >=1.0,<2.0a0"]}
    libfoo.sh("cd dist && sha256sum --check SHA256SUMS")


def test_a_library_is_stored_once_unless_a_name_is_kept_real(libfoo):
    libfoo.link("stage/lib64", "lib")
    libfoo.run("build")
    real = lambda: [
        name
        for name in wheel_names(libfoo.file("*.whl"))
        if "libfoo" in name and in_wheel(libfoo.file("*.whl"), name).startswith(b"\x7fELF")
    ]
    assert real() == ["foo/lib/libfoo.so.1"]
    libfoo.sh(f"unzip -q {libfoo.file('*.whl')} -d u")
    libfoo.tool("app", "foo", "-Lu/foo/lib64 -lfoo -Wl,-rpath,u/foo/lib")
    assert libfoo.sh("./app") == "42"
    libfoo.one('keep-real = "lib/libfoo.so"')
    libfoo.run("build")
    assert real() == ["foo/lib/libfoo.so", "foo/lib/libfoo.so.1"]


def test_headers_alone_are_for_any_platform(project):
    project.write("stage/include/foo.h")
    project.one(release='targets = ["linux-x86_64", "linux-aarch64"]')
    files = project.json("build")["files"]
    assert [(file["platform"], len(file["targets"])) for file in files] == [("noarch", 2), ("py3-none-any", 2)]
    assert (project.conda("foo") / "include/foo.h").exists()


def test_the_users_own_module_is_never_replaced(libfoo):
    libfoo.write("stage/site-packages/foo/__init__.py", "mine = 1\n")
    libfoo.run("build")
    assert libfoo.sh(f"{libfoo.pip('foo')}/bin/python -c 'import foo; print(foo.mine)'; venv/bin/foo-info") == "1\n42"
    shutil.rmtree(libfoo.dir / "stage/site-packages")
    libfoo.write("stage/site-packages/foo.py", "mine = 2\n")
    libfoo.run("build")
    assert (
        libfoo.sh(f"{libfoo.pip('foo', 'second')}/bin/python -c 'import foo; print(foo.mine)'; second/bin/foo-info")
        == "2\n42"
    )


def test_an_extension_module_gives_its_python_tag(project):
    project.cc(
        "stage/lib/python3.9/site-packages/m.cpython-39-x86_64-linux-gnu.so", "void PyInit_m(void) {}", "-shared"
    )
    project.one()
    conda, wheel = sorted(project.json("build")["files"], key=lambda file: file["format"])
    assert wheel["platform"] == "cp39-cp39-manylinux_2_5_x86_64" and "python_abi 3.9.* *_cp39" in conda["depends"]
    project.sh("cp stage/lib/python3.9/site-packages/m.cpython-3{9,10}-x86_64-linux-gnu.so")
    assert "several Pythons" in project.run("build", status=1)


def test_the_same_input_gives_the_same_bytes(libfoo, tmp_path):
    libfoo.write(
        "stage/share/large", b"".join(random.Random(n % 40).randbytes(20_000) + b"%d" % n * 9000 for n in range(300))
    )
    libfoo.run("build", *ALL_FORMATS, "--jobs=1")
    other = Project(tmp_path / "elsewhere/é x")
    for path in sorted((libfoo.dir / "stage").rglob("*"), reverse=True):
        if not path.is_dir():
            libfoo.sh(
                f"mkdir -p '{other.dir / path.parent.relative_to(libfoo.dir)}' && umask 077 && cp -d {path} '{other.dir / path.relative_to(libfoo.dir)}'"
            )
    other.one()
    other.sh("find stage -exec touch -h -d 2031-01-01 {} +")
    other.run("build", *ALL_FORMATS, "--jobs=5", "--no-cache", TZ="Pacific/Honolulu", USER="other")
    assert other.packages() == libfoo.packages() and len(other.packages()) == 3
    assert (other.dist / "manifest.json").read_text() == (libfoo.dist / "manifest.json").read_text()


@pytest.mark.parametrize(
    "epoch, date",
    [
        ("", (2000, 1, 1, 0, 0, 0)),
        ("1700000001", (2023, 11, 14, 22, 13, 20)),
        ("0", (1980, 1, 1, 0, 0, 0)),
        ("9999999999", (2107, 12, 31, 23, 59, 58)),
    ],
)
def test_source_date_epoch_is_honoured_within_the_format(libfoo, epoch, date):
    libfoo.run("build", SOURCE_DATE_EPOCH=epoch)
    assert {entry.date_time for entry in zipfile.ZipFile(libfoo.file("*.whl")).infolist()} == {date}
    assert conda_info(libfoo.file("*.conda"))["timestamp"] == int(epoch or 946684800) * 1000


@pytest.mark.parametrize("epoch", ["yesterday", "-1", "1.5", "1700000000000"])
def test_a_time_that_is_none_is_named(libfoo, epoch):
    assert f"SOURCE_DATE_EPOCH is `{epoch}`" in libfoo.run("build", status=2, SOURCE_DATE_EPOCH=epoch)


def test_any_ordinary_name_survives(project):
    names = [
        "a b.h",
        'comma,"quote".h',
        "été/語.h",
        "-dash",
        "#hash%20&",
        "empty",
        "d" * 120 + "/" + "f" * 200,
        "[x]*?.h",
        ".hidden",
    ]
    for name in names:
        project.write(f"stage/share/{name}", "" if name == "empty" else name)
    project.link("stage/share/link", names[6])
    project.one()
    project.run("build")
    project.sh(f"wheel unpack {project.file('*.whl')}")
    for prefix in (project.pip("foo") / SITE / "foo", project.conda("foo")):
        project.sh(f"diff -r stage/share {prefix}/share")


@pytest.mark.parametrize(
    "make, named",
    [
        ("mkfifo stage/pipe", "stage/pipe is a pipe"),
        ("ln -s /etc/passwd stage/out", "link out -> /etc/passwd leaves"),
        ("ln -s ../../x stage/lib/up", "link lib/up"),
        ("ln -s gone stage/dangling", "link dangling"),
        ("ln -s loop stage/loop", "link loop"),
        ("touch stage/$'a\\xff'", "not UTF-8"),
        ("touch stage/$'a\\nb'", "control character"),
    ],
)
def test_what_no_package_can_hold_is_named(libfoo, make, named):
    libfoo.sh(make)
    assert named in libfoo.run("build", status=1)
    assert not libfoo.dist.exists()


def test_secrets_and_output_are_not_picked_up(project):
    for name in (".env", ".git/config", "include/foo.h"):
        project.write(name, "x")
    project.recipe('[package.foo]\nsource = "."')
    project.run("build", "--out", "earlier")
    project.run("build")
    project.run("build")
    assert [
        name for name in wheel_names(project.file("*.whl")) if "dist-info" not in name and not name.endswith(".py")
    ] == ["foo/include/foo.h"]


def test_every_kind_of_archive_is_a_source_and_a_list_merges(libfoo):
    libfoo.run("build", *ALL_FORMATS, "--out", "made")
    libfoo.sh("tar -cJf a.tar.xz -C stage . && (cd stage && zip -qry ../a.zip .) && mkdir deb && cp -a stage deb/usr")
    make_deb(libfoo.dir / "deb", libfoo.dir / "a.deb", "foo")
    make_tar(libfoo.dir / "more.tgz", ("share/more", b"more"))
    for number, source in enumerate(
        [
            '"a.tar.xz"',
            '"a.zip"',
            '{ path = "a.deb", subdir = "usr" }',
            '"made/*.conda"',
            '"made/*.tar.bz2"',
            '{ path = "made/*.whl", subdir = "foo", ignore = "**/*.py" }',
        ]
    ):
        libfoo.recipe(f'[package.bar]\nsource = [{source}, "more.tgz"]')
        libfoo.run("build", "--format=wheel")
        assert (
            libfoo.sh(
                f"unzip -q {libfoo.file('*.whl')} -d u{number} && u{number}/bar/bin/foo-info && cat u{number}/bar/share/more"
            )
            == "42\nmore"
        )


def test_a_new_version_leaves_indexes_true_to_the_folder(libfoo):
    for version in ("1.0", "v2.0.0-rc.1", "1.1+0123abc"):
        libfoo.one(version=version)
        libfoo.run("build")
    for path in libfoo.dist.glob("foo-1.0-*"):
        path.unlink()
    libfoo.run("build")
    page = (libfoo.dist / "simple/foo/index.html").read_text()
    assert "foo-2.0.0rc1-" in page and "foo-1.1%2B0123abc-" in page and "foo-1.0-" not in page
    listed = json.loads((libfoo.dist / "channel/linux-64/repodata.json").read_text())["packages.conda"]
    assert (
        sorted(listed)
        == sorted(path.name for path in libfoo.dist.glob("*.conda"))
        == sorted(path.name for path in libfoo.dist.glob("channel/*/*.conda"))
    )
    assert {file["version"] for file in json.loads((libfoo.dist / "manifest.json").read_text())["files"]} == {
        "1.1+0123abc"
    }
    assert (libfoo.pip("foo") / SITE / "foo-1.1+0123abc.dist-info").exists() and list(
        (libfoo.conda("foo==2.0.0rc1") / "conda-meta").glob("foo-2.0.0rc1-*")
    )
    libfoo.run("verify", "dist")


def test_a_killed_run_leaves_no_partial_file_and_no_mark_on_the_input(libfoo):
    libfoo.write("stage/share/large", random.Random(2).randbytes(60_000_000))
    before = libfoo.sh("find stage -printf '%p %s %T@ %C@ %m\\n' | sort")
    process = libfoo.start("build", "--no-cache", TMPDIR=str(libfoo.dir))
    while not list(libfoo.dist.glob(".*/*/*.whl")):
        assert process.poll() is None
        time.sleep(0.002)
    process.kill()
    process.communicate()
    assert [path.name for path in libfoo.dist.iterdir() if not path.name.startswith(".")] == []
    libfoo.run("build")
    assert not list(libfoo.dist.glob(".*")) and before == libfoo.sh("find stage -printf '%p %s %T@ %C@ %m\\n' | sort")


def test_progress_is_a_bar_on_a_terminal_and_lines_in_a_log(libfoo):
    log = libfoo.run("build", "--no-cache")
    assert "packing foo-1.0" in log and "\x1b" not in log and "\r" not in log
    near, far = pty.openpty()
    subprocess.run(
        [PROGRAM, "build", "--no-cache"],
        cwd=libfoo.dir,
        stdout=subprocess.DEVNULL,
        stderr=far,
        env=os.environ | {"TERM": "xterm"},
        check=True,
    )
    assert b"kB, 0s left" in os.read(near, 10000)


def test_what_the_first_format_version_stored_still_opens(project):
    shutil.copytree(ROOT / "tests/stored/1", project.dir, dirs_exist_ok=True)
    project.run("build", "--locked")
    for file in json.loads((project.dir / "manifest.json").read_text())["files"]:
        assert f"{file['file']} is missing" in project.run("verify", ".", status=1)
    project.sh('sed -i \'s/"format_version": 1/"format_version": 99/\' manifest.json')
    assert "upgrade l4trelease" in project.run("verify", ".", status=1)


def test_a_package_named_like_a_standard_module_still_runs(libfoo):
    libfoo.recipe('[package.zlib]\nsource = "stage"\ntest = "foo-info"')
    assert {file["test"]["status"] for file in libfoo.json("cut")["files"]} == {"passed"}


def test_a_programs_other_names_keep_their_name_and_cost_no_copy(libfoo):
    libfoo.cc("stage/libexec/real", "#include <stdio.h>\nint main(int n, char **words) { puts(words[0]); }")
    libfoo.link("stage/bin/alias", "../libexec/real")
    libfoo.one('test = "alias_path=$(type -P alias); $alias_path | grep /bin/alias"')
    assert {file["test"]["status"] for file in libfoo.json("cut")["files"]} == {"passed"}
    assert len(in_wheel(libfoo.file("*.whl"), "bin/alias")) < 100
