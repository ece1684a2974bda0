//! Reads the trace again, and sends each event to the windows that need it.

use std::ops::Range;

use indexmap::IndexMap;

use rustc_hash::FxBuildHasher;

use super::build::Builder;
use super::contents::{Input, Ready, Window, input_name};
use super::item::{Item, SpanItem};
use super::others::OtherFrames;
use super::plan::{IdPage, Plan, Purpose, page_of};
use crate::frames::{Observation, OpenSpan};
use crate::model::{
    Attribute, Collection, Counter, FrameEvent, FrameId, FrameStep, NameId, Periods, Place,
    PlainSpan, Role, RunId, SET_UP, Sampling, Shape, Sink, SourceId, Span, Summed, Tables, Time,
    TrackId,
};
use crate::spill::{Key, Sorted, items};
use crate::{Error, Trace};

/// Counters over time beyond this many are not looked at, which keeps the work linear.
const MOST_SERIES: usize = 64;
/// Nor are a span's numeric arguments beyond this many.
const MOST_ARGUMENTS: usize = 8;
/// Where ids are used again, a frame is looked for in this many of the windows that had its id.
const NEAR_WINDOWS: usize = 8;

pub(crate) struct Windows<'a> {
    tables: &'a Tables,
    sorted: Sorted,
}

impl<'a> Plan<'a> {
    /// Reads what the chosen frames and the tracks around them did.
    pub(crate) fn read(
        mut self,
        trace: &Trace,
        observation: &Observation,
    ) -> Result<Windows<'a>, Error> {
        let tables = self.tables;
        for purpose in [Purpose::Sample, Purpose::Holes, Purpose::Explain, Purpose::Predict] {
            self.close(purpose, false);
        }
        self.pages.sort_by_key(|it| (it.page, it.from));
        let mut wanted = vec![Vec::new(); tables.sources.len()];
        for stretches in &mut self.stretches {
            stretches.iter().for_each(|it| wanted[it.timeline.index()].push(it.whole));
            // So that they can be searched by their ends.
            let mut reach = (SourceId(0), Time::MIN);
            for stretch in stretches {
                reach = reach.max((stretch.timeline, stretch.to));
                stretch.to = reach.1;
            }
        }
        let mut splitter = Splitter {
            plan: self,
            observation,
            wanted: wanted.into_iter().map(Periods::from_iter).collect(),
            timeline: SourceId(0),
            recent_page: None,
            found: Vec::new(),
            last_windows: vec![None; tables.tracks.len()],
            last_samples: IndexMap::default(),
            others: OtherFrames::new(tables.tracks.len()),
        };
        trace.replay(&mut splitter)?;
        for (&(track, start, end), name) in
            tables.set_ups.iter().zip(tables.find_name(SET_UP).iter().cycle())
        {
            splitter.source(tables[track].source);
            splitter.span(&Span {
                end,
                shape: Shape::Free,
                ..Span::new(track, tables[track].domain, *name, start)
            });
        }
        for (key, sample) in std::mem::take(&mut splitter.last_samples) {
            splitter.source(tables[key.0].source);
            splitter.send_sample(key, sample, Time::MAX);
        }
        Ok(Windows { tables, sorted: splitter.plan.sorter.finish()? })
    }
}

