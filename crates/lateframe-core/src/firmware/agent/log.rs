//! What the agent writes to the firmware recorder.

use super::Refusal;
use super::list::List;
use crate::firmware::Name;
use crate::firmware::state::{self, Locked};
use crate::format::Numeric;
use crate::format::board::MAX_NAME_LEN;
use crate::format::notes::SWITCH;

/// The recorder at one instant. All that one call records has the same time, so a section's length
/// does not take in the writing of its readings.
pub(super) struct Log(Locked);

impl Log {
    pub(super) fn now() -> Result<Self, Refusal> {
        let mut locked = state::lock().ok_or(Refusal::NotOpen)?;
        locked.recorder.advance();
        Ok(Self(locked))
    }

    pub(super) fn ticks(&self) -> u64 {
        self.0.recorder.now
    }

    pub(super) fn hertz(&self) -> u32 {
        self.0.recorder.header.hertz
    }

    /// The ticks between two wraps of the clock, less one.
    pub(super) fn wrap(&self) -> u32 {
        self.0.recorder.mask
    }

    pub(super) fn has_unsent(&self) -> bool {
        self.0.recorder.sent != self.0.recorder.header.sequence
    }

    pub(super) fn name(&mut self, text: &[u8]) -> u32 {
        self.0.recorder.name(&Name::from_bytes(text), None)
    }

    pub(super) fn write(&mut self, event: Numeric) {
        let recorder = &mut self.0.recorder;
        match recorder.has_room(Numeric::MAX_LEN) {
            true => recorder.append(event, recorder.now),
            false => recorder.record(event),
        }
    }

    /// The name of the track that events go to.
    pub(super) fn task(&self) -> u32 {
        self.0.recorder.task()
    }

    pub(super) fn switch(&mut self, task: u32) {
        if task != self.task() {
            self.write(Numeric::note(SWITCH + task));
            self.0.recorder.follow(SWITCH + task);
        }
    }
}

/// A name that is put together from parts. What does not fit is cut.
pub(super) struct Text(List<u8, MAX_NAME_LEN>);

impl Text {
    pub(super) fn new(start: &[u8]) -> Self {
        let mut text = Self(List::new());
        text.add(start);
        text
    }

    pub(super) fn add(&mut self, bytes: &[u8]) -> &mut Self {
        bytes.iter().for_each(|&byte| _ = self.0.push(byte));
        self
    }

    pub(super) fn number<const BASE: u32>(&mut self, number: u32) -> &mut Self {
        if number >= BASE {
            self.number::<BASE>(number / BASE);
        }
        let digit = (number % BASE) as u8;
        self.add(&[digit + if digit < 10 { b'0' } else { b'a' - 10 }])
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.0
    }
}

/// `value` times `by`, over `over`, without the 128-bit division that 32-bit C toolchains lack.
pub(super) fn scale(mut value: u64, by: u32, mut over: u64) -> Option<u64> {
    while over > u32::MAX.into() {
        (value, over) = (value >> 1, over >> 1);
    }
    let part = value.checked_rem(over)? * u64::from(by) / over;
    Some((value / over).saturating_mul(by.into()).saturating_add(part))
}
