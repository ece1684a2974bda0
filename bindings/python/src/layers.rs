//! Puts the layers of a run that ONNX Runtime profiled inside that run's stage.

use std::fs::File;
use std::path::PathBuf;

use lateframe::Layer;
use pyo3::prelude::*;

use crate::frame::Frame;
use crate::thread;

/// The frames of the stages that are open in this thread or task.
#[pyfunction]
pub(crate) fn served_frames(py: Python) -> PyResult<Vec<Frame>> {
    Ok(thread::served_frames(py)?.into_iter().map(Frame::from).collect())
}

/// A place in the innermost span for layers, whose times count from when this was made.
#[pyclass(frozen, module = "lateframe._native")]
pub(crate) struct Layers(lateframe::Layers);

#[pymethods]
impl Layers {
    #[new]
    fn new(py: Python, frame: &Frame) -> PyResult<Self> {
        thread::go_here(py)?;
        Ok(Self(lateframe::Layers::expect(frame.0)))
    }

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
