//! Points in time.

use serde::{Deserialize, Serialize};

/// Nanoseconds on the trace's timeline.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize,
)]
pub(crate) struct Time(pub(crate) i64);

impl Time {
    pub(crate) const MIN: Self = Self(i64::MIN);
    pub(crate) const MAX: Self = Self(i64::MAX);

    #[inline]
    pub(crate) fn after(self, ns: u32) -> Self {
        Self(self.0 + i64::from(ns))
    }

    /// 0 if `earlier` is not.
    #[inline]
    pub(crate) fn ns_since(self, earlier: Self) -> u64 {
        if self > earlier { self.0.abs_diff(earlier.0) } else { 0 }
    }

    /// For a time that is stored as the step from another, and must come back exactly.
    #[inline]
    pub(crate) fn wrapping_add(self, ns: i64) -> Self {
        Self(self.0.wrapping_add(ns))
    }

    /// A number that sorts as the time does.
    pub(crate) fn sort_key(self) -> u64 {
        self.0.abs_diff(i64::MIN)
    }

    pub(crate) fn from_sort_key(key: u64) -> Self {
        Self(i64::MIN.wrapping_add_unsigned(key))
    }
}

/// It saturates, as subtraction does, since a damaged trace may hold any times.
impl std::ops::Add<i64> for Time {
    type Output = Self;

    #[inline]
    fn add(self, ns: i64) -> Self {
        Self(self.0.saturating_add(ns))
    }
}

impl std::ops::Sub for Time {
    type Output = i64;

    #[inline]
    fn sub(self, earlier: Self) -> i64 {
        self.0.saturating_sub(earlier.0)
    }
}
