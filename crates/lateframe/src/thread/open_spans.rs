//! The spans that a thread has begun and not yet ended.

use lateframe_core::format::{FrameRef, NameId, Ticks};
use lateframe_pool::Commit;

/// Spans nested deeper are dropped and counted.
const MAX_DEPTH: usize = 128;
/// How many nested stages can name their frame at the start of a chunk.
const MAX_STAGES: usize = 8;

/// Ties an end to its begin. A recorded span with a guard has its own, with the low bits set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Token(u32);

impl Token {
    /// A guard from when nothing was being recorded.
    pub(crate) const INERT: Self = Self(0);
    /// Guards whose begin was dropped, so their ends are too.
    pub(super) const NO_ROOM: Self = Self(1);
    pub(super) const TOO_DEEP: Self = Self(2);
    /// With no guard to remember it, a span takes a place on the stack even if it is not recorded.
    pub(crate) const UNGUARDED: Self = Self(3);
    /// Unguarded spans with this bit pair only among themselves.
    const APART_BIT: u32 = 16;
    pub(super) const APART: Self = Self(Self::UNGUARDED.0 | Self::APART_BIT);
    pub(super) const UNGUARDED_INERT: Self = Self(4);
    pub(super) const UNGUARDED_NO_ROOM: Self = Self(5);
    /// It matches no end, which therefore leaves the hot path.
    pub(super) const UNGUARDED_COUNTED: Self = Self(11);
    const GUARDED_BITS: u32 = 7;
    const METERED_BITS: u32 = 6;
    const TAPPED_BITS: u32 = 12;

    /// Made of two values that are at hand, which between them differ from one begin to the next.
    /// Two open spans share a token once in 2^29, and that matters only if they end out of order.
    #[inline(always)]
    pub(super) fn new(guarded: bool, commit: Commit, start: Ticks) -> Self {
        let own = Self(commit.0.wrapping_add(start.0) as u32 | Self::GUARDED_BITS);
        if guarded { own } else { Self::UNGUARDED }
    }

    /// For the guard of a metered stage or counted span. It matches no open span, so its end leaves the hot path.
    pub(super) fn metered(self) -> Self {
        Self(self.0 & !Self::GUARDED_BITS | Self::METERED_BITS)
    }

    /// For the guard of a stage that the tap follows. It too matches no open span.
    pub(crate) fn tapped(place: usize) -> Self {
        Self((place as u32) << 4 | Self::TAPPED_BITS)
    }

    #[inline]
    pub(crate) fn tapped_place(self) -> Option<usize> {
        (self.0 & 15 == Self::TAPPED_BITS).then_some(self.0 as usize >> 4)
    }

    pub(super) fn is_metered(self) -> bool {
        self.0 & Self::GUARDED_BITS == Self::METERED_BITS
    }

    pub(super) fn is_guarded(self) -> bool {
        self.0 & Self::GUARDED_BITS == Self::GUARDED_BITS
    }

    fn is_unguarded(self) -> bool {
        matches!(
            self,
            Self::UNGUARDED
                | Self::UNGUARDED_COUNTED
                | Self::UNGUARDED_INERT
                | Self::UNGUARDED_NO_ROOM
        )
    }

    fn is_apart(self) -> bool {
        Self(self.0 ^ Self::APART_BIT).is_unguarded()
    }

    /// As if its span were not apart.
    pub(super) fn plain(self) -> Self {
        if self.is_apart() { Self(self.0 ^ Self::APART_BIT) } else { self }
    }

    fn is_recorded(self) -> bool {
        !matches!(self.plain(), Self::UNGUARDED_INERT | Self::UNGUARDED_NO_ROOM)
    }
}

#[derive(Clone, Copy)]
pub(super) struct OpenSpan {
    pub(super) start: Ticks,
    pub(super) name: NameId,
    pub(super) token: Token,
}

