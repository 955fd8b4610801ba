//! Libraries known by name: those of the operating system, of Python and of NVIDIA.

use crate::model::manylinux;
use crate::model::platform::Os;
use crate::model::version::Dotted;

/// Whether every machine with this system has the library.
pub fn is_system(os: Os, name: &str) -> bool {
    match os {
        Os::Linux => manylinux::first_supplying(name).is_some(),
        Os::Macos => name.starts_with("/usr/lib/") || name.starts_with("/System/"),
        Os::Windows => regex!(
            r"(?ix)^( (api|ext)-ms-.* | python3\d*t? | ucrtbase | msvcrt | vcruntime140(_1)? | msvcp140(_\w+)? | concrt140
            | kernel32 | kernelbase | ntdll | user32 | gdi32 | advapi32 | shell32 | shlwapi | ole32 | oleaut32 | comctl32
            | comdlg32 | ws2_32 | wsock32 | mswsock | iphlpapi | dnsapi | netapi32 | winhttp | wininet | wldap32 | normaliz
            | bcrypt | bcryptprimitives | ncrypt | crypt32 | secur32 | userenv | version | winmm | dbghelp | psapi | rpcrt4
            | setupapi | cfgmgr32 | imm32 | opengl32 | dxgi | d3d1[12] | powrprof | pdh | wintrust | combase )\.dll$"
        )
        .is_match(name),
    }
}

pub fn is_windows_c_runtime(name: &str) -> bool {
    regex!(r"(?i)^(api-ms-win-crt-|ucrtbase|msvcr|vcruntime)").is_match(name)
}

/// The GPU driver's own libraries, which must match the kernel module and so come from the machine.
pub fn is_driver(name: &str) -> bool {
    regex!(r"^(libcuda\.so|libnvidia-.*\.so|libnvcuvid\.so|libnvrm.*\.so|libcudadebugger\.so|nvcuda\.dll|nvml\.dll)")
        .is_match(name)
}

/// Libraries of NVIDIA's toolkit, whose licence allows copies only as they are.
pub fn is_toolkit(name: &str) -> bool {
    regex!(
        r"(?x)^(lib)?( cudart | cudadevrt | culibos | cublas(Lt)? | nvblas | cufftw? | curand | cusolver(Mg)? | cusparse(Lt)?
        | npp[a-z]{1,5} | nvjpeg | nvrtc(-builtins)? | nvJitLink | nvfatbin | nvToolsExt | nvvm | nvgraph | cupti | cufile(_rdma)?
        | cudla | cudnn(_[a-z_]+)? | cutensor(Mg)? | nvinfer(_[a-z]+)? )(_static\w*|64_\w+|_\d\w*)?\.(so|a|dll|lib)\b"
    )
    .is_match(name)
}

/// Libraries that a Jetson has from JetPack: the toolkit, TensorRT, OpenCV, VPI, and those of the board itself.
pub fn is_jetpack(name: &str) -> bool {
    let others = regex!(
        r"(?x)^lib( nv(?: onnxparser | parsers | caffe_parser | infer | vpi | buf | argus | dla | media | sci | v4l2 | eglstream
        | os | rm | dc | ddk | mm | tvmr | vic | isp | cam | odm | pva | cuextend | ds )[\w.+-]*
        | tegra\w* | cupva\w* | cudnn\w* | opencv_\w+ | visionworks\w* | EGL | GLESv2 | v4l2 )\.so"
    );
    is_toolkit(name) || others.is_match(name)
}

/// The CUDA version that linking this library ties a program to: `libcudart.so.12` gives 12.
pub fn cuda_of(name: &str) -> Option<Dotted> {
    let elf = regex!(r"^lib(?:cudart|nvrtc|nvJitLink)(?:-[0-9a-f]{8})?\.so\.(\d+)(?:\.(\d+))?")
        .captures(name);
    let found = elf.or_else(|| regex!(r"(?i)^cudart64_(\d\d)(\d)?\.dll$").captures(name))?;
    let major = found[1].parse().ok()?;
    let minor = found
        .get(2)
        .and_then(|minor| minor.as_str().parse().ok())
        .filter(|_| major < 11);
    Some(Dotted([major].into_iter().chain(minor).collect()))
}
