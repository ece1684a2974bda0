//! Reads what TensorRT's `trtexec` exports. All of its times are in milliseconds.

pub(super) mod profile;
pub(super) mod times;

use super::json::{Flaw, Raw};

/// The value of `key` in nanoseconds, if the record has it.
fn nanoseconds(milliseconds: Raw, key: &str) -> Result<Option<i64>, Flaw> {
    match milliseconds.nanoseconds(6).filter(|ns| ns.unsigned_abs() < 1 << 59) {
        None if !milliseconds.is_absent() => {
            Err(Flaw::Meaning(format!("this record's {key} is not a number of milliseconds")))
        }
        found => Ok(found),
    }
}
