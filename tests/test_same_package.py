"""`--package`, `--locked`, the cache and the network give the same package, or an error."""

import pytest

from support import in_wheel, make_wheel, payload_names, requires


def same_files(project, part, whole):
    """Whether each package in one folder has the bytes of its namesake in the other."""
    packages = project.packages(part)
    assert packages
    return packages.items() <= project.packages(whole).items()


@pytest.fixture
def family(project):
    """A tool whose library is in a split, which in turn needs the library of another split."""
    project.library("stage/lib", "base")
    project.library("stage/lib", "top", "int base(void); int top(void) { return base(); }", "-Lstage/lib -lbase")
    project.tool("stage/bin/tool", "top", "-Lstage/lib -ltop -Wl,-rpath-link,stage/lib")
    return """
        [package.tool]
        source = "stage"

        [package.libtop]
        from = "tool"
        files = "lib/libtop*"

        [package.libbase]
        from = "tool"
        files = "lib/libbase*"
    """


@pytest.mark.parametrize(("chosen", "count"), [("tool", 6), ("libtop", 4), ("libbase", 2)])
def test_one_of_a_family_is_packed_with_the_splits_that_it_needs(project, family, chosen, count):
    project.recipe(family)

    project.run("build", "--out=whole")
    project.run("build", "--out=part", "--package", chosen)

    assert same_files(project, "part", "whole")
    assert len(project.packages("part")) == count


def test_a_build_sees_the_split_of_its_dependency_wherever_the_recipe_has_it(project, family):
    user = """
        [package.user]
        build-depends = "tool"
        build.script = "mkdir $PREFIX/share && $PREFIX/bin/tool > $PREFIX/share/answer"
    """
    project.recipe(user + family)

    project.run("build", "--format=wheel", "--out=whole")
    project.run("build", "--format=wheel", "--out=part", "--package=user", "--no-cache")

    assert in_wheel(project.file("user-*.whl", "whole"), "share/answer") == b"42\n"
    assert same_files(project, "part", "whole")


@pytest.fixture
def borrower(project):
    """A package whose library needs one that the wheel `lender` holds."""
    project.library("lent", "lent")
    project.library("stage/lib", "foo", "int lent(void); int foo(void) { return lent(); }", "-Llent -llent")
    project.one('depends = "lender"\nformats = "wheel"')
    project.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(project.dir / "index")}

    def publish_lender(version, folder):
        library = (project.dir / "lent/liblent.so.1").read_bytes()
        make_wheel(project.dir / "index", "lender", version, files={f"lender/{folder}/liblent.so.1": library})

    return publish_lender


def test_a_warm_cache_follows_a_dependency_that_has_moved_its_library(project, borrower):
    borrower("1.0", "lib")
    project.run("build", "--out=first")
    borrower("2.0", "lib64")

    project.run("build", "--out=warm")
    project.run("build", "--out=cold", "--no-cache")

    assert project.packages("warm") == project.packages("cold") != project.packages("first")


def test_without_its_index_a_locked_build_gives_the_same_wheel_or_an_error(project, borrower):
    borrower("1.0", "lib")
    project.run("lock")
    project.run("build", "--locked", "--out=first")
    project.sh("rm index/*")

    project.run("build", "--locked", "--out=warm")
    said = project.run("build", "--locked", "--out=cold", "--no-cache", status=1)

    assert project.packages("warm") == project.packages("first")
    assert "cannot look for libraries in a dependency" in said
    assert "`external`" in said


def test_foreign_files_keep_their_bytes_in_a_package_and_in_its_split(project):
    script = "#!/opt/py/bin/python2.7\nprint 1\n"
    settings = "prefix=/opt/old\nlibdir=/opt/old/lib\n"
    for name in ("bin/ours", "bin/theirs", "share/bin/of-split"):
        project.write(f"stage/{name}", script, 0o755)
    project.write("stage/lib/pkgconfig/theirs.pc", settings)
    project.recipe("""
        [package.foo]
        source = { path = "stage", prefix = "/opt/old" }
        foreign = ["bin/theirs", "lib/pkgconfig"]

        [package.bar]
        from = "foo"
        files = "share"
        move = { "share/bin" = "libexec" }
        foreign = "libexec"
    """)

    project.run("build", "--format=wheel", "--strict")

    foo = project.file("foo-*.whl")
    assert in_wheel(foo, "bin/ours").startswith(b"#!/usr/bin/env python3\n")
    assert in_wheel(foo, "bin/theirs").decode() == script
    assert in_wheel(foo, "theirs.pc").decode() == settings
    assert in_wheel(project.file("bar-*.whl"), "libexec/of-split").decode() == script


