//! The names of files and folders that a run has not finished, by which a later run clears them.

pub(super) const PREFIX: &str = ".l4trelease-partial-";
/// How many random characters `tempfile` puts after a prefix.
const RANDOM_LENGTH: usize = 6;

/// Whether a name is one that we give to what a run has not finished.
pub fn is_partial(name: &str) -> bool {
    let Some(random) = name.strip_prefix(PREFIX) else {
        return false;
    };

    random.len() == RANDOM_LENGTH && random.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_only_starts_like_ours_is_the_users() {
        assert!(is_partial(".l4trelease-partial-aB3xY9"));
        assert!(!is_partial(".l4trelease-partial-notes"));
        assert!(!is_partial(".l4trelease-partial-my.txt"));
    }
}
