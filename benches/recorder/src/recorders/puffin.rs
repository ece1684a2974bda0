//! puffin, with each batch as a frame, and a background thread that compresses and writes frames.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Write};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread;

use anyhow::Result;
use puffin::{FrameData, GlobalProfiler};

use super::Kept;
use crate::span_loop::{Cost, Load, Recorder, SPANS_PER_BATCH, work};

const FILE_MAGIC: [u8; 4] = *b"PUF0";

struct Puffin;

impl Recorder for Puffin {
    #[inline(always)]
    fn span(&self, _thread: u32) {
        puffin::profile_scope!("work");
        work();
    }

    #[inline(always)]
    fn batch(&self, spans: impl FnOnce()) {
        {
            // Closing a thread's outermost scope takes a global lock. This scope spares each span
            // that cost, as an application's main loop would.
            puffin::profile_scope!("batch");
            spans();
        }
        GlobalProfiler::lock().new_frame();
    }
}

pub fn measure(load: Load, trace: &Path) -> Result<(Cost, Kept)> {
    let file = File::create(trace)?;
    // The channel is unbounded, so the recording threads never wait for the writer.
    let (sender, frames) = mpsc::channel();
    let writer = thread::spawn(move || write_frames(file, frames));
    let sink = GlobalProfiler::lock().add_sink(Box::new(move |frame| {
        // Sending fails only once the writer has, and joining it gives the reason.
        let _ = sender.send(frame);
    }));
    puffin::set_scopes_on(true);

    let cost = load.time(&Puffin);

    GlobalProfiler::lock().remove_sink(sink);
    writer.join().expect("puffin's writer panicked")?;
    Ok((cost, read_back(trace)?))
}

fn write_frames(file: File, frames: mpsc::Receiver<Arc<FrameData>>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 18, file);
    out.write_all(&FILE_MAGIC)?;
    for frame in frames {
        frame.write_into(None, &mut out)?;
    }
    Ok(out.flush()?)
}

fn read_back(trace: &Path) -> Result<Kept> {
    let mut file = BufReader::new(File::open(trace)?);
    file.read_exact(&mut [0; FILE_MAGIC.len()])?;
    let mut scopes = 0;
    while let Some(frame) = FrameData::read_next(&mut file)? {
        scopes += frame.meta().num_scopes as u64;
    }
    let batch_scopes = scopes / (SPANS_PER_BATCH + 1);
    Ok(Kept { spans: scopes - batch_scopes, bytes: trace.metadata()?.len() })
}
