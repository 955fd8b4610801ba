"""Generated workflows: actionlint judges them, and their own `run` steps make a release."""

import json
import os
import re
import shutil

import pytest
import yaml

from stand_in import REPO, TOKEN
from support import ROOT, Project, sh

WORKFLOW = ".github/workflows/l4trelease.yml"
EVERYTHING = """
targets = ["linux-x86_64", "linux-aarch64", "macos-arm64", "windows-x86_64", "jetpack4", "jetpack6", "cross"]
[target.linux-x86_64]
container = "debian:12"
free-disk-space = true
[target.cross]
base = "jetpack5"
toolchain = "aarch64-linux-gnu"
runner = ["self-hosted", "x64", "big"]
[ci]
pages = true
setup = ["echo 'it: \\"works\\"' # $HOME"]
"""


class Runner:
    """As much of Actions as the workflow uses. Each job gets a folder and a cache of its own."""

    def __init__(self, origin, folder, github, event, ref):
        self.origin, self.folder, self.artifacts, self.log = origin, folder, folder / "artifacts", {}
        self.values = {"github.token": TOKEN, "github.event_name": event}
        self.env = github.env | {
            "GITHUB_TOKEN": "",
            "GITHUB_ACTIONS": "true",
            "GITHUB_EVENT_NAME": event,
            "GITHUB_REF_NAME": ref,
            "GITHUB_REPOSITORY": REPO,
        }

    def holds(self, condition, values):
        python = re.sub(
            r"'[^']*'|[a-z][\w-]*(?:\.[\w-]+)+",
            lambda found: found[0] if found[0][0] == "'" else repr(values.get(found[0], "")),
            condition,
        )
        return eval(python.replace("&&", "and").replace("||", "or"))

    def fill(self, table, values):
        return {
            key: re.sub(r"\${{ (\S+) }}", lambda found: str(values.get(found[1], "")), str(value))
            for key, value in table.items()
        }

    def steps(self, steps, values, env, work, name):
        for step in (step for step in steps if self.holds(step.get("if", "True"), values)):
            inputs, uses = self.fill(step.get("with", {}), values), step.get("uses", "").split("@")[0]
            if "run" in step:
                assert "${{" not in step["run"]
                (work / "../outputs").write_text("")
                self.log[name] = self.log.get(name, "") + sh(
                    f"exec 2>&1\n{step['run']}", work, **env | self.fill(step.get("env", {}), values)
                )
                values.update(
                    {
                        f"steps.{step.get('id')}.outputs.{line.split('=')[0]}": line.split("=", 1)[1]
                        for line in (work / "../outputs").read_text().splitlines()
                    }
                )
            elif uses == "actions/checkout":
                sh(f"git clone -q {self.origin} . && git checkout -q {inputs['ref'] or 'HEAD'}", work)
            elif uses == "actions/upload-artifact":
                sh(
                    f"mkdir -p {self.artifacts}/{inputs['name']} && cp -r {inputs['path']}{'/.' * (work / inputs['path']).is_dir()} {self.artifacts}/{inputs['name']}",
                    work,
                )
            elif uses == "actions/download-artifact":
                sh(
                    f"mkdir -p {inputs.get('path', '.')} && cp -r {self.artifacts}/{inputs.get('pattern') or inputs['name'] + '/.'} {inputs.get('path', '.')}",
                    work,
                )
            elif uses.startswith("./"):
                action = yaml.safe_load((work / uses / "action.yml").read_text())
                self.steps(
                    action["runs"]["steps"],
                    {f"inputs.{key}": value for key, value in inputs.items()},
                    env | {"GITHUB_ACTION_PATH": work / uses},
                    work,
                    name,
                )
            else:
                assert uses == "actions/cache"

    def run(self):
        workflow = yaml.safe_load((self.origin / WORKFLOW).read_text())
        self.values |= {f"env.{key}": value for key, value in workflow["env"].items()}
        for name, job in (
            (name, job) for name, job in workflow["jobs"].items() if self.holds(job.get("if", "True"), self.values)
        ):
            for row in job.get("strategy", {}).get("matrix", {}).get("include", [{}]):
                label = f"{name} {row.get('target', '')}".strip()
                home, values = (
                    self.folder / label.replace(" ", "-"),
                    self.values | {f"matrix.{key}": value for key, value in row.items()},
                )
                (home / "work").mkdir(parents=True)
                files = {
                    "GITHUB_OUTPUT": home / "outputs",
                    "GITHUB_STEP_SUMMARY": home / "summary",
                    "GITHUB_PATH": home / "path",
                    "L4TRELEASE_CACHE": home / "cache",
                    "RUNNER_TEMP": home,
                }
                self.steps(
                    job["steps"],
                    values,
                    self.env | workflow["env"] | self.fill(job.get("env", {}), values) | files,
                    home / "work",
                    label,
                )
                self.values |= {
                    f"needs.{name}.outputs.{key}": value
                    for key, value in self.fill(job.get("outputs", {}), values).items()
                }
        return self


