//! The names of packages, as indexes compare them.

/// A project's name as indexes compare it (PEP 503).
pub fn normal_name(name: &str) -> String {
    regex!(r"[-_.]+").replace_all(name, "-").to_lowercase()
}

/// The package that a requirement or a conda spec names, as indexes compare it.
pub fn name_in(spec: &str) -> String {
    match regex!(r"[\w.-]+").find(spec) {
        Some(name) => normal_name(name.as_str()),
        None => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_and_separators_make_no_difference() {
        assert_eq!(normal_name("Foo._Bar-baz"), "foo-bar-baz");
    }

    #[test]
    fn a_spec_is_known_by_the_name_that_it_starts_with() {
        assert_eq!(name_in("Py_Arrow[all]>=14; os_name == 'nt'"), "py-arrow");
        assert_eq!(name_in(" cuda-version 12.*"), "cuda-version");
    }
}
