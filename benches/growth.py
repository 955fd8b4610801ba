"""Recipes that grow in one direction each: packages, dependencies, splits, links, and a chain."""

import subprocess
from pathlib import Path

RELEASE = '[release]\nversion = "1.0"\n'


def header_package(folder: Path, name: str, keys: str = "") -> str:
    """Writes one header, and returns the table that packs it."""
    header = folder / name / "include" / f"{name}.h"
    header.parent.mkdir(parents=True)
    header.write_text("int f(void);\n")

    return f'[package.{name}]\nsource = "{name}"\n{keys}\n'


def packages(folder: Path, count: int) -> str:
    """Packages that have nothing to do with each other."""
    return RELEASE + "".join(header_package(folder, f"p{number}") for number in range(count))


def dependencies(folder: Path, count: int) -> str:
    """One package that depends on this many others, each of them pinned."""
    names = [f"other{number}" for number in range(count)]
    pins = "".join(f'{name} = "1.0"\n' for name in names)

    return RELEASE + header_package(folder, "p", f"depends = {names}") + f"[pins]\n{pins}"


def chain(folder: Path, count: int) -> str:
    """Packages that each depend on the one before, and so see all that are below them."""
    tables = [header_package(folder, "p0")]
    tables += [header_package(folder, f"p{number}", f'depends = "p{number - 1}"') for number in range(1, count)]

    return RELEASE + "".join(tables)


def splits(folder: Path, count: int) -> str:
    """One folder of headers, and a split for each of them."""
    headers = folder / "stage/include"
    headers.mkdir(parents=True)
    (headers / "p.h").write_text("int f(void);\n")

    tables = ['[package.p]\nsource = "stage"\n']
    for number in range(count):
        (headers / f"p{number}.h").write_text("int f(void);\n")
        tables.append(f'[package.p{number}]\nfrom = "p"\nfiles = "include/p{number}.h"\n')

    return RELEASE + "".join(tables)


def links(folder: Path, count: int) -> str:
    """Libraries with two links each. The links for the linker are in a split."""
    libraries = folder / "stage/lib"
    libraries.mkdir(parents=True)

    # One library is compiled, and its copies get other sonames of the same length.
    model = folder / "model.so"
    compile_it = ["cc", "-xc", "-", "-shared", "-nostdlib", "-Wl,-soname,libNNNNNN.so.1", "-o", str(model)]
    subprocess.run(compile_it, input=b"int f(void) { return 1; }", check=True)

    for number in range(count):
        name = f"lib{number:06}.so"
        (libraries / f"{name}.1.0").write_bytes(model.read_bytes().replace(b"libNNNNNN.so", name.encode()))
        (libraries / f"{name}.1").symlink_to(f"{name}.1.0")
        (libraries / name).symlink_to(f"{name}.1")

    return RELEASE + '[package.p]\nsource = "stage"\n[package.p-dev]\nfrom = "p"\nfiles = "lib/*.so"\n'
