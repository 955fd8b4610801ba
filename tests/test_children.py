"""Whatever a run starts ends with it."""

import os
import signal
import sys

import pytest

from support import in_wheel, is_alive, wait_until

# In the script's own group, in a group of their own as ninja's compilers are, as a daemon, and without our variables.
STRAYS = """
sleep 300 & echo $! >>{pids}
set -m; sleep 300 & echo $! >>{pids}; set +m
setsid sleep 300 & echo $! >>{pids}
env -i sleep 300 & echo $! >>{pids}
"""


def started(pids, process=None):
    wait_until(lambda: pids.exists() and len(pids.read_text().split()) == 4, process)
    return [int(pid) for pid in pids.read_text().split()]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
@pytest.mark.parametrize("key", ["build.script", "test"])
def test_a_stopped_run_leaves_no_process_and_no_scratch_folder(project, key, how):
    pids, temporary = project.dir / "pids", project.dir / "tmp"
    temporary.mkdir()
    project.write("stage/share/x")
    project.one(f"formats = 'wheel'\n{key} = '''{STRAYS.format(pids=pids)}wait'''")

    process = project.start("cut", "--no-cache", TMPDIR=str(temporary))
    strays = started(pids, process)
    process.send_signal(how)
    process.communicate()

    assert process.returncode == (-9 if how == signal.SIGKILL else 130)
    wait_until(lambda: not any(map(is_alive, strays)) and not list(temporary.iterdir()))


def test_a_client_ends_with_a_run_that_is_killed(project):
    pids = project.dir / "pids"
    project.write("bin/git", f"#!/bin/sh\nsleep 300 & echo $! $$ >{pids}\nwait", 0o755)
    project.recipe('[package.foo]\nsource = { git = "http://127.0.0.1:1/a.git" }')

    process = project.start("build", PATH=f"{project.dir}/bin:{os.environ['PATH']}")
    wait_until(lambda: pids.exists() and pids.read_text(), process)
    process.kill()
    process.communicate()
    wait_until(lambda: not any(is_alive(int(pid)) for pid in pids.read_text().split()))


def test_what_a_build_leaves_running_ends_with_the_build(project):
    pids = project.dir / "pids"
    project.write("stage/x")
    project.one(f"build.script = '''{STRAYS.format(pids=pids)}cp x $PREFIX/'''")

    project.run("build")
    wait_until(lambda: not any(map(is_alive, started(pids))))


def test_a_process_that_escapes_cannot_spoil_the_next_attempt(project):
    stray = project.write(
        "stray.py",
        "import os, pathlib, sys, time\n"
        "prefix, project = map(pathlib.Path, sys.argv[1:])\n"
        "(project / 'escaped').write_text(str(os.getpid()))\n"
        "for _ in range(2400):\n"
        "    if (project / 'second').exists(): break\n"
        "    time.sleep(0.05)\n"
        "prefix.mkdir(parents=True, exist_ok=True)\n"
        "(prefix / 'data').write_text('spoiled')\n"
        "(project / 'written').touch()\n",
    )
    script = f"""
if [ ! -e {project.dir}/escaped ]; then env -i setsid {sys.executable} {stray} $PREFIX {project.dir} >/dev/null 2>&1 & sleep 300; fi
printf clean >$PREFIX/data
touch {project.dir}/second
until [ -e {project.dir}/written ]; do sleep 0.05; done
"""
    project.write("stage/x")
    project.one(f"build.script = '''{script}'''")

    process = project.start("build")
    wait_until((project.dir / "escaped").exists, process)
    process.kill()
    process.communicate()

    project.run("build")
    assert in_wheel(project.file("*.whl"), "/data") == b"clean"


def test_what_a_client_leaves_running_ends_with_the_client(project):
    pids = project.dir / "pids"
    project.write("bin/git", f"#!/bin/sh\nsleep 300 >/dev/null 2>&1 & echo $! >>{pids}\nexit 1", 0o755)
    project.recipe('[package.foo]\nsource = { git = "http://127.0.0.1:1/a.git" }')

    project.run("build", status=1, PATH=f"{project.dir}/bin:{os.environ['PATH']}")
    wait_until(lambda: not any(is_alive(int(pid)) for pid in pids.read_text().split()))


def test_a_build_that_failed_is_tried_again_in_the_same_prefix(project):
    project.write("stage/x")
    project.one(f"build.script = 'echo $PREFIX >>{project.dir}/prefixes; false'")
    for _ in range(2):
        project.run("build", status=1)

    first, second = (project.dir / "prefixes").read_text().split()
    assert first == second