#[repr(C)]
pub(super) struct OpenSpans {
    depth: usize,
    /// Unguarded spans that are open past the end of the stack.
    pub(super) beyond: u32,
    spans: [OpenSpan; MAX_DEPTH],
    stages: [(Token, FrameRef); MAX_STAGES],
}

impl OpenSpans {
    pub(super) const fn new() -> Self {
        let none = OpenSpan { start: Ticks(0), name: NameId::NONE, token: Token::INERT };
        let stages = [(Token::INERT, FrameRef::NONE); MAX_STAGES];
        Self { depth: 0, beyond: 0, spans: [none; MAX_DEPTH], stages }
    }

    /// A guard from before then finds no span of its own.
    pub(super) fn clear(&mut self) {
        (self.depth, self.beyond) = (0, 0);
    }

    #[inline(always)]
    pub(super) fn is_full(&self) -> bool {
        self.depth >= MAX_DEPTH
    }

    #[inline(always)]
    pub(super) fn push(&mut self, span: OpenSpan) {
        if let Some(place) = self.spans.get_mut(self.depth) {
            *place = span;
            self.depth += 1;
        }
    }

    /// False on a full stack as well, since spans may be open beyond it.
    #[inline(always)]
    pub(super) fn innermost_is(&self, token: Token) -> bool {
        self.spans[..MAX_DEPTH - 1]
            .get(self.depth.wrapping_sub(1))
            .is_some_and(|s| s.token == token)
    }

    #[inline(always)]
    pub(super) fn pop(&mut self) {
        self.depth -= 1;
    }

    /// The place and the token of the span that an end with `token` is for.
    pub(super) fn find(&self, token: Token) -> Option<(usize, Token)> {
        let token = if token.is_metered() { Token(token.0 | Token::GUARDED_BITS) } else { token };
        let matches = |open: Token| {
            open == token
                || token.is_unguarded() && open.is_unguarded()
                || token.is_apart() && open.is_apart()
        };
        self.all().iter().map(|span| span.token).enumerate().rfind(|&(_, open)| matches(open))
    }

    pub(super) fn depth(&self) -> usize {
        self.depth
    }

    pub(super) fn at(&self, place: usize) -> &OpenSpan {
        &self.spans[place]
    }

    pub(super) fn innermost(&mut self) -> Option<&mut OpenSpan> {
        self.spans.get_mut(self.depth.wrapping_sub(1))
    }

    /// For the unguarded span that has just begun, unless that is beyond the stack.
    pub(super) fn set_apart(&mut self) {
        let is_here = self.beyond == 0 || !self.is_full();
        if let Some(span) = self.innermost().filter(|it| is_here && it.token.is_unguarded()) {
            span.token.0 |= Token::APART_BIT;
        }
    }

    /// How many recorded spans are open inside the one at `place`.
    pub(super) fn inside(&self, place: usize) -> u32 {
        self.all()[place + 1..].iter().filter(|span| span.token.is_recorded()).count() as u32
    }

    pub(super) fn remove(&mut self, place: usize) {
        self.spans.copy_within(place + 1..self.depth, place);
        self.depth -= 1;
    }

    /// Ends do not clear these notes, so that a stage can end on the hot path.
    pub(super) fn note_stage(&mut self, token: Token, frame: FrameRef) {
        let is_open = |noted| self.all().iter().any(|span| span.token == noted);
        if let Some(place) = self.stages.iter().position(|&(noted, _)| !is_open(noted)) {
            self.stages[place] = (token, frame);
        }
    }

    /// Outermost first, each with the first frame that it serves.
    pub(super) fn recorded(&self) -> impl Iterator<Item = (&OpenSpan, FrameRef)> {
        self.all().iter().filter(|span| span.token.is_recorded()).map(|span| {
            let stage = self.stages.iter().find(|(token, _)| *token == span.token);
            (span, stage.map_or(FrameRef::NONE, |&(_, frame)| frame))
        })
    }

    fn all(&self) -> &[OpenSpan] {
        &self.spans[..self.depth]
    }
}
