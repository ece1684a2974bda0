//! An HTTP request as a frame. Of the request, only its method, route and status are stored, and under
//! `record --otlp` its `traceparent`.
//!
//! A server empties the caches for each one, so in Python these steps would cost a fifth of a small request.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, OnceLock};

use pyo3::exceptions::{PyConnectionError, PyException};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString, PyType};

use crate::context::{self, Restore};
use crate::frame::Frame;
use crate::gil::GilCell;
use crate::run::Run;
use crate::socket::arrival_ns;
use crate::thread::{self, Open};

const METHODS: [&str; 9] =
    ["GET", "POST", "HEAD", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH"];
const NO_ROUTE: &str = "(no route)";
const LONGEST_WORD: usize = 16;
const TRACEPARENT_LEN: usize = 55;

static STATUS: lateframe::Name = lateframe::Name::new_static("status");
static TRACEPARENT: lateframe::Name = lateframe::Name::new_static("traceparent");
static KEEPS_TRACEPARENT: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("LATEFRAME_TRACEPARENT").is_some());
/// Whether a framework that names routes has any. Otherwise a route is made from the path.
static HAS_ROUTER: AtomicBool = AtomicBool::new(false);

/// Its run is its route, so its frame begins, at the time of its arrival, once that is known.
#[pyclass(frozen, module = "lateframe._native")]
pub(crate) struct Request {
    method: &'static str,
    arrived_ns: u64,
    traceparent: Option<String>,
    has_ended: AtomicBool,
    /// PyO3's own kind of cell would give up the GIL to be set.
    frame: OnceLock<Py<Frame>>,
    open: GilCell<Option<(Option<Open>, Restore)>>,
}

/// The `get` and `set` of the context variable that holds the current request.
fn variable(py: Python<'_>) -> PyResult<&'static [Py<PyAny>; 2]> {
    static VARIABLE: PyOnceLock<[Py<PyAny>; 2]> = PyOnceLock::new();
    VARIABLE.get_or_try_init(py, || {
        let variable =
            py.import("_contextvars")?.call_method1("ContextVar", ("lateframe.request",))?;
        Ok([variable.getattr("get")?.unbind(), variable.getattr("set")?.unbind()])
    })
}

/// A server's next request may inherit the context of its last, so one that has ended does not count.
fn current(py: Python<'_>) -> PyResult<Option<Bound<'_, Request>>> {
    let found = variable(py)?[0].bind(py).call1((py.None(),))?.cast_into_exact::<Request>().ok();
    Ok(found.filter(|it| !it.get().has_ended.load(Relaxed)))
}

/// A part that is not a short word in lower case is taken for an id, which may be a secret too.
fn template(path: &str) -> String {
    let is_word = |part: &str| {
        let is_version =
            part.len() < 4 && part.strip_prefix('v').is_some_and(|it| it.parse::<u8>().is_ok());
        is_version
            || part.len() <= LONGEST_WORD
                && part.chars().all(|it| it.is_ascii_lowercase() || "-_".contains(it))
    };
    path.split('/').map(|part| if is_word(part) { part } else { "*" }).collect::<Vec<_>>().join("/")
}

/// A client may send anything under that name.
fn is_traceparent(text: &str) -> bool {
    text.len() == TRACEPARENT_LEN && text.bytes().all(|it| it.is_ascii_hexdigit() || it == b'-')
}

fn run_named<'py>(name: &Bound<'py, PyString>) -> PyResult<Bound<'py, Run>> {
    static KNOWN: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let (py, module) = (name.py(), "lateframe._unedited.runs");
    let known = KNOWN.import(py, module, "by_name")?.get_item(name)?;
    Ok(known
        .map_or_else(|| py.import(module)?.call_method1("of_source", (name,)), Ok)?
        .cast_into()?)
}

