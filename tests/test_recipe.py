"""Reading recipes, planning, and `init`."""

import shutil

import jsonschema
import pytest
import tomli as tomllib

from support import ROOT, conda_info, make_deb, requires, wheel_names

START = '[release]\nversion = "1.0"\n[package.foo]\n'


@pytest.mark.parametrize(
    "text, line, says",
    [
        (START + 'sorce = "stage"', 4, "did you mean `source`?"),
        (START + 'source = { pth = "stage" }', 4, "did you mean `path`?"),
        (START + 'source = "stage"\nimport_name = "x"', 5, "did you mean `import-name`?"),
        (START + 'source = "stage"\n[package.foo.target.windows]\nexclud = "x"', 6, "`exclude`"),
        (START + 'source = "stage"\nformats = ["whel"]', 5, "`wheel`"),
        (START + 'source = "stage"\npublish = "no"', 5, "true or false"),
        (START + 'source = "stage"\nexclude = [\n  "include",\n  "*.so",\n]', 7, "`**/*.so` would match"),
        (START + 'source = "stage"\nmove = { lib = "../x" }', 5, "leaves the package"),
        (START + 'source = "stage"\nlicense = "Mine"', 5, "LicenseRef-"),
        (START + 'source = "stage"\ndepends = ["a b c"]', 5, "no requirement"),
        (START + 'source = "stage"\nsummary = "{{ vresion }}"', 5, "`version`"),
        (START + 'source = "stage"\nsummary = "{{ env.GITHUB_TOKEN }}"', 5, "token"),
        (START + 'source = "stag"', 4, "not there"),
        (START + 'source = { url = "http://127.0.0.1:1/a.tar" }', 4, "needs `sha256`"),
        (START + 'source = "C:\\Users\\me"', 4, "backslash"),
        (START + "source = “stage”", 4, "curly quotes"),
        (START + 'source = "stage"\nimport-name = "class"', 5, "cannot import"),
        ("[release]\nversion = 1.10\n[package.foo]", 2, 'write "1.10"'),
        ("[release]\nversion = 1.4.0\n[package.foo]", 2, "in quotes"),
        ('[release]\nversion = "1.202312120130"\n[package.foo]', 2, "2147483647"),
        ('[release]\nversion = "1.0+{{ commit }}"\n[package.foo]', 2, "commit the recipe"),
        ('[release]\nversion = "1"\ntargets = "linux-x86-65"\n[package.foo]', 3, "`linux-x86_64`"),
        (
            '[release]\nversion = "1"\n[package.a]\ndepends = "b"\n[package.b]\nbuild-depends = "a"',
            3,
            "cycle: a -> b -> a",
        ),
        ('[release]\nversion = "1"\n[package.a]\ndepends = "b"\n[package.b]\npublish = false', 4, "not published"),
        ('[release]\nversion = "1"\n[package.a]\ndepends = "b>=2"\n[package.b]', 4, "leaves out b 1"),
        (
            '[release]\nversion = "1"\ntargets = ["jetpack6.1", "jetpack6.2"]\n[package.a]\nsource = "stage"',
            4,
            "one name",
        ),
    ],
)
def test_a_wrong_recipe_points_at_its_line_before_any_work(libfoo, text, line, says):
    libfoo.write("l4trelease.toml", text)
    (error,) = libfoo.json("build", status=2, GITHUB_TOKEN="secret-token")["errors"]
    assert f"l4trelease.toml:{line}:" in libfoo.err and says in libfoo.err and error["place"]["line"] == line
    assert not libfoo.dist.exists()


def test_a_recipe_as_people_save_it_gives_the_same_packages(libfoo):
    libfoo.sh("mv stage 'my stagé' && mkdir docs && echo 'Café' > docs/README.md")
    clean = '[release]\nversion = "1.0"\n[package.foo]\nsummary = "Café"\nreadme = "docs/README.md"\nsource = [{ path = "my stagé" }]\nexclude = ["include"]\ntest = ["""\ntrue\n"""]\n'
    libfoo.write("l4trelease.toml", clean)
    libfoo.run("build")
    wanted, manifest, crlf = libfoo.packages(), (libfoo.dist / "manifest.json").read_text(), clean.replace("\n", "\r\n")
    loose = (
        clean.replace('[{ path = "my stagé" }]', '"my stagé/"')
        .replace('["include"]', '"./include/"')
        .replace('"docs/README.md"', "'docs\\README.md'")
    )
    libfoo.write("docs/README.md", "Café\r\n".encode("utf-16"))
    for saved in (
        crlf.encode("utf-8-sig"),
        crlf.encode("utf-16"),
        crlf.encode("utf-16-be"),
        clean.replace("\n", "\r").encode(),
        loose.encode(),
    ):
        libfoo.write("l4trelease.toml", saved)
        libfoo.run("build", "--no-cache")
        assert libfoo.packages() == wanted and (libfoo.dist / "manifest.json").read_text() == manifest
    libfoo.write("l4trelease.toml", clean.encode("cp1252"))
    assert "line 4 is not UTF-8" in libfoo.run("build", status=2)


