"""Reading recipes, planning, and `init`."""

import shutil

import jsonschema
import pytest
import tomli as tomllib

from support import ROOT, conda_info, make_deb, payload_names, requires, statuses

# Lines 1 to 3 of a recipe.
START = """\
[release]
version = "1.0"
[package.foo]
"""

CYCLE = """
    [release]
    version = "1"
    [package.a]
    depends = "b"
    [package.b]
    build-depends = "a"
"""
DEPENDS_ON_AN_UNPUBLISHED_PACKAGE = """
    [release]
    version = "1"
    [package.a]
    depends = "b"
    [package.b]
    publish = false
"""
DEPENDS_ON_ANOTHER_VERSION = """
    [release]
    version = "1"
    [package.a]
    depends = "b>=2"
    [package.b]
"""
TWO_TARGETS_WITH_ONE_LABEL = """
    [release]
    version = "1"
    targets = ["jetpack6.1", "jetpack6.2"]
    [package.a]
    source = "stage"
"""
PATTERN_THAT_MATCHES_NOTHING = """\
exclude = [
  "include",
  "*.so",
]
"""

TIDY_RECIPE = '''\
[release]
version = "1.0"
[package.foo]
summary = "Café"
readme = "docs/README.md"
source = [{ path = "my stagé" }]
exclude = ["include"]
test = ["""
true
"""]
'''
LOOSE_RECIPE = '''\
[release]
version = "1.0"
[package.foo]
summary = "Café"
readme = 'docs\\README.md'
source = "my stagé/"
exclude = "./include/"
test = ["""
true
"""]
'''


def with_source(line):
    """A recipe with this as its line 4."""
    return START + line


def with_keys(lines):
    """A recipe with a good source, and these from line 5 on."""
    return START + f'source = "stage"\n{lines}'


def with_release(lines):
    """A recipe with these from line 2 on."""
    return f"[release]\n{lines}\n[package.foo]"


# A recipe, the line of its mistake, and a part of the message.
WRONG_RECIPES = [
    (with_source('sorce = "stage"'), 4, "did you mean `source`?"),
    (with_source('source = { pth = "stage" }'), 4, "did you mean `path`?"),
    (with_source('source = "stag"'), 4, "not there"),
    (with_source('source = { url = "http://127.0.0.1:1/a.tar" }'), 4, "needs `sha256`"),
    (with_source('source = "C:\\Users\\me"'), 4, "backslash"),
    (with_source("source = “stage”"), 4, "curly quotes"),
    (with_keys('import_name = "x"'), 5, "did you mean `import-name`?"),
    (with_keys('[package.foo.target.windows]\nexclud = "x"'), 6, "`exclude`"),
    (with_keys('formats = ["whel"]'), 5, "`wheel`"),
    (with_keys('publish = "no"'), 5, "true or false"),
    (with_keys(PATTERN_THAT_MATCHES_NOTHING), 7, "`**/*.so` would match"),
    (with_keys('move = { lib = "../x" }'), 5, "leaves the package"),
    (with_keys('license = "Mine"'), 5, "LicenseRef-"),
    (with_keys('depends = ["a b c"]'), 5, "no requirement"),
    (with_keys('summary = "{{ vresion }}"'), 5, "`version`"),
    (with_keys('summary = "{{ env.GITHUB_TOKEN }}"'), 5, "token"),
    (with_keys('import-name = "class"'), 5, "cannot import"),
    (with_release("version = 1.10"), 2, 'write "1.10"'),
    (with_release("version = 1.4.0"), 2, "in quotes"),
    (with_release('version = "1.202312120130"'), 2, "2147483647"),
    (with_release('version = "1.0+{{ commit }}"'), 2, "commit the recipe"),
    (with_release('version = "1"\ntargets = "linux-x86-65"'), 3, "`linux-x86_64`"),
    (CYCLE, 3, "cycle: a -> b -> a"),
    (DEPENDS_ON_AN_UNPUBLISHED_PACKAGE, 4, "not published"),
    (DEPENDS_ON_ANOTHER_VERSION, 4, "leaves out b 1"),
    (TWO_TARGETS_WITH_ONE_LABEL, 4, "one name"),
]


