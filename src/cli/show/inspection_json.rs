//! `inspect --json`.

use serde_json::{Value, json};

use crate::audit::gpu::{CodeSummary, Summary};
use crate::audit::inspect::{InspectedBinary, Inspection, Verdict};
use crate::audit::tag::Cause;
use crate::format::binary::Kind;
use crate::relink::needs::{Needed, Supplier};

pub fn of(inspection: &Inspection) -> Value {
    let floor = &inspection.floor;

    json!({
        "path": inspection.path,
        "files": inspection.file_count,
        "size": inspection.size,
        "platforms": inspection.platforms,
        "python": inspection.python_tag,
        "tag": floor.tag,
        "forced_by": floor.forced_by.as_ref().map(cause),
        "glibc": floor.glibc,
        "glibcxx": floor.glibcxx,
        "macos": floor.macos,
        "needs": each(&inspection.needs, needed),
        "search_paths": inspection.rpath_entries(),
        "build_paths": inspection.build_paths(),
        "gpu": inspection.gpu.as_ref().map(gpu),
        "bytes": inspection.size_by_kind,
        "largest": inspection.largest_files,
        "binaries": each(&inspection.binaries, binary),
        "verdicts": each(&inspection.verdicts, verdict),
    })
}

fn each<T>(items: &[T], to_json: fn(&T) -> Value) -> Value {
    items.iter().map(to_json).collect()
}

fn cause(cause: &Cause) -> Value {
    json!({ "file": cause.file, "needs": cause.needs, "symbol": cause.symbol })
}

fn needed(needed: &Needed) -> Value {
    let mut json = match &needed.supplier {
        Supplier::Package { path } => json!({ "supplier": "package", "path": path }),
        Supplier::Dependency { package, path } => {
            json!({ "supplier": "dependency", "package": package, "path": path })
        }
        Supplier::System => json!({ "supplier": "system" }),
        Supplier::External => json!({ "supplier": "external" }),
        Supplier::Nothing => json!({ "supplier": "nothing" }),
    };

    json["library"] = json!(needed.library);
    json["needed_by"] = json!(needed.needed_by);

    json
}

fn binary(binary: &InspectedBinary) -> Value {
    let kind = match binary.kind {
        Kind::Program => "program",
        Kind::Library => "library",
        Kind::Object => "object",
        Kind::StaticLibrary => "static-library",
    };

    json!({
        "path": binary.path,
        "kind": kind,
        "platforms": binary.platforms,
        "name": binary.soname,
        "needed": binary.needed,
        "search_paths": binary.rpath,
        "build_paths": binary.build_paths,
        "gpu": binary.gpu.as_ref().map(gpu),
    })
}

fn gpu(summary: &Summary) -> Value {
    json!({
        "cubins": each(&summary.cubins, code),
        "ptx": each(&summary.ptx, code),
        "cuda_major": summary.cuda_major,
        "gpus": summary.gpus,
        "gpus_through_ptx": summary.gpus_through_ptx,
        "jetsons": summary.jetsons,
        "driver_for_cubins": summary.driver_for_cubins,
        "driver_for_ptx": summary.driver_for_ptx,
    })
}

fn code(code: &CodeSummary) -> Value {
    json!({ "arch": code.arch, "count": code.count, "bytes": code.bytes, "isa": code.isa })
}

fn verdict(verdict: &Verdict) -> Value {
    json!({
        "target": verdict.target,
        "runs": verdict.runs,
        "errors": verdict.findings.errors,
        "warnings": verdict.findings.warnings,
    })
}
