//! Finds where a task could not go on because another task had their thread.
//!
//! When a task became ready is not recorded. So it is taken to have waited for those spans of other
//! tasks that ran back to back, with no `await` inside, right up to its own next event.

use rustc_hash::FxHashMap;

use super::part::{Kind, Part};
use super::scene::{Holder, Scene};
use super::wait;
use crate::analyse::FrameNo;
use crate::model::{NameId, Span, Tables, Time, TrackId};

/// An event loop takes less than this to go from one task to the next.
const HANDOVER_NS: u64 = 500_000;
/// After a long turn it has timers to catch up on and cold caches, so it may take this part of it.
const HANDOVER_PART: u64 = 10;

/// A span during which no other task of its thread could run.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    start: Time,
    end: Time,
    name: NameId,
    track: TrackId,
}

/// The outermost, in order: by track while they are gathered, and then by thread.
#[derive(Default)]
pub(super) struct Turns(FxHashMap<TrackId, Vec<Turn>>);

impl Turns {
    pub(super) fn add(&mut self, &Span { start, end, name, track, .. }: &Span) {
        let turns = self.0.entry(track).or_default();
        turns.truncate(turns.partition_point(|inner| inner.start < start));
        turns.push(Turn { start, end, name, track });
    }

    pub(super) fn by_thread(self, tables: &Tables) -> Self {
        let mut all = Self::default();
        for (track, turns) in self.0 {
            all.0
                .entry(tables.hosts.get(&track).copied().unwrap_or(track))
                .or_default()
                .extend(turns);
        }
        all.0.values_mut().for_each(|turns| turns.sort_by_key(|turn| turn.end));
        all
    }
}

/// Cuts such waits out of the steps from `first` on, which go back from `end`.
pub(super) fn carve(
    scene: &Scene,
    frame: FrameNo,
    mut end: Time,
    steps: &mut Vec<Part>,
    first: usize,
) {
    if scene.turns.0.is_empty() {
        return;
    }
    for step in steps.split_off(first) {
        let (start, mut cursor) = (Time(end.0.saturating_sub_unsigned(step.ns)), end);
        let mut push = |part: Part| steps.extend((part.ns > 0).then_some(part));
        for turn in rivals(scene, frame, &step, end).take_while(|turn| turn.end > start) {
            if cursor.ns_since(turn.end)
                > HANDOVER_NS.max(turn.end.ns_since(turn.start) / HANDOVER_PART)
            {
                break;
            }
            let (from, to) = (turn.start.max(start).min(cursor), turn.end.min(cursor));
            push(Part { ns: cursor.ns_since(to), ..step });
            push(Part { ns: to.ns_since(from), ..waited_for(scene, frame, turn, step) });
            cursor = from;
        }
        push(Part { ns: cursor.ns_since(start), ..step });
        end = start;
    }
}

/// Those of other tasks than the step's, from `end` back.
fn rivals<'a>(
    scene: &'a Scene,
    frame: FrameNo,
    step: &Part,
    end: Time,
) -> impl Iterator<Item = &'a Turn> + use<'a> {
    let may_wait = matches!(step.kind, Kind::Run | Kind::Gap) && step.passed_ns == 0;
    // After its last stage, which may have run on a worker thread, a frame goes back to its task.
    let mut tracks = scene.jobs_of.of(frame).iter().rev().map(|&job| scene[job].track);
    let task = || tracks.find(|track| scene.tables.hosts.contains_key(track));
    let own = step.job.map(|job| scene[job].track).or_else(task).filter(|_| may_wait);
    let turns = own.and_then(|own| scene.turns.0.get(scene.tables.hosts.get(&own)?));
    let turns = turns.map_or(&[][..], |all| &all[..all.partition_point(|turn| turn.end <= end)]);
    turns.iter().rev().take_while(move |turn| Some(turn.track) != own)
}

fn waited_for(scene: &Scene, frame: FrameNo, turn: &Turn, step: Part) -> Part {
    let stints = &scene.lanes[turn.track.index()].stints;
    let stint = stints.get(stints.partition_point(|stint| stint.end <= turn.start));
    let wait = Part { name: None, ..step };
    match stint.filter(|stint| stint.start < turn.end).map(|stint| stint.holder) {
        Some(Holder::Job(job)) if scene.served(&scene[job]).any(|it| it == frame) => Part {
            name: Some(turn.name),
            ..Part::new(Kind::Run, Some(scene[job].stage), Some(job))
        },
        Some(Holder::Job(job)) => wait::held(Holder::Job(job), 0, wait),
        _ => wait::held(Holder::Other(turn.name), 0, wait),
    }
}
