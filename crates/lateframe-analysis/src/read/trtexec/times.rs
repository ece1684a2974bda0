//! `--exportTimes`: a record for each inference, which becomes a frame.
//!
//! trtexec's latency is the sum of the two copies and the computation, without the gaps in which
//! an input waits in its double buffer. So the three are laid end to end, around the computation's
//! start. Its instants have only six digits, so lengths come from its durations.

use std::path::Path;

use super::nanoseconds;
use crate::Error;
use crate::model::units::tally_warnings;
use crate::model::{FrameId, FrameStep, NameId, Process, RunId, Time};
use crate::read::import::{Importer, Kind, OverLimit, Slice, Source};
use crate::read::json::{Fault, Flaw, Raw, Window};

const KEYS: [&str; 7] =
    ["startComputeMs", "h2dMs", "computeMs", "d2hMs", "latencyMs", "startEnqMs", "endEnqMs"];
/// As trtexec's own summary has them.
const STAGES: [&str; 3] = ["H2D", "compute", "D2H"];

fn place(key: &[u8]) -> Option<usize> {
    // TensorRT 7 has other names for the copies.
    let key = match key {
        b"inMs" => b"h2dMs",
        b"outMs" => b"d2hMs",
        other => other,
    };
    KEYS.iter().position(|it| it.as_bytes() == key)
}

struct Builder<'a> {
    import: Importer<'a>,
    run: RunId,
    /// The row and the name of each stage, and then of the host's call.
    rows: [(usize, NameId); 4],
    frames: u64,
    incomplete: u64,
}

pub(in crate::read) fn read(
    path: &Path,
    mut window: Window,
    import: Importer,
) -> Result<Source, Error> {
    let mut builder = Builder::new(import).map_err(|it| Error::content(path, it.words()))?;
    let ended = window.for_each_record(|window| window.record(place, |it| builder.add(it)));
    let Builder { mut import, frames, incomplete, .. } = builder;
    let mut health = Fault::health(ended, frames).map_err(|it| it.into_error(path))?;
    let lacking = "left out, having no startComputeMs or no computeMs that can be";
    health.warnings.extend(tally_warnings([(incomplete, "record", lacking)]));
    health.notes.push(
        "trtexec's latency is the sum of its three stages, and some releases list their warm-up too",
    );
    (0..import.store.slices.len()).for_each(|row| import.store.sort_row(row));
    import.finish(path, "as trtexec's inferences", health)
}

impl<'a> Builder<'a> {
    fn new(mut import: Importer<'a>) -> Result<Self, OverLimit> {
        let process = import.tables.add_process(Process { pid: 0, name: "trtexec".into() });
        let mut row = |name: &str, domain, thread| {
            let domain = import.tables.domain(domain);
            Ok((import.add_track(name.into(), domain, thread)?, import.name(name)?))
        };
        let [input, compute, output] = STAGES.map(|name| row(name, "gpu", None));
        let rows = [input?, compute?, output?, row("enqueue", "cpu", Some((process, 0)))?];
        Ok(Self { run: import.run("inference".into(), 1)?, import, rows, frames: 0, incomplete: 0 })
    }

    fn add(&mut self, record: [Raw; 7]) -> Result<(), Flaw> {
        let mut values = [None; 7];
        for ((value, raw), key) in values.iter_mut().zip(record).zip(KEYS) {
            *value = nanoseconds(raw, key)?;
        }
        let [start, input, compute, output, latency, enqueue, enqueued] = values;
        let Some((start, compute)) = start.zip(compute).filter(|it| it.1 >= 0) else {
            self.incomplete += 1;
            return Ok(());
        };
        let [input, output] = [input, output].map(|ns| ns.unwrap_or(0).max(0));
        let edges = [start - input, start, start + compute, start + compute + output].map(Time);
        let end = latency.filter(|&ns| ns >= 0).map_or(edges[3], |ns| Time(edges[0].0 + ns));
        let id = FrameId { run: self.run, id: self.frames };
        let frame =
            self.import.frames.add_whole(id, (edges[0], end), Some(FrameStep::Finish), 0..0);
        self.frames += 1;
        // With --noDataTransfers the copies take no time.
        for (&(row, name), times) in
            self.rows.iter().zip(edges.windows(2)).filter(|it| it.1[0] < it.1[1])
        {
            self.import
                .push(row, Slice { frame, ..Slice::new(Kind::Free, name, times[0], times[1]) });
        }
        // The host's clock has another origin, so its call is in no frame.
        if let Some((start, end)) = enqueue.zip(enqueued).filter(|(start, end)| start <= end) {
            let (row, name) = self.rows[3];
            self.import.push(row, Slice::new(Kind::Free, name, Time(start), Time(end)));
        }
        Ok(())
    }
}
