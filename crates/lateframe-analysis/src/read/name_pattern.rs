//! The spans that a name for frames stands for.

use wildmatch::WildMatch;

/// A name, that name with `#N` after it, or a pattern in which `*` is any text and `?` any character.
pub(super) struct NamePattern {
    text: String,
    wildcards: WildMatch,
}

impl NamePattern {
    pub(super) fn new(text: &str) -> Self {
        Self { text: text.into(), wildcards: WildMatch::new(text) }
    }

    /// Without its wildcards, since a C++ function may have `*` in its name.
    pub(super) fn matches_exactly(&self, name: &str) -> bool {
        let is_number = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
        let is_rest = |rest: &str| rest.is_empty() || rest.strip_prefix('#').is_some_and(is_number);
        name.strip_prefix(&self.text).is_some_and(is_rest)
    }

    pub(super) fn matches(&self, name: &str) -> bool {
        self.matches_exactly(name) || self.wildcards.matches(name)
    }

    /// What to call the spans that it matches: its first stretch of text, as `step` is for `step[*]`.
    pub(super) fn stem(&self) -> &str {
        let parts = self.text.split(['*', '?']);
        let mut words = parts.map(|it| it.trim_matches(|it: char| !it.is_alphanumeric()));
        words.find(|it| !it.is_empty()).unwrap_or(&self.text)
    }
}
