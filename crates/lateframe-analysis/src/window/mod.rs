//! The second pass: cuts a trace into windows of frames, each small enough to hold in memory.
//!
//! A window has frames that began one after another, with all of their spans whenever those ran. So
//! its size does not depend on how many frames are queued.

mod build;
mod contents;
mod holes;
mod item;
mod legs;
mod others;
mod plan;
mod split;

pub(crate) use contents::{
    Form, FrameNo, InputName, Job, JobId, Ready, Segment, Series, ThreadHold, Window, input_name,
};
pub(crate) use plan::{Choice, Plan, Purpose};
pub(crate) use split::Windows;
