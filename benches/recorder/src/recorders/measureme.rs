//! measureme, as rustc uses it: one profiler for all threads, with strings allocated beforehand.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use measureme::file_header::{FILE_EXTENSION, FILE_HEADER_SIZE};
use measureme::{EventId, PageTag, Profiler, RawEvent, StringId};

use super::Kept;
use crate::span_loop::{Cost, Load, Recorder, work};

struct Measureme {
    profiler: Profiler,
    kind: StringId,
    name: EventId,
}

impl Recorder for Measureme {
    #[inline(always)]
    fn span(&self, thread: u32) {
        let _span = self.profiler.start_recording_interval_event(self.kind, self.name, thread);
        work();
    }
}

pub fn measure(load: Load, trace: &Path) -> Result<(Cost, Kept)> {
    let profiler = Profiler::new(trace).map_err(|error| anyhow!(error))?;
    let recorder = Measureme {
        kind: profiler.alloc_string("span"),
        name: EventId::from_label(profiler.alloc_string("work")),
        profiler,
    };
    let cost = load.time(&recorder);
    // The last page is written when the profiler is dropped.
    drop(recorder);
    Ok((cost, read_back(&trace.with_extension(FILE_EXTENSION))?))
}

/// The file and its event stream each open with a header, and a span is one fixed-size event.
fn read_back(trace: &Path) -> Result<Kept> {
    let file = std::fs::read(trace)?;
    let streams = measureme::split_streams(&file[FILE_HEADER_SIZE..]);
    let events = streams.get(&PageTag::Events).context("measureme wrote no event stream")?;
    Ok(Kept {
        spans: ((events.len() - FILE_HEADER_SIZE) / size_of::<RawEvent>()) as u64,
        bytes: file.len() as u64,
    })
}
