//! One update of a live view: append, count, explain, and sift.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use lateframe_pool::News;
use rustc_hash::FxHashMap;

use super::count::{Counter, Key, Said, reference_ns};
use super::found::{Found, SAMPLE_FRAMES};
use super::freezes::Freezes;
use super::input::{Held, Streams};
use super::{LateFrame, Losses, Update};
use crate::answer::{Around, Keeper};
use crate::frames::FrameSummary;
use crate::model::Time;
use crate::write::abridged;
use crate::{Error, Trace};

const PERIOD: Duration = Duration::from_millis(250);
/// A frame is judged this long after its end, when its stacks and its device's work have come too.
const SETTLE_NS: i64 = 250_000_000;
/// About how much of the trace is held for frames in flight, and for each kind of frame to compare with.
const HELD_BYTES: [u64; 2] = [8 << 20, 512 << 10];
/// What is held of runs, losses and ordinary stacks is what a sifted trace of this length would hold.
const LIKE_LEN: u64 = 2_000_000;

/// Finds what is new in a recording, in bounded memory.
pub struct Monitor {
    held: Held,
    said: FxHashMap<Key, Said>,
    freezes: Freezes,
    pub(super) most_detailed: usize,
    /// The time of the last news, and up to which frames were judged then.
    news_ns: u64,
    horizon: Time,
    /// Frames that ended up to this time have been counted, though `said` may not have them.
    counted_until: Time,
}

impl Monitor {
    /// In each update, up to `most_detailed` late frames come with their detail, the newest first.
    pub fn new(most_detailed: usize) -> Self {
        Self {
            held: Held::new(Losses::default()),
            said: FxHashMap::default(),
            freezes: Freezes::default(),
            most_detailed,
            news_ns: 0,
            horizon: Time::MIN,
            counted_until: Time::MIN,
        }
    }

    /// How long to wait after an update that took `spent`. Updates take at most half of a core.
    pub fn pause_after(spent: Duration) -> Duration {
        PERIOD.saturating_sub(spent).max(spent)
    }

    /// The next news is a whole trace, of which frames have been counted already.
    pub(super) fn start_again(&mut self) {
        (self.held, self.news_ns, self.counted_until) =
            (Held::new(self.held.losses), 0, self.horizon);
    }

    /// Where the analysis fails, the update only counts a gap.
    pub fn update(&mut self, news: &News, is_last: bool) -> Update {
        let live = self.held.append(news, std::mem::replace(&mut self.news_ns, news.now_ns));
        let horizon = if is_last { Time::MAX } else { Time(news.now_ns as i64 - SETTLE_NS) };
        let found =
            catch_unwind(AssertUnwindSafe(|| self.analyse(live, news.live.is_none(), horizon)));
        let update = found.ok().and_then(Result::ok).unwrap_or_else(|| {
            self.held.discard_events(news.now_ns);
            Update { whole_from_ns: news.now_ns, to_ns: news.now_ns, ..Update::default() }
        });
        self.horizon = horizon;
        // Only the pools have a clock pair after every event. Without one, a frame's time may still move.
        news.live.is_none().then(|| self.counted_until = horizon);
        Update { losses: self.held.losses, is_last, ..update }
    }

    fn analyse(
        &mut self,
        mut live: Streams,
        is_all_live: bool,
        horizon: Time,
    ) -> Result<Update, Error> {
        let mut trace = Trace::from_parts(None, 0, self.held.closed())?;
        trace.options.sample_frames = Some(SAMPLE_FRAMES);
        let (tables, source) = (&trace.tables, &trace.tables.sources[0]);
        let kept_from =
            source.kept.as_ref().map(|it| it.reaching(Time::MAX).map_or(Time::MAX, |it| it.0));
        let whole_from = Time(self.held.whole_from_ns as i64).max(kept_from.unwrap_or(Time::MIN));

        let counter = Counter::new(tables, &self.said, (self.counted_until, horizon));
        let now = (horizon < Time::MAX).then(|| horizon + SETTLE_NS);
        let mut found =
            Found::new(&trace, counter, &mut self.freezes, (whole_from, now), self.most_detailed)?;
        let ((first, last), now) = (found.analysis.pass.time_range, found.now);

        let keeper = Keeper::new(
            &trace,
            &found.analysis,
            std::mem::take(&mut found.missed),
            Around::default(),
            now.max(last),
        )?;
        let is_followed = |frame: &FrameSummary| {
            let key = found.counter.key(frame);
            found.counter.pending.contains_key(&key) && !found.due.given_up.contains(&key)
        };
        let keep =
            keeper.choose_live(horizon.min(now), is_followed, &found.unconfirmed, HELD_BYTES);
        let mut said = FxHashMap::default();
        for (frame, &is_kept) in keeper.frames.iter().zip(&keep.frames) {
            if is_kept {
                said.extend(found.counter.said(frame));
            } else if frame.is_unfinished()
                && let Some((_, own @ Said { is_final: false, .. })) = found.counter.said(frame)
            {
                found.counter.count_end(frame);
                found.late.extend(
                    (frame.is_late && !own.is_late).then(|| LateFrame::new(frame, None, tables)),
                );
            }
        }
        for stream in trace.raw().filter(|_| is_all_live).into_iter().flat_map(|raw| raw.streams())
        {
            live.entry(stream.recorder).or_default().push(stream.number);
        }
        let bytes = abridged(
            &trace,
            (&keeper, &keep),
            (first, horizon.min(now)),
            (&Vec::from_iter(live), LIKE_LEN),
        )?;

        let update = found.into_update();
        (self.held.bytes, self.said) = (bytes, said);
        let [whole_from_ns, to_ns] = [whole_from.max(first), horizon.min(now)].map(reference_ns);
        Ok(Update { whole_from_ns, to_ns, ..update })
    }
}
