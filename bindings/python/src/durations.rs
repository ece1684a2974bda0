//! Lengths of time as callers give them.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

/// Text such as `33ms`, or a `timedelta`. A bare 33 could be meant in any unit.
pub(crate) struct Duration(pub(crate) std::time::Duration);

impl Duration {
    pub(crate) fn above_zero(self, what: &str) -> PyResult<std::time::Duration> {
        let refusal = || PyValueError::new_err(format!("the {what} must be above zero"));
        Some(self.0).filter(|time| !time.is_zero()).ok_or_else(refusal)
    }
}

impl<'a, 'py> FromPyObject<'a, 'py> for Duration {
    type Error = PyErr;

    fn extract(value: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        let parsed = if let Ok(text) = value.extract::<&str>() {
            lateframe_analysis::parse_duration(text).map_err(str::to_owned)
        } else if value.is_instance_of::<pyo3::types::PyDelta>() {
            return value.extract().map(Self);
        } else {
            let found = value.get_type().name()?;
            return Err(PyTypeError::new_err(format!(
                "a duration must be text such as \"33ms\" or a timedelta, not {found}"
            )));
        };
        parsed
            .map(Self)
            .map_err(|why| PyValueError::new_err(format!("{:?} is no duration: {why}", *value)))
    }
}
