//! A trace that a unit test lists event by event.

use super::progress::Progress;
use super::reader::{AnyReader, Reader};
use super::{Options, Source, Trace};
use crate::Error;
use crate::model::{FrameEvent, FrameId, Health, Sink, Span, Tables};

#[derive(Clone, Default)]
pub(crate) struct Listed {
    /// Each with its frames. One that is inside another comes after it.
    pub(crate) spans: Vec<(Span<'static>, Vec<FrameId>)>,
    pub(crate) events: Vec<FrameEvent>,
}

impl Listed {
    pub(crate) fn open(mut self, tables: Tables) -> Trace {
        self.spans.reverse();
        self.spans.sort_by_key(|(span, _)| (span.track, span.end, std::cmp::Reverse(span.start)));
        let sources = vec![Source { reader: AnyReader::Listed(self), span_frames: None }];
        Trace { tables, options: Options::new(), files: 1, sources, warnings: Vec::new() }
    }
}

impl Reader for Listed {
    fn replay<S: Sink>(&self, sink: &mut S, _: &Tables, _: &Progress) -> Result<Health, Error> {
        self.events.iter().for_each(|event| sink.frame(event));
        for (span, frames) in &self.spans {
            sink.span(&Span { frames, ..*span });
        }
        Ok(Health { intact: true, ..Health::default() })
    }
}
