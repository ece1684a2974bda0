//! `lateframe._native`, the compiled part of the Python package in `python/`.

mod asgi;
mod collections;
mod context;
mod cost;
mod counters;
mod durations;
mod ending;
mod event_loop;
mod frame;
mod generators;
mod gil;
mod hot;
mod inference;
mod instant;
mod kernel;
mod mark;
mod methods;
mod modules;
mod name;
mod recording;
mod request;
mod run;
mod socket;
mod span;
mod tasks;
mod thread;
mod trace;
mod turn;
mod value;

use std::ffi::OsString;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: lateframe_cli::Allocator = lateframe_cli::Allocator;

/// Runs the `lateframe` command, and returns its exit status.
#[pyfunction]
fn command(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| lateframe_cli::main(arguments))
}

#[pymodule(gil_used = true)]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        asgi::{Exchange, begin_exchange},
        command,
        context::{current_frame, forget_current_frame},
        counters::{Counters, Counts, Reading, Sampler},
        ending::{catch_fatal_signals, is_unsupervised, leave, note_exit, prepare_to_exit},
        frame::{Current, Frame, finish_at, has_ended},
        inference::{Inference, Layers, Sample},
        instant::{counter, marker, now_ns},
        kernel::DeviceTrack,
        mark::{Call, Mark},
        recording::{Recording, is_recording, pause, resume, snapshot},
        request::{Request, begin_request, expect_routes, keeps_traceparent, name_route},
        run::Run,
        span::{Span, batch_stage, begin, end, stage, stage_apart},
        thread::set_thread_name,
        trace::Trace,
    };

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))?;
        crate::turn::prepare(module.py())?;
        crate::hot::install(module)?;
        if lateframe::tasks::is_on() {
            crate::cost::measure_once(module);
        }
        Ok(())
    }
}
