import os

import pytest

pytest.register_assert_rewrite("support")

from stand_in import GitHub  # noqa: E402
from support import PROGRAM, TOOLS, Project  # noqa: E402

for name in list(os.environ):
    if name.startswith(("GITHUB_", "GH_", "L4TRELEASE_")) or name in (
        "SOURCE_DATE_EPOCH",
        "CC",
        "CXX",
        "LD_LIBRARY_PATH",
    ):
        del os.environ[name]
os.environ.update(
    PATH=f"{PROGRAM.parent}:{os.environ['PATH']}",
    CUDA_HOME=str(TOOLS / "cuda"),
    # No test can reach the real GitHub: without a stand-in, its addresses are a closed port here.
    GITHUB_API_URL="http://127.0.0.1:1",
    GITHUB_SERVER_URL="http://127.0.0.1:1",
    L4TRELEASE_RETRY_DELAY="0.002",
    MAMBA_REGISTER_ENVS="false",
    **{f"GIT_{who}_{what}": "tests@example.invalid" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def libfoo(project):
    """A staged library with a header and a tool, and the smallest recipe."""
    project.library("stage/lib", "foo")
    project.write("stage/include/foo.h", "int foo(void);\n")
    project.tool("stage/bin/foo-info", "foo", f"-Lstage/lib -lfoo -Wl,-rpath,{project.dir}/stage/lib")
    project.one()
    return project


@pytest.fixture
def github(project):
    with GitHub() as server:
        project.env.update(server.env)
        yield server
        assert server.violations == []
