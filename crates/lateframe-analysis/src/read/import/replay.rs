//! Plays the sorted slices of each track through the same nesting as our own traces.

use std::borrow::Cow;
use std::path::Path;

use super::importer::Source;
use super::store::{Details, Kind, Slice};
use crate::Error;
use crate::model::quoted;
use crate::model::units::{number, printable, tally_warnings};
use crate::model::{
    Argument, FrameId, Health, Role, Shape, Sink, Span, Tables, Time, TrackId, Value,
};
use crate::read::json::Raw;
use crate::read::nesting::{MAX_DEPTH, Nesting};
use crate::read::progress::Progress;
use crate::read::reader::{Framing, Reader};
use crate::spill::items;

/// With this many open on a thread, a slice that overlaps without nesting is taken on its own.
/// Such a thread is a queue of requests, and ending them out of order would take quadratic time.
const CROWD: usize = 256;
const PROGRESS_STEP: usize = 1 << 16;

pub(in crate::read) fn too_deep(path: &Path, track: &str) -> Error {
    let (limit, track) = (number(MAX_DEPTH as u64), printable(track));
    Error::content(path, format!("nests spans on \"{track}\" deeper than the limit of {limit}"))
}

/// A file with no word for a batch has the same slice once for each of its frames.
#[inline(always)]
fn is_copy(last: &Slice, next: &Slice) -> bool {
    (last.start, last.end, last.name) == (next.start, next.end, next.name)
        && last.start < last.end
        && last.kind != Kind::Frame
        && last.frame.zip(next.frame).is_some_and(|(last, next)| last != next)
}

/// Adds to each span what nesting does not know.
struct Player<'a, S> {
    source: &'a Source,
    tables: &'a Tables,
    sink: &'a mut S,
    /// Those of the slice that the next span is, and the frame that it is itself.
    details: Option<Details>,
    own_frame: Option<&'a FrameId>,
    /// Where the last launch was found.
    near_launch: usize,
    unfinished: u64,
    early_kernels: u64,
}

impl Reader for Source {
    fn framing(&self) -> Framing<'_> {
        if self.frames.is_empty() {
            Framing::Spans(&self.frame_spans)
        } else {
            Framing::Given(self.framing)
        }
    }

    fn replay<S: Sink>(
        &self,
        sink: &mut S,
        tables: &Tables,
        progress: &Progress,
    ) -> Result<Health, Error> {
        self.frames.replay(&self.store.values, sink);
        self.store.markers.iter().for_each(|marker| sink.marker(marker));
        self.store.counters.iter().for_each(|counter| sink.counter(counter));
        let total = self.store.slices.iter().map(|(_, slices)| slices.len() as u64).sum();
        let task = progress.task(format!("Going through {}", quoted(&self.path)), total);
        let mut player = Player {
            source: self,
            tables,
            sink,
            details: None,
            own_frame: None,
            near_launch: 0,
            unfinished: 0,
            early_kernels: 0,
        };
        let is_wanted = |track: TrackId| S::WANTS_DEVICES || tables[track].thread.is_some();
        for (track, slices) in self.store.slices.iter().filter(|it| is_wanted(it.0)) {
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
        let mut health = Health { unfinished_spans: player.unfinished, ..self.health.clone() };
        health.warnings.extend(tally_warnings([
            (player.unfinished, "span", "left out of the statistics, having no end"),
            (player.early_kernels, "kernel", "stamped before launch, so the device's clock is off"),
        ]));
        Ok(health)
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
        if !matches!(slice.kind, Kind::Nested | Kind::Frame | Kind::Unfinished)
            || crosses && self.open.len() >= CROWD
        {
            player.play_alone(self.nesting.track, slice, frames);
            return Some(());
        }
        self.nesting.begin(slice.start, slice.name, 0)?;
        if slice.kind != Kind::Frame && (crosses || frames != self.nesting.place().frames) {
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
            player.select(slice);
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
            player.select(slice);
            self.nesting.abandon_innermost(player);
        }
    }
}

impl<'a, S: Sink> Player<'a, S> {
    #[inline(always)]
    fn select(&mut self, slice: &Slice) {
        self.details = self.source.store.details(slice.details);
        let own_frame = slice.frame.filter(|_| slice.kind == Kind::Frame);
        self.own_frame = own_frame.map(|at| self.source.frames.id(at));
    }

    #[inline(always)]
    fn frames_of(&self, slice: &Slice) -> &'a [FrameId] {
        let store = &self.source.store;
        let details = store.details(slice.details.filter(|_| !store.batches.is_empty()));
        match details.map(|it| it.batch).filter(|batch| !batch.is_empty()) {
            Some(batch) => &self.source.store.batches[batch.start as usize..batch.end as usize],
            None => slice.frame.map_or(&[], |at| std::slice::from_ref(self.source.frames.id(at))),
        }
    }

    /// Plays a slice that takes no part in nesting.
    fn play_alone(&mut self, track: TrackId, slice: &Slice, tagged: &[FrameId]) {
        let Slice { start, end, name, kind, .. } = *slice;
        self.select(slice);
        let launch = self
            .details
            .as_ref()
            .and_then(|it| self.source.store.launch(it.launch?, start, &mut self.near_launch));
        self.early_kernels +=
            u64::from(kind == Kind::Free && launch.is_some_and(|(_, time)| start < time));
        let launched_for = launch.zip(self.source.launch_frames.as_ref());
        let launched_for = launched_for
            .and_then(|((track, time), frames)| frames.launching(track, time, self.tables));
        let (shape, self_ns) = match kind {
            Kind::Endless | Kind::Unfinished => (Shape::EndLost, 0),
            Kind::Overlay if self.tables[track].thread.is_none() => (Shape::Overlay, 0),
            Kind::Overlay => (
                Shape::Overlay,
                end.ns_since(start)
                    .saturating_sub(self.details.as_ref().map_or(0, |it| it.inner_ns)),
            ),
            Kind::Free | Kind::Nested | Kind::Frame => (Shape::Free, end.ns_since(start)),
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
        let values = items(&self.source.store.values[details.values.clone()]);
        let values = values.map(|(name, value)| (Value::Name(name), value));
        values.chain(kept.map(|(key, value)| (Value::Text(key.into()), value.value()))).collect()
    }
}

impl<S: Sink> Sink for Player<'_, S> {
    #[inline(always)]
    fn span(&mut self, span: &Span) {
        self.unfinished += u64::from(!span.is_finished());
        let span =
            &Span { frames: self.own_frame.map_or(span.frames, std::slice::from_ref), ..*span };
        let Some(details) = &self.details else { return self.sink.span(span) };
        let arguments = if S::WANTS_ARGUMENTS && self.sink.wants_arguments_of(span.name) {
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
            launch: span.launch.or(details.caller),
            ..*span
        });
    }
}
