"""A test has passed only if every extension module was imported and every library loaded."""

import json
import sysconfig

import pytest

from support import ARM, make_wheel

SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")
HEADERS = f"-I{sysconfig.get_paths()['include']}"
NEEDS_HOST = "extern int host_data; int plugin(void) { return host_data; }"


def module(project, name, body="", flags="", suffix=SUFFIX, compiler="gcc"):
    """`body` runs when the module is imported."""
    short = name.rsplit("/")[-1]
    code = f"""#include <Python.h>
    static PyModuleDef definition = {{PyModuleDef_HEAD_INIT, "{short}"}};
    PyMODINIT_FUNC PyInit_{short}(void) {{ {body}; return PyModule_Create(&definition); }}"""
    project.cc(f"stage/site-packages/{name}{suffix}", code, f"-shared -fPIC {HEADERS} {flags}", compiler)


def needing(project, path, library, compiler="gcc"):
    """A library that needs one which is then removed."""
    project.cc(f"gone/{library}", "int gone(void) { return 1; }", f"-shared -fPIC -Wl,-soname,{library}", compiler)
    project.cc(path, "int gone(void); int f(void) { return gone(); }", f"-shared -fPIC gone/{library}", compiler)
    project.sh("rm -r gone")


def result(project, *arguments, status=0):
    """The one status that all files have, and a note."""
    project.run("cut", *(arguments or ["--format=wheel"]), status=status)
    tests = [file["test"] for file in json.loads((project.dist / "manifest.json").read_text())["files"]]
    (found,) = {test["status"] for test in tests}
    return found, tests[0]["note"]


@pytest.mark.parametrize(
    "body, says",
    [
        ("extern int nowhere; nowhere = 1", "undefined symbol: nowhere"),
        ('PyErr_SetString(PyExc_RuntimeError, "no good"); return NULL', "RuntimeError: no good"),
        ('if (!PyImport_ImportModule("absent")) return NULL', "No module named 'absent'"),
        ("abort()", "SIGABRT"),
        ("exit(0)", "ended the program"),
    ],
)
def test_a_module_that_cannot_be_imported_fails(project, body, says):
    module(project, "foo/_good")
    module(project, "foo/deep/_bad", body)
    project.one()

    assert result(project, status=1)[0] == "failed"
    assert "importing foo/deep/_bad" in project.err and says in project.err and "_good" not in project.err


def test_conda_imports_modules_too_and_test_skip_makes_the_result_partial(project):
    module(project, "foo/_good")
    module(project, "foo/_optional", "abort()")
    project.one()
    assert result(project, "--format=conda", status=1)[0] == "failed"

    project.one('test-skip = "foo/_optional*"')
    status, note = result(project, "--format=conda", "--format=wheel")
    assert status == "partial" and "_optional" in note


def test_a_module_is_found_by_its_entry_point_and_not_confused_with_a_namesake(project):
    module(project, "foo/plain", "abort()", suffix=".so")
    module(project, "foo/hidden", "abort()")
    project.write("stage/site-packages/foo/hidden/__init__.py")
    project.one()

    result(project, status=1)
    assert "importing foo/plain.so" in project.err and "importing foo/hidden." in project.err


def test_a_library_that_is_only_named_like_a_module_is_loaded(project):
    project.cc(f"stage/site-packages/foo/_for_ctypes{SUFFIX}", "int f(void) { return 1; }", "-shared -fPIC")
    project.one()

    status, note = result(project)
    assert status == "partial" and "no PyInit" in note


@pytest.mark.parametrize("place", ["lib", "lib/plugins", "site-packages/foo"])
def test_a_library_that_nothing_supplies_fails_unless_it_is_external(project, place):
    needing(project, f"stage/{place}/libuser.so", "libgone.so.1")
    project.one()
    assert result(project, status=1) == ("failed", "nothing supplies libgone.so.1, which libuser.so needs")

    project.one('external = "libgone.so.*"')
    assert result(project) == ("partial", "this machine lacks libgone.so.1")


def test_a_library_that_only_this_machine_has_fails_also_for_a_program(project):
    project.cc("stage/bin/tool", "int main(void) {}", "-Wl,--no-as-needed -l:libzstd.so.1")
    project.one()
    assert result(project, "--format=wheel", "--format=conda", status=1)[0] == "failed"

    project.one('external = "libzstd.so.1"')
    assert result(project) == ("passed", None)


def test_a_library_from_a_dependency_of_a_dependency_is_supplied(project):
    inner = project.cc("libinner.so", "int inner(void) { return 1; }", "-shared -fPIC -Wl,-soname,libinner.so")
    make_wheel(project.dir / "wheels", "inner", files={"inner/libinner.so": inner.read_bytes()})
    make_wheel(project.dir / "wheels", "outer", metadata="Requires-Dist: inner")
    module(project, "foo/_m", "int inner(void); inner()", "libinner.so '-Wl,-rpath,$ORIGIN/../inner'")
    project.one('depends = "outer"')

    project.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(project.dir / "wheels")}
    assert result(project) == ("passed", None)


def test_a_missing_external_library_hides_no_other_fault(project):
    needing(project, "stage/lib/liba.so", "libgone.so.1")
    project.cc("stage/lib/libb.so", NEEDS_HOST, "-shared -fPIC")
    project.one('external = "libgone.so.1"')

    assert result(project, status=1)[0] == "failed" and "undefined symbol: host_data" in project.err


