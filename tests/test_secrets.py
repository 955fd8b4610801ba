"""A secret in any variable or address that we read reaches no output and no file."""

import base64
import functools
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
    flat_repository,
    in_wheel,
    make_deb,
    make_tar,
    make_wheel,
    serving,
    sha256,
    snapshot,
)

TOKEN_VARIABLES = [
    "GH_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITEA_TOKEN",
    "ACTIONS_RUNTIME_TOKEN",
    "TWINE_PASSWORD",
]
# Every secret starts with this, and only secrets do.
MARK = "s3cr3t"

# The places that a secret can have in an address. Only some of our addresses may have a query.
WITHOUT_QUERY = [
    "{scheme}://me:{secret}@{host}/{path}",
    "{scheme}://{secret}:x@{host}/{path}",
    "{scheme}://{host}/t/{secret}/{path}",
]
ANY_FORM = [
    *WITHOUT_QUERY,
    "{scheme}://{host}/{path}?token={secret}",
    "{scheme}://{host}/{path}?k={secret}",
]

LOCAL_COMMANDS = [["plan"], ["test", "dist"], ["ci"], ["bump", "1.0"], ["inspect", "dist"], ["init", "new"], ["cache"]]
RECIPE_COMMANDS = [["plan"], ["build"], ["lock"], ["ci"], ["pin"], ["bump", "patch"]]


def members_of(package):
    """The bytes of each file in a wheel or a conda package. Any other file has none."""
    if package.suffix == ".whl":
        with zipfile.ZipFile(package) as wheel:
            for name in wheel.namelist():
                yield wheel.read(name)

    elif package.suffix == ".conda":
        for component in ("pkg", "info"):
            for archive, member in stream_conda_component(str(package), component=component):
                if member.isfile():
                    yield archive.extractfile(member).read()


def has_a_secret(data):
    return MARK.encode() in data or TOKEN.encode() in data


def files_with_a_secret(folder):
    """The files below a folder that have a secret in their name, in their bytes or in a packed file."""
    found = []
    for name, content in snapshot(folder).items():
        parts = [name.encode(), *members_of(Path(folder) / name)]
        if isinstance(content, bytes):
            parts.append(content)

        if any(has_a_secret(part) for part in parts):
            found.append(name)
    return found


@pytest.fixture
def served(tmp_path):
    """A folder with one of each thing that a recipe can fetch."""
    maker = Project(tmp_path / "served")

    # A git repository, an index and a channel.
    maker.write("stage/share/dep", "dep")
    maker.recipe("""
        [package.dep]
        source = "stage"
    """)
    maker.commit()
    maker.sh("git update-server-info")
    maker.run("build", "--out=out")

    # An archive, and an index in NVIDIA's form that lists it.
    make_tar(maker.dir / "a.tar.gz", ("top/share/a", b"a"))
    archive = {"relative_path": "a.tar.gz", "sha256": sha256(maker.dir / "a.tar.gz")}
    maker.write("redistrib.json", json.dumps({"part": {"linux-x86_64": archive}}))

    # An apt repository.
    maker.write("deb/usr/share/deb")
    make_deb(maker.dir / "deb", maker.dir / "apt/a.deb", "aa")
    flat_repository(maker.dir / "apt")
    return maker.dir


