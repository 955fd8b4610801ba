"""A secret in any variable or address that we read reaches no output and no file."""

import base64
import json
import random
import re
import string
import zipfile
from pathlib import Path

import pytest
from conda_package_streaming.package_streaming import stream_conda_component

from stand_in import REPO, TOKEN
from support import (
    Files,
    Project,
    faulty,
    flat_repository,
    in_wheel,
    make_deb,
    make_tar,
    make_wheel,
    serving,
    sha256,
    snapshot,
)

TOKEN_VARIABLES = (
    "GH_TOKEN GH_ENTERPRISE_TOKEN GITHUB_ENTERPRISE_TOKEN GITEA_TOKEN ACTIONS_RUNTIME_TOKEN TWINE_PASSWORD"
)
# Every secret starts with this, and only secrets do.
MARK = "s3cr3t"


class Secrets:
    def __init__(self, seed, env):
        self.chance, self.env = random.Random(seed), env

    def new(self):
        return MARK + "".join(self.chance.choices(string.ascii_letters + string.digits, k=14))

    def in_recipe(self):
        """Written out, or read from a variable whose name may or may not give it away."""
        name = self.chance.choice([None, f"V{len(self.env)}", f"V{len(self.env)}_TOKEN"])
        if name is None:
            return self.new()
        self.env[name] = self.new()
        return f"{{{{ env.{name} }}}}"

    def address(self, url, secret, takes_query=False):
        forms = [
            "{scheme}://me:{secret}@{host}/{path}",
            "{scheme}://{secret}:x@{host}/{path}",
            "{scheme}://{host}/t/{secret}/{path}",
        ]
        forms += ["{scheme}://{host}/{path}?token={secret}", "{scheme}://{host}/{path}?k={secret}"] * takes_query
        scheme, host, path = re.fullmatch(r"(\w+)://([^/]+)/?(.*)", url).groups()
        return self.chance.choice(forms).format(scheme=scheme, host=host, path=path, secret=secret)


def all_bytes(folder):
    """Each file, and each file in a package."""
    for name, content in snapshot(folder).items():
        yield name, name.encode() + (content if isinstance(content, bytes) else b"")
        path = Path(folder) / name
        if name.endswith(".whl"):
            with zipfile.ZipFile(path) as wheel:
                yield from ((name, wheel.read(member)) for member in wheel.namelist())
        elif name.endswith(".conda"):
            for part in ("pkg", "info"):
                members = stream_conda_component(str(path), component=part)
                yield from (
                    (name, archive.extractfile(member).read()) for archive, member in members if member.isfile()
                )


@pytest.fixture
def served(tmp_path):
    """One of each thing that a recipe can fetch."""
    maker = Project(tmp_path / "served")
    maker.write("stage/share/dep", "dep")
    maker.recipe('[package.dep]\nsource = "stage"')
    maker.commit()
    maker.sh("git update-server-info")
    maker.run("build", "--out=out")

    make_tar(maker.dir / "a.tar.gz", ("top/share/a", b"a"))
    archive = {"relative_path": "a.tar.gz", "sha256": sha256(maker.dir / "a.tar.gz")}
    maker.write("redistrib.json", json.dumps({"part": {"linux-x86_64": archive}}))
    maker.write("deb/usr/share/deb")
    make_deb(maker.dir / "deb", maker.dir / "apt/a.deb", "aa")
    flat_repository(maker.dir / "apt")
    return maker.dir


def recipe(secrets, url, served, build_ends):
    at = lambda path, **how: secrets.address(f"{url}/{path}", secrets.in_recipe(), **how)
    secrets.env["BUILD_TOKEN"] = secrets.new()
    token = "{{ env.BUILD_TOKEN }}"
    return f"""
[release]
version = "1.0"
indexes = "{at("out/simple")}"
channels = "{at("out/channel")}"
accept-nvidia-license = true
rolling = true
tag = "all"
[pins]
dep = "1.0"
[package.fetched]
formats = "wheel"
homepage = "http://me:{secrets.in_recipe()}@127.0.0.1:1/?token={secrets.in_recipe()}"
license-files = "LICENSE"
source = [
  {{ url = "{at("a.tar.gz", takes_query=True)}", sha256 = "{sha256(served / "a.tar.gz")}", into = "url" }},
  {{ git = "{at(".git")}", into = "git" }},
  {{ apt = "aa", repository = "{at("apt", takes_query=True)}" }},
  {{ nvidia = "part", index = "{at("redistrib.json", takes_query=True)}", into = "nvidia" }},
  {{ release = "{at("out/simple", takes_query=True)}", package = "dep", into = "release" }},
  {{ pypi = "dep" }},
]
[package.built]
formats = "wheel"
depends = "dep"
source = "LICENSE"
build.env = {{ MINE = "{token}" }}
build.script = "env; echo '{token}' {at("")}; [ $MINE = '{token}' ]; cp LICENSE $PREFIX/; {build_ends}"
test = "env; echo '{token}' | grep {MARK[:-1]}; [ ! -e $RECIPE_DIR/fail ]"
"""


