"""What the tests share: a project to run l4trelease in, and other people's programs to judge the result."""

import contextlib
import functools
import gzip
import hashlib
import http.server
import io
import json
import os
import subprocess
import sys
import tarfile
import threading
import time
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
PROGRAM = Path(os.environ["L4T_PROGRAM"])
TOOLS = Path(os.environ["L4T_TOOLS"])
NVCC = TOOLS / "cuda/bin/nvcc"
ARM = "aarch64-linux-gnu-gcc"
QEMU = "qemu-aarch64 -L /usr/aarch64-linux-gnu"
SITE = f"lib/python3.{sys.version_info.minor}/site-packages"


def sh(command, cwd=None, status=0, **env):
    """Runs a shell line, checks its status, and returns its stdout. Without success, stderr is added."""
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", command],
        cwd=cwd,
        env=os.environ | {k: str(v) for k, v in env.items()},
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert done.returncode == status or (status is None and done.returncode), f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout.strip() if status == 0 else done.stdout + done.stderr


class Project:
    def __init__(self, folder):
        self.dir = Path(folder)
        self.dir.mkdir(parents=True, exist_ok=True)
        self.dist = self.dir / "dist"
        self.env = {"L4TRELEASE_CACHE": str(self.dir.parent / "cache")}

    def write(self, name, content="", mode=None):
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if mode:
            path.chmod(mode)
        return path

    def link(self, name, target):
        (self.dir / name).parent.mkdir(parents=True, exist_ok=True)
        (self.dir / name).symlink_to(target)

    def recipe(self, packages='[package.foo]\nsource = "stage"', version="1.0", release=""):
        self.write("l4trelease.toml", f'[release]\nversion = "{version}"\n{release}\n{packages}\n')

    def one(self, keys="", **more):
        self.recipe(f'[package.foo]\nsource = "stage"\n{keys}', **more)

    def sh(self, command, status=0, **env):
        return sh(command, self.dir, status, **self.env | env)

    def start(self, *arguments, **env):
        return subprocess.Popen(
            [PROGRAM, *map(str, arguments)],
            cwd=self.dir,
            env=os.environ | self.env | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments, status=0, **env):
        """Returns all that l4trelease printed."""
        process = self.start(*arguments, **env)
        self.out, self.err = process.communicate(timeout=3000)
        assert process.returncode == status and "panicked" not in self.err, (
            f"{process.returncode}\n{self.out}\n{self.err}"
        )
        return self.out + self.err

    def json(self, *arguments, **more):
        self.run(*arguments, "--json", **more)
        return json.loads(self.out)

    def cc(self, out, code, flags="", compiler="gcc"):
        (self.dir / out).parent.mkdir(parents=True, exist_ok=True)
        source = self.write("scratch.cpp" if "++" in compiler else "scratch.c", code)
        self.sh(f"{compiler} {source.name} -o '{out}' {flags}")
        source.unlink()
        return self.dir / out

    def library(self, folder, name, code=None, flags="", compiler="gcc"):
        """libNAME.so.1.2.3 with its two links."""
        self.cc(
            f"{folder}/lib{name}.so.1.2.3",
            code or f"int {name}(void) {{ return 42; }}",
            f"-shared -fPIC -Wl,-soname,lib{name}.so.1 {flags}",
            compiler,
        )
        for link, target in ((".so.1", ".so.1.2.3"), (".so", ".so.1")):
            (self.dir / f"{folder}/lib{name}{link}").unlink(missing_ok=True)
            self.link(f"{folder}/lib{name}{link}", f"lib{name}{target}")

    def tool(self, out, calls, flags, compiler="gcc"):
        self.cc(
            out,
            f'#include <stdio.h>\nint {calls}(void);\nint main(void) {{ printf("%d\\n", {calls}()); }}',
            flags,
            compiler,
        )

    def commit(self, date="2023-12-12T01:30:00Z"):
        self.write(".gitignore", "dist*\n")
        self.sh(
            "git init -q -b main && git add -A && git commit -q --allow-empty -m change",
            GIT_COMMITTER_DATE=date,
            GIT_AUTHOR_DATE=date,
        )
        return self.sh("git rev-parse HEAD")

    def file(self, pattern, folder=None):
        (found,) = (self.dir / (folder or "dist")).glob(pattern)
        return found

    def packages(self, folder="dist"):
        return {
            path.name: path.read_bytes()
            for path in (self.dir / folder).iterdir()
            if path.name.endswith((".whl", ".conda", ".bz2"))
        }

    def venv(self, name="venv"):
        self.sh(f"uv venv -q --python {sys.executable} '{name}'")
        return self.dir / name

    def pip(self, specs, name="venv", index="dist/simple"):
        """A new environment with these packages from an index."""
        venv = self.venv(name)
        self.sh(f"pip --python '{name}/bin/python' install -q --index-url {(self.dir / index).as_uri()} {specs}")
        return venv

    def conda(self, specs, name="env", channel="dist/channel", flags="", **env):
        if "conda-forge" not in flags:
            env["CONDA_PKGS_DIRS"] = self.dir / f"{name}-packages"
        self.sh(
            f"micromamba create -qy -p '{self.dir / name}' --override-channels -c {(self.dir / channel).as_uri()} {flags} {specs}",
            **env,
        )
        return self.dir / name

    def as_printed(self, install, name="printed"):
        """Runs the commands of one `install` entry as they are, in new environments."""
        venv, env = self.dir / f"{name}-venv", self.dir / f"{name}-env"
        if install["pip"]:
            self.sh(f"uv venv -q --python {sys.executable} {venv}; {install['pip']}", PIP_PYTHON=venv / "bin/python")
        if install["conda"]:
            self.sh(
                f'micromamba create -qy -p {env}; conda() {{ micromamba "$@"; }}; {install["conda"]}',
                CONDA_PREFIX=env,
                CONDA_PKGS_DIRS=self.dir / f"{name}-packages",
            )
        return venv, env