@pytest.mark.parametrize("recipe, line, message", WRONG_RECIPES, ids=[message for *_, message in WRONG_RECIPES])
def test_a_wrong_recipe_points_at_its_line_before_any_work(libfoo, recipe, line, message):
    libfoo.write("l4trelease.toml", recipe)

    (error,) = libfoo.json("build", status=2, GITHUB_TOKEN="secret-token")["errors"]

    assert f"l4trelease.toml:{line}:" in libfoo.err
    assert message in libfoo.err
    assert error["place"]["line"] == line
    assert not libfoo.dist.exists()


def test_a_recipe_as_people_save_it_gives_the_same_packages(libfoo):
    libfoo.sh("mv stage 'my stagé'")
    libfoo.write("docs/README.md", "Café\n")
    libfoo.write("l4trelease.toml", TIDY_RECIPE)
    libfoo.run("build")
    packages = libfoo.packages()
    manifest = libfoo.read("dist/manifest.json")

    libfoo.write("docs/README.md", "Café\r\n".encode("utf-16"))
    with_crlf = TIDY_RECIPE.replace("\n", "\r\n")
    saved_forms = [
        with_crlf.encode("utf-8-sig"),
        with_crlf.encode("utf-16"),
        f"\ufeff{with_crlf}".encode("utf-16-be"),
        TIDY_RECIPE.replace("\n", "\r").encode(),
        LOOSE_RECIPE.encode(),
    ]

    for saved in saved_forms:
        libfoo.write("l4trelease.toml", saved)

        libfoo.run("build", "--no-cache")

        assert libfoo.packages() == packages
        assert libfoo.read("dist/manifest.json") == manifest


def test_a_recipe_in_a_legacy_encoding_is_refused_at_its_line(project):
    project.write("l4trelease.toml", TIDY_RECIPE.encode("cp1252"))

    assert "line 4 is not UTF-8" in project.run("build", status=2)


def test_files_exclude_move_and_from_shape_the_packages(libfoo):
    libfoo.write("stage/doc/a.txt")
    libfoo.one("""
        files = ["lib", "include/*.h"]
        exclude = "lib/libfoo.so"
        move = { "include/*.h" = "include/foo" }
        import-name = "the_foo"

        [package.foo-tools]
        from = "foo"
        files = "bin/*"

        [package.hidden]
        source = "stage"
        publish = false
    """)

    libfoo.run("cut")

    assert payload_names(libfoo.file("foo-*.whl")) == [
        "the_foo/include/foo/foo.h",
        "the_foo/lib/libfoo.so.1",
        "the_foo/lib/libfoo.so.1.2.3",
    ]
    assert payload_names(libfoo.file("foo_tools-*.whl")) == ["foo_tools/bin/foo-info"]
    assert len(libfoo.packages()) == 4
    assert libfoo.sh(f"{libfoo.pip('foo-tools')}/bin/foo-info") == "42"


def test_dependencies_are_spelled_for_each_format(libfoo):
    libfoo.one("""
        depends = [
            "bar",
            "baz==1.*",
            "numpy>=1.24,<3",
            "colorama; os_name == 'nt'",
            { wheel = "cupy-cuda12x", conda = "cupy >=13" },
            { name = "never", when = "os == windows" },
        ]

        [package.bar]
        version = "25.08.00+abc"

        [package.baz]
    """)

    libfoo.run("build")

    assert requires(libfoo.file("foo*.whl")) == [
        "bar==25.8.0+abc",
        "baz==1.*",
        "numpy>=1.24,<3",
        "colorama; os_name == 'nt'",
        "cupy-cuda12x",
    ]
    *conda_depends, _glibc = conda_info(libfoo.file("foo*.conda"))["depends"]
    assert conda_depends == ["bar ==25.08.00+abc", "baz 1.*", "numpy >=1.24,<3", "cupy >=13"]


