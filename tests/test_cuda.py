"""GPU code: what we list is what cuobjdump lists, and verdicts, labels, slimming and the toolkit."""

import shutil

import pytest

from cuda_support import KERNEL, agrees_with_cuobjdump, compile_kernel, toolkit_servers
from support import ROOT, SITE, conda_info, in_wheel, requires, serving, wheel_names

GPU = '[target.gpu]\nbase = "linux-x86_64"\ncuda = "%s"\ngpus = %s'


def test_code_is_listed_in_libraries_tools_objects_and_archives(project):
    compile_kernel(project, "a.o", "sm_75 sm_90a compute_80", "-c")
    compile_kernel(project, "rdc.o", "sm_80", "-dc")
    compile_kernel(
        project, "lib.so", "sm_87 sm_90 compute_90", "-shared -Xcompiler -fPIC -cudart shared -Xfatbin -compress-all"
    )
    project.sh("ar rc a.a a.o rdc.o && echo 'int main(){}' > m.cpp && $CUDA_HOME/bin/nvcc m.cpp a.o -o tool")
    for name in ("a.o", "rdc.o", "lib.so", "a.a", "tool"):
        agrees_with_cuobjdump(project, name)
    gpu = project.json("inspect", "lib.so")["gpu"]
    assert (gpu["cuda_major"], gpu["gpus"], gpu["jetsons"]) == (12, ["sm_87", "sm_90"], [])
    assert (gpu["driver_for_cubins"], gpu["driver_for_ptx"], gpu["gpus_through_ptx"][0]) == (
        "525",
        "555.42.02",
        "sm_100",
    )


@pytest.mark.parametrize(
    "codes, cuda, gpu, status, says",
    [
        ("sm_80", "12.6", "sm_86", 0, ""),
        (
            "sm_80 sm_90",
            "12.6",
            "sm_87",
            1,
            "it holds sm_80, sm_90, and no PTX; the target needs sm_87 (Orin)\n  help: build with CMAKE_CUDA_ARCHITECTURES=87",
        ),
        ("compute_80", "12.6", "sm_90", 0, "only through PTX"),
        ("compute_80", "12.2", "sm_90", 1, "its PTX is too new"),
        ("sm_90 compute_90", "12.2", "sm_90", 0, ""),
        ("sm_80", "11.8", "sm_80", 1, "built with CUDA 12, and the target has CUDA 11.8"),
    ],
)
def test_code_that_cannot_run_is_refused_with_the_fix(project, codes, cuda, gpu, status, says):
    # nvcc's link step adds a cubin of its default architecture, with no kernel.
    compile_kernel(project, "k.o", codes, "-c -Xcompiler -fPIC")
    project.sh("mkdir -p stage/lib && $CUDA_HOME/bin/nvcc -shared -cudart shared k.o -o stage/lib/libk.so")
    project.one('external = "libcudart.so.12"\n' + GPU % (cuda, [gpu]))
    said = project.run("build", "--target=gpu", status=status)
    assert says in said and (says or "warning" not in said)


def test_slimming_keeps_what_each_gpu_would_pick_and_spares_nvidias_libraries(project):
    compile_kernel(project, "stage/lib/libk.so", "sm_70 sm_75 sm_80 sm_86 sm_90 compute_90", "-shared -Xcompiler -fPIC")
    project.sh("cp stage/lib/libk.so stage/lib/libcublas.so.12")
    project.one('cuda.slim = true\nformats = "wheel"\n' + GPU % ("12.6", ["sm_75", "sm_89", "sm_100"]))
    (file,) = project.json("cut", "--target=gpu")["files"]
    assert file["slimmed"] > 5000 and file["test"]["status"] == "passed" and file["needs_nvidia_license"]
    project.write("slim.so", in_wheel(project.file("*.whl"), "libk.so"))
    cubins, ptx = agrees_with_cuobjdump(project, "slim.so")
    assert (cubins["sm_75"], cubins["sm_86"], cubins["sm_80"], ptx) == (2, 2, 1, {"sm_90": 1})
    assert "add_one" in project.sh("cuobjdump -res-usage slim.so") and "add_one" in project.sh("cuobjdump -ptx slim.so")
    assert in_wheel(project.file("*.whl"), "libcublas.so.12") == (project.dir / "stage/lib/libk.so").read_bytes()
    assert "GPU code saved" in project.run("build", "--target=gpu")


