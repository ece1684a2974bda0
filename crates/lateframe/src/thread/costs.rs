//! Times the recorder's own code at set-up, so that a report can say what recording cost.

use std::hint::black_box;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use lateframe_core::format::{ClockSource, FrameRef, NameId, Record, RunKey};
use lateframe_pool::{Commit, clock, os};

use super::Token;
use super::cursor::Cursor;
use super::lane::Lane;
use crate::name::CachedId;
use crate::process::Gate;

const EVENTS: u64 = 64;
const ROUNDS: usize = 5;

/// What a language's binding adds to each event, as it has timed that itself.
pub(crate) static BINDING_EVENT_PS: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy)]
pub(crate) struct Costs {
    pub(crate) span_event_ps: u64,
    pub(crate) other_event_ps: u64,
    pub(crate) usage_ps: u64,
}

/// Takes about 30 µs. Caches are warm, so an event after a long pause costs more than this says.
pub(crate) fn measure_costs(source: ClockSource) -> Costs {
    let lane = Lane::new();
    // As for a real event, only the code for this kind of record is compiled in.
    macro_rules! put {
        ($record:expr) => {
            _ = lane.enter(|state| state.writer.cursor.put(&$record, clock::read(source)))
        };
    }
    let frame = FrameRef { run: RunKey(1 << 48), id: 1000 };
    let other_event_ps = least_ps(&lane, source, || {
        (0..EVENTS).for_each(|_| {
            put!(Record::Stage { name: black_box(NameId::NONE), frame: black_box(frame) })
        });
    });
    // An id that was never cached reads as 0 in generation 0.
    let (gate, name) = (Gate(0), CachedId::new());
    let span_event_ps = least_ps(&lane, source, || {
        lane.admit(gate);
        for _ in 0..EVENTS / 2 {
            if source == clock::RAW_SOURCE {
                let token = black_box(&lane).begin::<true, false>(&name, gate, clock::raw);
                let _ =
                    black_box(&lane).end::<false>(token.unwrap_or(Token::INERT), gate, clock::raw);
            } else {
                put!(Record::Begin { name: black_box(NameId::NONE) });
                put!(Record::End { under: black_box(0) });
            }
        }
    });
    let read_usage_twice = |_| {
        let start = clock::now_ns();
        black_box([os::thread_usage(), os::thread_usage()]);
        (clock::now_ns() - start) * 1000
    };
    let usage_ps = (0..ROUNDS).map(read_usage_twice).min().unwrap_or(0);
    Costs { span_event_ps, other_event_ps, usage_ps }
}

/// Runs `write_events` against a scratch chunk, and gives the best time for one event.
fn least_ps(lane: &Lane, source: ClockSource, write_events: impl Fn()) -> u64 {
    let (mut chunk, published) = ([0; 1536], AtomicU64::new(0));
    let round = |_| {
        // SAFETY: the cursor is cleared below, before the chunk goes out of scope.
        let mut cursor =
            unsafe { Cursor::new(chunk.as_mut_ptr(), chunk.len(), &published, Commit::ZERO) };
        let start = clock::now_ns();
        cursor.put(&Record::Unknown { kind: 0 }, clock::read(source));
        lane.enter(|state| state.writer.cursor = cursor);
        write_events();
        let elapsed = clock::now_ns() - start;
        lane.enter(|state| state.writer.forget_pool());
        // After an interruption the short forms no longer fit, and the round writes fewer.
        elapsed * 1000 / (Commit(published.load(Relaxed)).events() + 1)
    };
    (0..ROUNDS).map(round).min().unwrap_or(0)
}
