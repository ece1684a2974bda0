//! What makes an answer doubtful: missing events, uncertain clocks, and effects before their causes.

use std::collections::BTreeMap;

use super::analysis::Analysis;
use crate::cause::{Finding, Verdict};
use crate::frames::wait::is_too_early;
use crate::graph::Graph;
use crate::model::units::{count, duration, printable};
use crate::model::{Kind, NameId, Tables};
use crate::window::{FrameNo, Job};

/// Only this many of a frame's jobs are compared with each other.
const COMPARED: usize = 16;
/// A long pause is this many times the stage that follows it, and this part of the frame.
const PAUSE_TIMES: u64 = 10;
const PAUSE_PART: u64 = 10;
const MOST_WARNINGS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Doubt {
    LostEvents,
    /// Some of what happened during it was discarded or overwritten.
    NoContext,
    /// Its id was used again while it was in flight, or it is the frame that did that.
    SharedId,
    /// It went through its first stage again, after a long pause.
    BeganAgain(NameId),
    NotReplayed,
    /// The clocks may be this far apart, which is much of the gap, or more than the frame is late by.
    Clock(u64),
    Marginal(u64),
    BeforeBegin(NameId),
    BeforeLaunch(NameId),
    BeforeEarlierStage(NameId, NameId),
    BeforeReady(NameId),
}

impl Analysis<'_> {
    /// No frame crosses between clocks that are unaligned.
    fn clock_error_ns(&self) -> u64 {
        self.pass.figures.health.clocks.iter().filter_map(|clock| clock.error_ns).max().unwrap_or(0)
    }

    pub(super) fn doubts(
        &self,
        graph: &Graph,
        finding: &Finding,
    ) -> impl Iterator<Item = Doubt> + use<> {
        let (window, health, error_ns) =
            (&graph.window, &self.pass.figures.health, self.clock_error_ns());
        let frame = window.frame(finding.frame);
        // A ring loses only its oldest events, and frames from then have no context.
        let has_losses = !health.intact
            || health.lost_events.unwrap_or(0) > health.overwritten_events.unwrap_or(0);
        let gap = finding.cause.filter(|cause| cause.class.kind == Kind::Gap);
        let limit = self
            .limits
            .of_frame(frame)
            .filter(|_| finding.verdict == Verdict::Late && finding.leg.is_none());
        let domains = window.jobs[window.spans_of(finding.frame)]
            .iter()
            .map(|job| self.tables[job.track].domain);
        let flags = [
            (has_losses, Doubt::LostEvents),
            (!window.is_whole(finding.frame), Doubt::NoContext),
            (frame.shares_id, Doubt::SharedId),
            (finding.is_replay_off && window.is_whole(finding.frame), Doubt::NotReplayed),
            // Two readings are each out by the error, but a span's length is read on one clock.
            (
                gap.is_some_and(|it| it.ns.saturating_sub(it.typical_ns) / 4 < error_ns),
                Doubt::Clock(error_ns),
            ),
            (
                limit.is_some_and(|it| frame.age_ns() - it.ns < error_ns)
                    && domains.clone().min() != domains.max(),
                Doubt::Marginal(error_ns),
            ),
        ];
        let own = self.began_again(graph, finding.frame).filter(|_| !frame.shares_id);
        flags
            .into_iter()
            .filter_map(|(holds, doubt)| holds.then_some(doubt))
            .chain(own.or_else(|| self.paradox(graph, finding.frame)))
    }

    /// Only an imported frame can be two, since nothing but its id says where it begins.
    fn began_again(&self, graph: &Graph, frame: FrameNo) -> Option<Doubt> {
        let own = graph.window.frame(frame);
        let (first, rest) = graph.window.jobs[graph.window.spans_of(frame)]
            .split_first()
            .filter(|_| own.track.is_none())?;
        let mut reached = first.end;
        let mut follows_pause = |job: &&Job| {
            let idle_ns = job.start.ns_since(reached);
            reached = reached.max(job.end);
            job.name == first.name
                && idle_ns / PAUSE_TIMES > first.ns() as u64
                && idle_ns > own.age_ns() / PAUSE_PART
        };
        rest.iter().find(|it| follows_pause(it)).map(|_| Doubt::BeganAgain(first.name))
    }

    /// The first effect in `frame` that is stamped before its cause, by more than the clocks allow.
    pub(super) fn paradox(&self, graph: &Graph, frame: FrameNo) -> Option<Doubt> {
        let (window, slack_ns) = (&graph.window, self.clock_error_ns());
        let (own, jobs) = (window.frame(frame), &window.jobs[window.spans_of(frame)]);
        let firsts = || {
            jobs.iter()
                .enumerate()
                .take(COMPARED)
                .filter(|(at, it)| jobs[..*at].iter().all(|other| other.name != it.name))
        };
        // On one clock their order is as it was, and only shows that they are parallel branches.
        let share_a_clock = |a: &Job, b: &Job| {
            let [a, b] = [a, b].map(|job| &self.tables[job.track]);
            slack_ns > 0
                && a.thread.and(b.thread).is_some()
                && (a.source, a.domain) == (b.source, b.domain)
        };
        let in_jobs = jobs.iter().find_map(|job| match job.launch {
            _ if own.begin.ns_since(job.start) > slack_ns
                && job.batch.is_none()
                && !own.is_scheduled =>
            {
                Some(Doubt::BeforeBegin(job.name))
            }
            Some((_, time)) if time < job.end && time.ns_since(job.start) > slack_ns => {
                Some(Doubt::BeforeLaunch(job.name))
            }
            _ => None,
        });
        let out_of_order = || {
            let mut pairs =
                firsts().flat_map(|(_, job)| firsts().map(move |(_, earlier)| (earlier, job)));
            let found = pairs.find(|(earlier, job)| {
                earlier.track != job.track
                    && is_too_early(
                        job.start.0.saturating_add_unsigned(slack_ns),
                        [earlier.start.0, earlier.end.0],
                    )
                    && self.pass.order.is_adjacent(own.id.run, earlier.name, job.name)
                    && !share_a_clock(earlier, job)
            });
            found.map(|(earlier, job)| Doubt::BeforeEarlierStage(job.name, earlier.name))
        };
        let before_ready = || {
            let last_start = |name| jobs.iter().rfind(|job| job.name == name).map(|job| job.start);
            let mut readies = window.readies_of(frame).take(COMPARED);
            readies.find(|it| {
                last_start(it.stage).is_some_and(|start| it.time.ns_since(start) > slack_ns)
            })
        };
        in_jobs
            .or_else(out_of_order)
            .or_else(|| before_ready().map(|it| Doubt::BeforeReady(it.stage)))
    }
}

