//! A set of stretches of time.

use super::Time;

/// In order, and apart from each other. Each includes both of its ends.
#[derive(Clone, Debug, Default)]
pub(crate) struct Periods(Vec<(Time, Time)>);

impl FromIterator<(Time, Time)> for Periods {
    fn from_iter<I: IntoIterator<Item = (Time, Time)>>(periods: I) -> Self {
        let mut all: Vec<_> = periods.into_iter().filter(|(from, to)| from <= to).collect();
        all.sort();
        all.dedup_by(|next, merged| {
            let touches = next.0 <= merged.1;
            merged.1 = if touches { merged.1.max(next.1) } else { merged.1 };
            touches
        });
        Self(all)
    }
}

impl Periods {
    pub(crate) fn iter(&self) -> impl Iterator<Item = (Time, Time)> {
        self.0.iter().copied()
    }

    /// The first that lasts until `time`.
    #[inline]
    pub(crate) fn reaching(&self, time: Time) -> Option<&(Time, Time)> {
        self.0.get(self.0.partition_point(|&(_, to)| to < time))
    }

    #[inline]
    pub(crate) fn touches(&self, from: Time, to: Time) -> bool {
        self.reaching(from).is_some_and(|period| period.0 <= to)
    }

    #[inline]
    pub(crate) fn covers(&self, from: Time, to: Time) -> bool {
        self.reaching(to).is_some_and(|period| period.0 <= from)
    }
}
