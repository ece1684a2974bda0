//! Pairs plain begins and ends, which is where the time goes on a large trace.
//!
//! The loop keeps to its own small stack and to 32-bit times, so that it fits in registers. The sink
//! gets its spans in batches, so that the loop never waits for the sink's memory.

use lateframe_core::format::Records;

use super::clock::Stopwatch;
use crate::model::{NameId, PlainSpan};
use crate::read::nesting::Paired;

pub(super) const DEPTH: usize = 64;
const BATCH: usize = 256;
const NO_SPAN: PlainSpan = PlainSpan { name: NameId(0), start: 0, end: 0, self_ns: 0 };

pub(super) struct Pairer {
    stack: [PlainSpan; DEPTH],
    finished: [PlainSpan; BATCH],
}

impl Pairer {
    pub(super) fn new() -> Box<Self> {
        Box::new(Self { stack: [NO_SPAN; _], finished: [NO_SPAN; _] })
    }

    /// Takes records up to the first that is anything else, ends a span from before, has a name
    /// not in `names`, or is past `watch`'s limit. `None` if it took none.
    #[inline(never)]
    pub(super) fn pair(
        &mut self,
        records: &mut Records,
        watch: &mut Stopwatch,
        names: &[NameId],
    ) -> Option<Paired<'_>> {
        let (mut ahead, mut clock) = (records.clone(), *watch);
        // `self_ns` is that of the innermost span, less the time now.
        let (mut depth, mut filled, mut self_ns) = (0, 0, clock.now().wrapping_neg());
        loop {
            let before = ahead.clone();
            let taken = ahead.next_compact().and_then(|(delta, begins)| {
                let later = clock.after(delta)?;
                let now = later.now();
                let so_far = self_ns.wrapping_add(now);
                if let Some(id) = begins {
                    let name = *names.get(id.0 as usize)?;
                    *self.stack.get_mut(depth)? =
                        PlainSpan { name, start: now, end: 0, self_ns: so_far };
                    (depth, self_ns) = (depth + 1, now.wrapping_neg());
                } else {
                    let open = *self.stack.get(depth.wrapping_sub(1))?;
                    *self.finished.get_mut(filled)? =
                        PlainSpan { end: now, self_ns: so_far, ..open };
                    (depth, filled, self_ns) =
                        (depth - 1, filled + 1, open.self_ns.wrapping_sub(now));
                }
                clock = later;
                Some(())
            });
            if taken.is_none() {
                (*records, *watch) = (before, clock);
                break;
            }
        }
        (depth + filled > 0).then(|| Paired {
            finished: &self.finished[..filled],
            open: &self.stack[..depth],
            self_ns: self_ns.wrapping_add(clock.now()),
            end: clock.now(),
        })
    }
}
