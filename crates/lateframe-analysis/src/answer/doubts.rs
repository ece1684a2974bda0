//! What makes an answer doubtful: missing events, uncertain clocks, and effects before their causes.

use std::collections::BTreeMap;

use super::analysis::Analysis;
use crate::cause::{Finding, Verdict};
use crate::frames::wait::is_too_early;
use crate::frames::{Paradox, Paradoxes};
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
    Paradox(Paradox),
}

impl Analysis<'_> {
    pub(super) fn doubts(
        &self,
        graph: &Graph,
        finding: &Finding,
    ) -> impl Iterator<Item = Doubt> + use<> {
        let (window, health, error_ns) =
            (&graph.window, &self.pass.figures.health, self.pass.observation.clock_error_ns);
        let frame = window.frame(finding.frame);
        // A ring loses only its oldest events, and frames from then have no context. So does a
        // listener that joins a board's stream late.
        let on_boards = self.tables.sources.iter().all(|it| it.core_busy_ns.is_some());
        let oldest = [health.overwritten_events, health.missing_events.filter(|_| on_boards)];
        let oldest = oldest.into_iter().flatten().fold(0, u64::saturating_add);
        let has_losses = !health.intact || health.lost_events.unwrap_or(0) > oldest;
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
        let paradox = || frame.paradox.or_else(|| self.out_of_order(graph, finding.frame));
        flags
            .into_iter()
            .filter_map(|(holds, doubt)| holds.then_some(doubt))
            .chain(own.or_else(|| paradox().map(Doubt::Paradox)))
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

    /// A stage that is stamped before one that it follows in other frames, by more than the clocks allow.
    pub(super) fn out_of_order(&self, graph: &Graph, frame: FrameNo) -> Option<Paradox> {
        let (window, slack_ns) = (&graph.window, self.pass.observation.clock_error_ns);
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
        let mut pairs =
            firsts().flat_map(|(_, job)| firsts().map(move |(_, earlier)| (earlier, job)));
        let found = pairs.find(|(earlier, job)| {
            earlier.track != job.track
                && job.caller().or(earlier.caller()).is_none()
                && is_too_early(
                    job.start.0.saturating_add_unsigned(slack_ns),
                    [earlier.start.0, earlier.end.0],
                )
                && self.pass.order.is_adjacent(own.id.run, earlier.name, job.name)
                && !share_a_clock(earlier, job)
        });
        found.map(|(earlier, job)| Paradox::EarlierStage(job.name, earlier.name))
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
Self::Paradox(paradox) => paradox.words(tables),
        }
    }
}

/// The doubts that the first pass has not warned of.
#[derive(Default)]
pub(super) struct DoubtCounts {
    /// For each, how many frames have it and the least of their ids.
    doubts: BTreeMap<Doubt, (u64, u64)>,
    out_of_order: Paradoxes,
}

impl DoubtCounts {
    pub(super) fn add(&mut self, doubt: Doubt, id: u64) {
        match doubt {
            Doubt::Paradox(it @ Paradox::EarlierStage(..)) => self.out_of_order.add(it, id),
            Doubt::Paradox(_) => {}
            _ => {
                let (frames, first) = self.doubts.entry(doubt).or_insert((0, id));
                (*frames, *first) = (*frames + 1, id.min(*first));
            }
        }
    }

    pub(super) fn warnings(&self, tables: &Tables) -> Vec<String> {
        let sentence = |(doubt, &(frames, first)): (&Doubt, &(u64, u64))| {
            format!(
                "the answer is doubtful in {}, from frame {first}: {}",
                count(frames, "frame"),
                doubt.words(tables)
            )
        };
        let own = self.doubts.iter().take(MOST_WARNINGS).map(sentence);
        own.chain(self.out_of_order.warnings(tables)).collect()
    }
}