@pytest.mark.parametrize("seed", range(2))
def test_no_secret_reaches_any_output_or_file_whether_a_command_succeeds_or_fails(
    project, github, served, tmp_path, seed
):
    secrets, fault, printed = Secrets(seed, project.env), [], []
    for folder in ("tmp", "home"):
        (tmp_path / folder).mkdir()

    class Server(faulty(served, lambda _: fault and fault[0]).func):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=str(served))

        def translate_path(self, path):
            return super().translate_path(re.sub(r"^/t/\w+", "", path))

    def each(commands, status):
        for command in commands:
            process = project.start(*command, *secrets.chance.choice([[], ["--json"]]))
            printed.append("".join(process.communicate()))
            assert (process.returncode == 0) == (status == 0), (command, printed[-1])
            assert MARK not in printed[-1] and TOKEN not in printed[-1], (command, printed[-1])

            places = [project.dir, tmp_path / "tmp", project.env["L4TRELEASE_CACHE"]]
            files = [file for place in places for file in all_bytes(place) if file[0] != "l4trelease.toml"]
            files += [(name, data) for assets in github.public().values() for name, data in assets.items()]
            assert [name for name, content in files if MARK.encode() in content or TOKEN.encode() in content] == [], (
                command
            )

    with serving(Server) as url:
        login = lambda address: address.replace("://", f"://me:{secrets.new()}@")
        given = lambda path, **how: "--from=" + secrets.address(f"{url}/{path}", secrets.new(), **how)
        project.env |= {name: secrets.new() for name in TOKEN_VARIABLES.split()}
        project.env |= {
            "GITHUB_API_URL": login(github.api),
            "GITHUB_SERVER_URL": login(github.web),
            "PIP_INDEX_URL": login(f"{url}/out/simple"),
            "HTTPS_PROXY": login("http://127.0.0.1:1"),
            "GITHUB_ACTIONS": "true",
            "GITHUB_OUTPUT": str(project.dir / "outputs"),
            "GITHUB_STEP_SUMMARY": str(project.dir / "summary"),
            "TMPDIR": str(tmp_path / "tmp"),
        }
        project.write("LICENSE", "terms")
        project.write("new/include/a.h")
        repository = f"--repo={REPO}"
        fetching = lambda: [
            ["lock"], ["build", "--no-cache"], ["download", "dep", given("out/simple", takes_query=True), "--out=got"],
            ["download", "dep", given("out/channel"), "--format=conda", "--unpack", "--out=prefix"],
            ["download", "dep", given("out/simple"), "--print-pip"], ["pin", given("out/simple")],
        ]  # fmt: skip
        publishing = [
            ["cut", repository, "--site=site"], ["publish", "dist", repository], ["verify", f"{REPO}@all"],
            ["verify", login(f"{github.web}/{REPO}/releases/tag/all")], ["prune", "--keep=1", repository],
            ["site", "site", repository], ["download", "built", "--no-deps", f"--from={REPO}@all", "--out=got"],
        ]  # fmt: skip
        local = [["plan"], ["test", "dist"], ["ci"], ["bump", "1.0"], ["inspect", "dist"], ["init", "new"], ["cache"]]

        project.write("l4trelease.toml", recipe(secrets, url, served, "true"))
        each(fetching() + publishing + local, 0)

        fault[:] = [secrets.chance.choice([401, 500])]
        github.fault = lambda *_: "500"
        project.write("fail")
        project.sh("rm l4trelease.lock")
        each([["cache", "clean"]], 0)
        each(
            fetching()
            + publishing
            + [["test", "dist"], ["verify", login(url)], ["inspect", login(url)], ["plan", login(url)]],
            1,
        )

        fault.clear()
        each([["test", "dist"]], 1)
        project.write("l4trelease.toml", recipe(secrets, url, served, "false"))
        each([["build"], ["build", "--no-cache"]], 1)
        assert "enter.sh" in printed[-1]

        # A mistake on a line with an address quotes that line.
        text = recipe(secrets, url, served, "true")
        for wrong in (text.replace('.git", into', '.git" into'), text.replace("sha256 =", "sha =")):
            project.write("l4trelease.toml", wrong)
            each([[command] for command in ("plan", "build", "lock", "ci", "pin")] + [["bump", "patch"]], 2)


def test_a_login_is_still_sent_to_its_own_server_and_to_no_other(project):
    seen = {}

    class Recording(Files):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=str(project.dir))

        def send_head(self):
            seen[self.path.split("/")[-1]] = self.headers["Authorization"]
            return super().send_head()

    here, there = make_wheel(project.dir / "files", "here"), make_wheel(project.dir / "files", "there")
    with serving(Recording) as url, serving(Recording) as other:
        project.write("links.html", f'<a href="files/{here.name}">.</a><a href="{other}/files/{there.name}">.</a>')
        project.run("download", "here", "there", "--from", url.replace("://", "://me:word@") + "/links.html")

    assert seen[here.name] == "Basic " + base64.b64encode(b"me:word").decode() and seen[there.name] is None


