//! The frame around the events: a bare array, or an object with `traceEvents`.

use super::builder::Builder;
use super::event::Event;
use super::scalar::Raw;
use super::window::{Fault, Window};

const NOT_A_TRACE: &str = "is not a trace that lateframe reads: those are its own, from \
    `lateframe record`, and Chrome trace JSON";

pub(super) fn read(mut window: Window, builder: &mut Builder) -> Result<(), Fault> {
    let mut has_events = false;
    let result = match window.peek()? {
        None => Err(Fault::Refused("is empty; `lateframe record -- COMMAND` makes a trace".into())),
        Some(b'[') => events(&mut window, builder, &mut has_events),
        Some(b'{') => fields(&mut window, builder, &mut has_events),
        Some(_) => Err(Fault::Refused(NOT_A_TRACE.into())),
    };
    let ended = match result {
        Err(Fault::Cut(place)) if builder.faults.events > 0 => {
            builder.faults.cut_at = Some(place);
            Ok(())
        }
        Ok(()) if window.peek()?.is_some_and(|byte| byte != 0) => {
            Err(window.unexpected("the end of the file"))
        }
        other => other,
    };
    match ended {
        Ok(()) if !has_events => {
            Err(Fault::Refused(format!("has no traceEvents, so it {NOT_A_TRACE}")))
        }
        Ok(()) if builder.faults.events == 0 && builder.faults.not_events > 0 => {
            Err(Fault::Refused(format!("holds nothing with a `ph`, so it {NOT_A_TRACE}")))
        }
        other => other,
    }
}

fn fields(window: &mut Window, builder: &mut Builder, has_events: &mut bool) -> Result<(), Fault> {
    window.take(b'{')?;
    while !window.take(b'}')? {
        let key = window.value(|parser| Ok(parser.next_bytes()?.to_vec()))?;
        if !window.take(b':')? {
            return Err(window.unexpected("`:`"));
        }
        if key == b"traceEvents" {
            events(window, builder, has_events)?;
        } else {
            window
                .value(|parser| Ok(Raw::next(parser).map(|value| builder.field(&key, value))?))?;
        }
        if !window.take(b',')? && window.peek()? != Some(b'}') {
            return Err(window.unexpected("`,` or `}`"));
        }
    }
    Ok(())
}

/// Writers that append events leave a comma before the `]`, or no `]` at all.
fn events(window: &mut Window, builder: &mut Builder, has_events: &mut bool) -> Result<(), Fault> {
    if !window.take(b'[')? {
        return Err(window.unexpected("an array of events"));
    }
    *has_events = true;
    while !window.take(b']')? {
        if window.peek()? == Some(b'{') {
            window.value(|parser| builder.event(&Event::parse(parser)?))?;
        } else {
            window.value(|parser| Ok(parser.next_skip()?))?;
            builder.faults.not_events += 1;
        }
        if !window.take(b',')? && window.peek()? != Some(b']') {
            return Err(window.unexpected("`,` or `]`"));
        }
    }
    Ok(())
}
