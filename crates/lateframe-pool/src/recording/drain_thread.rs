//! Runs the drain in the background.

use std::io;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::Recording;
use super::drain::Drain;
use crate::own_thread::{Leash, OwnThread};

/// While chunks keep coming the drain polls, so that no recording thread has to wake it.
const BUSY_SLEEP: Duration = Duration::from_millis(2);
const IDLE_SLEEP: Duration = Duration::from_millis(250);
/// A default pool takes about three times this long to fill, flat out.
const STANDBY_SLEEP: Duration = Duration::from_millis(20);

/// A thread that is the recording's drain, or stands by to become it when the present one leaves.
pub struct DrainThread {
    recording: Arc<Recording>,
    thread: OwnThread,
}

impl DrainThread {
    pub fn spawn(recording: &Arc<Recording>) -> io::Result<Self> {
        let shared = Arc::clone(recording);
        let thread = OwnThread::spawn("lateframe-drain", move |leash| run(&shared, leash))?;
        Ok(Self { recording: Arc::clone(recording), thread })
    }

    pub fn stop(self) {
        self.thread.stop(|| self.recording.wake_drain());
    }
}

fn run(recording: &Recording, mut leash: Leash) {
    while leash.holds() && !recording.is_closed() {
        let Ok(Some(mut drain)) = Drain::take_over(recording) else {
            thread::park_timeout(STANDBY_SLEEP);
            continue;
        };
        while leash.holds() && !recording.is_closed() {
            if drain.pass() {
                thread::park_timeout(BUSY_SLEEP);
            } else {
                let has_ended = || leash.is_stopped() || recording.is_closed();
                recording.control.sleep(IDLE_SLEEP, || has_ended() || drain.has_arrivals());
            }
        }
    }
}
