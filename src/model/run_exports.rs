//! Run exports: what a conda package asks of the packages that are built against it (CEP 34).

use serde::Deserialize;

/// `info/run_exports.json`.
#[derive(Default, Deserialize)]
#[serde(from = "Written")]
pub struct RunExports {
    /// For a package that links against this one.
    pub weak: Exported,
    /// For that, and also for a package whose build only runs this one.
    pub strong: Exported,
}

/// What a package gets from the run exports of others.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Exported {
    pub depends: Vec<String>,
    /// Specs that hold only if something else installs the package that they name.
    pub constrains: Vec<String>,
}

impl RunExports {
    pub fn weak(specs: Vec<String>) -> Self {
        let mut exports = Self::default();
        exports.weak.depends = specs;

        exports
    }

    pub fn strong(specs: Vec<String>) -> Self {
        let mut exports = Self::default();
        exports.strong.depends = specs;

        exports
    }
}

impl Exported {
    pub fn extend(&mut self, more: Exported) {
        self.depends.extend(more.depends);
        self.constrains.extend(more.constrains);
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Written {
    Weak(Vec<String>),
    ByKind(Kinds),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Kinds {
    weak: Vec<String>,
    strong: Vec<String>,
    weak_constrains: Vec<String>,
    strong_constrains: Vec<String>,
}

impl From<Written> for RunExports {
    fn from(written: Written) -> Self {
        let kinds = match written {
            Written::ByKind(kinds) => kinds,
            Written::Weak(specs) => return Self::weak(specs),
        };

        Self {
            weak: Exported {
                depends: kinds.weak,
                constrains: kinds.weak_constrains,
            },
            strong: Exported {
                depends: kinds.strong,
                constrains: kinds.strong_constrains,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_list_is_weak() {
        let exports: RunExports = serde_json::from_str(r#"["zlib >=1.3"]"#).unwrap();

        assert_eq!(exports.weak.depends, ["zlib >=1.3"]);
        assert_eq!(exports.strong, Exported::default());
    }

    #[test]
    fn constraints_are_kept_apart_from_dependencies() {
        let text = r#"{"strong": ["a"], "strong_constrains": ["b <2"], "noarch": ["python"]}"#;

        let exports: RunExports = serde_json::from_str(text).unwrap();

        assert_eq!(exports.strong.depends, ["a"]);
        assert_eq!(exports.strong.constrains, ["b <2"]);
    }
}
