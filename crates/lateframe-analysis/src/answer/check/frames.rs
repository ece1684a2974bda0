//! Judges the limits of `[frames]` and `[runs.NAME]`.

use rustc_hash::FxHashMap;

use super::bounds::{self, Judgement, TOO_MANY_NAMES, Times, Unseen};
use super::recording::Missed;
use super::{cadence, sampled};
use crate::figures::SampledFrame;
use crate::figures::{Figures, Frames, RunFrames, frame_advice};
use crate::model::budget::{Amount, Figure, Limit, Section, Statistic};
use crate::model::units::{count, run_label};
use crate::model::{RunId, Tables};

const UNKNOWN_RUN: &str = "(unknown run)";
/// The names of runs that hold frames of other runs, and how those came there.
const POOLS: [(&str, &str); 3] = [
    ("(earlier runs)", "the recording kept the frames of some runs only as \"(earlier runs)\""),
    (UNKNOWN_RUN, "some frames are of \"(unknown run)\", which may be this one"),
    (TOO_MANY_NAMES, "some runs share the name \"(too many names)\", and may be this one"),
];

pub(super) struct FrameJudge<'a> {
    figures: &'a Figures,
    missed: &'a Missed,
    sampled: &'a [SampledFrame],
    tables: &'a Tables,
    by_name: FxHashMap<&'a str, Vec<&'a RunFrames>>,
    /// How many instances of each name were started, with frames in the trace or without.
    started: FxHashMap<&'a str, usize>,
}

impl<'a> FrameJudge<'a> {
    pub(super) fn new(
        figures: &'a Figures,
        missed: &'a Missed,
        sampled: &'a [SampledFrame],
        tables: &'a Tables,
    ) -> Self {
        let (mut by_name, mut started) = <(FxHashMap<_, Vec<_>>, FxHashMap<_, _>)>::default();
        figures.runs.iter().for_each(|run| by_name.entry(&*run.name).or_default().push(run));
        let services = tables
            .runs
            .iter()
            .enumerate()
            .filter(|(at, run)| run.service.index() == *at && run.legs_of.is_none());
        services.for_each(|(_, run)| *started.entry(&*run.name).or_default() += 1);
        Self { figures, missed, sampled, tables, by_name, started }
    }

    pub(super) fn all_runs(&self, limit: &Limit) -> Judgement {
        let lacks_deadline = |run: &RunFrames| run.frames.late.is_none() && run.name != UNKNOWN_RUN;
        if self.figures.runs.is_empty() && limit.figure != Figure::Count {
            let advice = frame_advice(self.figures);
            let none = Unseen::any_number(&format!("the trace has no frames{advice}"));
            return bounds::unknown(&[&self.missed.frames[..], &[none]].concat());
        }
        // Frames of different runs that share an id there may be paired wrongly, and have no deadline.
        let unknown = self.by_name.get(UNKNOWN_RUN).into_iter().flatten();
        let unknown = unknown.map(|run| run.frames.count.saturating_add(run.frames.dropped));
        let unknown = Unseen::counted(unknown.fold(0, u64::saturating_add), |frames| {
            format!(
                "the trace does not define the run of {}, which it calls \"{UNKNOWN_RUN}\"",
                count(frames, "frame")
            )
        });
        let stuck = self.figures.runs.iter().filter_map(|run| self.stuck(run, limit));
        let silent = self.figures.runs.iter().filter_map(|run| self.silent(run, limit));
        let lost: Vec<_> = self
            .missed
            .frames
            .iter()
            .cloned()
            .chain(unknown)
            .chain(stuck.take(1))
            .chain(silent)
            .collect();
        let has_deadlines = !self.figures.runs.iter().any(lacks_deadline);
        self.judge(limit, (&self.figures.frames, has_deadlines), self.sampled, &lost)
    }

    /// For each instance of the run, with its label. Instances that cannot be seen come last.
    pub(super) fn named_run(&self, limit: &Limit) -> Vec<(String, Judgement)> {
        let Some(runs) = self.by_name.get(&*limit.name) else { return Vec::new() };
        let each = runs.iter().map(|run| {
            (run_label(&run.name, run.instance), self.of_run(limit, run, &self.missed.frames))
        });
        // A limit holds for each instance, so a single frame of an unseen one may break it.
        let pools = POOLS.iter().filter(|(name, _)| {
            let mut pools = self.by_name.get(name).into_iter().flatten();
            *name != limit.name && pools.any(|pool| self.may_break(limit, pool))
        });
        let mut unseen: Vec<_> = pools.map(|(_, reason)| Unseen::any_number(reason)).collect();
        if self.started[&*limit.name] > runs.len() && limit.figure != Figure::Count {
            unseen.extend_from_slice(&self.missed.frames);
        }
        let unseen = (!unseen.is_empty()).then(|| (limit.name.clone(), bounds::unknown(&unseen)));
        each.chain(unseen).collect()
    }

