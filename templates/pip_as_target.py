"""Runs pip with the target's answers to environment markers, which `--platform` leaves to this machine.

Usage: python -c THIS MACHINE RELEASE PYTHON_VERSION PIP_ARGUMENT...
"""

import platform
import runpy
import sys

machine, release, python = sys.argv[1:4]
del sys.argv[1:4]

answers = {
    "machine": lambda: machine,
    "release": lambda: release,
    "python_version": lambda: python,
    "python_version_tuple": lambda: tuple(python.split(".")),
}
vars(platform).update(answers)

runpy.run_module("pip", run_name="__main__", alter_sys=True)
