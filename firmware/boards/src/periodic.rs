//! Interrupts from timers that no clock uses.

use crate::Word;
use crate::board::Source;

/// A timer interrupt that calls the program's handler.
pub struct Periodic {
    source: Source,
    handler: Word<fn()>,
}

impl Periodic {
    pub(crate) const fn new(source: Source) -> Self {
        Self { source, handler: Word::new(|| {}) }
    }

    /// Calls `handler` on this core every `period_ticks`, at the rate of [`TIMER`](crate::TIMER).
    pub fn start(&self, period_ticks: u32, handler: fn()) {
        self.stop();
        self.handler.set(handler);
        self.source.start(period_ticks);
    }

    /// Stops the timer and drops an interrupt that is pending.
    pub fn stop(&self) {
        self.source.stop();
    }

    pub(crate) fn serve(&self) {
        self.source.acknowledge();
        self.handler.get()();
    }
}
