//! `when`: comparisons on the target, joined by `and` and `or`.

use crate::base::error::Result;
use crate::base::list::suggest;
use crate::model::target::Target;
use crate::model::version::Dotted;

const NAMES: [&str; 6] = ["cuda", "jetpack", "python", "os", "arch", "target"];

pub fn holds(when: Option<&str>, target: &Target, python: Option<&Dotted>) -> Result<bool> {
    let Some(when) = when else { return Ok(true) };
    let mut any = false;
    for alternative in regex!(r"\s+or\s+").split(when) {
        let clauses = regex!(r"\s+and\s+")
            .split(alternative)
            .map(|clause| test(clause, target, python));
        any |= clauses
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .all(|holds| holds);
    }
    Ok(any)
}

fn test(clause: &str, target: &Target, python: Option<&Dotted>) -> Result<bool> {
    let Some(found) =
        regex!(r#"^\s*(not\s+)?(\w+)\s*(?:(==|!=|<=|>=|<|>)\s*["']?([\w.-]+)["']?)?\s*$"#)
            .captures(clause)
    else {
        bail!("`{clause}` is no condition"; "write it like: cuda == 12 and os != windows")
    };
    let value = match &found[2] {
        "cuda" => target.cuda.as_ref().map(ToString::to_string),
        "jetpack" => target.jetpack.as_ref().map(ToString::to_string),
        "python" => python.or(target.python.first()).map(ToString::to_string),
        "os" => target.os().map(|os| os.to_string()),
        "arch" => target.platform.map(|platform| platform.arch_name().into()),
        "target" => Some(target.name.clone()),
        other => bail!("a condition cannot test `{other}`"; "{}", suggest(other, NAMES)),
    };
    let holds = match (found.get(3).map(|operator| operator.as_str()), value) {
        (None, value) => value.is_some(),
        (Some(operator), None) => operator == "!=",
        (Some(operator), Some(value)) => {
            let order = if NAMES[..3].contains(&&found[2]) {
                // As many parts count as the condition gives, so 12.6 equals 12.
                let (mut value, wanted): (Dotted, Dotted) = (value.parse()?, found[4].parse()?);
                value.0.truncate(wanted.0.len());
                value.cmp(&wanted)
            } else {
                value
                    .replace("arm64", "aarch64")
                    .cmp(&found[4].replace("arm64", "aarch64"))
            };
            match order {
                std::cmp::Ordering::Less => ["<", "<=", "!="].contains(&operator),
                std::cmp::Ordering::Equal => ["==", "<=", ">="].contains(&operator),
                std::cmp::Ordering::Greater => [">", ">=", "!="].contains(&operator),
            }
        }
    };
    Ok(holds != found.get(1).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_on_the_parts_given() {
        let on = |target, when| holds(Some(when), &Target::builtin(target).unwrap(), None);
        for when in [
            "cuda == 12",
            "cuda <= 12",
            "cuda > 12.2",
            "cuda == 11 or jetpack and arch == aarch64",
            "python >= 3.9",
        ] {
            assert!(on("jetpack6", when).unwrap(), "{when}");
        }
        for when in [
            "cuda > 12",
            "cuda == 12.2",
            "not cuda",
            "cuda == 12 and os == 'windows'",
        ] {
            assert!(!on("jetpack6", when).unwrap(), "{when}");
        }
        assert!(!on("linux-x86_64", "cuda < 12").unwrap());
        assert!(on("jetpack6", "cdua == 12").is_err() && on("jetpack6", "cuda = 12").is_err());
    }
}
