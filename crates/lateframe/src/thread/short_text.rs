//! Text that needs no allocator.

use lateframe_core::format::truncate;

/// Up to 63 bytes, then zeros.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct ShortText([u8; 64]);

impl ShortText {
    pub(super) const EMPTY: Self = Self([0; 64]);

    pub(crate) fn new(text: &str) -> Self {
        let (text, mut bytes) = (truncate(text, 63), [0; 64]);
        bytes[..text.len()].copy_from_slice(text.as_bytes());
        Self(bytes)
    }

    pub(super) fn of_this_thread() -> Self {
        let mut bytes = [0; 64];
        lateframe_pool::os::thread_name(&mut bytes);
        Self(bytes)
    }

    /// The system may have cut a name in the middle of a character.
    pub(crate) fn as_str(&self) -> &str {
        let bytes = self.0.split(|&byte| byte == 0).next().unwrap_or_default();
        bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }
}
