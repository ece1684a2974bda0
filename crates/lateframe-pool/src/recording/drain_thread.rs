//! Runs the drain in the background.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::Recording;
use super::drain::Drain;
use crate::os;
use crate::own_thread::{OwnThread, StopFlag};

/// While chunks keep coming the drain polls, so that no recording thread has to wake it.
const BUSY_SLEEP: Duration = Duration::from_millis(2);
const IDLE_SLEEP: Duration = Duration::from_millis(50);
/// A default pool takes about twice this long to fill, flat out.
const STANDBY_SLEEP: Duration = Duration::from_millis(20);
/// A signal often goes to a whole group, so the drain gives the others this long to die first.
const GROUP_PATIENCE: Duration = Duration::from_millis(100);
/// The thread that took the signal may hold a lock that closing needs, such as the allocator's.
const DYING_PATIENCE: Duration = Duration::from_secs(2);

const RUNNING: u32 = 0;
const DYING: u32 = 1;
const HAS_LEFT: u32 = 2;

/// A thread that is the recording's drain, or stands by to become it when the present one leaves.
pub struct DrainThread {
    shared: Arc<Shared>,
    thread: OwnThread,
}

struct Shared {
    recording: Arc<Recording>,
    drain: Mutex<Option<Drain>>,
    state: AtomicU32,
}

impl DrainThread {
    pub fn spawn(recording: &Arc<Recording>) -> io::Result<Self> {
        let drain = Mutex::new(Drain::take_over(recording).unwrap_or(None));
        let shared =
            Arc::new(Shared { recording: Arc::clone(recording), drain, state: RUNNING.into() });
        let own = Arc::clone(&shared);
        let thread = OwnThread::spawn("lateframe-drain", move |flag| own.run(flag))?;
        Ok(Self { shared, thread })
    }

    /// Returns the right to drain, if the thread had that.
    pub fn stop(self) -> Option<Drain> {
        self.thread.stop(|| self.shared.wake());
        self.shared.drain.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    /// Has the thread leave the recording, and waits for that. A signal handler may call this.
    pub fn leave_before_dying(&self) {
        let (state, start) = (&self.shared.state, Instant::now());
        let _ = state.compare_exchange(RUNNING, DYING, SeqCst, SeqCst);
        self.shared.wake();
        while state.load(SeqCst) == DYING && start.elapsed() < DYING_PATIENCE {
            os::wait(state, DYING, DYING_PATIENCE / 8);
        }
    }
}

impl Shared {
    fn wake(&self) {
        self.recording.wake_drain();
        os::wake(&self.state);
    }

    fn run(&self, mut flag: StopFlag) {
        let (recording, is_dying) = (&self.recording, || self.state.load(SeqCst) == DYING);
        let mut drain = self.drain.lock().unwrap_or_else(PoisonError::into_inner);
        while flag.holds() && !recording.is_closed() && !is_dying() {
            match drain.as_mut().map(|drain| (drain.pass(), drain)) {
                Some((true, _)) => thread::park_timeout(BUSY_SLEEP),
                Some((false, drain)) => recording.control.sleep(IDLE_SLEEP, || {
                    flag.is_stopped() || recording.is_closed() || is_dying() || drain.has_arrivals()
                }),
                None => {
                    os::wait(&self.state, RUNNING, STANDBY_SLEEP);
                    *drain = Drain::take_over(recording).unwrap_or(None);
                }
            }
        }
        if recording.is_closed() {
            // The one who closed it is waiting for the right.
            *drain = None;
        } else if is_dying() {
            let copies = recording.pools().filter(|pool| pool.is_of_this_program()).count();
            let copies = copies.saturating_sub(1) as u64;
            drain.is_some().then(|| recording.await_others_but(copies, GROUP_PATIENCE));
            let _ = recording.leave_with(drain.take(), false, copies);
        }
        self.state.store(HAS_LEFT, SeqCst);
        os::wake(&self.state);
    }
}