class Secrets:
    """Puts new secrets, in forms chosen at random, into all that a project gives l4trelease.

    `url` is the address of the folder `served`.
    """

    def __init__(self, project, github, served, url, chance):
        self.project = project
        self.github = github
        self.served = served
        self.url = url
        self.chance = chance

    def new(self):
        return MARK + "".join(self.chance.choices(string.ascii_letters + string.digits, k=14))

    def for_the_recipe(self):
        """Written out, or read from a variable whose name may or may not give it away."""
        env = self.project.env
        name = self.chance.choice([None, f"V{len(env)}", f"V{len(env)}_TOKEN"])
        if name is None:
            return self.new()

        env[name] = self.new()
        return "{{ env." + name + " }}"

    def with_login(self, address):
        return address.replace("://", f"://me:{self.new()}@")

    def address(self, path, secret, forms):
        scheme, host = self.url.split("://")
        return self.chance.choice(forms).format(scheme=scheme, host=host, path=path, secret=secret)

    def variables(self):
        return {
            **{name: self.new() for name in TOKEN_VARIABLES},
            "GITHUB_API_URL": self.with_login(self.github.api),
            "GITHUB_SERVER_URL": self.with_login(self.github.web),
            "PIP_INDEX_URL": self.with_login(f"{self.url}/out/simple"),
            "HTTPS_PROXY": self.with_login("http://127.0.0.1:1"),
        }

    def recipe(self, build_ends_with):
        """The build and the test print their secrets. The test fails once the project has a file `fail`."""

        def at(path, forms=WITHOUT_QUERY):
            return self.address(path, self.for_the_recipe(), forms)

        self.project.env["BUILD_TOKEN"] = self.new()
        token = "{{ env.BUILD_TOKEN }}"
        build = f"env; echo '{token}' {at('')}; [ $MINE = '{token}' ]; cp LICENSE $PREFIX/; {build_ends_with}"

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
            homepage = "http://me:{self.for_the_recipe()}@127.0.0.1:1/?token={self.for_the_recipe()}"
            license-files = "LICENSE"
            source = [
              {{ url = "{at("a.tar.gz", ANY_FORM)}", sha256 = "{sha256(self.served / "a.tar.gz")}", into = "url" }},
              {{ git = "{at(".git")}", into = "git" }},
              {{ apt = "aa", repository = "{at("apt", ANY_FORM)}" }},
              {{ nvidia = "part", index = "{at("redistrib.json", ANY_FORM)}", into = "nvidia" }},
              {{ release = "{at("out/simple", ANY_FORM)}", package = "dep", into = "release" }},
              {{ pypi = "dep" }},
            ]

            [package.built]
            formats = "wheel"
            depends = "dep"
            source = "LICENSE"
            build.env = {{ MINE = "{token}" }}
            build.script = "{build}"
            test = "env; echo '{token}' | grep {MARK[:-1]}; [ ! -e $RECIPE_DIR/fail ]"
        """

    def fetching_commands(self):
        def source(path, forms=WITHOUT_QUERY):
            return "--from=" + self.address(path, self.new(), forms)

        return [
            ["lock"],
            ["build", "--no-cache"],
            ["download", "dep", source("out/simple", ANY_FORM), "--out=got"],
            ["download", "dep", source("out/channel"), "--format=conda", "--unpack", "--out=prefix"],
            ["download", "dep", source("out/simple"), "--print-pip"],
            ["pin", source("out/simple")],
        ]

    def publishing_commands(self):
        repository = f"--repo={REPO}"
        return [
            ["cut", repository, "--site=site"],
            ["publish", "dist", repository],
            ["verify", f"{REPO}@all"],
            ["verify", self.with_login(f"{self.github.web}/{REPO}/releases/tag/all")],
            ["prune", "--keep=1", repository],
            ["site", "site", repository],
            ["download", "built", "--no-deps", f"--from={REPO}@all", "--out=got"],
        ]


def check_that_no_file_has_a_secret(project, github, command):
    """Looks in the project, its scratch folder, its cache and its releases. Only the recipe may have one."""
    for folder in (project.dir, project.env["TMPDIR"], project.cache):
        assert [name for name in files_with_a_secret(folder) if name != "l4trelease.toml"] == [], command

    for assets in github.public().values():
        assert [name for name, data in assets.items() if has_a_secret(data)] == [], command


@pytest.mark.parametrize("seed", range(2))
def test_no_secret_reaches_any_output_or_file_whether_a_command_succeeds_or_fails(
    project, github, served, tmp_path, seed
):
    chance = random.Random(seed)

    class Server(Files):
        """Takes a token in the path, as conda's servers do. While `failure` is a status, that is its only answer."""

        failure = None

        def send_head(self):
            if self.failure:
                return self.send_error(self.failure)
            return super().send_head()

        def translate_path(self, path):
            return super().translate_path(re.sub(r"^/t/\w+", "", path))

    def run_each(commands, *, succeeds):
        """Returns what the last command printed."""
        for command in commands:
            process = project.start(*command, *chance.choice([[], ["--json"]]))
            output = "".join(process.communicate())

            assert (process.returncode == 0) == succeeds, (command, output)
            assert MARK not in output, (command, output)
            assert TOKEN not in output, (command, output)
            check_that_no_file_has_a_secret(project, github, command)
        return output

    (tmp_path / "tmp").mkdir()
    project.write("LICENSE", "terms")
    project.write("new/include/a.h")
    project.env |= {
        "GITHUB_ACTIONS": "true",
        "GITHUB_OUTPUT": str(project.dir / "outputs"),
        "GITHUB_STEP_SUMMARY": str(project.dir / "summary"),
        "TMPDIR": str(tmp_path / "tmp"),
    }

    with serving(functools.partial(Server, directory=str(served))) as url:
        secrets = Secrets(project, github, served, url, chance)
        project.env |= secrets.variables()

        # Everything works.
        project.write("l4trelease.toml", secrets.recipe(build_ends_with="true"))
        run_each(secrets.fetching_commands(), succeeds=True)
        run_each(secrets.publishing_commands(), succeeds=True)
        run_each(LOCAL_COMMANDS, succeeds=True)

        # Every server fails, and nothing is cached or locked.
        Server.failure = chance.choice([401, 500])
        github.fault = lambda *_: "500"
        project.write("fail")
        project.sh("rm l4trelease.lock")
        run_each([["cache", "clean"]], succeeds=True)
        run_each(secrets.fetching_commands(), succeeds=False)
        run_each(secrets.publishing_commands(), succeeds=False)
        run_each([["test", "dist"]], succeeds=False)
        run_each([[command, secrets.with_login(url)] for command in ("verify", "inspect", "plan")], succeeds=False)

        # The server is back. The test fails, and then the build.
        Server.failure = None
        run_each([["test", "dist"]], succeeds=False)
        project.write("l4trelease.toml", secrets.recipe(build_ends_with="false"))
        output = run_each([["build"], ["build", "--no-cache"]], succeeds=False)
        assert "enter.sh" in output

        # A mistake on a line with an address quotes that line.
        recipe = secrets.recipe(build_ends_with="true")
        for wrong in (recipe.replace('.git", into', '.git" into'), recipe.replace("sha256 =", "sha =")):
            project.write("l4trelease.toml", wrong)
            run_each(RECIPE_COMMANDS, succeeds=False)


