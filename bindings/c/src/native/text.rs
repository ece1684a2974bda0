//! A C program's text as UTF-8, without allocating.

use std::ffi::{CStr, c_char};
use std::ops::Deref;

use arrayvec::ArrayString;

/// Text that is not UTF-8 is cut to this many bytes, since it is mended on the stack.
const MAX_MENDED_LEN: usize = 224;

#[allow(clippy::large_enum_variant, reason = "a box would allocate")]
pub(crate) enum Text<'a> {
    Valid(&'a str),
    Mended(ArrayString<MAX_MENDED_LEN>),
}

impl Text<'_> {
    /// # Safety
    /// `text` is null or ends in a zero, and outlives the result.
    #[inline]
    pub(super) unsafe fn new(text: *const c_char) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::if_given(text) }.unwrap_or(Self::Valid("(null)"))
    }

    /// # Safety
    /// As for [`Text::new`].
    #[inline]
    pub(crate) unsafe fn if_given(text: *const c_char) -> Option<Self> {
        // SAFETY: the caller's promise.
        let bytes = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })?.to_bytes();
        Some(str::from_utf8(bytes).map_or_else(|_| Self::Mended(mend(bytes)), Self::Valid))
    }
}

/// Writes stray bytes as `\xe9`, which keeps different names apart.
#[cold]
fn mend(bytes: &[u8]) -> ArrayString<MAX_MENDED_LEN> {
    let mut mended = ArrayString::new();
    let _ = (bytes.utf8_chunks())
        .flat_map(|it| it.valid().chars().chain(it.invalid().escape_ascii().map(char::from)))
        .try_for_each(|character| mended.try_push(character));
    mended
}

impl Deref for Text<'_> {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        match self {
            Self::Valid(text) => text,
            Self::Mended(text) => text,
        }
    }
}
