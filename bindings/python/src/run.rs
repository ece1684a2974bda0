//! Runs, which number frames.

use pyo3::prelude::*;

use crate::durations::Duration;
use crate::frame::Frame;
use crate::thread;

/// One running pipeline: a named series of frames. One that takes longer than `deadline` is late.
#[pyclass(frozen, module = "lateframe")]
pub(crate) struct Run {
    pub(crate) run: lateframe::Run,
    #[pyo3(get)]
    name: String,
}

#[pymethods]
impl Run {
    #[new]
    #[pyo3(signature = (name, *, deadline=None))]
    pub(crate) fn new(name: String, deadline: Option<Duration>) -> PyResult<Self> {
        let deadline = deadline.map(|it| it.above_zero("deadline")).transpose()?;
        let run =
            deadline.into_iter().fold(lateframe::Run::new(&name), lateframe::Run::with_deadline);
        Ok(Self { run, name })
    }

    /// Stands for the newest run of this name that another process or library has started.
    #[staticmethod]
    fn join(name: String) -> Self {
        Self { run: lateframe::Run::join(&name), name }
    }

    /// Begins a frame: the next, or the one with an `id` of your own. `sensor_ns` is a past time on the
    /// clock of `now_ns`, such as a sensor's timestamp.
    #[pyo3(signature = (id=None, *, sensor_ns=None))]
    fn begin_frame(&self, py: Python, id: Option<u64>, sensor_ns: Option<u64>) -> PyResult<Frame> {
        thread::go_here(py)?;
        Ok(Frame::from(match (id, sensor_ns) {
            (None, None) => self.run.begin_frame(),
            (None, Some(sensor_ns)) => self.run.begin_frame_at(sensor_ns),
            (Some(id), None) => self.run.frame(id).begin(),
            (Some(id), Some(sensor_ns)) => self.run.frame(id).begin_at(sensor_ns),
        }))
    }

    /// The frame with this id, where only its number has travelled. This does not begin it.
    fn frame(&self, id: u64) -> Frame {
        self.run.frame(id).into()
    }

    /// Marks the frames begun so far as warm-up, which reports show apart. The first call counts.
    fn end_warmup(&self) {
        self.run.end_warmup();
    }

    fn __repr__(&self) -> String {
        format!("Run({:?})", self.name)
    }
}
