//! The frame around the events: a bare array, an object with `traceEvents`, or nothing.

use super::builder::Builder;
use super::event::Event;
use super::pattern::Pattern;
use crate::model::Health;
use crate::read::foreign::NOT_A_TRACE;
use crate::read::json::{Fault, Window};

pub(super) fn read(
    mut window: Window,
    is_lines: bool,
    builder: &mut Builder,
) -> Result<Health, Fault> {
    let (mut has_events, pattern) = (true, &mut Pattern::default());
    let mut ended = match window.peek()? {
        None => Err(Fault::Refused("is empty; `lateframe record -- COMMAND` makes a trace".into())),
        _ if is_lines => window.for_each_record(|window| item(window, builder, pattern)),
        Some(b'[') => events(&mut window, builder, pattern),
        Some(b'{') => {
            has_events = false;
            window.for_each_field(|window, key| match key {
                b"traceEvents" => {
                    has_events = true;
                    events(window, builder, pattern)
                }
                _ => window.raw(|value| {
                    builder.field(key, value);
                    Ok(())
                }),
            })
        }
        Some(_) => Err(Fault::Refused(NOT_A_TRACE.into())),
    };
    if ended.is_ok() {
        while window.take(0)? {}
        if window.peek()?.is_some() {
            ended = Err(window.unexpected("the end of the file"));
        }
    }
    let health = Fault::health(ended, builder.faults.events)?;
    if !has_events {
        return Err(Fault::Refused(format!("has no traceEvents, so it {NOT_A_TRACE}")));
    }
    if builder.faults.events == 0 && builder.faults.not_events > 0 {
        return Err(Fault::Refused(format!("holds nothing with a `ph`, so it {NOT_A_TRACE}")));
    }
    Ok(health)
}

fn events(window: &mut Window, builder: &mut Builder, pattern: &mut Pattern) -> Result<(), Fault> {
    window.for_each_item(|window| item(window, builder, pattern))
}

#[inline(always)]
fn item(window: &mut Window, builder: &mut Builder, pattern: &mut Pattern) -> Result<(), Fault> {
    if window.peek()? != Some(b'{') {
        window.value(|parser| Ok(parser.next_skip()?))?;
        builder.faults.not_events += 1;
        return Ok(());
    }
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
