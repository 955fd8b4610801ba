"""Runs l4trelease and its peers in turns, and prints Markdown tables. Start it through run.sh."""

import functools
import http.server
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import payloads

THREADS = str(len(os.sched_getaffinity(0)))
WORK = Path(tempfile.mkdtemp(prefix="bench-", dir=payloads.INPUTS))
OUT = WORK / "out"
os.environ["L4TRELEASE_CACHE"] = str(WORK / "cache")


class Result(NamedTuple):
    seconds: float
    megabytes: float = 0
    memory: float = 0

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.1f} MB"


def measure(*command: object, keep: bool = False) -> Result:
    if not keep:
        shutil.rmtree(OUT, ignore_errors=True)
    os.sync()
    with open(WORK / "log", "w+b") as log:
        start = time.perf_counter()
        # GNU time starts the program from a small process, so the peak memory is the program's own.
        done = subprocess.run(["time", "-f%M", "-o", str(WORK / "kb"), *map(str, command)], stdout=log, stderr=log)
        seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(f"{command} failed:\n{(WORK / 'log').read_text()[-3000:]}")
    sizes = [path.stat().st_size for ending in ("whl", "conda") for path in OUT.rglob(f"*.{ending}")]
    return Result(seconds, max(sizes, default=0) / 1e6, int((WORK / "kb").read_text()) * 1024 / 1e6)


def in_turns(*runs: Callable[[], Result]) -> list[Result]:
    """The median of five runs of each under 3 s, and of three under 7 s. Slower ones run once."""
    results = [[run()] for run in runs]
    for turn in range(1, 5):
        for run, own in zip(runs, results, strict=True):
            if own[0].seconds < (3 if turn > 2 else 7):
                own.append(run())
    return [statistics.median_low(own) for own in results]


def ours(payload: Path, kind: str, *flags: str, version: str = "1.0", keep: bool = False) -> Result:
    target = "linux-aarch64" if payload.name == "cudf" else "linux-x86_64"
    recipe = WORK / "l4trelease.toml"
    recipe.write_text(f'[release]\nversion = "{version}"\n[package.payload]\nsource = "{payload}"\n')
    flags = ("--target", target, "--format", kind, "--out", str(OUT), *flags)
    return measure("l4trelease", "build", "-r", recipe, *flags, keep=keep)


def cold(payload: Path, kind: str, *flags: str) -> Callable[[], Result]:
    return lambda: ours(payload, kind, "--no-cache", *flags)


def uv(payload: Path) -> Result:
    project = WORK / f"uv-{payload.name}"
    if not project.exists():
        payloads.link_tree(payload, project / "src/payload")
        # uv would store a copy for each link, so it gets none.
        for link in [path for path in project.rglob("*") if path.is_symlink()]:
            link.unlink()
        (project / "src/payload/__init__.py").touch()
        system = '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n'
        (project / "pyproject.toml").write_text(system + '[project]\nname = "payload"\nversion = "1.0"\n')
    return measure("uv", "build", "--wheel", "--offline", "--python", sys.executable, "--out-dir", OUT, project)


def rattler(payload: Path, *flags: str) -> Result:
    (WORK / "recipe.yaml").write_text(
        f"package: {{name: payload, version: '1.0'}}\nbuild:\n  script: cp -al {payload}/. $PREFIX/\n"
        "  dynamic_linking: {binary_relocation: false}\n  prefix_detection: {ignore: true}\n"
    )
    flags = ("--test=skip", "--no-include-recipe", f"--compression-threads={THREADS}", *flags)
    return measure("rattler-build", "build", "--recipe", WORK / "recipe.yaml", "--output-dir", OUT, *flags)


def floor(payload: Path, codec: str) -> Result:
    seconds, size = subprocess.check_output(["floor", codec, payload]).split()
    return Result(float(seconds), int(size) / 1e6)


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def ratio(slow: Result, fast: Result) -> str:
    return f"{slow.seconds / fast.seconds:.1f}x"


