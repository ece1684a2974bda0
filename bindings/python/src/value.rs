//! The values of arguments and counters.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyString};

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
        let each = keywords.into_iter().flatten();
        each.map(|(key, it)| Ok((key.extract()?, value(&key, &it)?)))
            .collect::<PyResult<_>>()
            .map(Self)
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn attach_to(&self, span: &lateframe::Span) {
        for (name, value) in &self.0 {
            let value: lateframe::Value = match value {
                Value::Number(Number::Signed(value)) => (*value).into(),
                Value::Number(Number::Unsigned(value)) => (*value).into(),
                Value::Number(Number::Float(value)) => (*value).into(),
                Value::Bool(value) => (*value).into(),
                Value::Text(text) => text.into(),
            };
            span.argument(name.get(), value);
        }
    }
}

fn value(key: &Bound<PyAny>, value: &Bound<PyAny>) -> PyResult<Value> {
    if let Ok(text) = value.cast::<PyString>() {
        return Ok(Value::Text(text.to_string_lossy().into()));
    }
    let found = value.extract().map(Value::Bool).or_else(|_| value.extract().map(Value::Number));
    found.or_else(|error| {
        if !error.is_instance_of::<PyTypeError>(value.py()) {
            return Err(error);
        }
        let found = value.get_type().name()?;
        Err(PyTypeError::new_err(format!("{key} must be an int, float, bool or str, not {found}")))
    })
}
