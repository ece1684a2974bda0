//! Tracy, with a static source location, no call stacks, and a consumer in another process.
//!
//! With nobody connected Tracy only queues events in ever more memory, which is not recording.

pub mod consumer;
mod stream;

use std::net::{Ipv4Addr, TcpListener};
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use tracy_client::Client;

use super::Kept;
use crate::job::{self, Job};
use crate::span_loop::{Cost, Load, Recorder, work};

/// Tracy loads symbols in the background as it starts, which is no part of a span's cost.
const START_UP: Duration = Duration::from_millis(500);

/// Holding the client saves the check that `tracy_client::span!` makes for a running one.
struct Tracy(Client);

impl Recorder for Tracy {
    #[inline(always)]
    fn span(&self, _thread: u32) {
        let _span = self.0.clone().span(tracy_client::span_location!("work"), 0);
        work();
    }
}

pub fn measure(load: Load) -> Result<(Cost, Kept)> {
    // Tracy's usual port may belong to another program.
    let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
    // SAFETY: the floor's threads have been joined and Tracy's have not started, so no other
    // thread can be reading the environment.
    unsafe { std::env::set_var("TRACY_PORT", port.to_string()) };
    let recorder = Tracy(Client::start());

    let mut consumer = Job::TracyConsumer { port, client_pid: std::process::id() }
        .command()?
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    // A consumer that cannot connect exits, and its reply below gives the reason.
    while !Client::is_connected() && consumer.try_wait()?.is_none() {
        thread::sleep(Duration::from_millis(5));
    }
    thread::sleep(START_UP);

    let cost = load.time(&recorder);

    // This closes the consumer's standard input, which tells it that the spans are over.
    let kept = job::parse_reply(&consumer.wait_with_output()?)?;
    Ok((cost, kept))
}
