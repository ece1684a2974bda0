//! Work on an accelerator, whose times are known only afterwards.

use lateframe::Kernel;
use pyo3::prelude::*;

use crate::frame::Frame;
use crate::name::Name;
use crate::thread;

/// The queue `name` of the processor `domain`. Equal names are one track, in any process.
#[pyclass(frozen, module = "lateframe")]
pub(crate) struct DeviceTrack(lateframe::DeviceTrack);

#[pymethods]
impl DeviceTrack {
    #[new]
    fn new(domain: String, name: String) -> Self {
        Self(lateframe::DeviceTrack::new(domain, name))
    }

    /// Records an invocation, with times on the clock of `now_ns`.
    ///
    /// One that ends before it starts is kept out of the statistics, with a warning in the report.
    #[pyo3(signature = (
        name, start_ns, end_ns, *, frame=None, bytes=0, request_id=0, input_index=None,
        output_slot=None, phase=None, stage=None, in_segment=None, out_segment=None,
    ))]
    #[allow(clippy::too_many_arguments, reason = "they are keywords")]
    fn kernel(
        &self,
        py: Python,
        name: Name,
        start_ns: u64,
        end_ns: u64,
        frame: Option<&Frame>,
        bytes: u64,
        request_id: u64,
        input_index: Option<u32>,
        output_slot: Option<u32>,
        phase: Option<Name>,
        stage: Option<Name>,
        in_segment: Option<Name>,
        out_segment: Option<Name>,
    ) -> PyResult<()> {
        let Some(place) = thread::go_here(py)? else { return Ok(()) };
        let frame = frame.map_or_else(|| thread::unserved_frame(py, place), |it| Ok(Some(it.0)))?;
        let kernel =
            self.0.kernel(name.get(), start_ns, end_ns).bytes(bytes).request_id(request_id);
        let kernel = frame.into_iter().fold(kernel, Kernel::frame);
        let kernel = input_index.into_iter().fold(kernel, Kernel::input_index);
        let kernel = output_slot.into_iter().fold(kernel, Kernel::output_slot);
        let kernel = phase.iter().map(Name::get).fold(kernel, Kernel::phase);
        let kernel = stage.iter().map(Name::get).fold(kernel, Kernel::stage);
        let kernel = in_segment.iter().map(Name::get).fold(kernel, Kernel::in_segment);
        out_segment.iter().map(Name::get).fold(kernel, Kernel::out_segment).record();
        Ok(())
    }
}