def wheel() -> None:
    heading("wheel", "l4trelease", "uv build", "speed-up", "bare libdeflate", "our memory")
    for name, payload in payloads.real().items():
        peers = functools.partial(uv, payload), functools.partial(floor, payload, "deflate")
        own, peer, bare = in_turns(cold(payload, "wheel"), *peers)
        row(name, own, peer, ratio(peer, own), bare, f"{own.memory:.0f} MB")


def conda() -> None:
    heading("conda", "l4trelease", "rattler-build", "speed-up", "rattler-build, level 9", "bare zstd", "our memory")
    for name, payload in payloads.real().items():
        peers = functools.partial(rattler, payload), functools.partial(rattler, payload, "--package-format=conda:9")
        own, peer, nine, bare = in_turns(cold(payload, "conda"), *peers, functools.partial(floor, payload, "zstd"))
        row(name, own, peer, ratio(peer, own), nine, bare, f"{own.memory:.0f} MB")


def scale() -> None:
    heading("on 2 threads", "wheel", "its memory", "conda", "its memory")
    cases = {"arrow": payloads.copies(1), "arrow, 10 times": payloads.copies(10)}
    cases |= {"one 0.5 GB file": payloads.one_file(5 * 10**8), "one 5 GB file": payloads.one_file(5 * 10**9)}
    cases |= {f"{count:,} files": payloads.many_files(count) for count in (10_000, 100_000)}
    for name, payload in cases.items():
        results = [cold(payload, kind, "--jobs=2")() for kind in ("wheel", "conda")]
        row(name, *[cell for result in results for cell in (f"{result.seconds:.2f} s", f"{result.memory:.0f} MB")])


def rerun() -> None:
    heading("cudf", "cache off", "nothing changed", "speed-up", "new version", "speed-up")
    payload, versions = payloads.real()["cudf"], (f"2.{number}" for number in itertools.count())
    for kind in ("wheel", "conda"):
        first = cold(payload, kind)()
        ours(payload, kind)
        (same,) = in_turns(functools.partial(ours, payload, kind, keep=True))
        new = statistics.median_low(ours(payload, kind, version=next(versions)) for _ in range(5))
        row(
            kind,
            f"{first.seconds:.2f} s",
            f"{same.seconds:.3f} s",
            ratio(first, same),
            f"{new.seconds:.2f} s",
            ratio(first, new),
        )


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def others() -> None:
    heading("task", "l4trelease", "peer", "its time", "speed-up")
    mlir, served = payloads.real()["mlir"], WORK / "served"
    ours(mlir, "wheel", "--no-cache")
    OUT.rename(served)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=str(served)))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    index = f"http://127.0.0.1:{server.server_port}/simple"
    pip = f"pip download -q --no-cache-dir --index-url {index} -d {OUT} payload && unzip -q {OUT}/*.whl -d {OUT}"
    download = ["download", "payload", "--no-cache", "--unpack", "--from", index, "--out", OUT]
    cases: Sequence[tuple[str, Sequence[object], str, Sequence[object]]] = [
        ("inspect mlir", ["inspect", mlir], "auditwheel show", ["auditwheel", "show", next(served.glob("*.whl"))]),
        (
            "inspect libcudf.so",
            ["inspect", payloads.libcudf()],
            "cuobjdump -lelf",
            ["cuobjdump", "-lelf", payloads.libcudf()],
        ),
        ("download and unpack mlir", download, "pip download, unzip", ["sh", "-c", pip]),
    ]
    for task, arguments, name, command in cases:
        own, peer = in_turns(functools.partial(measure, "l4trelease", *arguments), functools.partial(measure, *command))
        row(task, f"{own.seconds:.3f} s", name, f"{peer.seconds:.2f} s", ratio(peer, own))


if __name__ == "__main__":
    tables = {table.__name__: table for table in (wheel, conda, scale, rerun, others)}
    try:
        for wanted in sys.argv[1:] or tables:
            tables[wanted]()
    finally:
        shutil.rmtree(WORK)
