//! Follows a frame through the application, from an `appsink` to an `appsrc`.
//!
//! Neither has a hook, so this goes by the hooks on reference counts. An `appsink` makes one
//! `GstSample` as it is constructed. To hand a buffer out, it puts that in the sample and adds a
//! reference. If the application still has the sample, it first copies it and lets go of the old one.
//!
//! These hooks run under GStreamer's locks, so nothing here calls GStreamer under a lock of its own.

mod pulled;
mod registry;
mod worker;

pub(crate) use registry::{Outlet, claim, end_source, is_in_use, start_source};
pub(crate) use worker::{
    end_work, made_memory, made_sample, note_activity, released, take_new_sample, took_sample,
};