def test_templates_and_keys_follow_the_target_and_the_commit(libfoo):
    recipe = """
        [release]
        version = "19.0.0.{{ date }}{{ hour }}+{{ commit }}"
        targets = ["linux-x86_64", "jetpack6"]

        [package.foo]
        source = "stage"
        depends = "a-{{ target.arch | replace('_', '') }}-{{ env.WORD }}"

        [package.foo.target.jetpack]
        depends = "tegra"
    """
    libfoo.write("l4trelease.toml", recipe)
    commit = libfoo.commit("2023-12-11T17:30:00-08:00")[:7]

    plan = libfoo.json("plan", WORD="w")

    # The date and the hour are in UTC.
    for_x86, for_jetpack = plan["packages"]
    assert plan["tag"] == f"v19.0.0.2023121201+{commit}"
    assert for_x86["version"].split("+")[1] == commit
    assert for_x86["wheel"]["depends"] == ["a-x8664-w"]
    assert for_jetpack["version"].split("+")[1] == f"{commit}.jp6.cu126"
    assert for_jetpack["wheel"]["depends"] == ["tegra"]
    assert libfoo.sh("git status --porcelain --ignored") == ""


def test_every_example_meets_the_schema(project):
    schema = project.json("schema")

    for recipe in [ROOT / "l4trelease.toml", *ROOT.glob("examples/*/l4trelease.toml")]:
        jsonschema.validate(tomllib.loads(recipe.read_text()), schema)

    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(tomllib.loads(with_source('sorce = "x"')), schema)


def a_cmake_project(libfoo, folder):
    shutil.copytree(ROOT / "examples/stack/gen", folder)


def a_python_project(libfoo, folder):
    pyproject = """
        [project]
        name = "My_Tool"
        version = "2.1"

        [project.scripts]
        stack-gen = "tool:main"
    """
    tool = """
        def main():
            print('0, 1,')
    """
    libfoo.write(folder / "pyproject.toml", pyproject)
    libfoo.write(folder / "tool.py", tool)


def an_installed_prefix(libfoo, folder):
    shutil.copytree(libfoo.dir / "stage", folder, symlinks=True)


def two_debian_packages(libfoo, folder):
    """The development package has an absolute link into the other, and a link to nothing."""
    lib = "usr/lib/x86_64-linux-gnu"
    libfoo.sh(f"""
        mkdir -p run/{lib} dev/{lib}
        cp -a stage/bin run/usr
        cp -a stage/lib/*.so.* run/{lib}
        cp -a stage/include dev/usr
    """)
    libfoo.link(f"dev/{lib}/libfoo.so", f"/{lib}/libfoo.so.1")
    libfoo.link(f"dev/{lib}/libgone.so", "libgone.so.1")

    make_deb(libfoo.dir / "run", folder / "libfoo1_1.2.3-1_amd64.deb", "libfoo1")
    make_deb(libfoo.dir / "dev", folder / "libfoo-dev_1.2.3-1_amd64.deb", "libfoo-dev")


@pytest.mark.parametrize(
    "fill_folder, version, command, output",
    [
        (a_cmake_project, "0.1.0", "stack-gen 2", "0, 1,"),
        (a_python_project, "2.1", "stack-gen 2", "0, 1,"),
        (an_installed_prefix, "1.2.3", "foo-info", "42"),
        (two_debian_packages, "1.2.3", "foo-info", "42"),
    ],
    ids=["cmake", "python", "prefix", "debs"],
)
def test_init_writes_a_recipe_that_works_unedited(libfoo, fill_folder, version, command, output):
    folder = libfoo.dir / "My Project"
    fill_folder(libfoo, folder)

    recipe = libfoo.json("init", folder)["text"]
    result = libfoo.json("cut", "-r", folder)

    assert len(recipe.splitlines()) < 15
    assert statuses(result) == {"passed"}
    assert result["version"] == version
    for prefix in libfoo.as_printed(result["install"][0]):
        assert libfoo.sh(f"{prefix}/bin/{command}") == output

    assert "there already" in libfoo.run("init", folder, status=1)
