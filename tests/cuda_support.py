"""Real CUDA files for the tests: compiled kernels, and NVIDIA's two layouts to serve on loopback."""

import collections
import json
import re

from support import ARM, NVCC, TOOLS, apt_repository, make_deb, sha256

KERNEL = """\
__global__ void add_one(int* n) { ++*n; }
void launch(int* n) { add_one<<<1, 1>>>(n); }
"""

NVCC_PROFILE = """\
TOP = $(_HERE_)/..
CICC_PATH = $(TOP)/nvvm/bin
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
PATH += $(CICC_PATH):$(_HERE_):
"""


def compile_kernel(project, out, codes, flags):
    """`codes` names the cubins and the PTX to make, as in "sm_80 compute_90"."""
    gencode = ""
    for code in codes.split():
        _, number = code.split("_")
        gencode += f" -gencode arch=compute_{number},code={code}"

    project.write("kernel.cu", KERNEL)
    project.sh(f"mkdir -p $(dirname {out}) && {NVCC} {gencode} {flags} kernel.cu -o {out}")


def agrees_with_cuobjdump(project, path):
    """Checks what `inspect` lists. Returns the counts of cubins and of PTX, by architecture."""
    gpu = project.json("inspect", path)["gpu"]

    counts = []
    for kind, flag in (("cubins", "-lelf"), ("ptx", "-lptx")):
        ours = collections.Counter()
        for code in gpu[kind]:
            # cuobjdump 12.6 is older than the suffix `f`.
            arch = code["arch"].replace("compute", "sm").removesuffix("f")
            ours[arch] += code["count"]

        listing = project.sh(f"cuobjdump -all {flag} {path} || true")
        theirs = collections.Counter(re.findall(r"\.(sm_\w+)\.(?:cubin|ptx)$", listing, re.MULTILINE))

        assert ours == theirs
        counts.append(ours)
    return counts


def toolkit_servers(project):
    """Fills repo/ with redistributable archives for x86_64, and with an apt repository for a Jetson."""
    make_redistributables(project)
    make_jetson_repository(project)


def make_redistributables(project):
    cuda = TOOLS / "cuda"
    project.sh(f"""
        mkdir -p repo cuda_cudart/lib cuda_nvcc/bin cuda_nvcc/nvvm
        cp -rL {cuda}/targets/x86_64-linux/include cuda_cudart
        cp -a {cuda}/targets/x86_64-linux/lib/libcuda[rd]* cuda_cudart/lib
        cp -rL {cuda}/nvvm/{{bin,libdevice}} cuda_nvcc/nvvm
        cp -rL {cuda}/bin/{{nvcc,ptxas,fatbinary,cudafe++}} cuda_nvcc/bin
    """)
    project.write("cuda_nvcc/bin/nvcc.profile", NVCC_PROFILE)

    def archive(name):
        project.sh(f"echo terms > {name}/LICENSE && tar -cf repo/{name}.tar {name}")
        return {"relative_path": f"{name}.tar", "sha256": sha256(project.dir / f"repo/{name}.tar"), "size": "1"}

    # A platform lists one archive, or one for each major version of CUDA.
    index = {
        "release_date": "2024-11-20",
        "cuda_cudart": {"version": "12.6.77", "linux-x86_64": {"cuda11": {}, "cuda12": archive("cuda_cudart")}},
        "cuda_nvcc": {"version": "12.6.77", "linux-x86_64": archive("cuda_nvcc")},
    }
    project.write("repo/redistrib_12.6.3.json", json.dumps(index))


def make_jetson_repository(project):
    """The runtime, its headers and the compiler are a Debian package each, from the folders run, dev and compiler."""
    home = "usr/local/cuda-12.6"
    target = "targets/aarch64-linux"

    project.sh(f"""
        pip download -q --no-deps --only-binary=:all: --platform manylinux2014_aarch64 nvidia-cuda-runtime-cu12==12.6.77
        unzip -q nvidia_*.whl -d arm
        mkdir -p run/{home}/{target}/lib dev/{home}/{target}
        cp arm/nvidia/*/lib/libcudart.so.12 run/{home}/{target}/lib
        cp -r arm/nvidia/*/include dev/{home}/{target}
    """)
    project.link(f"run/{home}/lib64", f"{target}/lib")
    project.write(f"run/{home}/EULA.txt", "terms")

    for driver in (f"dev/{home}/{target}/lib/stubs/libcuda.so", "run/usr/lib/aarch64-linux-gnu/libcuda.so.1"):
        project.cc(driver, "int cuInit;", "-shared -Wl,-soname,libcuda.so.1", ARM)
    # No nvcc for ARM is within reach of the tests.
    project.cc(f"compiler/{home}/bin/nvcc", "int main(void) {}", compiler=ARM)

    def pack(folder, name, control=""):
        out = project.dir / f"repo/pool/{name}_12.6.77-1_arm64.deb"
        make_deb(project.dir / folder, out, name, "12.6.77-1", "arm64", control)

    pack("run", "cuda-cudart-12-6")
    pack("dev", "cuda-cudart-dev-12-6", "Depends: cuda-cudart-12-6 (>= 12.6.68)\n")
    pack("compiler", "cuda-nvcc-12-6")
    apt_repository(project)
