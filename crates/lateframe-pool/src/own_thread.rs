//! A thread of ours in the application's process.

use std::os::unix::thread::JoinHandleExt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fs, io};

use lateframe_counters::OWN_THREAD_PREFIX as PREFIX;

use crate::os::forks::NoFork;
use crate::os::{self, SignalsBlocked};

#[derive(Debug)]
pub(crate) struct OwnThread {
    stop: Arc<AtomicBool>,
    handle: JoinHandle<()>,
}

/// Tells the thread when to return.
pub(crate) struct StopFlag {
    stop: Arc<AtomicBool>,
    next_look: Instant,
}

impl OwnThread {
    /// `name` starts with the prefix by which our threads are known.
    pub(crate) fn spawn(
        name: &str,
        run: impl FnOnce(StopFlag) + Send + 'static,
    ) -> io::Result<Self> {
        let stop = Arc::new(AtomicBool::new(false));
        let flag =
            StopFlag { stop: Arc::clone(&stop), next_look: Instant::now() + StopFlag::PERIOD };
        // The application's signals must not be delivered to a thread that it does not know of.
        let _blocked = SignalsBlocked::new();
        // This does not wait for the start, which inside `dlopen` comes only after we return.
        let starting = NoFork::new();
        let handle = thread::Builder::new().name(name.into()).spawn(move || {
            drop(starting);
            run(flag)
        })?;
        os::name_thread(handle.as_pthread_t() as libc::pthread_t, name);
        Ok(Self { stop, handle })
    }

    /// `wake` ends any sleep of the thread's other than `park`.
    #[allow(clippy::unnecessary_cast)] // The types differ between targets.
    pub(crate) fn stop(self, wake: impl FnOnce()) {
        self.stop.store(true, SeqCst);
        wake();
        self.handle.thread().unpark();
        // SAFETY: it has no arguments. The process's last thread runs the exit handlers.
        if self.handle.as_pthread_t() as usize != unsafe { libc::pthread_self() } as usize {
            let _ = self.handle.join();
        }
    }
}

impl StopFlag {
    /// The thread should ask at least this often.
    pub(crate) const PERIOD: Duration = Duration::from_secs(1);

    pub(crate) fn is_stopped(&self) -> bool {
        self.stop.load(SeqCst)
    }

    /// After `pthread_exit` in `main`, a process ends with its last thread, which must not be ours.
    pub(crate) fn holds(&mut self) -> bool {
        let now = Instant::now();
        if now >= self.next_look {
            self.next_look = now + Self::PERIOD;
            self.stop.fetch_or(only_ours_remain(), SeqCst);
        }
        !self.is_stopped()
    }
}

fn only_ours_remain() -> bool {
    let is_dead = |stat: &str| stat.rsplit_once(") ").is_some_and(|it| it.1.starts_with('Z'));
    let is_done = |task: fs::DirEntry| {
        let stat = fs::read_to_string(task.path().join("stat"));
        stat.is_ok_and(|stat| is_dead(&stat) || stat.contains(&format!(" ({PREFIX}")))
    };
    fs::read_to_string("/proc/self/stat").is_ok_and(|main| is_dead(&main))
        && fs::read_dir("/proc/self/task").is_ok_and(|tasks| tasks.flatten().all(is_done))
}
