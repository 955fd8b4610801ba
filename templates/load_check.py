"""Loads libraries or imports extension modules, and notes for each whether that worked.

Usage: load_check.py JOB RESULTS. The job is a JSON list of [action, argument]. Each step adds one line to the
results, with its error or null, so that a crash shows where it happened.
"""

import importlib
import importlib.util
import json
import os
import sys
import traceback
from types import ModuleType
from typing import Callable, Dict, Optional


def load(path: str) -> None:
    import ctypes

    ctypes.CDLL(path)


def load_as_host(path: str) -> None:
    import ctypes

    ctypes.CDLL(path, mode=ctypes.RTLD_GLOBAL)


def load_library(module: str) -> None:
    importlib.import_module(module).load_library()


def dotted_name(path: str) -> Optional[str]:
    """The name under which Python would find a file, from the nearest folder of its path."""
    roots = [os.path.realpath(root) + os.sep for root in sys.path if root]
    for root in sorted((root for root in roots if path.startswith(root)), key=len, reverse=True):
        *folders, file = path[len(root) :].split(os.sep)
        stem = file.split(".")[0]
        if not any("." in folder for folder in folders):
            return ".".join(folders if stem == "__init__" else folders + [stem])
    return None


def import_file(path: str) -> None:
    path = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
    name = dotted_name(path)
    if name is not None:
        module = importlib.import_module(name)
        if not is_namesake(module, path):
            return

    name = name or os.path.basename(path).split(".")[0]
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError("Python takes no file of this name for a module")
    spec.loader.exec_module(importlib.util.module_from_spec(spec))


def is_namesake(module: ModuleType, path: str) -> bool:
    """Whether the import found something else, and so proves nothing. A module may also have replaced itself."""
    spec = getattr(module, "__spec__", None)
    if spec is None:
        return False
    return spec.origin is None or not os.path.exists(spec.origin) or not os.path.samefile(spec.origin, path)


ACTIONS: Dict[str, Callable[[str], None]] = {
    "load": load,
    "load-as-host": load_as_host,
    "load-library": load_library,
    "import": import_file,
}


def main(job_file: str, results_file: str) -> None:
    # This script's folder is no place that a user's program would import from.
    del sys.path[0]
    with open(job_file, encoding="utf-8") as job:
        steps = json.load(job)

    for action, argument in steps:
        error = None
        try:
            ACTIONS[action](argument)
        except BaseException as raised:
            error = "".join(traceback.format_exception_only(type(raised), raised))
            cause = raised.__cause__ or raised.__context__
            if cause is not None:
                error += f"caused by {type(cause).__name__}: {cause}"
        with open(results_file, "a", encoding="utf-8") as results:
            results.write(json.dumps(error) + "\n")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2])