def snapshot(folder):
    """Every file and link below a folder, with its content."""
    found = {}
    for path in Path(folder).rglob("*"):
        if path.is_symlink():
            found[str(path.relative_to(folder))] = f"-> {os.readlink(path)}"
        elif path.is_file():
            found[str(path.relative_to(folder))] = path.read_bytes()
    return found


def wait_until(condition, process=None):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline and (process is None or process.poll() is None)
        time.sleep(0.005)


def is_alive(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def in_wheel(wheel, ending):
    with zipfile.ZipFile(wheel) as archive:
        (name,) = [name for name in archive.namelist() if name.endswith(ending)]
        return archive.read(name)


def wheel_names(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return archive.namelist()


def requires(wheel):
    return [
        line.split(": ", 1)[1]
        for line in in_wheel(wheel, "/METADATA").decode().splitlines()
        if line.startswith("Requires-Dist")
    ]


def conda_info(package, name="index.json"):
    from conda_package_streaming.package_streaming import stream_conda_info

    for archive, member in stream_conda_info(str(package)):
        if member.name == f"info/{name}":
            return json.load(archive.extractfile(member))


def make_wheel(folder, name, version="1.0", tag="py3-none-any", metadata="", files=None):
    """A wheel that l4trelease has not made."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    path, info = Path(folder) / f"{name}-{version}-{tag}.whl", f"{name}-{version}.dist-info"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for entry, content in (files or {f"{name}.py": ""}).items():
            archive.writestr(entry, content)
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}\n")
        archive.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        archive.writestr(f"{info}/RECORD", "")
    return path


def make_tar(path, *members):
    """Each member is a name with bytes, or with the fields of its header."""
    with tarfile.open(path, "w:gz") as archive:
        for name, content in members:
            info = tarfile.TarInfo(name)
            for field, value in content.items() if isinstance(content, dict) else [("size", len(content))]:
                setattr(info, field, value)
            archive.addfile(info, None if isinstance(content, dict) else io.BytesIO(content))


def make_deb(folder, out, name, version="1.0", arch="amd64", control=""):
    (Path(folder) / "DEBIAN").mkdir(parents=True, exist_ok=True)
    (Path(folder) / "DEBIAN/control").write_text(
        f"Package: {name}\nVersion: {version}\nArchitecture: {arch}\nMaintainer: none\nDescription: test\n{control}"
    )
    Path(out).parent.mkdir(parents=True, exist_ok=True)
    sh(f"dpkg-deb -Zgzip -z1 --root-owner-group --build '{folder}' '{out}'")


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def apt_repository(project):
    paragraphs = [
        project.sh(f"dpkg-deb -f {deb}") + f"\nFilename: pool/{deb.name}\nSHA256: {sha256(deb)}\n"
        for deb in project.dir.glob("repo/pool/*")
    ]
    listing = project.write(
        "repo/dists/r36.4/main/binary-arm64/Packages.gz", gzip.compress("\n".join(paragraphs).encode())
    )
    project.write(
        "repo/dists/r36.4/Release",
        f"Suite: r36.4\nSHA256:\n {sha256(listing)} {listing.stat().st_size} main/binary-arm64/Packages.gz\n",
    )
    return listing


def flat_repository(folder, hashes=("SHA256",)):
    """Writes the indexes of a folder of .deb files, with these kinds of hash."""
    digest = lambda kind, path: hashlib.new(kind.lower().removesuffix("sum"), path.read_bytes()).hexdigest()
    paragraphs = [
        f"{sh(f'dpkg-deb -f {deb}')}\nFilename: ./{deb.name}\nSize: {deb.stat().st_size}\n"
        + "".join(f"{kind}: {digest(kind, deb)}\n" for kind in hashes)
        for deb in sorted(folder.glob("*.deb"))
    ]
    listing = folder / "Packages"
    listing.write_text("\n".join(paragraphs))
    fields = [f"{kind}:\n {digest(kind, listing)} {listing.stat().st_size} Packages\n" for kind in hashes]
    (folder / "Release").write_text("Date: Sat, 01 Jan 2000 00:00:00 UTC\n" + "".join(fields))


def apt_source(project, addresses, hashes=("SHA256",)):
    """The variables that make apt use just these folders of the project, each at its address."""
    for folder in addresses:
        flat_repository(project.dir / folder, hashes)
    sources = project.write("apt/list", "".join(f"deb [trusted=yes] {address} ./\n" for address in addresses.values()))
    (project.dir / "apt/none").mkdir(exist_ok=True)
    settings = {"sourcelist": sources, "sourceparts": project.dir / "apt/none", "parts": project.dir / "apt/none"}
    config = project.write("apt/config", "".join(f'Dir::Etc::{key} "{path}";\n' for key, path in settings.items()))
    return {"APT_CONFIG": str(config)}


class Files(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def faulty(folder, fault, requests=None):
    """A handler that serves a folder. For a path, `fault` may give a status, or "stall"."""

    class Faulty(Files):
        def send_head(self):
            if requests is not None:
                requests.append(self.path)
            way = fault(self.path)
            if way == "stall":
                self.rfile.read(1)
            elif way:
                self.send_error(way)
            else:
                return super().send_head()

    return functools.partial(Faulty, directory=str(folder))


@contextlib.contextmanager
def serving(handler):
    """Serves a folder, or runs a handler, on loopback."""
    handler = functools.partial(Files, directory=str(handler)) if isinstance(handler, Path) else handler
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
