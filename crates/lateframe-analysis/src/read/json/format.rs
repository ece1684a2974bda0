//! Tells the formats that are written in JSON apart, by the keys of their first object.

use jiter::Jiter;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::read) enum Format {
    /// An array of events, or an object with `traceEvents`.
    Chrome,
    /// Chrome's events with no array around them.
    ChromeLines,
    Otlp,
    Triton,
    TrtexecTimes,
    TrtexecProfile,
}

impl Format {
    /// `start` is UTF-8, and may end anywhere.
    pub(in crate::read) fn of(start: &[u8]) -> Option<Self> {
        let start = start.trim_ascii_start();
        let (is_array, object) = start.strip_prefix(b"[").map_or((false, start), |it| (true, it));
        let keys = keys(object);
        let has = |key: &str| keys.iter().any(|it| it == key.as_bytes());
        let has_any = |keys: &[&str]| keys.iter().any(|key| has(key));
        let holds = |text: &str| memchr::memmem::find(start, text.as_bytes()).is_some();
        Some(match is_array {
            false if has("traceEvents") => Self::Chrome,
            false if has("ph") => Self::ChromeLines,
            true if has("ph") => Self::Chrome,
            _ if has_any(&["resourceSpans", "resource_spans", "batches"]) => Self::Otlp,
            _ if has_any(&["resourceMetrics", "resourceLogs"]) => Self::Otlp,
            // As Tempo's and Jaeger's servers wrap it.
            _ if has_any(&["trace", "result"]) && holds("\"resourceSpans\"") => Self::Otlp,
            _ if has("id") && has_any(&["model_name", "timestamps", "activity"]) => Self::Triton,
            _ if has_any(&["startComputeMs", "computeMs"]) => Self::TrtexecTimes,
            _ if has_any(&["timeMs", "averageMs"]) => Self::TrtexecProfile,
            true if keys == [b"count"] => Self::TrtexecProfile,
            _ => return None,
        })
    }
}

/// Those of the object at the start of `text`, as far as it can be read.
fn keys(text: &[u8]) -> Vec<Vec<u8>> {
    let (mut parser, mut keys) = (Jiter::new(text).with_allow_inf_nan(), Vec::new());
    let mut next = parser.next_object_bytes().map(|key| key.map(<[u8]>::to_vec));
    while let Ok(Some(key)) = next {
        keys.push(key);
        let skipped = super::Raw::next(&mut parser);
        next = skipped.and_then(|_| parser.next_key_bytes()).map(|key| key.map(<[u8]>::to_vec));
    }
    keys
}
