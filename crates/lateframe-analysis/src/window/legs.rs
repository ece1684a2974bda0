//! Cuts frames at their milestones, into legs that are explained as frames are.
//!
//! A stream of 20 tokens and one of 900 cannot be compared, but the time from one token to the next can.
//! So a second window has each leg as a frame, of a run that stands for its kind.

use super::contents::{Form, FrameNo, Job, LegOf, Member, Segment, Window};
use super::plan::Purpose;
use crate::frames::{Ending, FrameSummary, Leg, for_each_leg};
use crate::model::{FrameId, LegKind, NameId, Time};

/// A job with one milestone in this part at either end of it is not cut there.
const EDGE_PART: i64 = 10;

impl<'a> Window<'a> {
    /// A window for each name of milestone that has a deadline and, to explain, a subject that missed one.
    pub(crate) fn cut_into_legs(&self, purpose: Purpose) -> Vec<Window<'a>> {
        let is_wanted = |it: &&Member| match purpose {
            Purpose::Sample => true,
            Purpose::Explain => it.is_subject && it.frame.missed_ns > 0,
            Purpose::Holes | Purpose::Predict => false,
        };
        let mut names = Vec::new();
        for run in self.frames.iter().filter(is_wanted).map(|it| &self.tables[it.frame.id.run]) {
            for milestone in run.milestones.iter().filter(|it| it.leg_runs.is_some()) {
                (!names.contains(&milestone.name)).then(|| names.push(milestone.name));
            }
        }
        names.into_iter().map(|name| self.cut_at(name, purpose)).collect()
    }

    /// Its legs in order, or the frame itself if its run has no deadline for the milestone.
    fn legs_of(&self, frame: FrameNo, name: NameId, purpose: Purpose) -> Vec<(Member, LegOf)> {
        let (member, own) = (self.frames[frame], *self.frame(frame));
        let (run, is_whole_late) = (&self.tables[own.id.run], own.over_own_ns(self.tables) > 0);
        let runs = run.milestone(name).and_then(|it| it.leg_runs);
        let Some(runs) = runs.filter(|_| own.ending == Ending::Finished || own.ending.is_waiting())
        else {
            return vec![(
                Member { is_subject: false, ..member },
                LegOf { frame, leg: None, is_whole_late },
            )];
        };
        let piece = |leg: Option<Leg>, begin: Time| {
            let (end, is_late) = (
                leg.map_or(own.end, |it| it.to),
                leg.is_some_and(|it| it.over_ns() > 0) && !own.is_apart(),
            );
            let summary = FrameSummary {
                id: FrameId {
                    run: runs[leg.map_or(LegKind::Rest, |it| it.kind()) as usize],
                    ..own.id
                },
                begin,
                end,
                first: begin,
                last: end,
                ending: if leg.is_some_and(|it| it.is_reached) {
                    Ending::Finished
                } else {
                    own.ending
                },
                is_late,
                own_deadline_ns: None,
                missed_ns: 0,
                has_milestones: false,
                ..own
            };
            let is_subject = match purpose {
                Purpose::Sample => member.has_context && summary.fitness() == 3,
                _ => member.is_subject && is_late,
            };
            let follows_skip = member.follows_skip && begin == own.begin;
            (
                Member { frame: summary, is_subject, follows_skip, ..member },
                LegOf { frame, leg, is_whole_late },
            )
        };
        let (mut all, unfinished) = (Vec::new(), own.ending.is_waiting().then_some(own.end));
        for_each_leg(run, (own.begin, unfinished), self.milestones_of(frame), |leg| {
            all.extend((leg.name == name).then(|| piece(Some(leg), leg.from)))
        });
        let last = all.last().map_or(own.begin, |it| it.0.frame.end);
        all.extend(unfinished.is_none().then(|| piece(None, last)));
        all
    }

    fn cut_at(&self, name: NameId, purpose: Purpose) -> Self {
        let mut all: Vec<_> =
            (0..self.frames.len()).flat_map(|it| self.legs_of(it, name, purpose)).collect();
        all.sort_by_key(|it| it.0.frame.begin);
        // By frame: when each of its legs ends, and its place among all.
        let mut places = vec![Vec::new(); self.frames.len()];
        for (place, (member, of)) in all.iter().enumerate() {
            places[of.frame].push((member.frame.end, place));
        }
        let leg_at = |frame: FrameNo, time: Time| {
            let own = &places[frame];
            own[own.partition_point(|it| it.0 < time).min(own.len() - 1)].1
        };

        let mut cut = Window::new(self.tables, self.timeline, None);
        (cut.frames, cut.legs) = all.into_iter().unzip();
        cut.segments.clone_from(&self.segments);
        for (id, job) in
            self.jobs.iter().enumerate().filter(|it| !matches!(it.1.form, Form::Begin | Form::End))
        {
            let Some(frame) = job.frame else {
                cut.jobs.push(job.clone());
                continue;
            };
            let ends = &places[frame][..places[frame].len() - 1];
            let inside = &ends[ends.partition_point(|it| it.0 <= job.start)..];
            let inside = &inside[..inside.partition_point(|it| it.0 < job.end)];
            if !self.is_cut_by(job, frame, inside) {
                cut.jobs.push(Job {
                    frame: Some(leg_at(frame, job.start + job.ns() / 2)),
                    ..job.clone()
                });
                continue;
            }
            let mut start = job.start;
            for end in inside.iter().map(|it| it.0).chain([job.end]) {
                let first = cut.segments.len();
                cut.segments.extend(pieces(self.segments_of(id), start, end));
                cut.jobs.push(Job {
                    start: std::mem::replace(&mut start, end),
                    end,
                    frame: Some(leg_at(frame, end)),
                    segments: first..cut.segments.len(),
                    usage: None,
                    open_span: job.open_span.filter(|_| end == job.end),
                    ..job.clone()
                });
            }
        }
        cut.add_begins_and_ends();

        cut.readies =
            self.readies.iter().map(|&(frame, it)| (leg_at(frame, it.time + 1), it)).collect();
        cut.readies.sort_by_key(|(frame, ready)| (*frame, ready.time));
        cut.sampled =
            self.sampled.iter().map(|&(frame, time)| (leg_at(frame, time), time)).collect();
        cut.attributes.clone_from(&self.attributes);
        cut.holds.clone_from(&self.holds);
        cut.others.clone_from(&self.others);
        cut.series.clone_from(&self.series);
        cut.inputs.clone_from(&self.inputs);
        cut.collections.clone_from(&self.collections);
        cut
    }

    /// One step of the work often ends just after its milestone, or starts just before another thread
    /// records the last. It stays whole, in the leg that has most of it.
    fn is_cut_by(&self, job: &Job, frame: FrameNo, inside: &[(Time, FrameNo)]) -> bool {
        match *inside {
            _ if job.batch.is_some() => false,
            [(time, _)] => {
                let all = self.milestones_of(frame);
                let track = all.get(all.partition_point(|it| it.time < time)).map(|it| it.track);
                track == Some(job.track)
                    && (time - job.start).min(job.end - time) > job.ns() / EDGE_PART
            }
            _ => !inside.is_empty(),
        }
    }
}

/// Those of `all` that lie between two times, cut to them. Each call counts where it starts.
fn pieces(all: &[Segment], from: Time, to: Time) -> impl Iterator<Item = Segment> {
    let later = &all[all.partition_point(|it| it.end <= from)..];
    later.iter().take_while(move |it| it.start < to).map(move |it| Segment {
        start: it.start.max(from),
        end: it.end.min(to),
        calls: if it.start < from { 0 } else { it.calls },
        ..*it
    })
}
