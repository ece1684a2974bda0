//! Markers and counters.

use lateframe_core::format::Record;

use crate::{AsName, Number, thread};

/// Records a named instant. For a literal name, [`marker!`](crate::marker!) is faster.
#[inline]
pub fn marker(name: impl AsName) {
    let name = name.as_name();
    thread::record(|namer| Record::Marker { name: name.id(namer) });
}

/// Records a counter's value. For a literal name, [`counter!`](crate::counter!) is faster.
#[inline]
pub fn counter(name: impl AsName, value: impl Into<Number>) {
    let (name, value) = (name.as_name(), value.into().0);
    thread::record(|namer| Record::Counter { name: name.id(namer), value });
}