    /// What may hide times of the stages or milestones of a run with this name.
    pub(super) fn pooled_runs(&self, name: &str) -> impl Iterator<Item = Unseen> {
        let pools = POOLS.iter().filter(move |it| it.0 != name && self.by_name.contains_key(it.0));
        pools.map(|(_, reason)| Unseen::any_number(reason))
    }

    /// A frame of which anything is unknown may have had any number of milestones.
    pub(super) fn unseen_legs(&self, run: RunId, limit: &Limit) -> Vec<Unseen> {
        let runs = &self.figures.runs;
        let own = runs.binary_search_by_key(&run, |it| it.id).map(|at| &runs[at]).into_iter();
        let own = own.flat_map(|run| {
            let frames = self.untimed(&run.frames).map(|it| Unseen {
                count: it.count.filter(|_| limit.section == Section::FirstMilestones),
                ..it
            });
            frames.chain(self.stuck(run, limit)).chain(self.pooled_runs(&run.name))
        });
        self.missed.frames.iter().cloned().chain(own).collect()
    }

    fn of_run(&self, limit: &Limit, run: &RunFrames, lost: &[Unseen]) -> Judgement {
        let own = &self.sampled[self.sampled.partition_point(|it| it.run < run.id)..];
        let own = &own[..own.partition_point(|it| it.run == run.id)];
        let stopped = self.stuck(run, limit).or_else(|| self.silent(run, limit));
        let lost: Vec<_> = lost.iter().cloned().chain(stopped).collect();
        self.judge(limit, (&run.frames, run.frames.late.is_some()), own, &lost)
    }

    /// Whether any part of the pool's frames could break the limit.
    fn may_break(&self, limit: &Limit, pool: &RunFrames) -> bool {
        let (figure, amount) = match (limit.figure, limit.amount) {
            (Figure::Count, least) => return least > Amount::Count(1),
            (Figure::Throughput, _) => return true,
            (Figure::Time(_), most) => (Figure::Time(Statistic::Max), most),
            (Figure::Interval(_), most) => (Figure::Interval(Statistic::Max), most),
            (holes, _) if holes.is_of_cadence() => (holes, Amount::Count(0)),
            (Figure::Unfinished, _) => (Figure::Unfinished, Amount::Count(0)),
            (rate, _) => (rate, Amount::Share(0.0)),
        };
        let strictest = Limit { figure, amount, ..limit.clone() };
        !matches!(self.of_run(&strictest, pool, &[]), Judgement::Met(_))
    }

