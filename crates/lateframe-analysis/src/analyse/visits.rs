//! Each stage's work on each frame, held compactly until the frames are put together.

use crate::model::{DomainId, FrameId, NameId, Role, RunId, Span, Time};

const INNER: u32 = 1;
/// The next visit is of the same frame.
const CONTINUES: u32 = 2;

/// One stage's work on one frame.
#[derive(Clone, Copy)]
pub(crate) struct Visit {
    pub(crate) start: Time,
    pub(crate) end: Time,
    pub(crate) name: NameId,
    /// The domain, above the two flags.
    packed: u32,
}

impl Visit {
    pub(super) fn domain(&self) -> DomainId {
        DomainId(self.packed >> 2)
    }

    /// Whether it is inside another stage of its frame.
    pub(super) fn is_inner(&self) -> bool {
        self.packed & INNER != 0
    }
}

/// A track tends to do all of its work on one frame together, so only such groups are sorted.
#[derive(Default)]
pub(super) struct Visits {
    all: Vec<Visit>,
    /// The frame of each group, and where it starts in `all`.
    groups: Vec<(RunId, u64, u32)>,
}

impl Visits {
    #[inline]
    pub(super) fn add(&mut self, span: &Span) {
        let packed = span.domain.0 << 2 | u32::from(span.role == Role::InnerStage);
        for &FrameId { run, id } in span.frames {
            match (self.groups.last(), self.all.last_mut()) {
                (Some(group), Some(last)) if (group.0, group.1) == (run, id) => {
                    last.packed |= CONTINUES
                }
                _ => self.groups.push((run, id, self.all.len() as u32)),
            }
            self.all.push(Visit { start: span.start, end: span.end, name: span.name, packed });
        }
    }

    /// Readies [`Visits::next_frame`] and [`Visits::take`], which go by run and id.
    pub(super) fn sort(&mut self) {
        self.groups.sort_by_key(|&group| std::cmp::Reverse(group));
    }

    pub(super) fn next_frame(&self) -> Option<FrameId> {
        self.groups.last().map(|&(run, id, _)| FrameId { run, id })
    }

    /// Replaces `out` with the visits of `frame` by start, if that is the next.
    pub(super) fn take(&mut self, frame: FrameId, out: &mut Vec<Visit>) {
        out.clear();
        while let Some((.., first)) = self.groups.pop_if(|it| (it.0, it.1) == (frame.run, frame.id))
        {
            let rest = &self.all[first as usize..];
            out.extend_from_slice(
                &rest[..=rest.iter().take_while(|it| it.packed & CONTINUES != 0).count()],
            );
        }
        out.sort_by_key(|visit| (visit.start, visit.is_inner()));
    }
}