impl Doubt {
    pub(super) fn words(self, tables: &Tables) -> String {
        let name = |name: NameId| printable(&tables[name]);
        let apart = |ns| format!("the clocks may be {} apart", duration(ns));
        match self {
            Self::LostEvents => {
                "events were lost, so a gap or a long span may stand for missing ones".into()
            }
            Self::NoContext => "some of what happened during it is not in the trace".into(),
            Self::SharedId => {
                "two frames had this id at once, so their stages may be mixed up".into()
            }
            Self::BeganAgain(job) => format!(
                "it ran {} again after a long pause, so it may be several frames that have one id",
                name(job)
            ),
            Self::NotReplayed => "a replay with nothing changed does not give its latency, so some of its waits are misread".into(),
            Self::Clock(ns) => format!("{}, which is much of the gap", apart(ns)),
            Self::Marginal(ns) => format!("{}, which is more than it is late by", apart(ns)),
            Self::BeforeBegin(job) => format!(
                "{} is stamped before its frame began; check the clock of the sensor time or of that stage",
                name(job)
            ),
            Self::BeforeLaunch(job) => {
                format!("{} is stamped before its launch; check the device's clock", name(job))
            }
            Self::BeforeEarlierStage(job, earlier) => format!(
                "{} is stamped before the end of {}, which it follows in other frames; check that their clocks agree",
                name(job),
                name(earlier)
            ),
            Self::BeforeReady(job) => format!(
                "{} is stamped before the frame was ready for it; call ready_for before handing the frame over",
                name(job)
            ),
        }
    }
}

/// For each doubt, how many frames have it and the least of their ids.
#[derive(Default)]
pub(super) struct DoubtCounts(BTreeMap<Doubt, (u64, u64)>);

impl DoubtCounts {
    pub(super) fn add(&mut self, doubt: Doubt, id: u64) {
        let (frames, first) = self.0.entry(doubt).or_insert((0, id));
        (*frames, *first) = (*frames + 1, id.min(*first));
    }

    pub(super) fn warnings(&self, tables: &Tables) -> Vec<String> {
        let sentence = |(doubt, &(frames, first)): (&Doubt, &(u64, u64))| {
            let is_paradox = *doubt > Doubt::Marginal(u64::MAX);
            let what = if is_paradox {
                "an effect comes before its cause"
            } else {
                "the answer is doubtful"
            };
            format!(
                "{what} in {}, from frame {first}: {}",
                count(frames, "frame"),
                doubt.words(tables)
            )
        };
        self.0.iter().take(MOST_WARNINGS).map(sentence).collect()
    }
}
