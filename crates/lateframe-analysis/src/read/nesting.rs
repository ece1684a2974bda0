//! Turns one track's begins and ends, in time order, into spans with self time and frames.

use super::layers::{self, Layer};
use crate::model::{
    Argument, DomainId, FrameId, Measure, NameId, Place, PlainSpan, Role, Shape, Sink, Span,
    Tables, Time, TrackId, Usage, Value,
};

/// Far above any real call stack. It bounds the work for an end that is not the innermost.
pub(super) const MAX_DEPTH: usize = 16_384;

/// More than two full lists of counters.
const MAX_MEASURES: usize = 128;

pub(super) struct Open {
    /// The reader's own label, such as the stream that began the span.
    pub(super) owner: u32,
    pub(super) start: Time,
    self_ns: u64,
    role: Role,
    /// The place on the stack of the innermost stage at or around this span.
    stage: Option<u16>,
    /// The first that it serves. A batch has them all in its details.
    frame: Option<FrameId>,
    details: Option<Box<Details>>,
}

/// Apart from `Open`, since most spans have none.
#[derive(Default)]
struct Details {
    frames: Vec<FrameId>,
    arguments: Vec<Argument>,
    measures: Vec<Measure>,
    layers: Vec<Layer>,
    holds_thread: bool,
}

/// A stretch of plain begins and ends that a reader has paired itself.
pub(super) struct Paired<'a> {
    /// In the order in which they ended.
    pub(super) finished: &'a [PlainSpan],
    /// Outermost first. Each holds the self time so far of the span *around* it.
    pub(super) open: &'a [PlainSpan],
    /// The self time so far of the innermost span.
    pub(super) self_ns: u32,
    pub(super) end: u32,
}

pub(super) struct Nesting {
    pub(super) track: TrackId,
    domain: DomainId,
    open: Vec<Open>,
    /// The name of each in `open`.
    names: Vec<NameId>,
    last: Time,
    /// It comes just before its span's end, with that span's place.
    usage: Option<(usize, Usage)>,
}

impl Nesting {
    pub(super) fn new(track: TrackId, tables: &Tables) -> Self {
        let domain = tables[track].domain;
        Self { track, domain, open: Vec::new(), names: Vec::new(), last: Time::MIN, usage: None }
    }

    pub(super) fn open(&self) -> &[Open] {
        &self.open
    }

    pub(super) fn name(&self, place: usize) -> NameId {
        self.names[place]
    }

    fn charge(&mut self, ns: u64) {
        if let Some(innermost) = self.open.last_mut() {
            innermost.self_ns += ns;
        }
    }

    /// Gives the time since the last begin or end to the innermost span.
    fn advance(&mut self, time: Time) {
        self.charge(time.ns_since(self.last));
        self.last = self.last.max(time);
    }

    /// `None` if the track is nested too deep already.
    pub(super) fn begin(&mut self, start: Time, name: NameId, owner: u32) -> Option<()> {
        (self.open.len() < MAX_DEPTH).then(|| {
            self.advance(start);
            self.push(start, name, owner);
        })
    }

    fn push(&mut self, start: Time, name: NameId, owner: u32) {
        let stage = self.open.last().and_then(|parent| parent.stage);
        self.open.push(Open {
            owner,
            start,
            self_ns: 0,
            role: Role::Detail,
            stage,
            frame: None,
            details: None,
        });
        self.names.push(name);
    }

    /// Counts no self time up to `time`, because what happened before it is not known.
    pub(super) fn skip_to(&mut self, time: Time) {
        self.last = self.last.max(time);
    }

    /// Makes the span at `place` a stage of `frame`, as well as of any that it already serves.
    pub(super) fn serve(&mut self, place: usize, frame: FrameId) {
        if let Some(first) = self.open[place].frame {
            let batch = &mut self.open[place].details.get_or_insert_default().frames;
            batch.extend(batch.is_empty().then_some(first).into_iter().chain([frame]));
            return;
        }
        let inner = self.frames_at(place).contains(&frame);
        let open = &mut self.open[place];
        (open.frame, open.role) = (Some(frame), if inner { Role::InnerStage } else { Role::Stage });
        self.link_stages(place);
    }

    /// A later value for the same name replaces the earlier.
    pub(super) fn set_argument(&mut self, place: usize, name: NameId, value: Value) {
        let arguments = &mut self.open[place].details.get_or_insert_default().arguments;
        arguments.retain(|(earlier, _)| *earlier != Value::Name(name));
        arguments.push((Value::Name(name), value));
    }

    /// A later reading of the same counter replaces the earlier.
    pub(super) fn measure(&mut self, place: usize, measure: Measure) {
        let measures = &mut self.open[place].details.get_or_insert_default().measures;
        measures.retain(|earlier| earlier.name != measure.name);
        measures.extend((measures.len() < MAX_MEASURES).then_some(measure));
    }

