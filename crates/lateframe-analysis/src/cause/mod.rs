//! Finds each late frame's cause: the change that would have recovered most of it.

mod candidate;
mod carry;
mod delays;
mod finding;
mod judge;
mod learn;
mod load;
mod reasons;
mod remedies;
mod round;
mod slow_stages;
mod stragglers;
mod structural;
mod subject;
mod unexplained;

pub(crate) use candidate::{BatchFill, Cause, Load, Repeats};
pub(crate) use finding::{Finding, Verdict};
pub(crate) use judge::Judge;
pub(crate) use learn::learn;
pub(crate) use remedies::Remedy;
