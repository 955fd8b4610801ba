//! Rules out a file that was built for a target with another label.

use crate::model::target::Target;
use crate::model::variant::Variant;
use crate::service::catalog::Offer;

/// Why a file's label rules it out. `suffix` is its local version or its build string, which has
/// the label where no manifest tells it.
pub fn mismatch(offer: &Offer, suffix: &str, target: &Target) -> Option<String> {
    let own = target.label.as_ref().map(Variant::as_str);
    let label = match &offer.artifact {
        Some(artifact) => artifact.label.as_ref()?.as_str(),
        None => label_in(suffix, own)?,
    };
    if Some(label) == own {
        return None;
    }

    let own = own.unwrap_or("unlabelled");
    Some(format!("it is for {label}, and {} is {own}", target.name))
}

/// The label in a suffix, if it has one that counts for a target with the label `own`.
fn label_in<'a>(suffix: &'a str, own: Option<&str>) -> Option<&'a str> {
    let pattern = regex!(
        r"(?x) (?:^|\.)
          (?<label> jp\d+ \.cu\d+ (?:\.sm\d+)* | (?:cu\d+\.)? sm\d+ (?:\.sm\d+)* | (?<bare>cu\d+) )
          (?:$|_)"
    );
    let found = pattern.captures(suffix)?;

    // A bare `cu126` is how others name builds too, so it rules a file out only for a target whose
    // label starts otherwise.
    if let Some(bare) = found.name("bare")
        && own.is_none_or(|own| own.starts_with(bare.as_str()))
    {
        return None;
    }
    Some(found.name("label")?.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_ends_a_local_version_or_starts_a_build_string() {
        assert_eq!(label_in("abc.jp6.cu126", None), Some("jp6.cu126"));
        assert_eq!(label_in("cu124.sm80.sm90_0", None), Some("cu124.sm80.sm90"));
        assert_eq!(label_in("h1234_0", None), None);
    }

    #[test]
    fn a_bare_cuda_version_counts_only_against_another_label() {
        assert_eq!(label_in("cu126", None), None);
        assert_eq!(label_in("cu126", Some("cu126.sm90")), None);
        assert_eq!(label_in("cu126", Some("jp6.cu126")), Some("cu126"));
    }
}
