//! The frame around the events: a bare array, or an object with `traceEvents`.

use super::builder::Builder;
use super::event::Event;
use super::pattern::Pattern;
use super::scalar::Raw;
use super::window::{Fault, Window};

const NOT_A_TRACE: &str = "is not a trace that lateframe reads: those are its own, from \
    `lateframe record`; a board's RAM dump, stream or log with #LF: lines; Chrome trace JSON; and, \
    with `--from spinnaker`, a SpiNNaker profile region";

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
        Ok(()) => {
            while window.take(0)? {}
            if window.peek()?.is_some() {
                Err(window.unexpected("the end of the file"))
            } else {
                Ok(())
            }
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
    let mut pattern = Pattern::default();
    while !window.take(b']')? {
        if window.peek()? == Some(b'{') {
            event(window, builder, &mut pattern)?;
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

#[inline(always)]
fn event(window: &mut Window, builder: &mut Builder, pattern: &mut Pattern) -> Result<(), Fault> {
    let mut refusal = None;
    let is_taken = window.offer(|text| {
        let mut event = Event::default();
        let len = pattern.apply(text, &mut event)?;
        builder.event(&event).map_err(|flaw| refusal = Some(flaw)).ok().map(|()| len)
    });
    match refusal {
        Some(flaw) => window.recover(flaw),
        None if is_taken => Ok(()),
        None => window.value(|parser| {
            let mut event = Event::default();
            event.parse(parser)?;
            pattern.learn(&mut event);
            builder.event(&event)
        }),
    }
}
