//! What makes an answer doubtful: missing events, uncertain clocks, and effects before their causes.

use super::ledger::Origin;
use super::order::{Order, is_concurrent};
use super::part::Kind;
use super::scene::{Job, Scene};
use crate::analyse::FrameNo;
use crate::model::units::{count, duration, printable};
use crate::model::{Health, NameId, Time};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Doubt {
    LostEvents,
    /// Some of what happened during it was discarded or overwritten.
    NoContext,
    Clock,
    /// It is late by less than the clocks may be apart.
    Marginal,
    BeforeBegin(NameId),
    BeforeLaunch(NameId),
    BeforeLeader(NameId, NameId),
    BeforeReady(NameId),
}

pub(super) struct Doubter {
    has_losses: bool,
    pub(super) clock_error_ns: u64,
}

impl Doubter {
    pub(super) fn new(health: &Health) -> Self {
        // A ring loses only its oldest events, and frames from then have no context.
        let lost =
            health.lost_events.map(|lost| lost - health.overwritten_events.unwrap_or(0).min(lost));
        Self {
            has_losses: !health.intact || lost.is_some_and(|lost| lost > 0),
            // No frame crosses between clocks that are unaligned.
            clock_error_ns: health
                .clocks
                .iter()
                .filter_map(|clock| clock.error_ns)
                .max()
                .unwrap_or(0),
        }
    }

    pub(super) fn doubts(
        &self,
        scene: &Scene,
        order: &Order,
        frame: FrameNo,
        cause: Option<&Origin>,
        over_ns: Option<u64>,
    ) -> Vec<Doubt> {
        // Two readings are each out by the error, but a span's length is read on one clock.
        let is_within_error = cause.is_some_and(|cause| {
            cause.class.kind == Kind::Gap
                && cause.ns.saturating_sub(cause.typical_ns) / 4 < self.clock_error_ns
        });
        let has_two_domains = || {
            let domains =
                scene.jobs_of.of(frame).iter().map(|&job| scene.tables[scene[job].track].domain);
            domains.clone().min() != domains.max()
        };
        let flags = [
            (self.has_losses, Doubt::LostEvents),
            (!scene.is_whole(frame), Doubt::NoContext),
            (is_within_error, Doubt::Clock),
            (
                over_ns.is_some_and(|ns| ns < self.clock_error_ns) && has_two_domains(),
                Doubt::Marginal,
            ),
        ];
        let flagged = flags.into_iter().filter_map(|(holds, doubt)| holds.then_some(doubt));
        flagged.chain(self.paradox(scene, order, frame)).collect()
    }

    /// Then their order is as it was, and only shows that they are parallel branches.
    fn share_a_clock(&self, scene: &Scene, a: &Job, b: &Job) -> bool {
        let [a, b] = [a, b].map(|job| &scene.tables[job.track]);
        let is_recorders = self.clock_error_ns > 0 && a.thread.and(b.thread).is_some();
        is_recorders && (a.source, a.domain) == (b.source, b.domain)
    }

    /// The first effect in `frame` that is stamped before its cause, by more than the clocks allow.
    pub(super) fn paradox(&self, scene: &Scene, order: &Order, frame: FrameNo) -> Option<Doubt> {
        let outline = &scene.frames[frame];
        let jobs = scene.jobs_of.of(frame).iter().map(|&job| &scene[job]);
        let slack_ns = self.clock_error_ns;
        let first_named = |name| jobs.clone().take(64).find(|job| job.name == name);
        let in_jobs = jobs.clone().find_map(|job| {
            let leader = order.leader(outline.id.run, job).and_then(first_named);
            let is_first = || first_named(job.name).is_some_and(|first| first.start == job.start);
            if outline.begin.ns_since(job.start) > slack_ns && job.mates.is_empty() {
                Some(Doubt::BeforeBegin(job.name))
            } else if job.launch.is_some_and(|(_, time)| {
                (job.start..job.end).contains(&time) && time.ns_since(job.start) > slack_ns
            }) {
                Some(Doubt::BeforeLaunch(job.name))
            } else {
                let early = leader.filter(|leader| {
                    is_concurrent(leader, Time(job.start.0.saturating_add_unsigned(slack_ns)))
                        && is_first()
                        && !self.share_a_clock(scene, leader, job)
                });
                early.map(|leader| Doubt::BeforeLeader(job.name, leader.name))
            }
        });
        in_jobs.or_else(|| {
            let ready = scene.readies.of(frame).iter().take(64).find(|ready| {
                let mut starts = jobs
                    .clone()
                    .filter(|job| job.name == ready.stage)
                    .map(|job| job.start)
                    .peekable();
                starts.peek().is_some() && starts.all(|start| ready.time.ns_since(start) > slack_ns)
            });
            ready.map(|ready| Doubt::BeforeReady(ready.stage))
        })
    }
}

impl Doubt {
    pub(crate) fn is_paradox(self) -> bool {
        !matches!(self, Self::LostEvents | Self::NoContext | Self::Clock | Self::Marginal)
    }

    pub(super) fn words(self, scene: &Scene, clock_error_ns: u64) -> String {
        let name = |name: NameId| printable(&scene.tables[name]);
        match self {
            Self::LostEvents => {
                "events were lost, so a gap or a long span may stand for missing ones".into()
            }
            Self::NoContext => "some of what happened during it is not in the trace".into(),
            Self::Clock => format!(
                "the clocks may be {} apart, which is much of the gap",
                duration(clock_error_ns)
            ),
            Self::Marginal => format!(
                "the clocks may be {} apart, which is more than it is late by",
                duration(clock_error_ns)
            ),
            Self::BeforeBegin(job) => format!(
                "{} is stamped before its frame began; check the clock of the sensor time or of that stage",
                name(job)
            ),
            Self::BeforeLaunch(job) => {
                format!("{} is stamped before its launch; check the device's clock", name(job))
            }
            Self::BeforeLeader(job, leader) => format!(
                "{} is stamped before the end of {}, which it follows in other frames; check that their clocks agree",
                name(job),
                name(leader)
            ),
            Self::BeforeReady(job) => format!(
                "{} is stamped before the frame was ready for it; call ready_for before handing the frame over",
                name(job)
            ),
        }
    }
}

/// A sentence for the first few kinds of doubt, from each with how many frames have it and the first.
pub(super) fn warnings(
    found: impl Iterator<Item = (Doubt, (u64, u64))>,
    scene: &Scene,
    clock_error_ns: u64,
) -> Vec<String> {
    let sentence = |(doubt, (frames, first)): (Doubt, (u64, u64))| {
        let what = if doubt.is_paradox() {
            "an effect comes before its cause"
        } else {
            "the answer is doubtful"
        };
        format!(
            "{what} in {}, from frame {first}: {}",
            count(frames, "frame"),
            doubt.words(scene, clock_error_ns)
        )
    };
    found.take(8).map(sentence).collect()
}
