//! Runs, which number frames.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMapping, PyString};

use crate::durations::Duration;
use crate::frame::Frame;

use crate::thread;
use crate::value::{Arguments, whole};

/// One running pipeline: a named series of frames. One that takes longer than `deadline` is late,
/// and so is one that misses a deadline in `milestones`.
#[pyclass(frozen, module = "lateframe")]
pub(crate) struct Run {
    pub(crate) run: lateframe::Run,
    #[pyo3(get)]
    name: String,
    /// Its name again, for a stage that is all of a frame.
    pub(crate) stage: lateframe::Name,
}

/// Those of the first and of the gaps.
fn milestone_deadlines(
    name: &str,
    given: &Bound<PyAny>,
) -> PyResult<[Option<std::time::Duration>; 2]> {
    let usage = || {
        format!(
            "the milestone {name:?} takes deadlines such as {{\"first\": \"500ms\", \"gap\": \"100ms\"}}"
        )
    };
    let mut both = [None; 2];
    for item in given.cast::<PyMapping>().map_err(|_| PyTypeError::new_err(usage()))?.items()? {
        let (key, deadline): (String, Option<Duration>) = item.extract()?;
        let at = ["first", "gap"].iter().position(|it| key.trim().eq_ignore_ascii_case(it));
        let at =
            at.ok_or_else(|| PyValueError::new_err(format!("{}, and not {key:?}", usage())))?;
        both[at] = deadline.map(|it| it.above_zero("deadline")).transpose()?;
    }
    Ok(both)
}

#[pymethods]
impl Run {
    #[new]
    #[pyo3(signature = (name, *, deadline=None, milestones=None))]
    fn new(
        name: &Bound<PyString>,
        deadline: Option<Duration>,
        milestones: Option<&Bound<PyMapping>>,
    ) -> PyResult<Self> {
        let name = whole(name)?;
        let deadline = deadline.map(|it| it.above_zero("deadline")).transpose()?;
        let mut run =
            deadline.into_iter().fold(lateframe::Run::new(&name), lateframe::Run::with_deadline);
        for item in milestones.map(|it| it.items()).transpose()?.into_iter().flatten() {
            let (name, deadlines): (String, Bound<PyAny>) = item.extract()?;
            let [first, gap] = milestone_deadlines(&name, &deadlines)?;
            run = run.with_milestone(&name, first, gap);
        }
        Ok(Self { run, stage: lateframe::Name::new(&name), name })
    }

    /// Stands for the newest run of this name that another process or library has started.
    #[staticmethod]
    fn join(name: String) -> Self {
        Self { run: lateframe::Run::join(&name), stage: lateframe::Name::new(&name), name }
    }

    /// Begins a frame: the next, or the one with an `id` of your own. `sensor_ns` is a past time on the
    /// clock of `now_ns`, such as a sensor's timestamp. Any other keyword but `deadline` is an attribute.
    #[pyo3(signature = (id=None, *, sensor_ns=None, deadline=None, **attributes))]
    fn begin_frame(
        &self,
        py: Python,
        id: Option<u64>,
        sensor_ns: Option<u64>,
        deadline: Option<Duration>,
        attributes: Option<&Bound<PyDict>>,
    ) -> PyResult<Frame> {
        let deadline = deadline.map(|it| it.above_zero("deadline")).transpose()?;
        let attributes = Arguments::of_frame(attributes)?;
        thread::go_here(py)?;
        let frame = match (id, sensor_ns) {
            (None, None) => self.run.begin_frame(),
            (None, Some(sensor_ns)) => self.run.begin_frame_at(sensor_ns),
            (Some(id), None) => self.run.frame(id).begin(),
            (Some(id), Some(sensor_ns)) => self.run.frame(id).begin_at(sensor_ns),
        };
        deadline.into_iter().for_each(|it| frame.set_deadline(it));
        attributes.describe(frame);
        Ok(frame.into())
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
