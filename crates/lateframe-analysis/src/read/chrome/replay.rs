//! Plays the sorted slices of each track through the same nesting as our own traces.

use std::borrow::Cow;
use std::path::Path;

use super::scalar::Raw;
use super::source::Source;
use super::store::{Details, Kind, Slice};
use crate::Error;
use crate::model::quoted;
use crate::model::units::{number, printable, tally_warnings};
use crate::model::{
    Argument, FrameId, Health, Role, Shape, Sink, Span, Tables, Time, TrackId, Value,
};
use crate::read::nesting::{MAX_DEPTH, Nesting};
use crate::read::progress::Progress;

/// With this many open on a thread, a slice that overlaps without nesting is taken on its own.
/// Such a thread is a queue of requests, and ending them out of order would take quadratic time.
const CROWD: usize = 256;
const PROGRESS_STEP: usize = 1 << 16;

pub(super) fn too_deep(path: &Path, track: &str) -> Error {
    let (limit, track) = (number(MAX_DEPTH as u64), printable(track));
    Error::content(path, format!("nests spans on \"{track}\" deeper than the limit of {limit}"))
}

/// A file with no word for a batch has the same slice once for each of its frames.
#[inline(always)]
fn is_copy(last: &Slice, next: &Slice) -> bool {
    (last.start, last.end, last.name) == (next.start, next.end, next.name)
        && last.start < last.end
        && last.frame.zip(next.frame).is_some_and(|(last, next)| last != next)
}

/// Adds to each span what nesting does not know.
struct Player<'a, S> {
    source: &'a Source,
    tables: &'a Tables,
    sink: &'a mut S,
    /// The slice that the next span is.
    details: Option<&'a Details>,
    unfinished: u64,
    early_kernels: u64,
}

impl Source {
    pub(in crate::read) fn replay<S: Sink>(
        &self,
        sink: &mut S,
        tables: &Tables,
        progress: &Progress,
    ) -> Result<Health, Error> {
        self.frames.replay(sink);
        self.store.markers.iter().for_each(|marker| sink.marker(marker));
        self.store.counters.iter().for_each(|counter| sink.counter(counter));
        let total = self.store.slices.iter().map(|(_, slices)| slices.len() as u64).sum();
        let task = progress.task(format!("Going through {}", quoted(&self.path)), total);
        let mut player =
            Player { source: self, tables, sink, details: None, unfinished: 0, early_kernels: 0 };
        for (track, slices) in &self.store.slices {
            let mut thread = Thread { nesting: Nesting::new(*track, tables), open: Vec::new() };
            // An export, which has each slice's own arguments, keeps the copies apart.
            let spans = slices.chunk_by(|last, next| !S::WANTS_COPIES && is_copy(last, next));
            for (copies, count) in spans.zip(1usize..) {
                let frames = match copies {
                    [only] => Cow::Borrowed(player.frames_of(only)),
                    _ => copies.iter().flat_map(|it| player.frames_of(it)).copied().collect(),
                };
                let played = thread.play(&copies[0], &frames, &mut player);
                played.ok_or_else(|| too_deep(&self.path, &tables[*track].name))?;
                count.is_multiple_of(PROGRESS_STEP).then(|| task.advance(PROGRESS_STEP));
            }
            task.advance(slices.len() % PROGRESS_STEP);
            thread.finish(&mut player);
        }
        Ok(self.health(player.unfinished, player.early_kernels))
    }

    fn health(&self, unfinished_spans: u64, early_kernels: u64) -> Health {
        let faults = &self.faults;
        let cut = faults.cut_at.iter().map(|place| {
            format!("the file is cut off at {place}; every event before that was read")
        });
        let lost = faults.lost_before_export.map(|_| {
            "the recording had lost events before it was exported; its own report says which".into()
        });
        let counted = tally_warnings([
            (unfinished_spans, "span", "left out of the statistics, having no end"),
            (faults.surplus_ends, "end", "ignored, having no begin"),
            (faults.backward, "span", "left out, for ending before starting"),
            (early_kernels, "kernel", "stamped before launch, so the device's clock is off"),
            (
                faults.backward_flows,
                "flow",
                "stamped as ending before starting, so two clocks disagree",
            ),
            (faults.timeless, "event", "left out, having no ts"),
            (faults.not_events, "item", "skipped, having no ph"),
            (faults.other_phases, "event", "skipped, being samples, object snapshots or the like"),
            (faults.bad_counters, "counter value", "left out, not being a finite number"),
            (
                faults.aggregates,
                "total",
                "named \"… (aggregate)\" at time 0 left out, not being work",
            ),
            (
                self.frames.text_ids.len() as u64,
                "frame id",
                "not a whole number, so numbered from 10^12 as met",
            ),
        ]);
        Health {
            events: faults.events,
            dropped_events: faults.lost_before_export,
            unfinished_spans,
            surplus_ends: faults.surplus_ends,
            intact: faults.cut_at.is_none(),
            notes: vec!["Chrome JSON does not say what its writer lost, or what recording cost"],
            warnings: cut.chain(lost).chain(counted).collect(),
            ..Health::default()
        }
    }
}

struct Thread<'a> {
    nesting: Nesting,
    /// As in `nesting`, each with the place of the one that ends first at or around it.
    open: Vec<(&'a Slice, usize)>,
}

