//! What every reader produces: tables of names, tracks and runs, and events that refer to them.

mod aggregate;
pub(crate) mod budget;
mod causes;
mod core_clocks;
mod counters;
pub(crate) mod device_calls;
mod events;
mod evidence;
pub(crate) mod file_name;
mod filter;
mod health;
mod helpers;
mod ids;
mod losses;
mod periods;
mod runs;
pub(crate) mod schedule;
mod selection;
mod sink;
mod tables;
mod time;
pub(crate) mod units;

pub(crate) use aggregate::{Aggregate, Count, Counted, Scale, Statistic, Subject};
pub use budget::Budget;
pub(crate) use causes::{CauseRow, CausesNotKept, Class, FrameName, Kind, Reason, Scope, State};
pub(crate) use core_clocks::{ClockReading, CoreClocks, SlowedBy, UsualClock};
pub(crate) use counters::{CounterInfo, CounterKey, CounterMode, Measure};
pub(crate) use events::{
    Argument, Attribute, Counter, FrameEvent, FrameStep, Link, Marker, Place, PlainSpan, Role,
    Sampling, Shape, Span, Usage, Value,
};
pub(crate) use evidence::{Call, Collection, Evidence, Other, Sample, StackId, Throttle};
pub(crate) use file_name::quoted;
pub use filter::Condition;
pub(crate) use filter::FrameSet;
pub(crate) use health::{Clock, Cost, Health};
pub(crate) use helpers::{Helper, Summed};
pub(crate) use ids::{DomainId, FrameId, NameId, ProcessId, RunId, SourceId, TrackId};
pub(crate) use losses::{LossCounts, LossKind, LossRow};
pub(crate) use periods::Periods;
pub(crate) use runs::{LegKind, Run, UNKNOWN_RUN, Warmup};
pub use selection::Selection;
pub(crate) use sink::Sink;
pub(crate) use tables::{Loss, Process, SET_UP, Source, Tables, Tags, Track};
pub(crate) use time::Time;
