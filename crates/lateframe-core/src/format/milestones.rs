//! The deadlines of a run's milestones, which are text so that a record can give them as a name.

use core::fmt;

/// It is written as the two numbers and the name, with spaces between and a zero byte after.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MilestoneDeadlines<'a> {
    pub name: &'a str,
    /// From the frame's begin to the first, and from each to the next. 0 is no deadline.
    pub first_ns: u64,
    pub gap_ns: u64,
}

impl<'a> MilestoneDeadlines<'a> {
    pub fn parse_all(text: &'a str) -> impl Iterator<Item = Self> {
        text.split_terminator('\0').filter_map(|one| {
            let (first, rest) = one.split_once(' ')?;
            let (gap, name) = rest.split_once(' ')?;
            Some(Self { name, first_ns: first.parse().ok()?, gap_ns: gap.parse().ok()? })
        })
    }
}

impl fmt::Display for MilestoneDeadlines<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {} {}\0", self.first_ns, self.gap_ns, self.name)
    }
}