impl<'a> Thread<'a> {
    /// `None` if it nests too deep.
    #[inline(always)]
    fn play<S: Sink>(
        &mut self,
        slice: &'a Slice,
        frames: &[FrameId],
        player: &mut Player<'a, S>,
    ) -> Option<()> {
        self.end_until(slice.start, player);
        let crosses = self.first_to_end().is_some_and(|at| self.open[at].0.end < slice.end);
        if !matches!(slice.kind, Kind::Nested | Kind::Unfinished)
            || crosses && self.open.len() >= CROWD
        {
            player.play_alone(self.nesting.track, slice, frames);
            return Some(());
        }
        self.nesting.begin(slice.start, slice.name, 0)?;
        if crosses || frames != self.nesting.place().frames {
            frames.iter().for_each(|&frame| self.nesting.serve(self.open.len(), frame));
        }
        self.push(slice);
        Some(())
    }

    fn first_to_end(&self) -> Option<usize> {
        self.open.last().map(|&(_, first)| first)
    }

    fn push(&mut self, slice: &'a Slice) {
        let earlier = self.first_to_end().filter(|&at| self.open[at].0.end < slice.end);
        self.open.push((slice, earlier.unwrap_or(self.open.len())));
    }

    #[inline(always)]
    fn end_until<S: Sink>(&mut self, time: Time, player: &mut Player<'a, S>) {
        while let Some(place) = self.first_to_end().filter(|&at| self.open[at].0.end <= time) {
            let slice = self.open[place].0;
            player.details = player.details_of(slice);
            self.nesting.end(place, slice.end, player);
            if place + 1 == self.open.len() {
                self.open.pop();
            } else {
                self.open
                    .split_off(place)
                    .into_iter()
                    .skip(1)
                    .for_each(|(slice, _)| self.push(slice));
            }
        }
    }

    fn finish<S: Sink>(mut self, player: &mut Player<'a, S>) {
        self.end_until(Time(Time::MAX.0 - 1), player);
        while let Some((slice, _)) = self.open.pop() {
            player.details = player.details_of(slice);
            self.nesting.abandon_innermost(player);
        }
    }
}

impl<'a, S: Sink> Player<'a, S> {
    fn details_of(&self, slice: &Slice) -> Option<&'a Details> {
        slice.details.map(|at| &self.source.store.details[at.index()])
    }

    fn frames_of(&self, slice: &Slice) -> &'a [FrameId] {
        match self.details_of(slice).map(|it| &it.batch).filter(|batch| !batch.is_empty()) {
            Some(batch) => &self.source.store.batches[batch.start as usize..batch.end as usize],
            None => slice.frame.map_or(&[], |at| std::slice::from_ref(self.source.frames.id(at))),
        }
    }

    /// Plays a slice that takes no part in nesting.
    fn play_alone(&mut self, track: TrackId, slice: &Slice, tagged: &[FrameId]) {
        let Slice { start, end, name, kind, .. } = *slice;
        self.details = self.details_of(slice);
        let launch = self.details.and_then(|it| self.source.store.launch(it.launch?, start));
        self.early_kernels +=
            u64::from(kind == Kind::Device && launch.is_some_and(|(_, time)| start < time));
        let launched_for = launch.zip(self.source.launch_frames.as_ref());
        let launched_for = launched_for
            .and_then(|((track, time), frames)| frames.launching(track, time, self.tables));
        let (shape, self_ns) = match kind {
            Kind::Endless | Kind::Unfinished => (Shape::EndLost, 0),
            Kind::Overlay if self.tables[track].thread.is_none() => (Shape::Overlay, 0),
            Kind::Overlay => (
                Shape::Overlay,
                end.ns_since(start).saturating_sub(self.details.map_or(0, |it| it.inner_ns)),
            ),
            Kind::Device | Kind::Nested => (Shape::Free, end.ns_since(start)),
        };
        self.span(&Span {
            end: if shape == Shape::EndLost { start } else { end },
            self_ns,
            shape,
            role: if tagged.is_empty() { Role::Detail } else { Role::Stage },
            frames: if tagged.is_empty() { launched_for.as_slice() } else { tagged },
            stage: tagged.first().map(|_| name),
            launch,
            ..Span::new(track, self.tables[track].domain, name, start)
        });
    }

    /// An end's arguments replace its begin's. The tags are in the span's frames already.
    fn arguments(&self, details: &Details, is_tagged: bool) -> Vec<Argument> {
        let objects =
            self.source.store.arguments[details.arguments.clone()].split(|&byte| byte == 0);
        let fields: indexmap::IndexMap<_, _> = objects
            .flat_map(|object| Raw(object).fields())
            .map(|(key, value)| (key.text(), value))
            .collect();
        let is_tag = |key: &str| is_tagged && ["frame_id", "run", "run_instance"].contains(&key);
        let is_batch = |key: &str| key == "batch" && !details.batch.is_empty();
        let kept = fields.into_iter().filter(|(key, _)| !is_tag(key) && !is_batch(key));
        kept.map(|(key, value)| (Value::Text(key.into()), value.value())).collect()
    }
}

impl<S: Sink> Sink for Player<'_, S> {
    #[inline(always)]
    fn span(&mut self, span: &Span) {
        self.unfinished += u64::from(!span.is_finished());
        let Some(details) = self.details else { return self.sink.span(span) };
        let arguments = if S::WANTS_ARGUMENTS {
            self.arguments(details, !span.frames.is_empty())
        } else {
            Vec::new()
        };
        self.sink.span(&Span {
            domain: details.domain.unwrap_or(span.domain),
            operator: details.operator,
            links: &self.source.store.links
                [details.links.start as usize..details.links.end as usize],
            arguments: &arguments,
            ..*span
        });
    }
}
