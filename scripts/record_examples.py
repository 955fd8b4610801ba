"""Records what a build of l4trelease makes of the examples, so that `diff -r` can compare two builds.

Usage: record_examples.py PROGRAM FOLDER [EXAMPLE...]

Each example gets its `--json` results, its lock, its manifest and its packages' hashes.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"

# Their sources are on NVIDIA's and GitHub's servers.
ONLY_PLANNED = ("cuda-toolkit", "rapids-l4t")

SETTINGS = {
    "CUDA_REDISTRIB": "http://127.0.0.1:1/redistrib_12.6.3.json",
    "L4T_APT": "http://127.0.0.1:1/common",
    "GITHUB_API_URL": "http://127.0.0.1:1",
    "GITHUB_SERVER_URL": "http://127.0.0.1:1",
    # Some versions are made from the commit, so it has to be the same each time.
    "GIT_AUTHOR_DATE": "2025-01-01T00:00:00Z",
    "GIT_COMMITTER_DATE": "2025-01-01T00:00:00Z",
    "GIT_AUTHOR_NAME": "examples",
    "GIT_COMMITTER_NAME": "examples",
    "GIT_AUTHOR_EMAIL": "examples@example.invalid",
    "GIT_COMMITTER_EMAIL": "examples@example.invalid",
}


class Recording:
    """One example, copied to a scratch folder with a cache of its own."""

    def __init__(self, program: Path, example: str, scratch: Path, records: Path) -> None:
        self.program = program
        self.scratch = scratch
        self.records = records
        self.project = scratch / example
        self.env = os.environ | SETTINGS | {"L4TRELEASE_CACHE": str(scratch / "cache")}

        shutil.copytree(EXAMPLES / example, self.project, ignore=shutil.ignore_patterns("dist", "__pycache__"))
        commit = "git init -q && git add -A && git commit -qm example"
        subprocess.run(commit, shell=True, cwd=self.project, env=self.env, check=True)

    def save(self, name: str, text: str) -> None:
        self.records.mkdir(parents=True, exist_ok=True)
        (self.records / name).write_text(text.replace(str(self.scratch), "SCRATCH"))

    def run(self, name: str, *arguments: str) -> None:
        command = [str(self.program), *arguments, "--json"]
        done = subprocess.run(command, cwd=self.project, env=self.env, capture_output=True, text=True)
        result = json.loads(done.stdout)

        # The free memory differs from run to run.
        for package in result.get("packages", []):
            if package["jobs"]:
                package["jobs"]["why"] = ""

        self.save(f"{name}.json", f"exit {done.returncode}\n{json.dumps(result, indent=2)}\n")

    def keep(self, file: str) -> None:
        path = self.project / file
        self.save(path.name, path.read_text() if path.exists() else "absent\n")


def record(program: Path, example: str, records: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        recording = Recording(program, example, Path(scratch), records / example)

        recording.run("plan", "plan")
        if example in ONLY_PLANNED:
            return

        recording.run("lock", "lock")
        recording.run("build", "build", "--locked")
        recording.run("verify", "verify", "dist")
        for wheel in sorted(recording.project.glob("dist/*.whl")):
            recording.run(f"inspect-{wheel.name}", "inspect", str(wheel), "--target=jetpack6")

        for file in ("l4trelease.lock", "dist/manifest.json", "dist/SHA256SUMS"):
            recording.keep(file)


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)

    program, records, *chosen = sys.argv[1:]
    for example in chosen or sorted(folder.name for folder in EXAMPLES.iterdir()):
        record(Path(program).resolve(), example, Path(records))


if __name__ == "__main__":
    main()
