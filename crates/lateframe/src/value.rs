//! The values of attributes, arguments and counters.

use lateframe_core::format;

/// A frame's attribute or a span's argument: an integer, a float, a `bool`, or text.
///
/// An attribute's text is kept whole. Of an argument's, 224 bytes are kept.
#[derive(Clone, Copy, Debug)]
pub struct Value<'a>(pub(crate) format::Value<'a>);

/// A counter's value: an integer or a float.
#[derive(Clone, Copy, Debug)]
pub struct Number(pub(crate) format::Value<'static>);

macro_rules! numbers {
    ($($variant:ident as $wide:ty: $($type:ty)*;)*) => {$($(
        impl From<$type> for Number {
            #[inline]
            fn from(value: $type) -> Self {
                Self(format::Value::$variant(value as $wide))
            }
        }

        impl From<$type> for Value<'_> {
            #[inline]
            fn from(value: $type) -> Self {
                Self(Number::from(value).0)
            }
        }
    )*)*};
}

numbers! {
    Signed as i64: i8 i16 i32 i64 isize;
    Unsigned as u64: u8 u16 u32 u64 usize;
    Float as f64: f32 f64;
}

impl From<bool> for Value<'_> {
    #[inline]
    fn from(value: bool) -> Self {
        Self(format::Value::Bool(value))
    }
}

impl<'a> From<&'a str> for Value<'a> {
    #[inline]
    fn from(text: &'a str) -> Self {
        Self(format::Value::Text(text))
    }
}

impl<'a> From<&'a String> for Value<'a> {
    #[inline]
    fn from(text: &'a String) -> Self {
        text.as_str().into()
    }
}
