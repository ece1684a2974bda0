//! Records code that is instrumented with the `tracing` crate.
//!
//! ```
//! use tracing_subscriber::prelude::*;
//!
//! tracing_subscriber::registry().with(lateframe::tracing::layer()).init();
//!
//! let frame = lateframe::Run::new("camera").begin_frame();
//! let _stage = tracing::info_span!("preprocess", %frame, width = 96).entered();
//! ```
//!
//! Each time that a span is entered is a span here, so a future has one for each poll. Its fields are
//! arguments, but a field `frame` that displays a [`Frame`] makes it a stage of that frame. An event is
//! a marker named by its message. Unlike the rest of this crate, the layer allocates while recording.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::Debug;

use tracing_core::callsite::Identifier;
use tracing_core::field::{Field, Visit};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Subscriber};
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

use crate::{Frame, Number, Span};

/// Names are kept for good, so a place whose messages keep changing goes by its own name after these.
const MESSAGES_A_PLACE: usize = 8;

thread_local! {
    static ENTERED: RefCell<Vec<(Id, Span)>> = const { RefCell::new(Vec::new()) };
    static MESSAGES: RefCell<HashMap<Identifier, Vec<String>>> = RefCell::default();
}

/// The layer to add to a subscriber. It does nothing until a recording is on.
pub fn layer() -> Layer {
    Layer(())
}

/// What [`layer`] gives.
#[derive(Debug)]
pub struct Layer(());

enum Kept {
    Number(Number),
    Bool(bool),
    Text(String),
}

#[derive(Default)]
struct Fields {
    frame: Option<Frame>,
    values: Vec<(&'static str, Kept)>,
}

impl Fields {
    fn set(&mut self, field: &Field, value: Kept) {
        self.values.retain(|(name, _)| *name != field.name());
        self.values.push((field.name(), value));
    }

    fn set_text(&mut self, field: &Field, text: String) {
        match text.parse().ok().filter(|_| field.name() == "frame") {
            Some(frame) => self.frame = Some(frame),
            None => self.set(field, Kept::Text(text)),
        }
    }

    fn attach(&self, span: &Span) {
        for (name, value) in &self.values {
            match value {
                Kept::Number(number) => span.argument(name, crate::Value(number.0)),
                Kept::Bool(value) => span.argument(name, *value),
                Kept::Text(text) => span.argument(name, text),
            }
        }
    }
}

impl Visit for Fields {
    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field, Kept::Number(value.into()));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field, Kept::Number(value.into()));
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(field, Kept::Number(value.into()));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field, Kept::Bool(value));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set_text(field, value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.set_text(field, format!("{value:?}"));
    }
}

fn is_wanted() -> bool {
    crate::is_recording() || crate::tap::is_on()
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Layer {
    fn on_new_span(&self, attributes: &Attributes, id: &Id, context: Context<S>) {
        if is_wanted() && !attributes.is_empty() {
            let mut fields = Fields::default();
            attributes.record(&mut fields);
            context.span(id).inspect(|span| _ = span.extensions_mut().replace(fields));
        }
    }

    fn on_record(&self, id: &Id, values: &Record, context: Context<S>) {
        let Some(span) = context.span(id).filter(|_| is_wanted()) else { return };
        // Formatting a value may enter spans, so no lock is held meanwhile.
        let mut fields = span.extensions_mut().remove::<Fields>().unwrap_or_default();
        values.record(&mut fields);
        span.extensions_mut().replace(fields);
    }

    fn on_enter(&self, id: &Id, context: Context<S>) {
        let Some(span) = is_wanted().then(|| context.span(id)).flatten() else { return };
        let frame = span.extensions().get::<Fields>().and_then(|fields| fields.frame);
        let _ = ENTERED.try_with(|entered| {
            let guard =
                frame.map_or_else(|| crate::span(span.name()), |it| crate::stage(span.name(), it));
            entered.borrow_mut().push((id.clone(), guard));
        });
    }

    fn on_exit(&self, id: &Id, context: Context<S>) {
        let left = ENTERED.try_with(|entered| {
            let place = entered.borrow().iter().rposition(|(own, _)| own == id)?;
            Some(entered.borrow_mut().remove(place).1)
        });
        if let Ok(Some(guard)) = left
            && let Some(span) = context.span(id)
        {
            span.extensions().get::<Fields>().inspect(|fields| fields.attach(&guard));
        }
    }

    fn on_event(&self, event: &Event, _: Context<S>) {
        if !crate::is_recording() {
            return;
        }
        let (mut message, place) = (None, event.metadata());
        event.record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() == "message" {
                message = Some(format!("{value:?}"));
            }
        });
        let has_room = |message: &String| {
            let keep = |all: &RefCell<HashMap<_, Vec<_>>>| {
                let mut all = all.borrow_mut();
                let known = all.entry(place.callsite()).or_default();
                if known.len() < MESSAGES_A_PLACE && !known.contains(message) {
                    known.push(message.clone());
                }
                known.contains(message)
            };
            MESSAGES.try_with(keep).unwrap_or(false)
        };
        crate::marker(message.filter(has_room).as_deref().unwrap_or(place.name()));
    }
}
