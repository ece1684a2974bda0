//! What every reader produces: tables of names, tracks and runs, and events that refer to them.

mod aggregate;
pub(crate) mod budget;
mod causes;
mod counters;
mod events;
pub(crate) mod file_name;
mod health;
mod helpers;
mod losses;
mod periods;
mod selection;
mod tables;
pub(crate) mod units;

pub(crate) use aggregate::{Aggregate, Count, Counted, Scale, Statistic, Subject};
pub use budget::Budget;
pub(crate) use causes::{CauseRow, Class, FrameName, Kind, Reason, Scope, State};
pub(crate) use counters::{CounterInfo, CounterKey, CounterMode, Measure};
pub(crate) use events::{
    Argument, Counter, FrameEvent, FrameId, FrameStep, Link, Marker, Place, PlainSpan, Role,
    Sampling, Shape, Sink, Span, Time, Usage, Value,
};
pub(crate) use file_name::quoted;
pub(crate) use health::{Clock, Cost, Health};
pub(crate) use helpers::{Helper, Summed};
pub(crate) use losses::{LossCounts, LossKind, LossRow};
pub(crate) use periods::Periods;
pub use selection::Selection;
pub(crate) use tables::{
    DomainId, Loss, NameId, Process, ProcessId, Run, RunId, SET_UP, SourceId, Tables, Tags, Track,
    TrackId, Warmup,
};
