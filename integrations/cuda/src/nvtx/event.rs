//! What an NVTX call says: its message, in any of three forms, and its payload.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::sync::{LazyLock, Mutex};

use lateframe::{Name, Span, Value};
use lateframe_core::numbered::{self, Piece};
use libc::wchar_t;

use crate::lock;

/// Handles last for ever, so there can be only so many.
const MOST_REGISTERED: usize = 16_384;
const UNNAMED: &str = "(unnamed)";

pub(crate) const ASCII: i32 = 1;
pub(crate) const UNICODE: i32 = 2;
pub(crate) const REGISTERED: i32 = 3;

/// A registered string or a domain.
pub(super) struct Registered {
    pub(super) text: &'static str,
    /// Without its numbers.
    name: Name,
    has_numbers: bool,
}

pub(super) type Handle = Option<&'static Registered>;

#[repr(C)]
pub(crate) struct Attributes {
    _version: u16,
    pub(crate) size: u16,
    pub(crate) category: u32,
    _colour: [u32; 2],
    pub(crate) payload_type: i32,
    pub(crate) payload: u64,
    pub(crate) message_type: i32,
    pub(crate) message: *const c_void,
}

pub(super) enum Message<'a> {
    Given(Cow<'a, str>),
    Registered(&'static Registered),
}

pub(super) struct Event<'a> {
    pub(super) message: Message<'a>,
    pub(super) category: u32,
    pub(super) payload: Option<Value<'static>>,
}

/// The name of a range such as `decode batch_num=7`, which would otherwise be a new one each time.
fn without_numbers(text: &str) -> Cow<'_, str> {
    let mut name = String::new();
    let has_numbers = numbered::split(text, |piece| {
        if let Piece::Text(more) = piece {
            name += more;
        }
    });
    if has_numbers { name.into() } else { text.into() }
}

fn add_numbers(text: &str, span: &Span) {
    numbered::split(text, |piece| {
        if let Piece::Number(label, number) = piece {
            let value =
                number.parse::<i64>().map(Value::from).or(number.parse::<f64>().map(Value::from));
            span.argument(label, value.unwrap_or(number.into()));
        }
    });
}

/// Equal texts get one handle. Once half of the handles are gone, a text loses its numbers.
pub(super) fn register(text: &str) -> &'static Registered {
    static ALL: Mutex<BTreeMap<&str, &Registered>> = Mutex::new(BTreeMap::new());
    static OVERFLOW: LazyLock<Registered> = LazyLock::new(|| new("(too many names)"));
    fn new(text: &'static str) -> Registered {
        let name = without_numbers(text);
        Registered { text, name: Name::new(&*name), has_numbers: name != text }
    }
    let mut all = lock(&ALL);
    let text = &*if all.len() < MOST_REGISTERED / 2 { text.into() } else { without_numbers(text) };
    match all.get(text) {
        Some(known) => known,
        None if all.len() >= MOST_REGISTERED => &OVERFLOW,
        None => {
            let made = &*Box::leak(Box::new(new(text.to_owned().leak())));
            all.insert(made.text, made);
            made
        }
    }
}

impl Message<'_> {
    pub(super) fn text(&self) -> &str {
        match self {
            Self::Given(text) => text,
            Self::Registered(registered) => registered.text,
        }
    }

    pub(super) fn name(&self) -> Cow<'_, str> {
        without_numbers(self.text())
    }

    /// Its numbers become arguments.
    pub(super) fn begin(&self) -> Span {
        let (span, has_numbers) = match self {
            Self::Given(text) => {
                let name = without_numbers(text);
                (lateframe::span(&name), matches!(name, Cow::Owned(_)))
            }
            Self::Registered(it) => (lateframe::span(&it.name), it.has_numbers),
        };
        has_numbers.then(|| add_numbers(self.text(), &span));
        span
    }
}

impl<'a> From<Cow<'a, str>> for Event<'a> {
    fn from(text: Cow<'a, str>) -> Self {
        Self { message: Message::Given(text), category: 0, payload: None }
    }
}

/// A pointer that NVTX passes to say what an event is.
pub(super) trait Text {
    /// It must be null, or valid by NVTX's rules for as long as the result is used.
    unsafe fn event<'a>(self) -> Event<'a>;
}

impl Text for *const c_char {
    unsafe fn event<'a>(self) -> Event<'a> {
        // SAFETY: it is null or a C string.
        let text = unsafe { self.as_ref().map(|text| CStr::from_ptr(text)) };
        text.map_or(UNNAMED.into(), CStr::to_string_lossy).into()
    }
}

impl Text for *const wchar_t {
    unsafe fn event<'a>(self) -> Event<'a> {
        if self.is_null() {
            return Cow::from(UNNAMED).into();
        }
        // SAFETY: it is a wide C string, which on Linux is UTF-32.
        let wide = unsafe { std::slice::from_raw_parts(self.cast::<u32>(), libc::wcslen(self)) };
        let decode = |&it| char::from_u32(it).unwrap_or(char::REPLACEMENT_CHARACTER);
        Cow::from(wide.iter().map(decode).collect::<String>()).into()
    }
}

impl Text for *const Attributes {
    unsafe fn event<'a>(self) -> Event<'a> {
        // SAFETY: its size says how much of it there is, and its type what its message is.
        unsafe {
            if self.is_null() || usize::from((*self).size) < size_of::<Attributes>() {
                return Cow::from(UNNAMED).into();
            }
            let Attributes { category, payload_type, payload, message_type, message, .. } = *self;
            let message = match (message_type, message.is_null()) {
                (ASCII, _) => message.cast::<c_char>().event().message,
                (UNICODE, _) => message.cast::<wchar_t>().event().message,
                (REGISTERED, false) => Message::Registered(&*message.cast()),
                _ => Message::Given(UNNAMED.into()),
            };
            Event { message, category, payload: value(payload_type, payload) }
        }
    }
}

/// By `nvtxPayloadType_t`, on a little-endian processor.
fn value(kind: i32, bits: u64) -> Option<Value<'static>> {
    Some(match kind {
        1 => bits.into(),
        2 => (bits as i64).into(),
        3 => f64::from_bits(bits).into(),
        4 => (bits as u32).into(),
        5 => (bits as i32).into(),
        6 => f32::from_bits(bits as u32).into(),
        _ => return None,
    })
}