@pytest.mark.parametrize(
    "keys, says",
    [
        ('summary = "{{ env.MY_TOKEN }}"', "`summary` takes a token"),
        ('summary = "{{ env.ALIAS }}"', "`summary` takes a token"),
        ('[ci]\ninstall = "git+https://{{ env.MY_TOKEN }}@127.0.0.1:1/a"', "`ci` takes a token"),
        (f'[ci]\ninstall = "git+https://me:{MARK}@127.0.0.1:1/a"', "the workflow would publish"),
    ],
)
def test_a_token_in_a_key_that_is_published_is_refused(project, keys, says):
    project.write("stage/share/x")
    project.one(keys)

    said = project.run(
        "ci" if "[ci]" in keys else "build",
        status=2,
        MY_TOKEN=f"{MARK}-mine",
        ALIAS=f"{MARK}-hub",
        GH_TOKEN=f"{MARK}-hub",
    )
    assert says in said and MARK not in said


def test_a_build_that_writes_a_secret_into_its_result_fails(project, tmp_path):
    project.write("stage/a.c", "const char *index = INDEX;")
    project.one("build.script = 'cc -c a.c -DINDEX=\\\"$PIP_INDEX_URL\\\" -o $PREFIX/a.o'")

    assert "a token or a login into a.o" in project.run(
        "build", status=1, PIP_INDEX_URL=f"http://me:{MARK}word@127.0.0.1:1"
    )
    assert [name for name, content in all_bytes(tmp_path) if MARK.encode() in content] == []


def test_a_failed_build_is_entered_with_the_secrets_of_whoever_enters_it(project):
    index = f"http://me:{MARK}word@127.0.0.1:1/simple"
    project.write("stage/x")
    project.one("build.script = 'false'")
    enter = (
        re.search(r"`(sh \S+)`", project.run("build", status=1, PIP_INDEX_URL=index))[1] + " -c 'echo $PIP_INDEX_URL'"
    )

    assert project.sh(enter, PIP_INDEX_URL=index) == index
    assert project.sh(enter, PIP_INDEX_URL="") == "http://127.0.0.1:1/simple"


def test_a_lock_that_holds_a_token_in_its_request_still_serves(project, served):
    with serving(served) as url:
        project.recipe(f'[package.foo]\nsource = {{ release = "{url}/out/simple?token={MARK}word", package = "dep" }}')
        project.run("lock")
        lock = project.dir / "l4trelease.lock"
        lock.write_text(lock.read_text().replace("/simple", f"/simple?token={MARK}word"))

    project.run("build", "--locked")
    assert in_wheel(project.file("*.whl"), "share/dep") == b"dep"


def test_links_that_only_look_secret_are_kept_and_a_changed_one_builds_again(project):
    topic = "https://forums.example/t/pytorch-for-jetson/72048"
    project.write("stage/x")

    for value in ("v1", "v2"):
        links = f"{topic} https://a.example/?projectKey=FOO&api_key={value}"
        project.one(f"homepage = '{topic}'\nbuild.script = 'echo \"{links}\" >$PREFIX/links'")
        project.run("build")
        assert in_wheel(project.file("*.whl"), "/links").decode().strip() == links
    assert topic.encode() in in_wheel(project.file("*.whl"), "/METADATA")


@pytest.mark.parametrize(
    "build, value",
    [
        (
            "build.env = { KEY = '{{ env.DEPLOY_KEY }}' }\nbuild.script = 'echo \"$KEY\"; false'",
            f"--BEGIN--\n{MARK}one\n{MARK}two",
        ),
        ("build.cmake = { KEY = '{{ env.DEPLOY_KEY }}' }", f"it's-{MARK}-quoted"),
        ("build.python = { key = '{{ env.DEPLOY_KEY }}' }\nbuild.isolation = false", f'it"s-{MARK}-quoted'),
    ],
)
def test_a_secret_with_lines_or_quotes_is_in_nothing_that_a_failed_build_keeps(project, tmp_path, build, value):
    project.write("stage/setup.py", "raise SystemExit(1)")
    project.one(build)

    said = project.run("build", status=1, DEPLOY_KEY=value)
    assert "enter.sh" in said and MARK not in said
    assert [name for name, content in all_bytes(tmp_path) if MARK.encode() in content] == []


def test_a_test_command_that_lacks_its_secret_is_a_gap_and_no_failure(project):
    project.write("stage/share/x")
    commands = ["u=http://me:word@a.example; [ ${#u} = 24 ]", "echo '{{ env.MY_TOKEN }}' | grep mine"]
    project.one(f"formats = 'wheel'\ntest = {json.dumps(commands)}")
    assert project.json("cut", MY_TOKEN=f"{MARK}-mine")["files"][0]["test"]["status"] == "passed"

    project.run("build", "--out=other", MY_TOKEN=f"{MARK}-mine")
    project.sh("rm l4trelease.toml")
    result = project.json("test", "other")["files"][0]["test"]
    assert result["status"] == "partial" and "needs its login" in result["note"] and "needs MY_TOKEN" in result["note"]