@pytest.mark.parametrize(
    "recipe", [None, ROOT, *sorted(ROOT.glob("examples/*"))], ids=lambda path: path.name if path else "everything"
)
def test_actionlint_passes(project, recipe):
    if recipe:
        shutil.copy(recipe / "l4trelease.toml", project.dir)
    else:
        project.recipe(
            '[package.gen]\nsource = "."\n[package.lib]\nbuild-depends = { name = "gen", host = true }',
            release=EVERYTHING,
        )
    project.commit()
    project.run("ci")
    project.sh("actionlint && shellcheck .github/actions/l4trelease/install.sh")
    jobs = yaml.safe_load((project.dir / WORKFLOW).read_text())["jobs"]
    assert [name for name, job in jobs.items() if "permissions" in job] == [
        "publish"
    ] and "!= 'pull_request' &&" in jobs["publish"]["if"]
    for job in jobs.values():
        assert ("self-hosted" in str(job.get("strategy"))) == (
            "head.repo.full_name == github.repository" in job.get("if", "")
        )
    assert all(
        step.get("uses", "docker:").startswith("docker:") for step in jobs.get("build-jetpack4", {}).get("steps", [])
    )


def test_drift_is_an_error_and_recipe_text_cannot_become_an_expression(project):
    project.recipe("[package.foo]")
    project.run("ci")
    project.run("ci", "--check")
    project.recipe("[package.foo]", release='targets = "jetpack6"')
    assert "l4trelease.yml" in project.run("ci", "--check", status=1)
    project.recipe("[package.foo]\n[ci]\nsetup = \"echo ${{ '{{' }} secrets.KEY }}\"")
    assert "as an expression" in project.run("ci", status=2)


def test_the_workflows_own_steps_make_one_release_of_two_targets(project, github, tmp_path):
    shutil.copytree(ROOT / "examples/stack", project.dir, dirs_exist_ok=True)
    project.sh("sed -i '/^.package.stack.$/,$d' l4trelease.toml")
    project.commit()
    project.run("ci")
    commit = project.commit()
    with pytest.raises(AssertionError, match="does not match the recipe"):
        Runner(project.dir, tmp_path / "wrong", github, "push", "v1;touch$IFS/tmp/x").run()
    runner = Runner(project.dir, tmp_path / "tag", github, "push", "v25.10.00").run()
    assert [job for job, log in runner.log.items() if "building stack-gen (linux-x86_64)" in log] == [
        "host-tools linux-aarch64"
    ]
    assert github.tags["v25.10.00"] == commit and len(json.loads(runner.values["needs.publish.outputs.files"])) == 14
    assert (
        runner.values["needs.publish.outputs.url"].endswith("/tag/v25.10.00")
        and "| passed |" in (tmp_path / "tag/publish/summary").read_text()
    )
    venv = project.venv()
    project.sh(
        f"pip --python {venv}/bin/python install -q --no-index -f {github.web}/{REPO}/releases/expanded_assets/v25.10.00 libstack-frame"
    )
    assert project.sh(f"{venv}/bin/stack-frame 5") == "25"


def test_a_pull_request_never_publishes_and_a_schedule_prunes(project, github, tmp_path):
    project.recipe('[package.foo]\nformats = "wheel"\n[ci]\nkeep = 1')
    project.run("ci")
    project.commit()
    assert (
        "publish" not in Runner(project.dir, tmp_path / "pull", github, "pull_request", "1/merge").run().log
        and github.requests == []
    )
    for night in range(2):
        project.commit()
        Runner(project.dir, tmp_path / f"night{night}", github, "schedule", "main").run()
    assert [name for name in github.public()["nightly"] if name.endswith(".whl")] == ["foo-1.0.dev3-py3-none-any.whl"]


def test_the_action_runs_a_command_and_errors_become_annotations(project, github, tmp_path):
    other = Project(tmp_path / "job/work")
    other.write("a b/l4trelease.toml", '[release]\nversion = "1"\n[package.foo]\nsorce = "x"')
    steps = yaml.safe_load((ROOT / "workflows/action.yml").read_text())["runs"]["steps"]
    env = project.env | {
        "GITHUB_ACTIONS": "true",
        "GITHUB_ACTION_PATH": ROOT / "workflows",
        "GITHUB_OUTPUT": tmp_path / "job/outputs",
        "RUNNER_TEMP": os.devnull,
    }
    values = {"inputs.version": project.run("--version").split()[1], "inputs.command": "plan\n--recipe\na b\n"}
    with pytest.raises(
        AssertionError, match="\n *::error file=a b/l4trelease.toml,line=4,col=1::unknown key `sorce`%0A"
    ):
        Runner(project.dir, tmp_path, github, "push", "").steps(steps, values, env, other.dir, "job")
