//! How a message names an input.

use std::path::Path;

use os_display::Quotable;

pub(crate) const STANDARD_INPUT: &str = "standard input";
pub(crate) const LIVE_RECORDING: &str = "the recording";
pub(crate) const RUN_PROFILE: &str = "ONNX Runtime's profile";

/// A file's name as a shell takes it, with nothing in it that a terminal acts on. The words that
/// stand for an input with no file stay as they are.
pub(crate) fn quoted(name: impl AsRef<Path>) -> String {
    match name.as_ref().to_str() {
        Some(words @ (STANDARD_INPUT | LIVE_RECORDING | RUN_PROFILE)) => words.into(),
        _ => name.as_ref().maybe_quote().to_string(),
    }
}
