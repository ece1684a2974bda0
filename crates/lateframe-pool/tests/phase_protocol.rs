//! The source of a recording's phases, under every order of memory accesses that loom can find.

#[path = "../src/recording/phase.rs"]
#[allow(dead_code)]
mod phase;

use loom::sync::Arc;
use loom::sync::atomic::{self, AtomicU32, Ordering::SeqCst};
use loom::thread;
use phase::Phase;

#[derive(Default)]
struct Recording {
    phase: Phase,
    /// The system keeps this count.
    present: AtomicU32,
}

impl Recording {
    fn join(&self) -> bool {
        self.present.fetch_add(1, SeqCst);
        self.phase.keep_open()
    }

    /// True for the one who is to close the trace.
    fn leave(&self) -> bool {
        self.present.fetch_sub(1, SeqCst);
        self.phase.close_unless(|| self.present.load(SeqCst) > 0)
    }
}

#[test]
fn a_recording_is_never_closed_under_one_who_has_joined() {
    loom::model(|| {
        let recording = Arc::new(Recording::default());
        recording.join();
        let joiner = thread::spawn({
            let recording = Arc::clone(&recording);
            move || recording.join()
        });
        let has_closed = recording.leave();
        assert_ne!(has_closed, joiner.join().unwrap());
        assert_eq!(has_closed, recording.phase.is_closed());
    });
}

#[test]
fn of_two_who_leave_at_once_exactly_one_closes() {
    loom::model(|| {
        let recording = Arc::new(Recording::default());
        assert!(recording.join() && recording.join());
        let other = thread::spawn({
            let recording = Arc::clone(&recording);
            move || recording.leave()
        });
        assert_ne!(recording.leave(), other.join().unwrap());
    });
}