def test_a_requirement_with_an_address_is_kept_without_its_login(project):
    metadata = "Requires-Dist: bar @ git+https://me:hunter2hunter2@example.org/bar.git ; extra == 'dev'"
    make_wheel(project.dir / "wheels", "foo", metadata=metadata)
    project.recipe('[package.foo]\nsource = "wheels/*.whl"')

    project.run("build")

    assert requires(project.file("*.whl")) == ["bar @ git+https://example.org/bar.git ; extra == 'dev'"]


@pytest.mark.parametrize(
    ("arguments", "sentence"),
    [
        (["--target=jetpack5", "plan", "--target=jetpack6"], "--target is given both before and after the command"),
        (["--out=a", "build", "--out=b"], "--out is given both before and after the command"),
        (["plan", "--rev=foo=v1", "--rev=foo=v2"], "--rev gives foo two revisions"),
    ],
)
def test_a_flag_that_would_be_ignored_is_refused(project, arguments, sentence):
    project.recipe("[package.foo]")

    assert sentence in project.run(*arguments, status=2)


def test_a_damaged_dependency_is_an_error_and_no_other_tag(project, borrower):
    borrower("1.0", "lib")
    project.sh("truncate --size=-30 index/*.whl")

    assert "cannot look for libraries in a dependency" in project.run("build", status=1)


def test_a_built_foreign_file_still_gets_the_prefix_from_conda(project):
    project.recipe("""
        [package.foo]
        build.script = "mkdir -p $PREFIX/share/theirs; echo $PREFIX/lib > $PREFIX/share/theirs/a.cfg"
        foreign = "share/theirs"
    """)

    said = project.run("build")

    env = project.conda("foo")
    assert (env / "share/theirs/a.cfg").read_text() == f"{env}/lib\n"
    assert "the install prefix is written in share/theirs/a.cfg" in said


@pytest.fixture
def data_and_docs(project):
    project.write("stage/share/data")
    project.write("stage/share/docs")
    return """
        [package.core]
        source = "stage"
        targets = "any"

        [package.docs]
    """


def test_a_split_for_some_targets_takes_its_files_from_a_parent_for_any(project, data_and_docs):
    project.recipe(data_and_docs + 'from = "core"\nfiles = "share/docs"\ntargets = "linux"')

    project.run("build", "--format=wheel")

    assert [name.rpartition("/")[2] for name in payload_names(project.file("core-*.whl"))] == ["data"]
    assert [name.rpartition("/")[2] for name in payload_names(project.file("docs-*.whl"))] == ["docs"]


def test_a_parent_for_any_cannot_be_named_for_one_target(project, data_and_docs):
    project.recipe(data_and_docs + 'target.linux = { from = "core", files = "share/docs" }')

    assert "set `from` for every target" in project.run("build", status=2)


def test_a_host_tool_has_its_splits_whichever_targets_are_built(project, family):
    user = """
        [package.user]
        build-depends = [{ name = "tool", host = true }]
        build.script = "mkdir $PREFIX/share && $BUILD_PREFIX/bin/tool > $PREFIX/share/answer"
        targets = "linux-aarch64"
    """
    family = family.replace('source = "stage"', 'source = "stage"\n        targets = "linux-x86_64"')
    project.recipe(user + family, release='targets = ["linux-x86_64", "linux-aarch64"]')

    project.run("build", "--format=wheel", "--target=linux-aarch64")

    assert in_wheel(project.file("user-*.whl"), "share/answer") == b"42\n"


def test_a_needed_split_may_not_depend_on_an_unpublished_package(project, family):
    project.recipe(family + '    depends = "hidden"\n        [package.hidden]\n        publish = false')

    said = project.run("build", "--package=tool", status=2)

    assert "libbase depends on hidden, which is not published" in said
