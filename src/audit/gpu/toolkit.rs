//! Which CUDA a binary was built with.

use crate::base::list::distinct;
use crate::format::binary::Binary;
use crate::model::gpu::{self, Code, CodeKind};
use crate::model::libraries;
use crate::model::version::Dotted;

/// The CUDA of the runtime library that a binary links to, or is.
pub(super) fn linked_cuda(binary: &Binary) -> Option<Dotted> {
    let mut libraries = binary.needed.iter().chain(&binary.soname);
    libraries.find_map(|library| libraries::cuda_of(library))
}

/// With the runtime linked statically, the PTX still tells which toolkit wrote the code.
pub(super) fn built_with(binary: &Binary) -> Option<Dotted> {
    linked_cuda(binary).or_else(|| {
        let entries = binary.gpu.iter().flat_map(|container| &container.entries);
        let codes = distinct(entries.map(|entry| entry.code));
        codes.iter().filter_map(cuda_for_ptx).max()
    })
}

/// The CUDA that brought a PTX's instruction set. `None` for other code, and for PTX that is newer
/// than any that we know.
pub(super) fn cuda_for_ptx(code: &Code) -> Option<Dotted> {
    let CodeKind::Ptx(major, minor) = code.kind else {
        return None;
    };
    let cuda = gpu::release_of_ptx(major, minor)?.version();
    Some(cuda)
}

/// The oldest Linux desktop driver that can compile a PTX.
pub(super) fn driver_for_ptx(code: &Code) -> Option<&'static str> {
    let CodeKind::Ptx(major, minor) = code.kind else {
        return None;
    };
    gpu::release_of_ptx(major, minor)?.driver
}
