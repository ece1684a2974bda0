//! Sends late frames to an OpenTelemetry receiver, from a bounded queue.

mod client;
mod spans;

use std::ffi::OsStr;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;
use lateframe_analysis::in_process::{number, printable};
use lateframe_analysis::live::{Detail, LateFrame};
use lateframe_pool::isolated::GIVE_UP;
use opentelemetry::Key;
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SpanExporter as _;
use ureq::http::Uri;

use self::client::Client;
use super::{Shared, lock};
use crate::background::spawn;
use crate::output::say;

/// Late frames past this many are counted as dropped.
pub(super) const MOST_WAITING: usize = 1024;
/// A request ends with the frame that brings it to this many spans.
const BATCH_SPANS: usize = 512;
/// How long the command's exit waits for the last frames to go.
const LAST_PATIENCE: Duration = Duration::from_secs(2);

/// Of frames.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub(super) sent: u64,
    pub(super) failed: u64,
    pub(super) dropped: u64,
}

pub(super) struct Sender {
    url: Uri,
    resource: Resource,
    queue: SyncSender<Box<Detail>>,
    thread: JoinHandle<()>,
    /// With how many were offered.
    counts: Shared<(Counts, u64)>,
}

impl Sender {
    /// The service has the name of `program`, unless the environment gives one.
    pub(super) fn start(url: &Uri, program: &OsStr) -> Result<Self> {
        let found = Resource::builder().build().get(&Key::new("service.name"));
        let name = Path::new(program).file_name().unwrap_or(program).to_string_lossy().into_owned();
        let name =
            found.filter(|it| !it.as_str().starts_with("unknown_service")).unwrap_or(name.into());
        Self::with(url.clone(), Resource::builder().with_service_name(name).build())
    }

    fn with(url: Uri, resource: Resource) -> Result<Self> {
        let client = Client::new(&url)?;
        let last_error = Arc::clone(&client.last_error);
        let builder = SpanExporter::builder().with_http().with_protocol(Protocol::HttpBinary);
        let mut exporter =
            builder.with_endpoint(url.to_string()).with_http_client(client).build()?;
        exporter.set_resource(&resource);
        let ((queue, waiting), counts) = (mpsc::sync_channel(MOST_WAITING), Shared::default());
        let own = Arc::clone(&counts);
        let thread =
            spawn("lateframe-otlp", move || send_all(&waiting, &exporter, &own, &last_error))?;
        Ok(Self { url, resource, queue, thread, counts })
    }

    /// For a forked child. The parent's thread and what that was sending are left to the parent.
    pub(super) fn start_again(&mut self) -> Result<()> {
        let new = Self::with(self.url.clone(), self.resource.clone())?;
        std::mem::forget(std::mem::replace(self, new));
        Ok(())
    }

    /// Takes the detail of those that have ended.
    pub(super) fn offer(&self, frames: &mut [LateFrame]) {
        for frame in frames.iter_mut().filter(|it| it.is_final) {
            let mut counts = lock(&self.counts);
            let is_queued = frame.detail.take().is_some_and(|it| self.queue.try_send(it).is_ok());
            (counts.0.dropped, counts.1) = (counts.0.dropped + u64::from(!is_queued), counts.1 + 1);
        }
    }

    pub(super) fn counts(&self) -> Counts {
        lock(&self.counts).0
    }

    pub(super) fn finish(self) {
        let (Self { queue, thread, counts, .. }, start) = (self, Instant::now());
        drop(queue);
        while !thread.is_finished() && start.elapsed() < LAST_PATIENCE && !GIVE_UP.load(Relaxed) {
            thread::sleep(Duration::from_millis(2));
        }
        let (Counts { sent, .. }, offered) = *lock(&counts);
        if sent < offered {
            say(&format!(
                "warning: {} of {} late frames did not reach the OTLP receiver; the trace has them",
                number(offered - sent),
                number(offered)
            ));
        }
    }
}

fn send_all(
    waiting: &Receiver<Box<Detail>>,
    exporter: &SpanExporter,
    counts: &Mutex<(Counts, u64)>,
    last_error: &Mutex<Option<String>>,
) {
    let mut has_complained = false;
    while let Ok(first) = waiting.recv() {
        let (mut batch, mut frames) = (spans::of(&first), 1);
        while batch.len() < BATCH_SPANS
            && let Ok(next) = waiting.try_recv()
        {
            batch.extend(spans::of(&next));
            frames += 1;
        }
        let (result, cause) =
            (futures_executor::block_on(exporter.export(batch)), lock(last_error).take());
        match result {
            Ok(()) => lock(counts).0.sent += frames,
            Err(error) => {
                lock(counts).0.failed += frames;
                if !std::mem::replace(&mut has_complained, true) {
                    say(&printable(&format!(
                        "warning: cannot send to the OTLP receiver: {}",
                        cause.unwrap_or(error.to_string())
                    )));
                }
            }
        }
    }
}