@pytest.mark.parametrize(
    "library, target, status",
    [
        ("libcuda.so.1", "linux-aarch64", "partial"),
        ("libnvinfer.so.10", "jetpack6", "partial"),
        ("libnvinfer.so.10", "linux-aarch64", "failed"),
    ],
)
def test_the_driver_and_jetpack_supply_their_libraries(project, library, target, status):
    needing(project, "stage/lib/libuser.so", library, ARM)
    project.one()

    found, note = result(project, "--format=wheel", "--target", target, status=int(status == "failed"))
    assert found == status and library in note


@pytest.mark.parametrize("key", ["load = 'libfoo.so*'", "foreign = 'lib/plugins'"])
def test_load_and_foreign_narrow_the_test(libfoo, key):
    needing(libfoo, "stage/lib/plugins/libplugin.so", "libgone.so.1")
    libfoo.one(key)

    assert result(libfoo, "--format=wheel", "--format=conda") == ("passed", None)


@pytest.mark.parametrize("compiler, target", [("gcc", "linux-x86_64"), (ARM, "linux-aarch64")])
def test_a_plugin_may_need_its_hosts_symbols(project, compiler, target):
    project.cc("stage/lib/host/plugin.so", NEEDS_HOST, "-shared -fPIC", compiler)
    project.library("stage/lib", "foo", compiler=compiler)
    project.one()
    status, note = result(project, "--format=wheel", "--target", target)
    assert status == "partial" and "plugin.so needs host_data" in note

    project.cc("stage/bin/host", "int host_data; int main(void) {}", "-rdynamic", compiler)
    assert result(project, "--format=wheel", "--format=conda", "--target", target) == ("passed", None)


def test_a_plugin_that_crashes_when_it_is_loaded_fails(libfoo):
    libfoo.cc("stage/lib/host/plugin.so", "__attribute__((constructor)) void f(void) { __builtin_trap(); }", "-shared")

    assert result(libfoo, status=1) == ("failed", "loading foo/lib/host/plugin.so failed")


def test_a_module_for_another_architecture_is_imported_under_qemu(project):
    suffix = SUFFIX.replace("x86_64", "aarch64")
    module(project, "foo/_m", 'PyErr_SetString(PyExc_RuntimeError, "on ARM"); return NULL', suffix=suffix, compiler=ARM)
    project.one()

    assert result(project, "--format=wheel", "--target=linux-aarch64", status=1)[0] == "failed"
    assert "RuntimeError: on ARM" in project.err


def test_a_manifest_without_checks_has_its_modules_imported(project):
    module(project, "foo/_m", "abort()")
    project.one()
    project.run("build", "--format=wheel")
    manifest = json.loads((project.dist / "manifest.json").read_text())
    del manifest["files"][0]["test"]["checks"]
    manifest["files"][0]["test"]["status"] = "passed"
    project.write("dist/manifest.json", json.dumps(manifest))

    assert "importing foo/_m" in project.run("test", "dist", status=1)


def test_a_warning_about_the_driver_excuses_no_failed_command(project):
    project.write("stage/include/foo.h")
    project.one("test = 'echo libcuda.so.1: cannot open shared object file, so using the CPU; false'")

    assert result(project, status=1)[0] == "failed"


def test_a_file_that_only_has_a_librarys_name_supplies_nothing(project):
    project.library("gone", "gone")
    project.tool("stage/bin/tool", "gone", "-Lgone -lgone")
    project.write("stage/share/junk/libgone.so.1", "text")
    project.one()

    assert result(project, status=1)[0] == "failed" and "nothing supplies libgone.so.1" in project.err


def test_a_module_under_another_name_than_its_own_does_not_pass(project):
    module(project, "foo/_good")
    module(project, "foo/_y", suffix=".so")
    project.sh("mv stage/site-packages/foo/_y.so stage/site-packages/foo/_x.so")
    project.one()

    assert result(project) == ("partial", "_x.so is named like a module, but has no PyInit function of that name")


def test_a_program_that_cannot_start_does_not_pass(project):
    project.library("stage/lib", "foo")
    project.tool("stage/bin/tool", "foo", "-Lstage/lib -lfoo")
    project.one("relocate = false")
    assert result(project) == ("partial", "tool does not find libfoo.so.1 by itself")

    project.cc((project.dir / "stage/lib/libfoo.so.1").resolve(), "int other;", "-shared -Wl,-soname,libfoo.so.1")
    project.one()
    assert result(project, "--format=wheel", "--format=conda", status=1) == ("failed", "tool cannot start")


EXTRA = "Provides-Extra: fast\nRequires-Dist: absent; extra == 'fast'"


@pytest.mark.parametrize(
    "metadata, start, status", [("", "", "failed"), (EXTRA, "", "partial"), (EXTRA, "from . import _m", "failed")]
)
def test_only_a_module_that_the_project_works_without_may_need_an_extra(project, metadata, start, status):
    module(project, "foo/_m", 'if (!PyImport_ImportModule("absent")) return NULL')
    make_wheel(project.dir / "wheels", "foo", files={"foo/__init__.py": start}, metadata=metadata)
    project.recipe('[package.foo]\nsource = ["stage", "wheels/*.whl"]')

    assert result(project, status=int(status == "failed"))[0] == status


def test_a_skip_that_matches_nothing_is_named(libfoo):
    libfoo.one("test-skip = 'nosuch'")

    assert "`nosuch` of `test-skip` matches no file" in libfoo.run("build")
