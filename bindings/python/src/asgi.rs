//! Stands between an ASGI application and its server's `send`, to see how each response goes.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyType};

use crate::gil::GilCell;
use crate::request::Request;

/// A `with` on it gives the `send` for the application, and ends the request at the latest.
#[pyclass(frozen, module = "lateframe._native")]
pub(crate) struct Exchange {
    request: Py<Request>,
    send: Py<PyAny>,
    /// Uvicorn's object for the request, which knows whether the client has gone.
    cycle: Option<Py<PyAny>>,
    /// The message that began the response.
    start: GilCell<Option<Py<PyDict>>>,
}

fn is_true(found: Option<Bound<PyAny>>) -> PyResult<bool> {
    found.map_or(Ok(false), |it| it.is_truthy())
}

/// `None` for anything but a request over HTTP that is inside no other.
#[pyfunction]
pub(crate) fn begin_exchange(
    scope: &Bound<PyAny>,
    send: &Bound<PyAny>,
) -> PyResult<Option<Exchange>> {
    let py = scope.py();
    let field = |name: &Bound<PyString>| {
        scope.get_item(name.as_unbound()).unwrap_or_else(|_| py.None().into_bound(py))
    };
    if !field(intern!(py, "type")).eq(intern!(py, "http"))? {
        return Ok(None);
    }
    let cycle = send.getattr_opt(intern!(py, "__self__"))?;
    let transport = cycle.as_ref().and_then(|it| it.getattr(intern!(py, "transport")).ok());
    let socket = transport.as_ref().and_then(|it| {
        it.call_method1(intern!(py, "get_extra_info"), (intern!(py, "socket"),)).ok()
    });
    let [method, path] = [intern!(py, "method"), intern!(py, "path")].map(field);
    let traceparent = || {
        let headers = field(intern!(py, "headers")).cast_into::<PyList>().ok()?;
        let is_it = |header: &Bound<PyAny>| {
            header
                .get_item(0)
                .is_ok_and(|it| it.extract::<&[u8]>().is_ok_and(|name| name == b"traceparent"))
        };
        String::from_utf8(headers.iter().find(is_it)?.get_item(1).ok()?.extract().ok()?).ok()
    };
    let request = Request::arrive(
        [&method, &path],
        &socket.unwrap_or_else(|| py.None().into_bound(py)),
        traceparent,
    )?;
    Ok(request.map(|request| Exchange {
        request: request.unbind(),
        send: send.clone().unbind(),
        cycle: cycle.filter(|_| transport.is_some()).map(Bound::unbind),
        start: GilCell::default(),
    }))
}

impl Exchange {
    fn of_start<'py>(&self, name: &Bound<'py, PyString>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let start =
            self.start.with(name.py(), |it| it.as_ref().map(|it| it.bind(name.py()).clone()));
        start.map_or(Ok(None), |it| it.get_item(name))
    }

    /// A middleware may send a response of a known length in pieces too.
    fn is_stream(&self, py: Python) -> PyResult<bool> {
        let headers =
            self.of_start(intern!(py, "headers"))?.and_then(|it| it.cast_into::<PyList>().ok());
        let is_length = |header: Bound<PyAny>| {
            header.get_item(0).is_ok_and(|it| {
                it.extract::<&[u8]>().is_ok_and(|it| it.eq_ignore_ascii_case(b"content-length"))
            })
        };
        Ok(!headers.into_iter().flatten().any(is_length))
    }

    fn note(&self, message: &Bound<PyDict>) -> PyResult<()> {
        let (py, request) = (message.py(), self.request.get());
        let Some(kind) = message.get_item(intern!(py, "type"))? else { return Ok(()) };
        let has_gone = || {
            self.cycle.as_ref().map_or(Ok(false), |it| {
                is_true(it.bind(py).getattr_opt(intern!(py, "disconnected"))?)
            })
        };
        match kind.extract()? {
            "http.response.start" => {
                drop(self.start.with(py, |it| it.replace(message.clone().unbind())))
            }
            _ if has_gone()? => request.end(py, None, None)?,
            "http.response.body" if is_true(message.get_item(intern!(py, "more_body"))?)? => {
                let is_chunk =
                    is_true(message.get_item(intern!(py, "body"))?)? && self.is_stream(py)?;
                is_chunk.then(|| request.note_chunk(py)).transpose()?;
            }
            "http.response.body" | "http.response.pathsend" => {
                let status = self.of_start(intern!(py, "status"))?.and_then(|it| it.extract().ok());
                request.end(py, Some(status.unwrap_or(200)), None)?;
            }
            _ => {}
        }
        Ok(())
    }
}

#[pymethods]
impl Exchange {
    /// A message that is not in order is the server's to refuse.
    fn send<'py>(&self, message: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        match message.cast().map_or(Ok(()), |it| self.note(it)) {
            Err(error) if !error.is_instance_of::<pyo3::exceptions::PyTypeError>(message.py()) => {
                Err(error)
            }
            _ => self.send.bind(message.py()).call1((message,)),
        }
    }

    fn __enter__(this: &Bound<Self>) -> PyResult<Py<PyAny>> {
        this.getattr(intern!(this.py(), "send")).map(Bound::unbind)
    }

    #[pyo3(signature = (kind, _error, _traceback, /))]
    fn __exit__(
        &self,
        py: Python,
        kind: Option<&Bound<PyType>>,
        _error: &Bound<PyAny>,
        _traceback: &Bound<PyAny>,
    ) -> PyResult<()> {
        self.request.get().end(py, None, kind)
    }
}
