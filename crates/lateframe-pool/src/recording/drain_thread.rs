//! Runs the drain in the background.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::Recording;
use super::drain::Drain;
use crate::os::SignalsBlocked;

/// While chunks keep coming the drain polls, so that no recording thread has to wake it.
const BUSY_SLEEP: Duration = Duration::from_millis(2);
const IDLE_SLEEP: Duration = Duration::from_millis(250);
/// A default pool takes about three times this long to fill, flat out.
const STANDBY_SLEEP: Duration = Duration::from_millis(20);

/// A thread that is the recording's drain, or stands by to become it when the present one leaves.
pub struct DrainThread {
    recording: Arc<Recording>,
    stop: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

impl DrainThread {
    pub fn spawn(recording: &Arc<Recording>) -> io::Result<Self> {
        let stop = Arc::new(AtomicBool::new(false));
        let shared = (Arc::clone(recording), Arc::clone(&stop));
        // The application's signals must not be delivered to a thread that it does not know of.
        let _blocked = SignalsBlocked::new();
        let thread = thread::Builder::new()
            .name("lateframe-drain".into())
            .spawn(move || run(&shared.0, &shared.1))?;
        Ok(Self { recording: Arc::clone(recording), stop, thread })
    }

    pub fn stop(self) {
        self.stop.store(true, SeqCst);
        self.recording.wake_drain();
        self.thread.thread().unpark();
        let _ = self.thread.join();
    }
}

fn run(recording: &Recording, stop: &AtomicBool) {
    let ended = || stop.load(SeqCst) || recording.is_closed();
    while !ended() {
        let Ok(Some(mut drain)) = Drain::take_over(recording) else {
            thread::park_timeout(STANDBY_SLEEP);
            continue;
        };
        while !ended() {
            if drain.pass() {
                thread::park_timeout(BUSY_SLEEP);
            } else {
                recording.control.sleep(IDLE_SLEEP, || ended() || drain.has_arrivals());
            }
        }
    }
}
