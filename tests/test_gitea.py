"""The same commands against a real server."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest

CONFIG = """\
WORK_PATH = {home}

[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true

[database]
DB_TYPE = sqlite3

[security]
INSTALL_LOCK = true

[cron.update_checker]
ENABLED = false
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Gitea:
    """A Gitea that is installed in `home`, and has the user `acme`."""

    def __init__(self, home):
        self.home = home
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.config = home / "app.ini"
        self.config.write_text(CONFIG.format(home=home, port=self.port))

        # Gitea refuses to run as root, and another user may not be able to reach the checkout.
        shutil.copy(shutil.which("gitea"), home)
        self.user = None
        if os.geteuid() == 0:
            self.user = "nobody"
            shutil.chown(home, self.user)
            shutil.chown(self.config, self.user)

        self.run("migrate")
        self.run("""
            admin user create --username acme --password long-password-1 --email acme@example.invalid
            --must-change-password=false
        """)
        self.token = self.run("admin user generate-access-token --username acme --scopes all --raw").split()[-1]

    def start(self, arguments, **streams):
        command = [self.home / "gitea", "--config", self.config, *arguments.split()]
        env = {"HOME": str(self.home), "PATH": "/usr/bin:/bin", "USER": self.user or os.environ.get("USER", "")}
        return subprocess.Popen(command, cwd=self.home, env=env, user=self.user, text=True, **streams)

    def run(self, arguments):
        process = self.start(arguments, stdout=subprocess.PIPE)
        output, _ = process.communicate()
        assert process.returncode == 0, output
        return output

    def api(self, path, body=None):
        data = json.dumps(body).encode() if body else None
        headers = {"Authorization": f"token {self.token}", "Content-Type": "application/json"}
        return json.load(urllib.request.urlopen(urllib.request.Request(f"{self.url}/api/v1/{path}", data, headers)))

    def create_repository(self, name):
        """Tries for a minute, while the server starts."""
        for _ in range(300):
            try:
                self.api("user/repos", {"name": name})
                return
            except urllib.error.URLError:
                time.sleep(0.2)

    def asset_ids(self):
        """The id of each asset of acme/libs, by tag and name."""
        return {
            release["tag_name"]: {asset["name"]: asset["id"] for asset in release["assets"]}
            for release in self.api("repos/acme/libs/releases")
        }


@pytest.fixture
def gitea(project):
    """A running server with the empty repository acme/libs, which git can reach at $REMOTE."""
    with tempfile.TemporaryDirectory() as home:
        server = Gitea(Path(home))
        project.env.update(
            GITHUB_API_URL=f"{server.url}/api/v1",
            GITHUB_SERVER_URL=server.url,
            GITHUB_TOKEN=server.token,
            REMOTE=f"http://acme:{server.token}@127.0.0.1:{server.port}/acme/libs.git",
        )

        process = server.start("web", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            server.create_repository("libs")
            yield server
        finally:
            process.kill()
            process.wait()


def commit_and_push(project):
    commit = project.commit()
    project.sh("git push -q $REMOTE main")
    return commit


def test_publish_rerun_install_prune_and_verify(libfoo, gitea):
    keys = """
        depends = "meta"

        [package.meta]
    """
    libfoo.one(keys, version="1.0+abc", release='repository = "acme/libs"')
    commit = commit_and_push(libfoo)
    while gitea.api("repos/acme/libs")["empty"]:
        time.sleep(0.1)

    result = libfoo.json("cut", "--no-test")

    assert gitea.api("repos/acme/libs/tags/v1.0+abc")["commit"]["sha"] == commit
    assert gitea.api("repos/acme/libs/releases/latest")["tag_name"] == "v1.0+abc"

    # A second run replaces nothing.
    before = gitea.asset_ids()
    assert "already published" in libfoo.run("cut", "--no-test")
    assert gitea.asset_ids() == before

    for prefix in libfoo.as_printed(result["install"][0]):
        assert libfoo.sh(f"{prefix}/bin/foo-info") == "42"

    # Of three nightlies, the last is kept.
    for _ in range(3):
        commit_and_push(libfoo)
        libfoo.run("cut", "--no-test", "--nightly")

    pruned = libfoo.json("prune", "--nightly", "--keep=1")

    assets = gitea.asset_ids()
    assert pruned["removed"] == ["1.0.dev2+abc", "1.0.dev3+abc"]
    assert len(assets["nightly"]) == 6
    assert len(assets["conda/linux-64"]) == 4
    assert libfoo.json("verify", "acme/libs@nightly")["versions"] == ["1.0.dev4+abc"]
    assert libfoo.json("verify", "acme/libs@v1.0+abc")["versions"] == ["1.0+abc"]

    download = libfoo.json("download", "foo", "--from", "acme/libs@nightly", "--out", "dist-got")
    assert download["files"][0]["file"].startswith("foo-1.0.dev4+abc")
