//! The statistics of all spans and frames, and the choice of the frames to keep.

use super::{Fixed, OpenSpan, Statistics, Wide};
use crate::firmware::state::Recorder;
use crate::format::board::{BUCKETS, bucket, pack, wide};

fn add_wide(low: &mut u32, high: &mut u32, more: u64) {
    let sum = wide(*low, *high).wrapping_add(more);
    (*low, *high) = (sum as u32, (sum >> 32) as u32);
}

impl Statistics<'_> {
    pub(super) fn begin_span(&mut self, span: OpenSpan) {
        if let Some(totals) = self.spans.get_mut(usize::from(span.name).wrapping_sub(1)) {
            totals.is_stage |= u32::from(span.is_stage);
        }
        let progress = &mut *self.progress;
        match progress.open.get_mut(progress.depth as usize) {
            Some(place) => (*place, progress.depth) = (span, progress.depth + 1),
            None => {
                self.fixed.totals.untimed = self.fixed.totals.untimed.saturating_add(1);
                // If its task has no span here, its end finds none either.
                if let Some(outer) = progress.open.iter_mut().rfind(|it| it.track == span.track) {
                    outer.untimed = outer.untimed.wrapping_add(1);
                }
            }
        }
    }

    /// A task that is switched out is still inside its span.
    pub(super) fn end_span(&mut self, track: u16, now: u64) {
        let open = self.progress.open_spans();
        let mut own = open.iter_mut().enumerate().rev().filter(|(_, span)| span.track == track);
        let Some((at, innermost)) = own.next() else { return };
        if innermost.untimed > 0 {
            innermost.untimed -= 1;
            return;
        }
        let (span, ticks) = (*innermost, now.wrapping_sub(innermost.start.get()));
        if let Some((_, outer)) = own.next() {
            outer.inner_ticks.add(ticks);
        }
        self.progress.remove(at);

        let Some(totals) = self.spans.get_mut(usize::from(span.name).wrapping_sub(1)) else {
            return;
        };
        let length = pack(ticks);
        totals.min = if totals.count == 0 { length } else { totals.min.min(length) };
        totals.max = totals.max.max(length);
        totals.count = totals.count.saturating_add(1);
        add_wide(&mut totals.total_low, &mut totals.total_high, ticks);
        let self_ticks = ticks.wrapping_sub(span.inner_ticks.get());
        add_wide(&mut totals.self_low, &mut totals.self_high, self_ticks);
    }

    pub(super) fn finish_frame(&mut self, ticks: u64, recorder: &Recorder) {
        let length = pack(ticks);
        self.count_in_histogram(length);
        let (totals, progress) = (&mut self.fixed.totals, &mut *self.progress);
        Wide([totals.last_finish_low, totals.last_finish_high]) = Wide::new(recorder.now);
        if totals.count == 0 {
            (totals.first_finish_low, totals.first_finish_high, totals.min) =
                (totals.last_finish_low, totals.last_finish_high, length);
        }
        (totals.count, totals.min, totals.max) =
            (totals.count.saturating_add(1), totals.min.min(length), totals.max.max(length));
        add_wide(&mut totals.total_low, &mut totals.total_high, ticks);
        let allowed = u64::from(progress.deadline_us) * u64::from(recorder.header.hertz);
        let is_late = allowed != 0 && ticks.min(u64::MAX / 1_000_000) * 1_000_000 > allowed;
        totals.late = totals.late.saturating_add(is_late.into());

        // The frame takes the place of the least of the worst, or else of the frame before it.
        let (current, latest, rank) = (progress.current, progress.latest, length.saturating_add(1));
        let others =
            (0..).zip(self.ranks.iter().copied()).filter(|&(at, _)| at != current && at != latest);
        match others.min_by_key(|&(_, rank)| rank).filter(|&(_, least)| least < rank) {
            Some((least, _)) => {
                for (at, rank) in [(current, rank), (least, 0)] {
                    self.ranks.get_mut(at as usize).into_iter().for_each(|own| *own = rank);
                }
                progress.current = least;
            }
            None => (progress.current, progress.latest) = (latest, current),
        }
    }

    /// The buckets cover only the range seen so far, as finely as they can. When it widens past them,
    /// neighbours are merged.
    fn count_in_histogram(&mut self, length: u32) {
        let Fixed { totals, counts } = &mut *self.fixed;
        let (min, max) = if totals.count == 0 {
            (length, length)
        } else {
            (totals.min.min(length), totals.max.max(length))
        };
        let mut bits = totals.bits;
        while bucket(max, bits) - bucket(min, bits) >= BUCKETS {
            bits -= 1;
        }
        let (first, merged) = (bucket(min, bits), totals.bits - bits);
        if merged != 0 || first != totals.first_bucket {
            let mut moved = [0u32; BUCKETS as usize];
            for (old, &count) in (totals.first_bucket..).zip(counts.iter()) {
                moved
                    .get_mut((old >> merged).wrapping_sub(first) as usize)
                    .into_iter()
                    .for_each(|sum| *sum = sum.saturating_add(count));
            }
            (*counts, totals.bits, totals.first_bucket) = (moved, bits, first);
        }
        counts
            .get_mut((bucket(length, bits) - first) as usize)
            .into_iter()
            .for_each(|count| *count = count.saturating_add(1));
    }
}
