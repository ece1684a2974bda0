//! What every reader produces: tables of names, tracks and runs, and events that refer to them.

pub(crate) mod budget;
mod counters;
mod events;
mod health;
mod helpers;
mod losses;
mod periods;
mod selection;
mod stand_in;
mod tables;
pub(crate) mod units;

pub use budget::Budget;
pub(crate) use counters::{CounterInfo, CounterKey, CounterMode, Measure};
pub(crate) use events::{
    Argument, Counter, FrameEvent, FrameId, FrameStep, Link, Marker, Place, PlainSpan, Role,
    Sampling, Shape, Sink, Span, Time, Usage, Value,
};
pub(crate) use health::{Clock, Cost, Health};
pub(crate) use helpers::{Discard, Helper, Summed};
pub(crate) use losses::{LossCounts, LossKind, LossRow};
pub(crate) use periods::Periods;
pub use selection::Selection;
pub(crate) use stand_in::{Count, Counted, Scale, StandIn, Statistic, Subject};
pub(crate) use tables::{
    DomainId, Loss, NameId, Process, ProcessId, RunId, SET_UP, SourceId, Tables, Tags, Track,
    TrackId, Warmup,
};
