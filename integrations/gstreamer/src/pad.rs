//! What the tracer keeps for each pad.

use std::sync::{Arc, OnceLock};

use crate::element::Element;
use crate::gst::{self, Content, Pad, Slot};
use crate::source::Source;

pub(crate) struct PadState {
    /// `None` for a pad that leads into or out of a bin, or that its maker keeps to itself.
    pub(crate) element: Option<Arc<Element>>,
    content: OnceLock<Content>,
    source: OnceLock<Option<Source>>,
}

impl PadState {
    pub(crate) fn of(pad: Pad) -> Arc<Self> {
        pad.0.attached(Slot::State, || {
            let element = pad.0.parent().and_then(|parent| Element::of(parent.0));
            Arc::new(Self { element, content: OnceLock::new(), source: OnceLock::new() })
        })
    }

    /// As it was at the first buffer.
    pub(crate) fn content(&self, pad: Pad) -> &Content {
        self.content.get_or_init(|| pad.content())
    }

    pub(crate) fn source(&self, pad: Pad, parent: Option<gst::Element>) -> Option<&Source> {
        self.source.get_or_init(|| Source::new(pad, parent, self.content(pad))).as_ref()
    }

    pub(crate) fn end(&self) {
        self.source.get().into_iter().flatten().for_each(Source::end);
    }
}
