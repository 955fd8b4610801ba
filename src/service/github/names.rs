//! The names of tags and assets.

use crate::model::variant::Variant;

const LONGEST_ASSET_NAME: usize = 230;

/// Whether GitHub keeps an asset's name as it is.
pub fn keeps_name(name: &str) -> bool {
    let pattern = regex!(r"^[A-Za-z0-9_+@-]+(\.[A-Za-z0-9_+@-]+)*$");
    pattern.is_match(name) && name.len() <= LONGEST_ASSET_NAME
}

/// The tag of a label's own release.
pub fn labelled_tag(label: Option<&Variant>, tag: &str) -> String {
    match label {
        Some(label) => format!("{label}-{tag}"),
        None => tag.into(),
    }
}

/// The tag of the rolling release that holds one subdir of a conda channel.
pub fn channel_tag(label: Option<&Variant>, subdir: &str) -> String {
    labelled_tag(label, &format!("conda/{subdir}"))
}

pub fn is_channel_tag(tag: &str) -> bool {
    tag.starts_with("conda/") || tag.contains("-conda/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_local_version_is_kept_and_an_epoch_is_not() {
        assert!(keeps_name("foo-1.0+cu126-py3-none-any.whl"));
        assert!(!keeps_name("foo-1!2.0-py3-none-any.whl"));
        assert!(!keeps_name("foo..whl"));
    }

    #[test]
    fn a_channel_has_a_tag_for_each_label_and_subdir() {
        assert_eq!(channel_tag(None, "noarch"), "conda/noarch");
        assert_eq!(
            channel_tag(Some(&Variant::new("jp6")), "noarch"),
            "jp6-conda/noarch"
        );

        assert!(is_channel_tag("jp6-conda/noarch"));
        assert!(!is_channel_tag("anaconda/v1"));
    }
}
