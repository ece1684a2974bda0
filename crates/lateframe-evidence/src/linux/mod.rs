//! One thread follows the pools and takes samples. Another names their functions and writes them,
//! since a first name can take a second. A third reads the cores' clocks, where the machine shows them.

mod beat;
mod budget;
mod clock_reader;
mod core_clock;
mod event_loop;
mod follow;
mod frames;
mod helpers;
mod holder;
mod look;
mod names;
mod plain_name;
mod process;
mod quota;
mod rival;
mod sample;
mod shrunk_files;
mod stacks;
mod status;
mod thread;
mod usual;
mod waits;
mod wake_up;
mod watch;
mod writer;

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::thread::{Builder, JoinHandle};

use lateframe_pool::Recording;

/// Findings wait to be named in a queue this long.
const QUEUE_LEN: usize = 16_384;

/// Watches until it is dropped, and then writes what it has.
pub struct Watcher {
    is_stopped: Arc<AtomicBool>,
    threads: Vec<JoinHandle<()>>,
}

impl Watcher {
    /// Comes before the recording's drain starts.
    pub fn start(recording: &Arc<Recording>, takes_stacks: bool) -> io::Result<Self> {
        let (sender, receiver) = mpsc::sync_channel(QUEUE_LEN);
        let (mut watcher, outbox) =
            (Self { is_stopped: Arc::default(), threads: Vec::new() }, sample::Outbox::new(sender));
        let (own, is_stopped, dropped) =
            (Arc::clone(recording), Arc::clone(&watcher.is_stopped), outbox.dropped());
        let write = move || writer::run(&own, &receiver, &dropped, &is_stopped);
        let (own, is_stopped) = (Arc::clone(recording), Arc::clone(&watcher.is_stopped));
        recording.new_pools();
        let watch = move || watch::run(&own, takes_stacks, outbox, &is_stopped);
        watcher.threads.push(Builder::new().name("lateframe-watch".into()).spawn(watch)?);
        watcher.threads.push(Builder::new().name("lateframe-names".into()).spawn(write)?);
        Ok(watcher)
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.is_stopped.store(true, SeqCst);
        for thread in self.threads.drain(..) {
            thread.thread().unpark();
            let _ = thread.join();
        }
    }
}
