//! For the binding of a language whose tasks take turns on a thread, and whose objects any thread
//! may free.

use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::Relaxed;

use lateframe_core::format::Ticks;

use crate::Span;
use crate::process::{Gate, Hold};
pub use crate::thread::Tasks;
use crate::thread::{self, Token};

/// Whether a recording is on, paused or not.
#[inline]
pub fn is_on() -> bool {
    !Gate::load().is_off()
}

/// Says what the binding's own calls add to each event, for the cost that a report states. It holds
/// for the recording that is on, and for all later ones.
pub fn set_event_cost(picoseconds: u64) {
    thread::BINDING_EVENT_PS.store(picoseconds, Relaxed);
    let is_recording_here = is_on() && !Gate::load().is_forked();
    Hold::current().filter(|_| is_recording_here).inspect(|member| member.define_recorder());
}

/// A time on the recording's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(pub(crate) Ticks);

impl Moment {
    /// `None` with no recording.
    pub fn now() -> Option<Self> {
        thread::now().map(Self)
    }

    /// The time that lies `share` of the way to `later`.
    #[must_use]
    pub fn towards(self, later: Self, share: f64) -> Self {
        let way = later.0.0.saturating_sub(self.0.0) as f64 * share;
        Self(Ticks(self.0.0.saturating_add(way as u64)))
    }
}

/// An open span without its guard. It may be kept anywhere, and used only on its own thread and track.
#[derive(Debug)]
pub struct Detached(Token);

impl Detached {
    /// The span stays open.
    #[inline(always)]
    pub fn new(mut span: Span) -> Self {
        Self(span.take_token())
    }

    /// Gives it a guard again.
    #[inline(always)]
    pub fn attach(self) -> Span {
        Span::new(self.0)
    }

    /// A guard that does not end it.
    pub fn borrow(&self) -> ManuallyDrop<Span> {
        ManuallyDrop::new(Span::new(self.0))
    }

    /// Just before its end, says that no other task could run while it was open.
    pub fn note_held(&self) {
        thread::note_held(self.0);
    }

    /// Gives up the thread's CPU time and counters for it, since others had a share in those.
    pub fn unmeter(&self) {
        thread::unmeter(self.0);
    }

    /// Ends it at `then`, or at the thread's last event if that is later.
    pub fn end_at(self, then: Moment) {
        self.unmeter();
        thread::end_counted(self.0, Some(then.0), &|_, _| {});
    }
}
