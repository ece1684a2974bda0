//! The runs of a wrapped session. `_onnxruntime.py` wraps it, and profiles the runs that are sampled.
//!
//! A model empties the caches, so these steps would take 2% of a small one's time in Python.

use std::fs::File;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use lateframe::{Frame, Layer};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::context::current_frame;
use crate::durations::Duration;
use crate::name::Name;
use crate::run::Run;
use crate::thread::{self, Open};

#[pyclass(frozen, module = "lateframe._native")]
pub(crate) struct Inference {
    run: Py<Run>,
    name: Name,
    sampling: Option<Sampling>,
    runs: AtomicU64,
    /// The size of the least input that has been slow since the last such one was sampled, or `NO_INPUT`.
    slow_size: AtomicU64,
}

const NO_INPUT: u64 = u64::MAX;

/// Which runs are left to `sampler`.
#[derive(FromPyObject)]
struct Sampling {
    #[pyo3(attribute("run"))]
    sampler: Py<PyAny>,
    /// One in this many.
    every: Option<u64>,
    /// After a run that takes longer than this, the next whose input is as large.
    over: Option<Duration>,
    /// Gives that from a run's arguments.
    input_size: Py<PyAny>,
}

#[pymethods]
impl Inference {
    #[new]
    fn new(run: Py<Run>, name: Name, sampling: Option<Sampling>) -> Self {
        Self { run, name, sampling, runs: AtomicU64::new(0), slow_size: NO_INPUT.into() }
    }

    /// Calls `method` in a stage of the current frame or batch, or else of a frame of its own.
    fn call<'py>(
        &self,
        method: &Bound<'py, PyAny>,
        arguments: &Bound<'py, PyTuple>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = method.py();
        if !lateframe::is_recording() {
            return method.call1(arguments);
        }
        let current = current_frame(py)?.map(|frame| frame.get().0);
        let batch = if current.is_some() { Vec::new() } else { thread::served_frames(py)? };
        let own = (current.is_none() && batch.is_empty()).then(|| self.run.get().run.begin_frame());
        let single = current.or(own);
        let frames = if single.is_some() { single.as_slice() } else { &batch };

        let stage = Open::begin(py, self.name.get(), Some(frames), None)?;
        let result = match self.sampler_if_due(arguments) {
            Some(sampler) => sampler.bind(py).call1((method, arguments, Sample(frames.into()))),
            None => self.call_and_time(method, arguments),
        };
        stage.into_iter().for_each(|stage| stage.end(py));
        match (own, &result) {
            (Some(own), Ok(_)) => own.finish(),
            (Some(own), Err(error)) => own.discard(error.get_type(py).name()?.to_string_lossy()),
            (None, _) => {}
        }
        result
    }
}

impl Inference {
    /// From the second run on, since the first allocates and tunes.
    fn sampler_if_due(&self, arguments: &Bound<PyTuple>) -> Option<&Py<PyAny>> {
        let sampling = self.sampling.as_ref()?;
        let (number, slow_size) = (self.runs.fetch_add(1, Relaxed), self.slow_size.load(Relaxed));
        let is_as_large =
            slow_size != NO_INPUT && sampling.size(arguments).is_some_and(|it| it >= slow_size);
        is_as_large.then(|| self.slow_size.store(NO_INPUT, Relaxed));
        let is_its_turn = sampling
            .every
            .is_some_and(|every| number.checked_rem(every) == 1u64.checked_rem(every));
        (is_as_large || is_its_turn).then_some(&sampling.sampler)
    }

    fn call_and_time<'py>(
        &self,
        method: &Bound<'py, PyAny>,
        arguments: &Bound<'py, PyTuple>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let watched = self.sampling.as_ref().filter(|_| self.runs.load(Relaxed) > 1);
        let Some((sampling, over)) = watched.and_then(|it| Some((it, it.over.as_ref()?))) else {
            return method.call1(arguments);
        };
        let start = Instant::now();
        let result = method.call1(arguments)?;
        if start.elapsed() > over.0
            && let Some(size) = sampling.size(arguments)
        {
            self.slow_size.fetch_min(size, Relaxed);
        }
        Ok(result)
    }
}

impl Sampling {
    fn size(&self, arguments: &Bound<PyTuple>) -> Option<u64> {
        self.input_size.bind(arguments.py()).call1(arguments).ok()?.extract().ok()
    }
}

/// The frames of a run that is due to be profiled. There is at least one.
#[pyclass(frozen, module = "lateframe._native")]
pub(crate) struct Sample(Vec<Frame>);

/// A place in a run's stage for its layers.
#[pyclass(frozen, module = "lateframe._native")]
pub(crate) struct Layers(lateframe::Layers);

#[pymethods]
impl Sample {
    #[getter]
    fn frame_id(&self) -> u64 {
        self.0[0].id()
    }

    /// Sets the frames apart. The layers' times count from now.
    fn begin(&self, py: Python) -> PyResult<Layers> {
        thread::go_here(py)?;
        self.0.iter().for_each(|frame| frame.mark_sampled());
        Ok(Layers(lateframe::Layers::expect(self.0[0])))
    }
}

#[pymethods]
impl Layers {
    /// Each name starts with the stage's, since models number their nodes alike.
    fn record(&self, py: Python, stage: &str, profile: PathBuf) -> PyResult<()> {
        py.detach(|| {
            let found = lateframe_analysis::profiled_layers(File::open(profile)?);
            for layer in found.map_err(crate::trace::error)? {
                let node = layer.name.strip_suffix("_kernel_time").unwrap_or(&layer.name);
                let layer = Layer {
                    name: &format!("{stage}/{node}"),
                    operator: layer.operator.as_deref(),
                    provider: layer.provider.as_deref(),
                    offset_ns: layer.offset_ns,
                    duration_ns: layer.duration_ns,
                };
                self.0.record(stage, &layer);
            }
            Ok(())
        })
    }
}
