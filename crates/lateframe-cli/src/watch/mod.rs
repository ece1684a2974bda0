//! `record --metrics` and `--otlp`: follows the recording, and passes on what it finds.
//!
//! Nothing here can hold the drain up. The monitor's thread takes a bounded copy of the events, and the
//! threads that talk to the network take from that.

mod metrics;
mod otlp;
mod server;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use lateframe_analysis::live::Monitor;
use lateframe_pool::{Reached, Recording};

use self::metrics::Metrics;
use self::otlp::Sender;
use crate::arguments::Record;
use crate::background::spawn;
use crate::output::say;

type Shared<T> = Arc<Mutex<T>>;

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Does nothing where neither flag is given.
#[derive(Default)]
pub(crate) struct Watch {
    served: Option<(TcpListener, Shared<Metrics>)>,
    follower: Option<Shared<Follower>>,
    /// The monitor's thread, which ends once the sender is dropped.
    thread: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

struct Follower {
    monitor: Monitor,
    reached: Reached,
    metrics: Option<Shared<Metrics>>,
    sender: Option<Sender>,
}

impl Follower {
    fn update(&mut self, recording: &Recording, is_last: bool) {
        let mut update = self.monitor.update(&recording.news(&mut self.reached), is_last);
        self.sender.iter().for_each(|sender| sender.offer(&mut update.late));
        let sent = self.sender.as_ref().map(Sender::counts);
        self.metrics.iter().for_each(|metrics| lock(metrics).add(&update, sent));
    }
}

impl Watch {
    /// Takes the port, and checks the receiver's settings.
    pub(crate) fn open(arguments: &Record) -> Result<Self> {
        let listen = |address: SocketAddr| -> Result<_> {
            let listener = TcpListener::bind(address)
                .with_context(|| format!("cannot serve metrics at {address}"))?;
            if address.port() == 0 {
                say(&format!("metrics are at http://{}/metrics", listener.local_addr()?));
            }
            Ok((listener, Arc::new(Mutex::new(Metrics::new()?))))
        };
        let sender = arguments.otlp.as_ref().map(|url| Sender::start(url, &arguments.command[0]));
        let sender = sender.transpose().context("cannot send to the OTLP receiver")?;
        let served = arguments.metrics.map(listen).transpose()?;
        let follower = (served.is_some() || sender.is_some()).then(|| Follower {
            monitor: Monitor::new(if sender.is_some() { otlp::MOST_WAITING } else { 0 }),
            reached: Reached::default(),
            metrics: served.as_ref().map(|it| Arc::clone(&it.1)),
            sender,
        });
        Ok(Self { served, follower: follower.map(|it| Arc::new(Mutex::new(it))), thread: None })
    }

    /// Comes before the drain starts.
    pub(crate) fn start(&mut self, recording: &Arc<Recording>) -> io::Result<()> {
        self.follower.as_ref().map(|_| recording.open_tap()).transpose()?;
        self.start_threads(recording)
    }

    fn start_threads(&mut self, recording: &Arc<Recording>) -> io::Result<()> {
        let Some(follower) = self.follower.clone() else { return Ok(()) };
        if let Some((listener, metrics)) = &self.served {
            let (listener, metrics) = (listener.try_clone()?, Arc::clone(metrics));
            spawn("lateframe-http", move || server::serve(&listener, &metrics))?;
        }
        let (recording, (stop, stopped)) = (Arc::clone(recording), mpsc::channel());
        let thread = spawn("lateframe-live", move || {
            let (mut pause, mut goes_on) = (Monitor::pause_after(Duration::ZERO), true);
            while goes_on {
                goes_on = stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout);
                let start = Instant::now();
                let mut follower = lock(&follower);
                // Nobody scrapes after the end.
                (goes_on || follower.sender.is_some()).then(|| follower.update(&recording, false));
                pause = Monitor::pause_after(start.elapsed());
            }
        })?;
        self.thread = Some((stop, thread));
        Ok(())
    }

    /// Ends the monitor's thread, after one more update for a receiver.
    pub(crate) fn pause(&mut self) {
        if let Some((stop, thread)) = self.thread.take() {
            drop(stop);
            let _ = thread.join();
        }
    }

    /// Calls `fork` while no other thread is using the metrics. It must be paused.
    pub(crate) fn while_still<T>(&self, fork: impl FnOnce() -> T) -> T {
        let _metrics = self.served.as_ref().map(|it| lock(&it.1));
        fork()
    }

    /// A forked child has none of the threads.
    pub(crate) fn go_on_in_child(&mut self, recording: &Arc<Recording>) -> Result<()> {
        if let Some(follower) = &self.follower {
            lock(follower).sender.as_mut().map(Sender::start_again).transpose()?;
        }
        Ok(self.start_threads(recording)?)
    }

    /// Passes on the last frames if the recording is over, and says what could not be sent. It must be paused.
    pub(crate) fn finish(&mut self, recording: &Recording) {
        let Some(follower) = self.follower.take() else { return };
        let mut follower = lock(&follower);
        if follower.sender.is_some() && recording.is_closed() {
            follower.update(recording, true);
        }
        follower.sender.take().into_iter().for_each(Sender::finish);
    }
}