def test_a_login_is_still_sent_to_its_own_server_and_to_no_other(project):
    logins = {}

    class Recording(Files):
        def send_head(self):
            logins[self.path.split("/")[-1]] = self.headers["Authorization"]
            return super().send_head()

    handler = functools.partial(Recording, directory=str(project.dir))
    here = make_wheel(project.dir / "files", "here")
    there = make_wheel(project.dir / "files", "there")

    with serving(handler) as url, serving(handler) as other:
        project.write("links.html", f'<a href="files/{here.name}">.</a><a href="{other}/files/{there.name}">.</a>')
        page = url.replace("://", "://me:word@") + "/links.html"
        project.run("download", "here", "there", "--from", page)

    assert logins[here.name] == "Basic " + base64.b64encode(b"me:word").decode()
    assert logins[there.name] is None


@pytest.mark.parametrize(
    "command, keys, message",
    [
        ("build", 'summary = "{{ env.MY_TOKEN }}"', "`summary` takes a token"),
        ("build", 'summary = "{{ env.ALIAS }}"', "`summary` takes a token"),
        ("ci", '[ci]\ninstall = "git+https://{{ env.MY_TOKEN }}@127.0.0.1:1/a"', "`ci` takes a token"),
        ("ci", f'[ci]\ninstall = "git+https://me:{MARK}@127.0.0.1:1/a"', "the workflow would publish"),
    ],
)
def test_a_token_in_a_key_that_is_published_is_refused(project, command, keys, message):
    project.write("stage/share/x")
    project.one(keys)
    # ALIAS is known for a token only by its value.
    project.env |= {"MY_TOKEN": f"{MARK}-mine", "GH_TOKEN": f"{MARK}-hub", "ALIAS": f"{MARK}-hub"}

    output = project.run(command, status=2)

    assert message in output
    assert MARK not in output