def test_files_exclude_move_and_from_shape_the_packages(libfoo):
    libfoo.write("stage/doc/a.txt")
    libfoo.one(
        'files = ["lib", "include/*.h"]\nexclude = "lib/libfoo.so"\nmove = { "include/*.h" = "include/foo" }\nimport-name = "the_foo"\n[package.foo-tools]\nfrom = "foo"\nfiles = "bin/*"\n[package.hidden]\nsource = "stage"\npublish = false'
    )
    libfoo.run("cut")
    held = lambda pattern: [
        name for name in wheel_names(libfoo.file(pattern)) if "dist-info" not in name and not name.endswith(".py")
    ]
    assert held("foo-*.whl") == ["the_foo/include/foo/foo.h", "the_foo/lib/libfoo.so.1", "the_foo/lib/libfoo.so.1.2.3"]
    assert held("foo_tools-*.whl") == ["foo_tools/bin/foo-info"] and len(libfoo.packages()) == 4
    assert libfoo.sh(f"{libfoo.pip('foo-tools')}/bin/foo-info") == "42"


def test_dependencies_are_spelled_for_each_format(libfoo):
    depends = '["bar", "baz==1.*", "numpy>=1.24,<3", "colorama; os_name == \'nt\'", { wheel = "cupy-cuda12x", conda = "cupy >=13" }, { name = "never", when = "os == windows" }]'
    libfoo.one(f'depends = {depends}\n[package.bar]\nversion = "25.08.00+abc"\n[package.baz]')
    libfoo.run("build")
    assert requires(libfoo.file("foo*.whl")) == [
        "bar==25.8.0+abc",
        "baz==1.*",
        "numpy>=1.24,<3",
        "colorama; os_name == 'nt'",
        "cupy-cuda12x",
    ]
    assert conda_info(libfoo.file("foo*.conda"))["depends"][:-1] == [
        "bar ==25.08.00+abc",
        "baz 1.*",
        "numpy >=1.24,<3",
        "cupy >=13",
    ]


def test_templates_and_keys_follow_the_target_and_the_commit(libfoo):
    keys = "depends = \"a-{{ target.arch | replace('_', '') }}-{{ env.WORD }}\"\n[package.foo.target.jetpack]\ndepends = \"tegra\""
    libfoo.one(
        keys, version="19.0.0.{{ date }}{{ hour }}+{{ commit }}", release='targets = ["linux-x86_64", "jetpack6"]'
    )
    commit = libfoo.commit("2023-12-11T17:30:00-08:00")
    plan = libfoo.json("plan", WORD="w")
    assert plan["tag"] == f"v19.0.0.2023121201+{commit[:7]}"
    assert [(package["version"].split("+")[1], package["wheel"]["depends"]) for package in plan["packages"]] == [
        (commit[:7], ["a-x8664-w"]),
        (f"{commit[:7]}.jp6.cu126", ["tegra"]),
    ]
    assert libfoo.sh("git status --porcelain --ignored") == ""


def test_every_example_meets_the_schema(project):
    schema = project.json("schema")
    for recipe in [ROOT / "l4trelease.toml", *ROOT.glob("examples/*/l4trelease.toml")]:
        jsonschema.validate(tomllib.loads(recipe.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(tomllib.loads(START + 'sorce = "x"'), schema)


@pytest.mark.parametrize("kind", ["cmake", "python", "prefix", "debs"])
def test_init_writes_a_recipe_that_works_unedited(libfoo, kind):
    folder = libfoo.dir / "My Project"
    if kind == "cmake":
        shutil.copytree(ROOT / "examples/stack/gen", folder)
    elif kind == "python":
        libfoo.write(
            "My Project/pyproject.toml",
            '[project]\nname = "My_Tool"\nversion = "2.1"\n[project.scripts]\nstack-gen = "tool:main"',
        )
        libfoo.write("My Project/tool.py", "def main():\n    print('0, 1,')")
    elif kind == "prefix":
        shutil.copytree(libfoo.dir / "stage", folder, symlinks=True)
    else:
        libfoo.sh(
            "mkdir -p run/usr/lib/x86_64-linux-gnu dev/usr/lib/x86_64-linux-gnu && cp -a stage/bin run/usr && cp -a stage/include dev/usr && cp -a stage/lib/*.so.* run/usr/lib/x*/"
        )
        libfoo.sh(
            "cd dev/usr/lib/x*/ && ln -s /usr/lib/x86_64-linux-gnu/libfoo.so.1 libfoo.so && ln -s libgone.so.1 libgone.so"
        )
        make_deb(libfoo.dir / "run", folder / "libfoo1_1.2.3-1_amd64.deb", "libfoo1")
        make_deb(libfoo.dir / "dev", folder / "libfoo-dev_1.2.3-1_amd64.deb", "libfoo-dev")
    assert len(libfoo.json("init", folder)["text"].splitlines()) < 15
    result = libfoo.json("cut", "-r", folder)
    assert {file["test"]["status"] for file in result["files"]} == {"passed"}
    assert result["version"] == {"cmake": "0.1.0", "python": "2.1"}.get(kind, "1.2.3")
    for prefix in libfoo.as_printed(result["install"][0]):
        assert (
            libfoo.sh(f"{prefix}/bin/foo-info") == "42"
            if kind in ("prefix", "debs")
            else libfoo.sh(f"{prefix}/bin/stack-gen 2") == "0, 1,"
        )
    assert "there already" in libfoo.run("init", folder, status=1)
