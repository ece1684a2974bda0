//! For the libraries that record an unmodified program.

use lateframe_core::format::{Block, Record};

use crate::name::CachedId;
use crate::tasks::Moment;
use crate::{AsName, DeviceTrack, Frame, Span, thread};

/// Asks one copy of the recorder for the calling thread's innermost stage. It gives the frame as
/// [`Frame::to_bytes`] does, and returns the tick at which the stage began, or 0 for none.
pub type StageProbe = extern "C" fn(&mut [u8; 16]) -> u64;

pub(crate) extern "C" fn probe_stage(bytes: &mut [u8; 16]) -> u64 {
    let Some((start, frame)) = thread::innermost_stage() else { return 0 };
    *bytes = Frame(frame).to_bytes();
    start.0
}

/// The work with this ticket belongs to whatever this thread is in now.
#[inline]
pub fn launch(ticket: u64) {
    thread::record(|_| Record::Launch { ticket });
}

/// Work that a device has done.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    /// That of its [`launch`], which several may share.
    pub ticket: u64,
    /// On the clock of [`now_ns`](crate::now_ns).
    pub start_ns: u64,
    pub duration_ns: u64,
    pub bytes: u64,
}

impl Work {
    /// On any thread of the process, at any later time.
    pub fn record(self, track: &DeviceTrack, name: impl AsName) {
        let Self { ticket, start_ns, duration_ns, bytes } = self;
        thread::record(|namer| {
            static DECLARED: CachedId = CachedId::new();
            DECLARED.define_once(namer, || Block::Launches { recorder: namer.pool.id() });
            let (track, name) = (track.id(namer), name.as_name().id(namer));
            Record::Launched { ticket, track, name, start_ns, duration_ns, bytes }
        });
    }
}

/// A span that ends now, and may have begun on another thread.
pub fn interval(name: impl AsName, duration_ns: u64) {
    thread::record(|namer| Record::Interval { name: name.as_name().id(namer), duration_ns });
}

/// A garbage collection on this thread has just ended.
pub fn collection(generation: u32, duration_ns: u64) {
    thread::record(|namer| {
        namer.pool.declare_evidence();
        Record::Collection { generation, duration_ns }
    });
}

/// Says how many events `source` has dropped so far, before they reached the recorder.
pub fn missed(source: impl AsName, total: u64) {
    thread::record(|namer| Record::Missed { source: source.as_name().id(namer), total });
}

/// Begins a stage at `start`, or at this thread's last event if that is later. It is not metered.
pub fn stage_since(name: impl AsName, frames: &[Frame], start: Option<Moment>) -> Span {
    match start.filter(|_| crate::is_recording()) {
        Some(start) => Span::new(thread::begin_stage_at(name.as_name(), frames, start.0)),
        None => crate::batch_stage(name, frames),
    }
}

/// Leaves the frame unfinished at its present age, as the end of its process would.
pub fn abandon(frame: Frame) {
    thread::record(|_| Record::Abandoned { frame: frame.0 });
}

/// As [`Frame::finish`], at a past time on the clock of [`now_ns`](crate::now_ns).
pub fn finish_at(frame: Frame, at_ns: u64) {
    thread::record(|_| Record::FinishedAt { frame: frame.0, at_ns });
}

/// The frame was to be shown at this time on the clock of [`now_ns`](crate::now_ns). Its latency
/// counts from then, so work that was done ahead of time is no part of it.
pub fn due_at(frame: Frame, at_ns: u64) {
    thread::record(|_| Record::Due { frame: frame.0, at_ns });
}