def test_a_build_that_writes_a_secret_into_its_result_fails(project, tmp_path):
    project.write("stage/a.c", "const char *index = INDEX;")
    project.one(r"build.script = 'cc -c a.c -DINDEX=\"$PIP_INDEX_URL\" -o $PREFIX/a.o'")

    output = project.run("build", status=1, PIP_INDEX_URL=f"http://me:{MARK}word@127.0.0.1:1")

    assert "a token or a login into a.o" in output
    assert files_with_a_secret(tmp_path) == []


def test_a_failed_build_is_entered_with_the_secrets_of_whoever_enters_it(project):
    index = f"http://me:{MARK}word@127.0.0.1:1/simple"
    project.write("stage/x")
    project.one("build.script = 'false'")

    output = project.run("build", status=1, PIP_INDEX_URL=index)

    enter = re.search(r"`(sh \S+)`", output)[1]
    print_the_index = f"{enter} -c 'echo $PIP_INDEX_URL'"
    assert project.sh(print_the_index, PIP_INDEX_URL=index) == index
    assert project.sh(print_the_index, PIP_INDEX_URL="") == "http://127.0.0.1:1/simple"


def test_a_lock_that_holds_a_token_in_its_request_still_serves(project, served):
    with serving(served) as url:
        project.recipe(f"""
            [package.foo]
            source = {{ release = "{url}/out/simple?token={MARK}word", package = "dep" }}
        """)
        project.run("lock")
    lock = project.read("l4trelease.lock")
    project.write("l4trelease.lock", lock.replace("/simple", f"/simple?token={MARK}word"))

    project.run("build", "--locked")

    assert in_wheel(project.file("*.whl"), "share/dep") == b"dep"


def test_links_that_only_look_secret_are_kept_and_a_changed_one_builds_again(project):
    topic = "https://forums.example/t/pytorch-for-jetson/72048"
    project.write("stage/x")

    for value in ("v1", "v2"):
        links = f"{topic} https://a.example/?projectKey=FOO&api_key={value}"
        project.one(f"""
            homepage = '{topic}'
            build.script = 'echo "{links}" >$PREFIX/links'
        """)

        project.run("build")

        assert in_wheel(project.file("*.whl"), "/links").decode().strip() == links

    assert topic.encode() in in_wheel(project.file("*.whl"), "/METADATA")


@pytest.mark.parametrize(
    "build, secret",
    [
        (
            "{ env = { KEY = '{{ env.DEPLOY_KEY }}' }, script = 'echo \"$KEY\"; false' }",
            f"--BEGIN--\n{MARK}one\n{MARK}two",
        ),
        ("{ cmake = { KEY = '{{ env.DEPLOY_KEY }}' } }", f"it's-{MARK}-quoted"),
        ("{ python = { key = '{{ env.DEPLOY_KEY }}' }, isolation = false }", f'it"s-{MARK}-quoted'),
    ],
    ids=["script", "cmake", "python"],
)
def test_a_secret_with_lines_or_quotes_is_in_nothing_that_a_failed_build_keeps(project, tmp_path, build, secret):
    project.write("stage/setup.py", "raise SystemExit(1)")
    project.one(f"build = {build}")

    output = project.run("build", status=1, DEPLOY_KEY=secret)

    assert "enter.sh" in output
    assert MARK not in output
    assert files_with_a_secret(tmp_path) == []


def test_a_test_command_that_lacks_its_secret_is_a_gap_and_no_failure(project):
    project.write("stage/share/x")
    project.one("""
        formats = 'wheel'
        test = [
            "u=http://me:word@a.example; [ ${#u} = 24 ]",
            "echo '{{ env.MY_TOKEN }}' | grep mine",
        ]
    """)

    result = project.json("cut", MY_TOKEN=f"{MARK}-mine")

    assert result["files"][0]["test"]["status"] == "passed"

    # The manifest has the commands without their secrets.
    project.run("build", "--out=other", MY_TOKEN=f"{MARK}-mine")
    project.sh("rm l4trelease.toml")
    test = project.json("test", "other")["files"][0]["test"]

    assert test["status"] == "partial"
    assert "needs its login" in test["note"]
    assert "needs MY_TOKEN" in test["note"]
