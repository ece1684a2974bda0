//! The values of attributes, arguments and counters.

use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyFloat, PyInt, PyString, PyType};

use crate::name::Name;

/// Whatever has `__index__` or `__float__`, as NumPy's scalars do.
#[derive(Clone, Copy)]
pub(crate) enum Number {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
}

impl<'a, 'py> FromPyObject<'a, 'py> for Number {
    type Error = PyErr;

    fn extract(value: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        let float = || value.extract().map(Self::Float);
        if value.is_instance_of::<PyFloat>() {
            return float();
        }
        let signed = value.extract().map(Self::Signed);
        signed.or_else(|_| value.extract().map(Self::Unsigned)).or_else(|_| float())
    }
}

#[derive(Clone)]
enum Value {
    Number(Number),
    Bool(bool),
    Text(String),
}

#[derive(Clone, Default)]
pub(crate) struct Arguments(Vec<(Name, Value)>);

impl Arguments {
    pub(crate) fn new(keywords: Option<&Bound<PyDict>>) -> PyResult<Self> {
        Self::of(keywords.into_iter().flatten())
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A value that a request may lack, such as a header's, may be `None`.
    pub(crate) fn of_frame(keywords: Option<&Bound<PyDict>>) -> PyResult<Self> {
        Self::of(keywords.into_iter().flatten().filter(|it| !it.1.is_none()))
    }

    pub(crate) fn attach_to(&self, span: &lateframe::Span) {
        self.each().for_each(|(name, value)| span.argument(name, value));
    }

    pub(crate) fn describe(&self, frame: lateframe::Frame) {
        self.each().for_each(|(name, value)| frame.attribute(name, value));
    }

    fn of<'py>(
        each: impl Iterator<Item = (Bound<'py, PyAny>, Bound<'py, PyAny>)>,
    ) -> PyResult<Self> {
        each.map(|(key, it)| Ok((key.extract()?, value(&key, &it)?)))
            .collect::<PyResult<_>>()
            .map(Self)
    }

    fn each(&self) -> impl Iterator<Item = (&lateframe::Name, lateframe::Value<'_>)> {
        self.0.iter().map(|(name, value)| {
            let value = match value {
                Value::Number(Number::Signed(value)) => (*value).into(),
                Value::Number(Number::Unsigned(value)) => (*value).into(),
                Value::Number(Number::Float(value)) => (*value).into(),
                Value::Bool(value) => (*value).into(),
                Value::Text(text) => text.into(),
            };
            (name.get(), value)
        })
    }
}

/// A lone surrogate, as in a file's name that is not UTF-8, is escaped.
pub(crate) fn whole(text: &Bound<PyString>) -> PyResult<String> {
    text.to_str().map(Into::into).or_else(|_| {
        text.call_method1("encode", ("utf-8", "backslashreplace"))?
            .call_method0("decode")?
            .extract()
    })
}

/// A number that 64 bits cannot hold, such as a trace id or a `Decimal`, is kept whole as text.
fn value(key: &Bound<PyAny>, value: &Bound<PyAny>) -> PyResult<Value> {
    static NUMBER: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    static UUID: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    if let Ok(text) = value.cast::<PyString>() {
        return whole(text).map(Value::Text);
    }
    let (py, as_text) = (value.py(), || Ok(Value::Text(value.str()?.to_string_lossy().into())));
    // Each failed extraction makes an exception, which costs more than all the rest.
    if value.is_exact_instance_of::<PyInt>()
        && let Ok(signed) = value.extract()
    {
        return Ok(Value::Number(Number::Signed(signed)));
    }
    if let Ok(float) = value.cast::<PyFloat>() {
        return Ok(Value::Number(Number::Float(float.value())));
    }
    let is_number = || value.is_instance(NUMBER.import(py, "numbers", "Number")?);
    match value.extract().map(Value::Bool).or_else(|_| value.extract().map(Value::Number)) {
        Ok(Value::Number(Number::Float(_))) if value.is_instance_of::<PyInt>() => as_text(),
        Ok(Value::Number(Number::Float(float)))
            if !float.is_nan() && is_number()? && value.ne(float)? =>
        {
            as_text()
        }
        Err(error) if error.is_instance_of::<PyOverflowError>(py) => as_text(),
        Err(error) if error.is_instance_of::<PyTypeError>(py) => {
            if value.is_instance(UUID.import(py, "uuid", "UUID")?)? {
                return as_text();
            }
            let found = value.get_type().name()?;
            Err(PyTypeError::new_err(format!(
                "{key} must be an int, float, bool or str, not {found}"
            )))
        }
        found => found,
    }
}
