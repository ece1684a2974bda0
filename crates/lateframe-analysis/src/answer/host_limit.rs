//! Tells a frame whose host was the limit: it launched work on a device, hardly waited for that, and
//! left the device idle.

use itertools::Itertools;
use serde::Serialize;

use super::account::PartView;
use crate::frames::covered_ns;
use crate::graph::Graph;
use crate::model::TrackId;
use crate::model::device_calls::{is_device_wait, may_be_wait};
use crate::window::FrameNo;

/// The frame waited for its devices for less than this part of its time, and so did most of its work.
const WAIT_PART: u64 = 10;
/// A device that is busier may be the limit itself, with the host running ahead of it.
const LEAST_IDLE: f64 = 0.2;
/// The same where the host sleeps or asks, which may be its way of waiting.
const LEAST_IDLE_IF_POLLED: f64 = 0.6;

#[derive(Serialize)]
pub(crate) struct HostLimit<'a> {
    /// The busiest of those that it launched work on.
    pub(crate) device: &'a str,
    /// Of the frame's time, that in which the device had no work of any frame.
    pub(crate) idle_share: f64,
    pub(crate) waited_ns: u64,
}

impl<'a> HostLimit<'a> {
    pub(super) fn of(graph: &Graph<'a>, frame: FrameNo, parts: &[PartView]) -> Option<Self> {
        let (window, own) = (&graph.window, graph.window.frame(frame));
        let is_wait = |it: &&PartView| {
            it.track.is_some_and(|it| it.device.is_some()) || is_device_wait(it.name)
        };
        let on_devices = parts.iter().filter(is_wait);
        let waited_ns = on_devices.map(|it| it.ns).fold(0, u64::saturating_add);
        (waited_ns < own.age_ns() / WAIT_PART).then_some(())?;

        let device = |track: TrackId| {
            let track = &window.tables[track];
            track.thread.is_none().then_some((track.source, track.domain))
        };
        let launched =
            window.jobs[window.spans_of(frame)].iter().filter(|it| it.launched().is_some());
        // Work that is slow to start shows a device that is busy with what the trace lacks.
        let delays = launched.clone().filter_map(|it| Some(it.start.ns_since(it.launched()?.1)));
        let delays = delays.sorted_unstable().collect_vec();
        delays.get(delays.len() / 2).filter(|&&ns| ns < own.age_ns() / WAIT_PART)?;

        let busy_ns = |wanted| {
            let queues = graph
                .workers
                .iter()
                .zip(&graph.busy)
                .filter(|it| device(it.0.track) == Some(wanted));
            let during = queues.flat_map(|(_, all)| {
                let later = &all[all.partition_point(|it| it.end <= own.begin)..];
                later.iter().take_while(|it| it.start < own.end).map(|it| &window[it.job])
            });
            let mut times =
                during.map(|it| (it.start.max(own.begin), it.end.min(own.end))).collect_vec();
            times.retain(|(start, end)| start < end);
            (covered_ns(&mut times), wanted.1)
        };
        let (busy_ns, domain) =
            launched.filter_map(|it| device(it.track)).unique().map(busy_ns).max()?;
        let may_poll = parts
            .iter()
            .any(|it| it.kind.is_work() && !is_device_wait(it.name) && may_be_wait(it.name));
        let idle_share = 1.0 - busy_ns as f64 / own.age_ns() as f64;
        (idle_share >= if may_poll { LEAST_IDLE_IF_POLLED } else { LEAST_IDLE }).then(|| Self {
            device: &window.tables[domain],
            idle_share,
            waited_ns,
        })
    }
}