    fn judge(
        &self,
        limit: &Limit,
        (frames, has_deadlines): (&Frames, bool),
        sampled: &[SampledFrame],
        lost: &[Unseen],
    ) -> Judgement {
        let mut unseen = lost.to_vec();
        if limit.figure.is_of_cadence() {
            return cadence::judge(limit, frames, lost, self.figures.when());
        }
        let none_ended = |unseen: &[Unseen], verb: &str| {
            let reason = match frames.sampled.count {
                0 => match self.figures.when().filter(|_| frames.warmup.count == 0) {
                    Some(when) => format!("no frame {verb} {when}"),
                    None => format!("no frame {verb} after warm-up"),
                },
                _ => "every frame is sampled or warm-up".into(),
            };
            bounds::unknown(&[unseen, &[Unseen::any_number(&reason)]].concat())
        };
        match (limit.figure, limit.amount) {
            (Figure::Time(which), Amount::Ns(most_ns)) => {
                unseen.extend(self.untimed(frames));
                unseen.extend(Unseen::counted(frames.times.untimed_drops, |drops| {
                    format!(
                        "the trace does not say how long {} had lasted",
                        count(drops, "dropped frame")
                    )
                }));
                let over = frames.times.ages.ranked().filter(|it| it.0 > most_ns).collect();
                let ended = Some(&frames.times.latencies);
                let mut times = Times { ended, over, unseen, may_differ: false };
                sampled::add_frames(sampled, most_ns, &mut times);
                let unseen = times.unseen.clone();
                times.judge(which, most_ns).unwrap_or_else(|| none_ended(&unseen, "finished"))
            }
            (rate, Amount::Share(most)) => {
                unseen.extend(self.untimed(frames));
                if frames.decided() == 0 {
                    return none_ended(&unseen, "ended");
                }
                if rate == Figure::DropRate {
                    return bounds::share(frames.dropped, frames.decided(), most, &unseen);
                }
                unseen.extend(sampled::perhaps_late(sampled, self.tables));
                let advice =
                    "a run has no deadline; put deadline = \"33ms\" at the top of the budget";
                unseen.extend((!has_deadlines).then(|| Unseen::any_number(advice)));
                // With no deadline, the dropped frames alone may break it.
                let missed = frames.missed().unwrap_or(frames.dropped);
                bounds::share(missed, frames.judged().max(1), most, &unseen)
            }
            (_, Amount::Hertz(least)) => {
                unseen.extend(self.unmeasured(frames));
                match frames.throughput_hz {
                    None => bounds::unknown(
                        &[&unseen[..], &[Unseen::any_number("fewer than two frames finished")]]
                            .concat(),
                    ),
                    Some(hertz) if unseen.is_empty() && hertz < least => {
                        Judgement::Broken(Amount::Hertz(hertz))
                    }
                    // A loss of counted events can only hide frames, unlike a cut or a hang.
                    Some(hertz) if hertz >= least && unseen.iter().all(|it| it.count.is_some()) => {
                        Judgement::Met(Amount::Hertz(hertz))
                    }
                    Some(_) => bounds::unknown(&unseen),
                }
            }
            (Figure::Count, Amount::Count(least)) => {
                unseen.extend(self.unmeasured(frames));
                bounds::at_least(frames.count, least, &unseen)
            }
            (_, Amount::Count(most) | Amount::Ns(most)) => {
                // A sifting that had no room for a frame has still seen whether it ended.
                let is_sifted = self.figures.health.discarded_events > 0;
                unseen.extend(self.unmeasured(frames).filter(|_| !is_sifted));
                unseen.extend(end_unknown(frames));
                bounds::at_most(
                    frames.unfinished.saturating_sub(frames.times.end_unknown),
                    most,
                    &unseen,
                )
            }
        }
    }

    /// A loop that hangs begins no more frames, so its one late frame is a small share of all. The
    /// throughput of a last stretch takes in the hang.
    fn stuck(&self, run: &RunFrames, limit: &Limit) -> Option<Unseen> {
        let is_affected = matches!(limit.figure, Figure::Time(_) | Figure::MissRate)
            || limit.figure == Figure::Throughput && self.figures.last_ns.is_none()
            || limit.figure.is_of_cadence();
        (run.frames.times.ends_stuck && is_affected).then(|| {
            let run = run_label(&run.name, run.instance);
            Unseen::any_number(&format!(
                "the run {run} ends stuck, and may have missed any number of frames"
            ))
        })
    }

    /// A caller who asks about the last stretch expects the run to be going then, so its silence may
    /// be a freeze that has not ended. In a whole trace it is more likely the program's own end.
    fn silent(&self, run: &RunFrames, limit: &Limit) -> Option<Unseen> {
        (self.figures.last_ns.is_some() && limit.figure.is_of_cadence()).then_some(())?;
        let reason = format!("at the end {}, so it is frozen or done", run.silence()?);
        Some(Unseen {
            count: Some(1),
            most_ns: run.frames.cadence.silence_ns,
            reason: reason.into(),
        })
    }

    fn unmeasured(&self, frames: &Frames) -> Option<Unseen> {
        Unseen::counted(frames.unmeasured, |found| match self.figures.health.discarded_events {
            0 => format!("the trace has only part of {}", count(found, "frame")),
            _ => format!("the recording had no room to follow {}", count(found, "frame")),
        })
    }

    /// The frames that the trace has something of, but not how long they lasted.
    pub(super) fn untimed(&self, frames: &Frames) -> impl Iterator<Item = Unseen> + use<> {
        let unfollowed = Unseen::counted(frames.times.unfollowed, |found| {
            format!("the recording had no room to follow {}", count(found, "unfinished frame"))
        });
        [self.unmeasured(frames), unfollowed, end_unknown(frames)].into_iter().flatten()
    }
}

fn end_unknown(frames: &Frames) -> Option<Unseen> {
    Unseen::counted(frames.times.end_unknown, |found| {
        format!("{} may have ended among lost events or in a pause", count(found, "frame"))
    })
}