impl<'a> Windows<'a> {
    /// In order. Each segment says which of the names in `watched` it is inside.
    pub(crate) fn for_each(
        &self,
        purpose: Purpose,
        watched: &[NameId],
        mut visit: impl FnMut(Window<'a>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut builder = None::<Builder>;
        self.sorted.for_each(|key, group| {
            for item in items(if key.0 == purpose as u32 { group } else { &[] }) {
                let Item::Header { timeline, cut } = item else {
                    if let Some(builder) = &mut builder {
                        builder.add(item);
                    }
                    continue;
                };
                builder.take().map(|done| visit(done.finish())).transpose()?;
                builder = Some(Builder::new(Window::new(self.tables, timeline, cut), watched));
            }
            Ok(key.0 <= purpose as u32)
        })?;
        builder.map_or(Ok(()), |last| visit(last.finish()))
    }
}

type Sample = (Time, Time, f64);

struct Splitter<'a, 'b> {
    plan: Plan<'a>,
    observation: &'b Observation,
    /// By timeline.
    wanted: Vec<Periods>,
    timeline: SourceId,
    /// The last page of ids that was looked up, and where it is in the plan.
    recent_page: Option<((RunId, u64), Range<usize>)>,
    /// The windows that the next item goes to.
    found: Vec<Key>,
    /// By track, the window of its last stage. Under a backlog that stage runs long after the
    /// window's frames began, and so does the other work around it.
    last_windows: Vec<Option<Key>>,
    last_samples: IndexMap<(TrackId, NameId), Sample, FxBuildHasher>,
    others: OtherFrames,
}

impl Splitter<'_, '_> {
    /// False if no window has any of the frames between these times.
    #[inline]
    fn find_by_frames(&mut self, frames: &[FrameId], from: Time, to: Time) -> bool {
        self.found.clear();
        for &id in frames {
            let (all, page) = (&self.plan.pages, page_of(id));
            let place = match &self.recent_page {
                Some((recent, place)) if *recent == page => place.clone(),
                _ => {
                    let first = all.partition_point(|it| it.page < page);
                    let place = first..first + all[first..].partition_point(|it| it.page == page);
                    self.recent_page.insert((page, place)).1.clone()
                }
            };
            let (mut pages, has_repeats) = (&all[place], self.plan.has_repeats);
            if has_repeats {
                let end = pages.partition_point(|it| it.from <= to);
                pages = &pages[end.saturating_sub(NEAR_WINDOWS)..end];
            }
            let has_it =
                |it: &&IdPage| it.ids >> (id.id % 64) & 1 == 1 && (!has_repeats || it.to >= from);
            self.found.extend(pages.iter().filter(has_it).map(|it| it.window));
        }
        !self.found.is_empty()
    }

    fn find_by_time(&mut self, track: TrackId, from: Time, to: Time) -> bool {
        self.found.clear();
        if self.wanted[self.timeline.index()].touches(from, to) {
            for all in &self.plan.stretches {
                let first = all.partition_point(|it| (it.timeline, it.to) < (self.timeline, from));
                let touched = all[first..]
                    .iter()
                    .take_while(|it| (it.timeline, it.from) <= (self.timeline, to));
                self.found.extend(touched.map(|it| it.window));
            }
            self.found.extend(self.last_windows[track.index()]);
        }
        !self.found.is_empty()
    }

    #[inline]
    fn find(&mut self, track: TrackId, frames: &[FrameId], from: Time, to: Time) -> bool {
        if frames.is_empty() {
            return self.find_by_time(track, from, to);
        }
        let is_found = self.find_by_frames(frames, from, to);
        self.last_windows[track.index()] = self.found.iter().copied().max();
        is_found
    }

    fn send(&mut self, item: &Item) {
        self.found.sort_unstable();
        self.found.dedup();
        for &window in &self.found {
            self.plan.sorter.select(window);
            self.plan.sorter.push(item);
        }
    }

    /// A sample bears on the time from the one before it to the one after it.
    fn send_sample(&mut self, (track, name): (TrackId, NameId), sample: Sample, next: Time) {
        if self.find_by_time(track, sample.0, next) {
            self.send(&Item::Sample(track, name, sample));
        }
    }

    fn send_input(
        &mut self,
        (track, time): (TrackId, Time),
        span: Option<NameId>,
        name: &str,
        value: f64,
    ) {
        let name = input_name(name);
        self.send(&Item::Input(Input { track, time, span, name, value }));
    }

    fn item<'s>(&self, span: &Span<'s>, open_until: Option<Time>) -> SpanItem<'s> {
        let Span { track, domain, start, role, stage, holds_thread, operator, launch, .. } = *span;
        SpanItem {
            track,
            domain,
            name: self.plan.tables.frame_names.get(&span.name).copied().unwrap_or(span.name),
            start,
            ns: open_until.unwrap_or(span.end).ns_since(start),
            is_open: open_until.is_some(),
            shape: open_until
                .filter(|_| span.shape == Shape::EndLost)
                .map_or(span.shape, |_| Shape::Overlay),
            role,
            frames: span.frames.into(),
            stage,
            holds_thread,
            operator,
            launch,
            usage: span.usage.copied(),
            measures: span.measures.into(),
        }
    }
}

