//! A milestone that is recorded inside a job comes when that job has got so far.

use crate::graph::draft::{Draft, Point};

pub(in crate::graph) fn add_stops(Draft { window, stops, .. }: &mut Draft) {
    for (&frame, all) in &window.milestones {
        for job in window.spans_of(frame) {
            let own = &window[job];
            let later = all[all.partition_point(|it| it.time <= own.start)..].iter();
            let inside =
                later.take_while(|it| it.time < own.end).filter(|it| it.track == own.track);
            // The frames of a batch end together, so a replay cannot stop inside it.
            stops.extend(
                inside.filter(|_| own.batch.is_none()).map(|it| Point { job, time: it.time }),
            );
        }
    }
}
