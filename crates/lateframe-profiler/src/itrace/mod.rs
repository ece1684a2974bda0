//! The loggers and profilers behind `itrace.h`.
#![allow(dead_code)]

pub(crate) mod domain;
mod error;

pub use domain::{
    DomainId, Event, MAX_EVENTS, Measured, Mode, PmuPolicy, Quality, Status, Stid, Value,
};
pub use error::{Error, ErrorKind};