impl Request {
    /// `None` inside another request. `socket` may be Python's `None`.
    pub(crate) fn arrive<'py>(
        [method, path]: [&Bound<'py, PyAny>; 2],
        socket: &Bound<'py, PyAny>,
        traceparent: impl FnOnce() -> Option<String>,
    ) -> PyResult<Option<Bound<'py, Self>>> {
        let py = socket.py();
        if !lateframe::is_recording() || current(py)?.is_some() {
            return Ok(None);
        }
        let descriptor =
            (!socket.is_none()).then(|| socket.call_method0(intern!(py, "fileno"))?.extract());
        let method =
            method.extract::<&str>().ok().and_then(|own| METHODS.into_iter().find(|&it| it == own));
        let request = Self {
            method: method.unwrap_or("OTHER"),
            arrived_ns: descriptor.and_then(Result::ok).map_or_else(lateframe::now_ns, arrival_ns),
            traceparent: KEEPS_TRACEPARENT
                .then(traceparent)
                .flatten()
                .filter(|it| is_traceparent(it)),
            has_ended: AtomicBool::new(false),
            frame: OnceLock::new(),
            open: GilCell::default(),
        };
        let request = Bound::new(py, request)?;
        variable(py)?[1].bind(py).call1((&request,))?;
        if !HAS_ROUTER.load(Relaxed) {
            request.get().begin(py, ["", &template(&path.str()?.to_string_lossy())])?;
        }
        Ok(Some(request))
    }

    fn begin(&self, py: Python, [prefix, route]: [&str; 2]) -> PyResult<&Frame> {
        if let Some(frame) = self.frame.get() {
            return Ok(frame.get());
        }
        let run = run_named(&PyString::new(py, &[self.method, " ", prefix, route].concat()))?;
        let (Run { run, stage, .. }, _) = (run.get(), thread::go_here(py)?);
        let frame = run.begin_frame_at(self.arrived_ns);
        self.traceparent.as_deref().inspect(|&text| frame.attribute(&TRACEPARENT, text));
        let own = Py::new(py, Frame::from(frame))?;
        let restore = context::make_current_for_call(py, &own)?;
        let stage = Open::begin(py, stage, Some(&[frame]), None)?;
        self.open.with(py, |open| open.replace((stage, restore)));
        Ok(self.frame.get_or_init(|| own).get())
    }
}

#[pymethods]
impl Request {
    /// Notes that a piece of a streamed response has gone out.
    pub(crate) fn note_chunk(&self, py: Python) -> PyResult<()> {
        static CHUNK: lateframe::Name = lateframe::Name::new_static("chunk");
        let frame = self.begin(py, ["", NO_ROUTE])?;
        thread::go_here(py).map(|_| frame.0.milestone(&CHUNK))
    }

    /// With neither a status nor the kind of an error, the client has gone. Only the first end counts.
    pub(crate) fn end(
        &self,
        py: Python,
        status: Option<u16>,
        kind: Option<&Bound<PyType>>,
    ) -> PyResult<()> {
        if self.has_ended.swap(true, Relaxed) {
            return Ok(());
        }
        let frame = self.begin(py, ["", NO_ROUTE])?;
        if let Some((stage, restore)) = self.open.with(py, Option::take) {
            stage.into_iter().for_each(|stage| stage.end(py));
            restore.apply(py);
        }
        let is_failure = |kind: &&Bound<PyType>| {
            matches!(
                [kind.is_subclass_of::<PyException>(), kind.is_subclass_of::<PyConnectionError>()],
                [Ok(true), Ok(false)]
            )
        };
        match (kind.filter(is_failure), status) {
            (Some(kind), _) => frame.end_by(py, Some(kind)),
            (None, None) => frame.end(py, lateframe::Frame::cancel),
            (None, Some(status)) => frame.end(py, |frame| {
                frame.attribute(&STATUS, status);
                if status < 500 {
                    frame.finish()
                } else {
                    frame.discard(format!("status {status}").as_str())
                }
            }),
        }
    }
}

/// Gives the request that has just come, unless the caller is inside one already.
#[pyfunction]
pub(crate) fn begin_request<'py>(
    method: &Bound<'py, PyAny>,
    path: &Bound<'py, PyAny>,
    socket: &Bound<'py, PyAny>,
    traceparent: &Bound<'py, PyAny>,
) -> PyResult<Option<Bound<'py, Request>>> {
    Request::arrive([method, path], socket, || traceparent.extract().ok())
}

/// Whether each request's frame is to have the attribute `traceparent`.
#[pyfunction]
pub(crate) fn keeps_traceparent() -> bool {
    *KEEPS_TRACEPARENT
}

/// Says that a framework will call `name_route` for each request that matches one.
#[pyfunction]
pub(crate) fn expect_routes() {
    HAS_ROUTER.store(true, Relaxed);
}

/// `prefix` is a part of the path itself, where the application is mounted.
#[pyfunction]
pub(crate) fn name_route(prefix: &Bound<PyString>, route: &Bound<PyString>) -> PyResult<()> {
    let (py, both) = (route.py(), [prefix, route].map(|it| it.to_string_lossy()));
    current(py)?.map_or(Ok(()), |it| {
        it.get()
            .begin(
                py,
                [&if both[0].is_empty() { String::new() } else { template(&both[0]) }, &both[1]],
            )
            .map(drop)
    })
}
