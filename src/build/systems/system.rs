//! What every build system provides.

use itertools::Itertools;
use serde_json::Value;

use crate::base::error::Result;
use crate::base::secret::{FillIn, Redacted};
use crate::build::shell::Shell;

pub(in crate::build) trait BuildSystem {
    /// Its key in the recipe's `build` table.
    fn name(&self) -> &'static str;

    /// Prepares what the system needs in the work folder, and returns the commands that build the
    /// project and install it into `$PREFIX`.
    fn script(&self, shell: &Shell) -> Result<Redacted>;

    /// The programs that it runs. One that is not on PATH is fetched.
    fn programs(&self) -> &[&str] {
        &[]
    }

    /// Whether a cross build is refused at once where there is no compiler for the target.
    fn needs_compiler(&self) -> bool {
        true
    }

    /// Whether it gets `PKG_VERSION` and `PKG_BUILDNUM`, so that a new version builds again.
    fn is_given_the_version(&self) -> bool {
        true
    }

    /// Whether pip installs its requirements into a virtual environment of its own.
    fn installs_python_requirements(&self) -> bool {
        false
    }
}

/// A recipe's value as CMake spells it: `ON` and `OFF`, and lists with `;`.
pub(super) fn cmake_option_text(value: &Value, fill_in: FillIn) -> String {
    match value {
        Value::Bool(true) => "ON".into(),
        Value::Bool(false) => "OFF".into(),
        Value::String(text) => fill_in(text),
        Value::Array(items) => items
            .iter()
            .map(|item| cmake_option_text(item, fill_in))
            .join(";"),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_spelled_as_cmake_takes_them() {
        let value = json!([true, false, "a b", 87]);

        assert_eq!(cmake_option_text(&value, str::to_string), "ON;OFF;a b;87");
    }
}
