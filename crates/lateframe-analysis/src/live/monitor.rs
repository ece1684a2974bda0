//! One update of a live view: append, count, explain, and sift.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use lateframe_pool::News;
use rustc_hash::FxHashMap;

use super::count::{Counter, Key, Said, reference_ns};
use super::due::Due;
use super::freezes::{self, Freezes};
use super::input::{Held, Streams};
use super::{LateFrame, Losses, StuckFrame, Update, late};
use crate::answer::{Analysis, Around, Keeper, Missed};
use crate::baseline::Limits;
use crate::cause::Verdict;
use crate::frames::FrameSummary;
use crate::model::{Time, UNKNOWN_RUN};
use crate::window::Purpose;
use crate::write::abridged;
use crate::{Error, Trace};

const PERIOD: Duration = Duration::from_millis(250);
/// A frame is judged this long after its end, when its stacks and its device's work have come too.
const SETTLE_NS: i64 = 250_000_000;
const MOST_STUCK: usize = 32;
/// About how much of the trace is held for frames in flight, and for each kind of frame to compare with.
const HELD_BYTES: [u64; 2] = [8 << 20, 512 << 10];
/// What is held of runs, losses and ordinary stacks is what a sifted trace of this length would hold.
const LIKE_LEN: u64 = 2_000_000;
const SAMPLE_FRAMES: u64 = 512;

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

        let mut counter = Counter::new(tables, &self.said, (self.counted_until, horizon));
        let mut pass = trace.first_pass_with(None, &mut counter)?;
        let unconfirmed = self.freezes.choose(&mut pass, horizon, tables)?;
        let (first, last) = pass.time_range;
        let now = if horizon == Time::MAX { last } else { horizon + SETTLE_NS };
        let due = Due::find(&mut counter, &pass.summaries, &Limits::new(&pass, &trace), now)?;
        // The others are looked at too, since a backlog may begin with them.
        let is_subject = |frame: &FrameSummary, limits: &Limits| {
            let is_amiss = limits.is_late(frame) || frame.is_dropped() || frame.is_held_up();
            is_amiss
                && !due.late.is_empty()
                && (frame.last >= whole_from || due.late.contains_key(&counter.key(frame)))
        };
        let mut analysis = Analysis::new(&trace, pass, (Purpose::Explain, false), is_subject)?;
        let freezes = freezes::explain(&mut analysis)?;
        let (mut late, mut missed) = (Vec::new(), Vec::new());
        let plain = due.late.len().saturating_sub(self.most_detailed);
        analysis.judge(
            |frame| due.late.contains_key(&counter.key(frame)),
            |graph, findings| {
                for finding in findings.iter().filter(|it| it.verdict == Verdict::Late) {
                    let frame = graph.window.frame(finding.frame);
                    let Some(said) = due.late.get(&counter.key(frame)) else { continue };
                    let detail = (late.len() >= plain)
                        .then(|| late::detail(&analysis, graph, finding))
                        .flatten();
                    let (is_new, is_final) = (!said.is_late, said.is_final);
                    late.push(LateFrame {
                        is_new,
                        is_final,
                        detail,
                        ..LateFrame::new(frame, finding.cause.as_ref(), tables)
                    });
                    missed.push(Missed::new(graph, finding));
                }
                Ok(())
            },
        )?;

        let keeper = Keeper::new(&trace, &analysis, missed, Around::default(), now.max(last))?;
        let is_followed = |frame: &FrameSummary| {
            let key = counter.key(frame);
            counter.pending.contains_key(&key) && !due.given_up.contains(&key)
        };
        let keep = keeper.choose_live(horizon.min(now), is_followed, &unconfirmed, HELD_BYTES);
        let mut said = FxHashMap::default();
        for (frame, &is_kept) in keeper.frames.iter().zip(&keep.frames) {
            if is_kept {
                said.extend(counter.said(frame));
            } else if frame.is_unfinished()
                && let Some((_, own @ Said { is_final: false, .. })) = counter.said(frame)
            {
                counter.count_end(frame);
                late.extend(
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

        let mut runs = counter.finish();
        let mut stuck = Vec::new();
        for (frame, own, is_stuck) in due.open {
            let (run, id, age_ns) = (&tables[frame.id.run].name, frame.id.id, frame.age_ns());
            runs[run].in_flight += 1;
            runs[run].stuck += u64::from(is_stuck);
            let stage = own.open_stage.map(|name| tables[name].into());
            stuck.extend((is_stuck && stuck.len() < MOST_STUCK).then(|| StuckFrame {
                run: run.clone(),
                id,
                age_ns,
                stage,
            }));
        }
        runs.retain(|name, run| name != UNKNOWN_RUN || run.in_flight > 0 || !run.ended.is_empty());
        (self.held.bytes, self.said) = (bytes, said);
        let [whole_from_ns, to_ns] = [whole_from.max(first), horizon.min(now)].map(reference_ns);
        Ok(Update { whole_from_ns, to_ns, runs, late, freezes, stuck, ..Update::default() })
    }
}
