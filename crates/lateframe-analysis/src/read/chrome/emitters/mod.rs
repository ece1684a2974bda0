//! What particular writers mean by their events, with one module for each.
//!
//! Each knows its events by their own fields, so files that mix writers, or are cut off before a
//! header, read the same.

mod kineto;
mod lateframe;
mod neat;
mod onnx_runtime;
mod reading;
mod zephelin;

pub(super) use lateframe::is_derived;
pub(in crate::read) use onnx_runtime::RUN_SPAN;
pub(super) use reading::Reading;
pub(super) use zephelin::metadata;

use super::builder::Builder;
use super::event::Event;
use super::tracks::Row;
use crate::model::Time;
use crate::read::import::{Details, Kind};
use crate::read::json::Flaw;

/// The spans that only this format has as frames.
pub(super) const FRAME_SPANS: [&str; 2] = [zephelin::FRAME_SPAN, RUN_SPAN];

/// `None` for an event that is no span.
#[inline(always)]
pub(super) fn read(
    builder: &mut Builder,
    event: &Event,
    start: Time,
    end: Time,
) -> Result<Option<Reading>, Flaw> {
    let mut reading =
        Reading { row: Row::Thread, kind: Kind::Nested, details: Details::default(), launch: None };
    if builder.is_own_export {
        return Ok(lateframe::read(builder, event, start, end, &mut reading)?.then_some(reading));
    }
    if neat::is_aggregate(event, start) {
        builder.faults.aggregates += 1;
        return Ok(None);
    }
    neat::read(builder, event, &mut reading);
    kineto::read(event, &mut reading);
    onnx_runtime::read(builder, event, &mut reading)?;
    zephelin::read(builder, event, &mut reading)?;
    Ok(Some(reading))
}
