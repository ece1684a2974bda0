//! For how much of a frame's time each device was working for it.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::frames::covered_ns;
use crate::model::Time;
use crate::window::{Form, FrameNo, Window};

#[derive(Serialize)]
pub(crate) struct DeviceShare<'a> {
    domain: &'a str,
    /// Between the frame's begin and its end. Work that overlaps counts once.
    ns: u64,
    /// That over the frame's latency.
    share: f64,
    /// How long after the frame's end the device's last work for it ended.
    overhang_ns: u64,
}

impl<'a> DeviceShare<'a> {
    /// One for each device that ran work which the frame launched or was given.
    pub(crate) fn all(window: &Window<'a>, frame: FrameNo) -> Vec<Self> {
        let (tables, own) = (window.tables, window.frame(frame));
        let mut work = BTreeMap::<_, Vec<(Time, Time)>>::new();
        for job in &window.jobs[window.spans_of(frame)] {
            let track = &tables[job.track];
            if job.form == Form::Free && track.thread.is_none() {
                work.entry(&tables[track.domain]).or_default().push((job.start, job.end));
            }
        }
        let within = |time: Time| time.max(own.begin).min(own.end);
        let share = |(domain, mut times): (_, Vec<(Time, Time)>)| {
            let overhang_ns = times.iter().map(|it| it.1.ns_since(own.end)).max().unwrap_or(0);
            times.iter_mut().for_each(|it| *it = (within(it.0), within(it.1)));
            let ns = covered_ns(&mut times);
            Self { domain, ns, share: ns as f64 / own.age_ns().max(1) as f64, overhang_ns }
        };
        work.into_iter().map(share).collect()
    }
}
