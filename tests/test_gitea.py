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


@pytest.fixture
def gitea(project):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    home, url = Path(tempfile.mkdtemp()), f"http://127.0.0.1:{port}"
    (home / "app.ini").write_text(
        f"WORK_PATH = {home}\n[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = {url}/\nDISABLE_SSH = true\nOFFLINE_MODE = true\n[database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n[cron.update_checker]\nENABLED = false\n"
    )
    # Gitea refuses to run as root, and another user may not be able to reach the checkout.
    shutil.copy(shutil.which("gitea"), home)
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    for path in (home, home / "app.ini") if user else ():
        shutil.chown(path, "nobody")
    how = {
        "cwd": home,
        "env": {"HOME": str(home), "PATH": "/usr/bin:/bin", "USER": user.get("user", os.environ.get("USER", ""))},
        **user,
    }
    command = [home / "gitea", "--config", home / "app.ini"]
    subprocess.run([*command, "migrate"], check=True, capture_output=True, **how)
    subprocess.run(
        [
            *command,
            *"admin user create --username acme --password long-password-1 --email acme@example.invalid --must-change-password=false".split(),
        ],
        check=True,
        capture_output=True,
        **how,
    )
    token = subprocess.check_output(
        [*command, *"admin user generate-access-token --username acme --scopes all --raw".split()], text=True, **how
    ).split()[-1]
    server = subprocess.Popen([*command, "web"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **how)

    def api(path, body=None):
        request = urllib.request.Request(
            f"{url}/api/v1/{path}",
            body and json.dumps(body).encode(),
            {"Authorization": f"token {token}", "Content-Type": "application/json"},
        )
        return json.load(urllib.request.urlopen(request))

    try:
        for _ in range(300):
            try:
                api("user/repos", {"name": "libs"})
                break
            except urllib.error.URLError:
                time.sleep(0.2)
        project.env.update(
            GITHUB_API_URL=f"{url}/api/v1",
            GITHUB_SERVER_URL=url,
            GITHUB_TOKEN=token,
            REMOTE=f"http://acme:{token}@127.0.0.1:{port}/acme/libs.git",
        )
        yield api
    finally:
        server.kill()
        server.wait()
        shutil.rmtree(home)


def test_publish_rerun_install_prune_and_verify(libfoo, gitea):
    state = lambda: {
        release["tag_name"]: {asset["name"]: asset["id"] for asset in release["assets"]}
        for release in gitea("repos/acme/libs/releases")
    }
    libfoo.one('depends = "meta"\n[package.meta]', version="1.0+abc", release='repository = "acme/libs"')
    commit = libfoo.commit()
    libfoo.sh("git push -q $REMOTE main")
    while gitea("repos/acme/libs")["empty"]:
        time.sleep(0.1)
    result = libfoo.json("cut", "--no-test")
    assert (
        gitea("repos/acme/libs/tags/v1.0+abc")["commit"]["sha"] == commit
        and gitea("repos/acme/libs/releases/latest")["tag_name"] == "v1.0+abc"
    )
    before = state()
    assert "already published" in libfoo.run("cut", "--no-test") and state() == before
    for prefix in libfoo.as_printed(result["install"][0]):
        assert libfoo.sh(f"{prefix}/bin/foo-info") == "42"
    for _ in range(3):
        libfoo.commit()
        libfoo.sh("git push -q $REMOTE main")
        libfoo.run("cut", "--no-test", "--nightly")
    assert libfoo.json("prune", "--nightly", "--keep=1")["removed"] == ["1.0.dev2+abc", "1.0.dev3+abc"]
    assert [len(state()[tag]) for tag in ("nightly", "conda/linux-64")] == [6, 4]
    assert [libfoo.json("verify", f"acme/libs@{tag}")["versions"] for tag in ("nightly", "v1.0+abc")] == [
        ["1.0.dev4+abc"],
        ["1.0+abc"],
    ]
    assert libfoo.json("download", "foo", "--from", "acme/libs@nightly", "--out", "dist-got")["files"][0][
        "file"
    ].startswith("foo-1.0.dev4+abc")
