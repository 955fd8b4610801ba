//! One package's mention of another, as in `Depends` and `Provides`.

use debversion::Version;

/// `NAME`, `NAME (>= VERSION)`, or a recipe's `NAME=VERSION`.
pub struct Relation {
    pub name: String,
    bound: Option<Bound>,
}

struct Bound {
    operator: Operator,
    version: Version,
}

enum Operator {
    Below,
    AtMost,
    Exactly,
    AtLeast,
    Above,
}

impl Operator {
    fn parse(text: &str) -> Self {
        // To dpkg, a single `<` or `>` includes the version itself.
        match text {
            "<<" => Self::Below,
            "<=" | "<" => Self::AtMost,
            ">=" | ">" => Self::AtLeast,
            ">>" => Self::Above,
            _ => Self::Exactly,
        }
    }
}

impl Relation {
    /// An architecture, as in `NAME:any`, is passed over.
    pub fn parse(text: &str) -> Option<Self> {
        let pattern = regex!(r"^\s*([^\s=(:<>]+)(?::[\w-]+)?\s*\(?\s*([<>=]*)\s*([^\s)]*)");
        let (_, [name, operator, version]) = pattern.captures(text)?.extract();

        let bound = match operator {
            "" => None,
            _ => Some(Bound {
                operator: Operator::parse(operator),
                version: version.parse().ok()?,
            }),
        };
        Some(Self {
            name: name.into(),
            bound,
        })
    }

    /// The version that a `Provides` entry states.
    pub fn version(&self) -> Option<&Version> {
        self.bound.as_ref().map(|bound| &bound.version)
    }

    /// `None` is the version of a virtual package that states none.
    pub fn admits(&self, version: Option<&Version>) -> bool {
        let Some(bound) = &self.bound else {
            return true;
        };
        let Some(version) = version else {
            return false;
        };

        let order = version.cmp(&bound.version);
        match bound.operator {
            Operator::Below => order.is_lt(),
            Operator::AtMost => order.is_le(),
            Operator::Exactly => order.is_eq(),
            Operator::AtLeast => order.is_ge(),
            Operator::Above => order.is_gt(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(relation: &str, version: &str) -> bool {
        let version = version.parse().unwrap();
        Relation::parse(relation).unwrap().admits(Some(&version))
    }

    #[test]
    fn versions_compare_in_debians_order() {
        assert!(admits("a (>= 1.9)", "1.10"));
        assert!(admits("a:any (<< 1.10)", "1.10~rc1"));
        assert!(admits("a (>> 9)", "1:0.1"));
        assert!(admits("a=1.0-1", "1.0-1"));
        assert!(!admits("a (>> 2)", "2"));
    }

    #[test]
    fn a_provider_without_a_version_meets_no_bound() {
        assert!(Relation::parse("a").unwrap().admits(None));
        assert!(!Relation::parse("a (>= 1)").unwrap().admits(None));
    }
}
