//! The last definitions among a stream's events, which events that are yet to come may refer to.

use std::collections::VecDeque;

use lateframe_core::format::{INLINE_WINDOW, MAX_RECORD_LEN, Record};

/// A run in the window has its name before it, and an event may have defined several since it looked.
const KEPT: usize = 2 * INLINE_WINDOW + 8;
/// They go in one part, beside its list of open spans.
const MAX_LEN: usize = 32 << 10;

/// The records of each definition, with no time between them.
#[derive(Default)]
pub(super) struct Recent(VecDeque<Vec<u8>>);

impl Recent {
    pub(super) fn add(&mut self, record: Record) {
        if !matches!(record, Record::Name { offset: 1.., .. }) {
            self.0.drain(..self.0.len().saturating_sub(KEPT - 1));
            self.0.push_back(Vec::new());
        }
        let mut bytes = [0; MAX_RECORD_LEN];
        let len = record.encode(0, &mut bytes).unwrap_or(0);
        self.0.back_mut().into_iter().for_each(|last| last.extend_from_slice(&bytes[..len]));
    }

    pub(super) fn into_bytes(mut self) -> impl Iterator<Item = u8> {
        while self.0.iter().map(Vec::len).sum::<usize>() > MAX_LEN {
            self.0.pop_front();
        }
        self.0.into_iter().flatten()
    }
}
