"""Runs in the namespace of dask.utils, right after that module is imported."""


def patched_by() -> str:
    return "stack-dask-dependency"
