//! lateframe, with its default settings.

use std::hint::black_box;
use std::path::Path;

use anyhow::Result;

use crate::span_loop::{Cost, Load, Recorder, work};

/// The same machine code serves with recording off, in process and under `lateframe record`.
pub struct LiteralName;

impl Recorder for LiteralName {
    #[inline(always)]
    fn span(&self, _thread: u32) {
        let _span = lateframe::span!("work");
        work();
    }
}

/// A plain string, which the recorder has to look up for every span.
pub struct RunTimeName(String);

impl RunTimeName {
    pub fn new() -> Self {
        Self(black_box("work").to_owned())
    }
}

impl Recorder for RunTimeName {
    #[inline(always)]
    fn span(&self, _thread: u32) {
        let _span = lateframe::span(&self.0);
        work();
    }
}

pub fn measure_in_process(load: Load, trace: &Path) -> Result<Cost> {
    let recording = lateframe::Recording::start(trace)?;
    let cost = load.time(&LiteralName);
    recording.finish()?;
    Ok(cost)
}