def test_a_jetson_build_and_a_server_build_never_meet(project):
    project.write("stage/include/a.h")
    depends = (
        '["bar", { wheel = "cupy-cuda12x", conda = "cupy", when = "cuda == 12" }, { name = "old", when = "cuda < 12" }]'
    )
    packages = f'depends = {depends}\ncuda = {{ suffix = true, jit = true }}\n[package.bar]\nsource = "stage"\nmove = {{ include = "share" }}\ncuda.suffix = true'
    project.one(
        packages + '\n[target.sbsa]\nbase = "linux-aarch64"\ncuda = "12.6"\ngpus = "sm_90"',
        version="1.0+abc",
        release='targets = ["jetpack5", "jetpack6", "sbsa"]',
    )
    project.run("build")
    assert requires(project.file("foo_cu12-1.0+abc.jp6.cu126-*")) == [
        "bar-cu12==1.0+abc.jp6.cu126",
        "cupy-cuda12x",
        "pynvjitlink-cu12",
    ]
    assert requires(project.file("foo_cu11-*")) == [
        "bar-cu11==1.0+abc.jp5.cu114",
        "old",
        "ptxcompiler-cu11",
        "cubinlinker-cu11",
    ]
    for target, label, variant in (("jetpack6", "jp6.cu126", "tegra"), ("sbsa", "cu126.sm90", "sbsa")):
        depends = conda_info(project.file(f"{target}/channel/linux-aarch64/foo-1.0+abc-{label}_h*"))["depends"]
        assert {
            f"bar ==1.0+abc {label}_*",
            "cupy",
            "pynvjitlink",
            "cuda-version >=12.6,<13.0a0",
            "__cuda >=12",
            f"arm-variant * {variant}",
        } < set(depends)
        assert [
            path.name for path in (project.pip("bar-cu12", target, f"dist/{target}/simple") / SITE).glob("*.dist-info")
        ] == [f"bar_cu12-1.0+abc.{label}.dist-info"]
    assert "href" not in (project.dist / "simple/index.html").read_text()
    assert "it is for jp6.cu126" in project.run(
        "download", "bar-cu12", "--from=dist", "--target=linux-aarch64", "--out=got", status=1
    )


def test_jetpack4_gets_a_plain_tag_and_python_that_runs_on_3_6(project):
    project.library("stage/lib", "foo", compiler="aarch64-linux-gnu-gcc")
    project.write("stage/bin/tool", "#!/bin/sh\necho ran", 0o755)
    project.write("patches/colorsys.py", "patched = 1")
    project.one('patches = "patches"', release='targets = "jetpack4"')
    project.run("build")
    project.sh(
        f"micromamba create -qy -p $PWD/old -c conda-forge python=3.6 && unzip -q {project.file('*+jp4.cu102-py3-none-linux_aarch64.whl')} -d old/lib/python3.6/site-packages"
    )
    assert (
        project.sh(
            "old/bin/python -u -c 'import colorsys, foo; print(colorsys.patched, foo.get_library_dir()[-7:]); foo._l4trelease.tool_0()'"
        )
        == "1 foo/lib\nran"
    )


def test_the_stacks_kernel_is_built_for_hopper_and_crossed_for_an_orin(project):
    shutil.copytree(ROOT / "examples/stack", project.dir, dirs_exist_ok=True)
    result = project.json("cut", "--target=hopper", "--target=orin", "--package=libstack-kernels", "--strict")
    assert (
        all(file["test"]["status"] == "partial" and "no GPU here" in file["test"]["note"] for file in result["files"])
        and len(result["files"]) == 4
    )
    assert (
        "Orin on jetpack6" in project.json("inspect", project.file("*jp6*.whl"), "--target=jetpack6")["gpu"]["jetsons"]
    )
    assert project.json("inspect", project.file("*sm90*.whl"))["gpu"]["ptx"] == []
    assert "accept-nvidia-license" in project.run("publish", "dist", "--repo=a/b", "--partial", status=1)


