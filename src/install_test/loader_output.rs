//! Reads what a dynamic loader says when it fails.

use crate::base::list::distinct;

/// The libraries that `dlopen`, the trace of `ld.so` or macOS's `dyld` did not find.
pub fn missing_libraries(output: &str) -> Vec<&str> {
    let signs = regex!(
        r#"(?x) ([^\s:'"]+):\ cannot\ open\ shared\ object
        | (\S+)\ =>\ not\ found
        | Library\ not\ loaded:\ '?([^\s']+)"#
    );

    distinct(signs.captures_iter(output).map(|found| {
        let (_, [library]) = found.extract();
        library
    }))
}

pub fn undefined_symbols(output: &str) -> Vec<&str> {
    regex!(r"undefined symbol: ([^\s,]+)")
        .captures_iter(output)
        .filter_map(|found| Some(found.get(1)?.as_str()))
        .collect()
}

/// A symbol version that a library is too old to have.
pub struct MissingVersion<'a> {
    /// Empty if the output does not name it.
    pub library: &'a str,
    pub version: &'a str,
}

impl MissingVersion<'_> {
    /// Whether it is glibc or libstdc++ that is too old.
    pub fn is_of_runtime(&self) -> bool {
        regex!("^(GLIBC|GLIBCXX|CXXABI)_").is_match(self.version)
    }
}

pub fn missing_versions(output: &str) -> impl Iterator<Item = MissingVersion<'_>> {
    let sign = regex!(r"(?:([^\s/:]+): )?version `([^']+)' not found");

    sign.captures_iter(output).filter_map(|found| {
        Some(MissingVersion {
            library: found.get(1).map_or("", |library| library.as_str()),
            version: found.get(2)?.as_str(),
        })
    })
}

/// The lines of a trace that tell of a fault. Python's own symbols are there once it imports.
pub fn faults_in_trace(trace: &str) -> Vec<&str> {
    let is_fault = |line: &&str| {
        regex!("not found|undefined symbol").is_match(line)
            && !regex!("undefined symbol: _?Py").is_match(line)
    };

    trace.lines().filter(is_fault).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_loader_names_what_it_misses() {
        let output = "ImportError: liba.so.1: cannot open shared object file: No such file\n\
            \tlibb.so => not found\n\
            Library not loaded: '@rpath/libc.dylib'\n\
            undefined symbol: frob, version V1\t(./libd.so)";

        assert_eq!(
            missing_libraries(output),
            ["liba.so.1", "libb.so", "@rpath/libc.dylib"]
        );
        assert_eq!(undefined_symbols(output), ["frob"]);
    }

    #[test]
    fn too_old_a_glibc_is_told_from_another_old_library() {
        let output = "./a: /lib/libc.so.6: version `GLIBC_2.38' not found (required by ./a)\n\
            ./a: /lib/libfoo.so.1: version `FOO_2' not found (required by ./a)";

        let missing: Vec<_> = missing_versions(output).collect();

        assert_eq!(missing[0].version, "GLIBC_2.38");
        assert!(missing[0].is_of_runtime());
        assert_eq!(missing[1].library, "libfoo.so.1");
        assert!(!missing[1].is_of_runtime());
    }

    #[test]
    fn a_module_may_leave_pythons_symbols_undefined() {
        let trace = "libc.so.6 => /lib/libc.so.6\n\
            undefined symbol: PyLong_FromLong\n\
            undefined symbol: _Py_NoneStruct\n\
            undefined symbol: frob";

        assert_eq!(faults_in_trace(trace), ["undefined symbol: frob"]);
    }
}
