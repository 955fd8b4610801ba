//! The login for a destination.

use std::fmt;

use crate::base::error::Result;
use crate::base::process::variable;
use crate::base::secret::Secret;

/// A token if the user has given one, and where it was looked for. It cannot print the token.
#[derive(Debug)]
pub struct Credentials {
    variables: &'static [&'static str],
    token: Option<Secret>,
}

impl Credentials {
    /// Takes the token from the first of these environment variables that is set.
    pub fn from_variables(variables: &'static [&'static str]) -> Self {
        let value = variables.iter().find_map(|name| variable(name));
        let token = value.map(|value| Secret::new(value.trim()));

        Self { variables, token }
    }

    pub fn token(&self) -> Option<&Secret> {
        self.token.as_ref()
    }

    /// Fails without a token, and says how to give one.
    pub fn require(&self, destination: impl fmt::Display) -> Result<()> {
        if self.token.is_some() {
            return Ok(());
        }

        let usual = self.variables[0];
        let any = self.variables.join(" or ");
        bail!("publishing to {destination} needs a token, and {usual} is not set";
            "set {any}, or pass --no-publish to stop at the output folder")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VARIABLES: &[&str] = &["L4TRELEASE_UNIT_TOKEN", "L4TRELEASE_UNIT_KEY"];

    #[test]
    fn a_missing_token_is_told_with_the_variables_to_set() {
        let credentials = Credentials::from_variables(VARIABLES);

        let said = credentials.require("acme/foo").unwrap_err().to_string();

        assert!(said.starts_with("publishing to acme/foo needs a token"));
        assert!(said.contains("set L4TRELEASE_UNIT_TOKEN or L4TRELEASE_UNIT_KEY,"));
    }

    #[test]
    fn a_token_does_not_print() {
        let credentials = Credentials {
            variables: VARIABLES,
            token: Some(Secret::new("unit-0123456789")),
        };

        assert!(!format!("{credentials:?}").contains("0123456789"));
    }
}