def test_cmake_gets_the_targets_cuda(project):
    project.write("stage/k.cu", KERNEL)
    project.write(
        "stage/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(k CUDA)\nadd_library(k SHARED k.cu)\ninstall(TARGETS k)",
    )
    project.one("build.cmake = true\n" + GPU % ("12.6", ["sm_75", "sm_90"]))
    project.run("build", "--target=gpu", "--strict")
    assert project.json("inspect", project.file("*.whl"))["gpu"]["gpus"] == ["sm_75", "sm_90"]


def test_the_toolkit_example_packs_both_layouts_and_a_kernel_compiles_through_the_shim(project):
    toolkit_servers(project)
    shutil.copy(ROOT / "examples/cuda-toolkit/l4trelease.toml", project.dir)
    with serving(project.dir / "repo") as url:
        project.env.update(L4T_APT=url, CUDA_REDISTRIB=f"{url}/redistrib_12.6.3.json", CUDA_HOME="")
        assert "accept-nvidia-license" in project.run("cut", "--repo=a/b", status=1)
        files = project.json("cut")["files"]
    assert [file["test"]["status"] for file in files if file["targets"] == ["server"]] == ["passed"] * 3
    wheel = project.file("*jp6*.whl")
    held = {name.split("/", 1)[1] for name in wheel_names(wheel)}
    assert {
        "include/cuda_runtime_api.h",
        "lib/libcudart.so.12",
        "lib/stubs/libcuda.so",
        "bin/nvcc",
        "licenses/EULA.txt",
    } <= held and "lib/libcuda.so.1" not in held
    assert (
        in_wheel(wheel, "lib/libcudart.so.12")
        == (project.dir / "arm/nvidia/cuda_runtime/lib/libcudart.so.12").read_bytes()
    )
    assert conda_info(project.file("nvcc-*-cu126_*"), "run_exports.json") == {
        "strong": ["cudatoolkit ==12.6.3 cu126_*"]
    }
    env = project.conda("nvcc", channel="dist/server/channel", flags="-c conda-forge", CONDA_OVERRIDE_CUDA="12.6")
    project.write("k.cu", KERNEL)
    project.write("logging-c++", '#!/bin/sh\ntouch used; exec g++ "$@"', 0o755)
    script = "unset CUDA_HOME; before=$(env); . env/etc/conda/activate.d/*; nvcc -arch=sm_87 -c k.cu; . env/etc/conda/deactivate.d/*; after=$(env); diff <(sort <<<$after) <(sort <<<$before)"
    project.sh(script, CONDA_PREFIX=env, CXX=project.dir / "logging-c++")
    assert (project.dir / "used").exists() and agrees_with_cuobjdump(project, "k.o")[0] == {"sm_87": 1}


def test_the_plan_for_rapids_on_jetpack4_is_right_and_a_nano_is_refused(project):
    recipe = ROOT / "examples/rapids-l4t"
    packages = {package["name"]: package for package in project.json("plan", "-r", recipe)["packages"]}
    assert list(packages) == [
        "cudatoolkit",
        "nvcc",
        "dlpack",
        "arrow-cpp",
        "pyarrow",
        "cupy",
        "librmm",
        "rmm",
        "libcudf",
        "cudf",
    ]
    assert (
        packages["cudf"]["python"] == "3.7"
        and "libcudf==0.19.2+jp4.cu102.sm62.sm72" in packages["cudf"]["wheel"]["depends"]
    )
    assert "8.59 GB a job" in packages["libcudf"]["jobs"]["why"]
    assert "needs sm_60 or newer, and nano has sm_53 (Nano and TX1)" in project.run(
        "plan", "-r", recipe, "--target=nano", status=2
    )
