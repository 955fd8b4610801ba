//! Libraries known by name: those of the operating system, of Python and of NVIDIA.

use crate::model::manylinux;
use crate::model::platform::Os;
use crate::model::version::Dotted;

/// From this CUDA on, a program runs with any runtime of its major version.
const FIRST_WITH_MINOR_COMPATIBILITY: u32 = 11;

/// Whether every machine with this system has the library.
pub fn is_system(os: Os, name: &str) -> bool {
    match os {
        Os::Linux => manylinux::first_supplying(name).is_some(),
        Os::Macos => name.starts_with("/usr/lib/") || name.starts_with("/System/"),
        Os::Windows => is_windows_system(name),
    }
}

/// Python's own DLL counts too, and so does the Visual C++ runtime.
fn is_windows_system(name: &str) -> bool {
    let dlls = regex!(
        r"(?ix) ^(
            (api|ext)-ms-.* | python3\d*t?
            | ucrtbase | msvcrt | vcruntime140(_1)? | msvcp140(_\w+)? | concrt140
            | kernel32 | kernelbase | ntdll | user32 | gdi32 | advapi32 | shell32 | shlwapi
            | ole32 | oleaut32 | comctl32 | comdlg32
            | ws2_32 | wsock32 | mswsock | iphlpapi | dnsapi | netapi32 | winhttp | wininet
            | wldap32 | normaliz
            | bcrypt | bcryptprimitives | ncrypt | crypt32 | secur32
            | userenv | version | winmm | dbghelp | psapi | rpcrt4 | setupapi | cfgmgr32 | imm32
            | opengl32 | dxgi | d3d1[12] | powrprof | pdh | wintrust | combase
        )\.dll$"
    );
    dlls.is_match(name)
}

pub fn is_windows_c_runtime(name: &str) -> bool {
    regex!(r"(?i)^(api-ms-win-crt-|ucrtbase|msvcr|vcruntime)").is_match(name)
}

/// The GPU driver's own libraries, which must match the kernel module and so come from the machine.
pub fn is_driver(name: &str) -> bool {
    let driver = regex!(
        r"(?x) ^(
            libcuda\.so | libnvidia-.*\.so | libnvcuvid\.so | libnvrm.*\.so | libcudadebugger\.so
            | nvcuda\.dll | nvml\.dll
        )"
    );
    driver.is_match(name)
}

/// Libraries of NVIDIA's toolkit, whose licence allows copies only as they are.
pub fn is_toolkit(name: &str) -> bool {
    let toolkit = regex!(
        r"(?x) ^(lib)?(
            cudart | cudadevrt | culibos
            | cublas(Lt)? | nvblas | cufftw? | curand | cusolver(Mg)? | cusparse(Lt)?
            | npp[a-z]{1,5} | nvjpeg
            | nvrtc(-builtins)? | nvJitLink | nvfatbin | nvToolsExt | nvvm | nvgraph | cupti
            | cufile(_rdma)? | cudla | cudnn(_[a-z_]+)? | cutensor(Mg)? | nvinfer(_[a-z]+)?
        )
        ( _static\w* | 64_\w+ | _\d\w* )?
        \.(so|a|dll|lib)\b"
    );
    toolkit.is_match(name)
}

/// Libraries that a Jetson has from JetPack: the toolkit, TensorRT, OpenCV, VPI, and those of the
/// board itself.
pub fn is_jetpack(name: &str) -> bool {
    let beyond_toolkit = regex!(
        r"(?x) ^lib(
            nv(?:
                onnxparser | parsers | caffe_parser | infer | vpi | buf | argus | dla | media | sci
                | v4l2 | eglstream | os | rm | dc | ddk | mm | tvmr | vic | isp | cam | odm | pva
                | cuextend | ds
            )[\w.+-]*
            | tegra\w* | cupva\w* | cudnn\w* | opencv_\w+ | visionworks\w* | EGL | GLESv2 | v4l2
        )\.so"
    );
    is_toolkit(name) || beyond_toolkit.is_match(name)
}

/// The CUDA version that linking this library ties a program to: `libcudart.so.12` gives 12.
pub fn cuda_of(name: &str) -> Option<Dotted> {
    let soname = regex!(r"^lib(?:cudart|nvrtc|nvJitLink)(?:-[0-9a-f]{8})?\.so\.(\d+)(?:\.(\d+))?");
    let dll = || regex!(r"(?i)^cudart64_(\d\d)(\d)?\.dll$").captures(name);
    let found = soname.captures(name).or_else(dll)?;

    let number = |group| found.get(group)?.as_str().parse::<u32>().ok();
    let major = number(1)?;

    match number(2) {
        Some(minor) if major < FIRST_WITH_MINOR_COMPATIBILITY => Some(Dotted::new(major, minor)),
        _ => Some(Dotted(vec![major])),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runtime_ties_a_program_to_its_minor_version_only_before_cuda_11() {
        let cuda = |name| cuda_of(name).map(|version| version.to_string());

        assert_eq!(cuda("libcudart.so.10.2").unwrap(), "10.2");
        assert_eq!(cuda("libnvrtc.so.11.2").unwrap(), "11");
        assert_eq!(cuda("libcudart-0123abcd.so.12").unwrap(), "12");
        assert_eq!(cuda("cudart64_102.dll").unwrap(), "10.2");
        assert_eq!(cuda("libcublas.so.12"), None);
    }

    #[test]
    fn the_driver_is_told_from_the_toolkit() {
        for name in ["libcuda.so.1", "libnvidia-ml.so.1", "nvcuda.dll"] {
            assert!(is_driver(name) && !is_toolkit(name), "{name}");
        }
        for name in ["libcudart.so.12", "libcufft_static.a", "cublasLt64_12.dll"] {
            assert!(is_toolkit(name) && !is_driver(name), "{name}");
        }
    }

    #[test]
    fn jetpack_has_more_than_the_toolkit() {
        assert!(is_jetpack("libopencv_core.so.408"));
        assert!(is_jetpack("libnvbufsurface.so.1.0.0"));
        assert!(!is_jetpack("libcudf.so"));
    }

    #[test]
    fn windows_has_its_own_dlls_in_any_case_but_no_debug_runtime() {
        assert!(is_system(Os::Windows, "KERNEL32.dll"));
        assert!(is_system(Os::Windows, "python312.dll"));
        assert!(!is_system(Os::Windows, "vcruntime140d.dll"));
    }
}
