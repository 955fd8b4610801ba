"""Real CUDA files for the tests: compiled kernels, and NVIDIA's two layouts on a loopback server."""

import collections
import json
import re

from support import NVCC, TOOLS, apt_repository, make_deb, sha256

KERNEL = "__global__ void add_one(int* n) { ++*n; }\nvoid launch(int* n) { add_one<<<1, 1>>>(n); }\n"


def compile_kernel(project, out, codes, flags):
    project.write("kernel.cu", KERNEL)
    gencode = " ".join(f"-gencode arch=compute_{code.split('_')[1]},code={code}" for code in codes.split())
    project.sh(f"mkdir -p $(dirname {out}) && {NVCC} {gencode} {flags} kernel.cu -o {out}")


def agrees_with_cuobjdump(project, path):
    """Returns the counts of cubins and of PTX, by architecture."""
    gpu, counts = project.json("inspect", path)["gpu"], []
    for flag, kind in (("-lelf", "cubins"), ("-lptx", "ptx")):
        ours = collections.Counter()
        for code in gpu[kind]:
            # cuobjdump 12.6 is older than the suffix `f`.
            ours[code["arch"].replace("compute", "sm").removesuffix("f")] += code["count"]
        assert ours == collections.Counter(
            re.findall(r"\.(sm_\w+)\.(?:cubin|ptx)$", project.sh(f"cuobjdump -all {flag} {path} || true"), re.MULTILINE)
        )
        counts.append(ours)
    return counts


def toolkit_servers(project):
    """Fills repo/ with redistributable archives for x86_64, and with an apt repository for a Jetson."""
    cuda, index = TOOLS / "cuda", {"release_date": "2024-11-20"}
    project.sh(
        f"mkdir -p repo cuda_cudart/lib cuda_nvcc/bin && cp -rL {cuda}/targets/x86_64-linux/include cuda_cudart && cp -a {cuda}/targets/x86_64-linux/lib/libcuda[rd]* cuda_cudart/lib"
    )
    project.sh(
        f"mkdir cuda_nvcc/nvvm && cp -rL {cuda}/nvvm/{{bin,libdevice}} cuda_nvcc/nvvm && cp -rL {cuda}/bin/{{nvcc,ptxas,fatbinary,cudafe++}} cuda_nvcc/bin"
    )
    project.write(
        "cuda_nvcc/bin/nvcc.profile",
        "TOP = $(_HERE_)/..\nCICC_PATH = $(TOP)/nvvm/bin\nNVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice\nPATH += $(CICC_PATH):$(_HERE_):\n",
    )
    for name in ("cuda_cudart", "cuda_nvcc"):
        project.sh(f"echo terms > {name}/LICENSE && tar -cf repo/{name}.tar {name}")
        leaf = {"relative_path": f"{name}.tar", "sha256": sha256(project.dir / f"repo/{name}.tar"), "size": "1"}
        index[name] = {
            "version": "12.6.77",
            "linux-x86_64": leaf if name == "cuda_nvcc" else {"cuda11": {}, "cuda12": leaf},
        }
    project.write("repo/redistrib_12.6.3.json", json.dumps(index))

    project.sh(
        "pip download -q --no-deps --only-binary=:all: --platform manylinux2014_aarch64 nvidia-cuda-runtime-cu12==12.6.77 && unzip -q nvidia_*.whl -d arm"
    )
    home, inside = "usr/local/cuda-12.6", "targets/aarch64-linux"
    project.sh(
        f"mkdir -p run/{home}/{inside}/lib dev/{home}/{inside} && cp arm/nvidia/*/lib/libcudart.so.12 run/{home}/{inside}/lib && cp -r arm/nvidia/*/include dev/{home}/{inside}"
    )
    project.link(f"run/{home}/lib64", f"{inside}/lib")
    project.write(f"run/{home}/EULA.txt", "terms")
    for driver in (f"dev/{home}/{inside}/lib/stubs/libcuda.so", "run/usr/lib/aarch64-linux-gnu/libcuda.so.1"):
        project.cc(driver, "int cuInit;", "-shared -Wl,-soname,libcuda.so.1", "aarch64-linux-gnu-gcc")
    # No nvcc for ARM is within reach of the tests.
    project.cc(f"compiler/{home}/bin/nvcc", "int main(void) {}", compiler="aarch64-linux-gnu-gcc")
    for folder, name, control in (
        ("run", "cuda-cudart-12-6", ""),
        ("dev", "cuda-cudart-dev-12-6", "Depends: cuda-cudart-12-6 (>= 12.6.68)\n"),
        ("compiler", "cuda-nvcc-12-6", ""),
    ):
        make_deb(
            project.dir / folder,
            project.dir / f"repo/pool/{name}_12.6.77-1_arm64.deb",
            name,
            "12.6.77-1",
            "arm64",
            control,
        )
    apt_repository(project)
