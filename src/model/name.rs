//! The names of packages, as indexes compare them.

/// A project's name as indexes compare it (PEP 503).
pub fn normal_name(name: &str) -> String {
    regex!(r"[-_.]+").replace_all(name, "-").to_lowercase()
}

/// The package that a requirement or a conda spec names, as indexes compare it.
pub fn name_in(spec: &str) -> String {
    normal_name(
        regex!(r"[\w.-]+")
            .find(spec)
            .map_or("", |name| name.as_str()),
    )
}
