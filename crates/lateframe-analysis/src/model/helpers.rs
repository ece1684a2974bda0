//! What lets a reader sum plain spans on several cores.

use super::{DomainId, NameId, PlainSpan};

/// Takes some of a sink's plain spans, on a thread of its own and in any order.
pub(crate) trait Helper: Send {
    fn plain_spans(&mut self, domain: DomainId, spans: &[PlainSpan]);
}

/// What the sink itself is told of a batch that a [`Helper`] took. Times are as in [`PlainSpan`].
#[derive(Clone, Copy)]
pub(crate) struct Summed<'a> {
    /// Each once.
    pub(crate) names: &'a [NameId],
    pub(crate) count: usize,
    pub(crate) self_ns: u64,
    /// The first start and the last end.
    pub(crate) times: Option<(u32, u32)>,
}

impl Summed<'_> {
    /// Without the names.
    #[inline]
    pub(crate) fn of(spans: &[PlainSpan]) -> Self {
        let add = |(first, sum): (u32, u64), span: &PlainSpan| {
            (first.min(span.start), sum + u64::from(span.self_ns))
        };
        let (first, self_ns) = spans.iter().fold((u32::MAX, 0), add);
        let times = spans.last().map(|last| (first, last.end));
        Self { names: &[], count: spans.len(), self_ns, times }
    }
}
