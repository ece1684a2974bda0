//! The browser tests cannot sift or be a board, so they open copies of traces that tests here make.

/// Writes the copy again where `PAGE_TRACES` is set.
pub(crate) fn offer(name: &str, bytes: &[u8]) {
    if std::env::var_os("PAGE_TRACES").is_some() {
        std::fs::write(format!("../../tests/browser/traces/{name}"), bytes).unwrap();
    }
}