    pub(super) fn add_layers(&mut self, place: usize, layers: impl Iterator<Item = Layer>) {
        self.open[place].details.get_or_insert_default().layers.extend(layers);
    }

    pub(super) fn set_holds_thread(&mut self, place: usize) {
        self.open[place].details.get_or_insert_default().holds_thread = true;
    }

    pub(super) fn set_usage(&mut self, place: usize, usage: Usage) {
        self.usage = Some((place, usage));
    }

    /// Where a span that began now would be.
    pub(super) fn place(&self) -> Place<'_> {
        let innermost = self.open.len().checked_sub(1);
        let frames = innermost.map_or(&[][..], |place| self.frames_at(place));
        Place {
            track: self.track,
            domain: self.domain,
            frames,
            stage: innermost.and_then(|place| self.stage_at(place)),
        }
    }

    fn stage_at(&self, place: usize) -> Option<NameId> {
        self.open[place].stage.map(|at| self.names[at as usize])
    }

    fn frames_at(&self, place: usize) -> &[FrameId] {
        let Some(stage) = self.open[place].stage.map(|at| &self.open[at as usize]) else {
            return &[];
        };
        let batch =
            stage.details.as_ref().map(|it| &it.frames[..]).filter(|batch| !batch.is_empty());
        batch.unwrap_or(stage.frame.as_slice())
    }

    /// Whether events that start at `from` and go `depth` deeper can be added already paired.
    pub(super) fn accepts(&self, from: Time, depth: usize) -> bool {
        from >= self.last && self.open.len() + depth <= MAX_DEPTH
    }

    /// Has the effect of `begin` and `end` on each event from `from` on. Times count from `origin`.
    pub(super) fn add_paired(
        &mut self,
        from: Time,
        origin: Time,
        paired: &Paired,
        owner: u32,
        sink: &mut impl Sink,
    ) {
        self.advance(from);
        sink.plain_spans(self.place(), origin, paired.finished);
        for &PlainSpan { name, start, self_ns, .. } in paired.open {
            self.charge(self_ns.into());
            self.push(origin.after(start), name, owner);
        }
        self.charge(paired.self_ns.into());
        self.last = origin.after(paired.end);
    }

    pub(super) fn end(&mut self, place: usize, time: Time, sink: &mut impl Sink) {
        self.advance(time);
        let is_innermost = place + 1 == self.open.len();
        self.close(place, if is_innermost { Shape::Nested } else { Shape::Crossing }, sink);
    }

    /// Gives up on the span at `place`, whose end was lost.
    pub(super) fn lose(&mut self, place: usize, sink: &mut impl Sink) {
        self.close(place, Shape::EndLost, sink);
    }

    /// Reports the spans that are still open at `time`, and says how many there were.
    pub(super) fn finish(mut self, time: Time, sink: &mut impl Sink) -> u64 {
        self.advance(time);
        let count = self.open.len();
        (0..count).for_each(|_| self.abandon_innermost(sink));
        count as u64
    }

    /// Reports the innermost span as one that never ended.
    pub(super) fn abandon_innermost(&mut self, sink: &mut impl Sink) {
        self.close(self.open.len() - 1, Shape::Unfinished, sink);
    }

    fn close(&mut self, place: usize, shape: Shape, sink: &mut impl Sink) {
        let usage = self.usage.take_if(|(owner, _)| *owner >= place).filter(|it| it.0 == place);
        let open = &self.open[place];
        let span = Span {
            usage: usage.as_ref().map(|(_, usage)| usage),
            end: self.last,
            self_ns: open.self_ns,
            shape,
            role: open.role,
            frames: self.frames_at(place),
            stage: self.stage_at(place),
            parents: &self.names[..place],
            starts_with_parent: self.open[..place].last().is_some_and(|it| it.start == open.start),
            arguments: open.details.as_ref().map_or(&[], |details| &details.arguments),
            measures: open.details.as_ref().map_or(&[], |details| &details.measures),
            holds_thread: open.details.as_ref().is_some_and(|details| details.holds_thread),
            ..Span::new(self.track, self.domain, self.names[place], open.start)
        };
        match open.details.as_ref().filter(|details| !details.layers.is_empty()) {
            Some(details) => layers::nest(&span, &details.layers, sink),
            None => sink.span(&span),
        }
        if place + 1 == self.open.len() {
            self.open.pop();
            self.names.pop();
        } else {
            self.open.remove(place);
            self.names.remove(place);
            self.link_stages(place);
        }
    }

    fn link_stages(&mut self, from: usize) {
        let mut stage = self.open[..from].last().and_then(|parent| parent.stage);
        for (open, place) in self.open[from..].iter_mut().zip(from as u16..) {
            stage = open.frame.map(|_| place).or(stage);
            open.stage = stage;
        }
    }
}