impl Sink for Splitter<'_, '_> {
    const WANTS_ARGUMENTS: bool = true;
    const SKIPS: bool = true;

    fn source(&mut self, source: SourceId) {
        self.timeline = self.plan.tables[source].timeline;
    }

    fn wanted_period(&self, time: Time) -> (Time, Time) {
        self.wanted[self.timeline.index()].reaching(time).copied().unwrap_or((Time::MAX, Time::MAX))
    }

    #[inline]
    fn span(&mut self, span: &Span) {
        let open_until = OpenSpan::of(span)
            .and_then(|it| self.observation.span_open_until(&it, self.plan.tables));
        let end = if span.frames.is_empty() { open_until.unwrap_or(span.end) } else { span.start };
        if self.find(span.track, span.frames, span.start, end) {
            self.send(&Item::Span(self.item(span, open_until)));
            let numbers =
                span.arguments.iter().filter_map(|(key, value)| Some((key, value.number()?)));
            for (key, value) in
                numbers.take(if span.frames.is_empty() { 0 } else { MOST_ARGUMENTS })
            {
                self.send_input(
                    (span.track, span.start),
                    Some(span.name),
                    &key.text(self.plan.tables),
                    value,
                );
            }
        }
        if span.role == Role::Stage && !span.frames.is_empty() && span.shape != Shape::Overlay {
            for &window in &self.found {
                if let Some(others) = self.others.before(span, window) {
                    self.plan.sorter.select(window);
                    self.plan.sorter.push(&Item::Others(
                        span.frames[0],
                        span.track,
                        span.start,
                        others,
                    ));
                }
            }
            self.others.add(span);
        }
    }

    fn plain_spans(&mut self, place: Place, origin: Time, spans: &[PlainSpan]) {
        let Some((first, last)) = Summed::of(spans).times else { return };
        if self.find(place.track, place.frames, origin.after(first), origin.after(last)) {
            let Place { track, domain, frames, stage } = place;
            let like = Span { frames, stage, ..Span::new(track, domain, spans[0].name, origin) };
            let each = spans.iter().map(|it| (it.name, it.start, it.end - it.start));
            self.send(&Item::Plain(self.item(&like, None), each.collect()));
        }
    }

    fn attribute(&mut self, attribute: &Attribute) {
        if self.find_by_frames(&[attribute.frame], attribute.time, attribute.time) {
            self.send(&Item::Attribute(attribute.clone()));
        }
    }

    fn collection(&mut self, collection: &Collection) {
        if self.find_by_time(collection.track, collection.start, collection.end) {
            self.send(&Item::Collection(*collection));
        }
    }

    fn counter(&mut self, &Counter { track, name, time, ref value, coverage }: &Counter) {
        let has_room =
            self.last_samples.len() < MOST_SERIES || self.last_samples.contains_key(&(track, name));
        let Some(value) = value.number().filter(|_| has_room) else { return };
        // The counters that lateframe reads itself are effects of a delay, and no inputs.
        let tables = self.plan.tables;
        if !tables.counters.contains_key(&(tables[track].domain, name))
            && self.find_by_time(track, time, time)
        {
            self.send_input((track, time), None, &tables[name], value);
        }
        let since = self.last_samples.get(&(track, name)).map_or(time, |last| last.1);
        let sample = (since, time, if coverage > 0.0 { value } else { f64::NAN });
        if let Some(last) = self.last_samples.insert((track, name), sample) {
            self.send_sample((track, name), last, time);
        }
    }

    #[inline]
    fn frame(&mut self, &FrameEvent { frame, time, step }: &FrameEvent) {
        let item = match step {
            FrameStep::Ready { stage, resource, track } => {
                Item::Ready(frame, Ready { time, stage, resource, track })
            }
            FrameStep::Sampling(Sampling::Sampled) => Item::Sampled(frame, time),
            FrameStep::Milestone { name, track } => Item::Milestone(frame, time, name, track),
            _ => return,
        };
        if self.find_by_frames(&[frame], time, time) {
            self.send(&item);
        }
    }
}
