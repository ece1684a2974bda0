//! NVML's query for one field. The CUDA library's `layouts.rs` checks this against `nvml.h`.

use std::ffi::{c_int, c_uint};

pub(crate) const POWER_INSTANT: c_uint = 186;
/// The GPU alone, without the rest of its module.
pub(crate) const SCOPE_GPU: c_uint = 0;
pub(crate) const UNSIGNED_INT: c_uint = 1;

pub(crate) const INVALID_ARGUMENT: c_int = 2;
pub(crate) const NOT_SUPPORTED: c_int = 3;

#[derive(Default)]
#[repr(C)]
pub(crate) struct Field {
    pub(crate) id: c_uint,
    pub(crate) scope: c_uint,
    _times: [i64; 2],
    pub(crate) value_type: c_uint,
    pub(crate) status: c_int,
    /// The start of a union of 8 bytes.
    pub(crate) value: c_uint,
    _rest: c_uint,
}

impl Field {
    pub(crate) fn instant_power() -> Self {
        Self { id: POWER_INSTANT, scope: SCOPE_GPU, ..Self::default() }
    }

    /// `status` is that of the query, which can succeed although the field does not. The answer is
    /// `None` from a driver that does not have the field.
    pub(crate) fn answer(&self, status: c_int) -> Result<Option<c_uint>, c_int> {
        match if status == 0 { self.status } else { status } {
            0 => Ok((self.value_type == UNSIGNED_INT).then_some(self.value)),
            INVALID_ARGUMENT | NOT_SUPPORTED => Ok(None),
            status => Err(status),
        }
    }
}
