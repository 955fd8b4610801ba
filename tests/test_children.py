"""Whatever a run starts ends with it."""

import signal
import sys

import pytest

from support import in_wheel, is_alive, wait_until

FROM_GIT = """
    [package.foo]
    source = { git = "http://127.0.0.1:1/a.git" }
"""

# Waits for the second attempt at the build, and then writes into the prefix of the first.
SPOILER = """
    import os, pathlib, sys, time

    prefix, project = map(pathlib.Path, sys.argv[1:])
    (project / 'escaped').write_text(str(os.getpid()))

    for _ in range(2400):
        if (project / 'second').exists():
            break
        time.sleep(0.05)

    prefix.mkdir(parents=True, exist_ok=True)
    (prefix / 'data').write_text('spoiled')
    (project / 'written').touch()
"""


def start_four_strays(pid_file):
    """A script that leaves processes behind.

    One is in the script's own group, one in a group of its own as ninja's compilers are, one is a daemon, and one
    has none of our variables.
    """
    return f"""
        sleep 300 & echo $! >>{pid_file}
        set -m; sleep 300 & echo $! >>{pid_file}; set +m
        setsid sleep 300 & echo $! >>{pid_file}
        env -i sleep 300 & echo $! >>{pid_file}
    """


def pids_in(pid_file):
    if not pid_file.exists():
        return []
    return [int(pid) for pid in pid_file.read_text().split()]


def wait_until_all_have_ended(pid_file):
    assert pid_file.exists()
    wait_until(lambda: not any(is_alive(pid) for pid in pids_in(pid_file)))


@pytest.mark.parametrize(
    "how, status", [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGHUP, 130), (signal.SIGKILL, -9)]
)
@pytest.mark.parametrize("key", ["build.script", "test"])
def test_a_stopped_run_leaves_no_process_and_no_scratch_folder(project, key, how, status):
    pid_file = project.dir / "pids"
    scratch = project.dir / "tmp"
    scratch.mkdir()
    project.write("stage/share/x")
    project.one(f"""
        formats = 'wheel'
        {key} = '''
        {start_four_strays(pid_file)}
        wait'''
    """)
    process = project.start("cut", "--no-cache", TMPDIR=str(scratch))
    wait_until(lambda: len(pids_in(pid_file)) == 4, process)

    process.send_signal(how)
    process.communicate()

    assert process.returncode == status
    wait_until_all_have_ended(pid_file)
    wait_until(lambda: not list(scratch.iterdir()))


def test_a_client_ends_with_a_run_that_is_killed(project):
    pid_file = project.dir / "pids"
    project.script("bin/git", f"sleep 300 & echo $! $$ >{pid_file}; wait")
    project.recipe(FROM_GIT)
    process = project.start("build", PATH=project.path_with("bin"))
    wait_until(lambda: pids_in(pid_file), process)

    process.kill()
    process.communicate()

    wait_until_all_have_ended(pid_file)


def test_what_a_build_leaves_running_ends_with_the_build(project):
    pid_file = project.dir / "pids"
    project.write("stage/x")
    project.one(f"""
        build.script = '''
        {start_four_strays(pid_file)}
        cp x $PREFIX/'''
    """)

    project.run("build")

    assert len(pids_in(pid_file)) == 4
    wait_until_all_have_ended(pid_file)


def test_a_process_that_escapes_cannot_spoil_the_next_attempt(project):
    spoiler = project.write("stray.py", SPOILER)
    project.write("stage/x")
    project.one(f"""
        build.script = '''
        if [ ! -e {project.dir}/escaped ]; then
            env -i setsid {sys.executable} {spoiler} $PREFIX {project.dir} >/dev/null 2>&1 &
            sleep 300
        fi
        printf clean >$PREFIX/data
        touch {project.dir}/second
        until [ -e {project.dir}/written ]; do sleep 0.05; done
        '''
    """)
    first_attempt = project.start("build")
    wait_until((project.dir / "escaped").exists, first_attempt)
    first_attempt.kill()
    first_attempt.communicate()

    project.run("build")

    assert in_wheel(project.file("*.whl"), "/data") == b"clean"


def test_what_a_client_leaves_running_ends_with_the_client(project):
    pid_file = project.dir / "pids"
    project.script("bin/git", f"sleep 300 >/dev/null 2>&1 & echo $! >>{pid_file}; exit 1")
    project.recipe(FROM_GIT)

    project.run("build", status=1, PATH=project.path_with("bin"))

    wait_until_all_have_ended(pid_file)


def test_a_build_that_failed_is_tried_again_in_the_same_prefix(project):
    project.write("stage/x")
    project.one(f"build.script = 'echo $PREFIX >>{project.dir}/prefixes; false'")

    project.run("build", status=1)
    project.run("build", status=1)

    first, second = project.read("prefixes").split()
    assert first == second
