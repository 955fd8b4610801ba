"""Calls a PEP 517 backend. Each step gets a process of its own, since the first changes what the second imports."""

import importlib
import json
import os
import subprocess
import sys
from typing import Any, Dict, List


def load_backend(job: Dict[str, Any]) -> Any:
    importlib.invalidate_caches()
    sys.path[:0] = [os.path.abspath(folder) for folder in job["backend_path"]]
    sys.path.append(job["siblings"])
    module, _, inside = job["backend"].partition(":")
    backend: Any = importlib.import_module(module)
    for name in filter(None, inside.split(".")):
        backend = getattr(backend, name)
    return backend


def install(job: Dict[str, Any], requirements: List[str]) -> None:
    if requirements:
        subprocess.check_call(job["install"] + requirements)


def main(job_file: str, step: str) -> None:
    with open(job_file, encoding="utf-8") as file:
        job = json.load(file)
    if step == "wheel":
        if job["platform"]:
            os.environ["_PYTHON_HOST_PLATFORM"] = job["platform"]
        os.makedirs(job["out"], exist_ok=True)
        load_backend(job).build_wheel(job["out"], job["settings"])
    elif job["install"]:
        install(job, job["requires"])
        ask = getattr(load_backend(job), "get_requires_for_build_wheel", None)
        install(job, ask(job["settings"]) if ask else [])


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2])
