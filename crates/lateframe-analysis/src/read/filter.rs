//! Finds the frames that meet the caller's conditions, and are in the last stretch that it asked for. An
//! attribute or an end may come at any time, so this takes a pass of its own.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::Trace;
use crate::Error;
use crate::model::units::{duration, nearest, printable, quoted_name};
use crate::model::{
    Attribute, Condition, Counter, FrameEvent, FrameId, FrameSet, FrameStep, Marker, NameId, Place,
    PlainSpan, RunId, Sink, SourceId, Span, Tables, Time,
};
use crate::spill::{Sorter, items};

const MOST_CONDITIONS: usize = u64::BITS as usize;

/// Each is stored with the time at which it was recorded.
#[derive(Clone, Copy, Deserialize, Serialize)]
enum Entry {
    /// With the conditions that every such frame meets, and until when its process ran, if that is known.
    Begin {
        met: u64,
        until: Option<Time>,
    },
    /// The conditions that it decides, and those of them that it meets.
    Attribute {
        decided: u64,
        met: u64,
    },
    End,
}

/// One of the frames that had an id.
#[derive(Clone, Copy)]
struct Candidate {
    /// `None` until its begin comes, since attributes may be set just before that.
    begin: Option<Time>,
    decided: u64,
    met: u64,
    /// Its end, or else the last time at which it can have been open.
    until: Time,
    has_ended: bool,
}

struct Tester<'a> {
    tables: &'a Tables,
    conditions: &'a [Condition],
    sorter: Sorter,
    /// Of all the attributes in the trace.
    names: FxHashSet<NameId>,
    /// The conditions whose attribute some frame has.
    known: u64,
    /// For each source so far, the time of its last event.
    lasts: Vec<Time>,
}

impl Tester<'_> {
    /// A bit for each condition that passes `test`.
    fn bits(&self, test: impl Fn(&Condition) -> bool) -> u64 {
        self.conditions.iter().rev().fold(0, |bits, it| bits << 1 | u64::from(test(it)))
    }

    fn add(&mut self, frame: FrameId, time: Time, entry: Entry) {
        self.sorter.select((frame.run.0, frame.id));
        self.sorter.push(&(time, entry));
    }

    #[inline]
    fn reach(&mut self, time: Time) {
        self.lasts.last_mut().into_iter().for_each(|last| *last = time.max(*last));
    }
}

impl Sink for Tester<'_> {
    fn source(&mut self, source: SourceId) {
        self.lasts.push(self.tables[source].covered.map_or(Time::MIN, |(_, last)| last));
    }

    #[inline]
    fn span(&mut self, span: &Span) {
        self.reach(span.end);
    }

    fn plain_spans(&mut self, _: Place, origin: Time, spans: &[PlainSpan]) {
        spans.last().inspect(|last| self.reach(origin.after(last.end)));
    }

    fn marker(&mut self, marker: &Marker) {
        self.reach(marker.time);
    }

    fn counter(&mut self, counter: &Counter) {
        self.reach(counter.time);
    }

    fn frame(&mut self, &FrameEvent { frame, time, step }: &FrameEvent) {
        self.reach(time);
        match step {
            FrameStep::Begin { track, .. } => {
                let tables = self.tables;
                let implied = |it: &Condition| tables.implied_attribute(&it.name, frame.run, track);
                self.known |= self.bits(|it| implied(it).is_some());
                let met = self.bits(|it| it.is_met_by(implied(it).as_ref(), tables));
                let until = track.and_then(|track| tables.ends.get(&track).copied());
                self.add(frame, time, Entry::Begin { met, until });
            }
            FrameStep::Finish
            | FrameStep::Drop { .. }
            | FrameStep::Cancel
            | FrameStep::LastSeen => self.add(frame, time, Entry::End),
            _ => {}
        }
    }

    fn attribute(&mut self, &Attribute { frame, time, name, ref value }: &Attribute) {
        let decided = self.bits(|it| it.name == self.tables[name]);
        self.names.insert(name);
        self.known |= decided;
        if decided != 0 {
            let met = decided & self.bits(|it| it.is_met_by(Some(value), self.tables));
            self.add(frame, time, Entry::Attribute { decided, met });
        }
    }
}

/// The error for an attribute that no frame has. `names` are those that some have.
pub(crate) fn no_such_attribute(name: &str, names: &FxHashSet<NameId>, tables: &Tables) -> Error {
    let advice = nearest(name, names.iter().map(|&it| &tables[it]).collect())
        .map_or("the program set none, but every frame has run and worker".into(), |it| {
            format!("the nearest that they have: {it}")
        });
    Error::request(format!("no frame has an attribute named {}; {advice}", quoted_name(name)))
}

/// The frames that had one id, in order.
fn candidates(entries: &mut [(Time, Entry)], all: &mut Vec<Candidate>) {
    // Values that were set at one time stay in their order.
    entries.sort_by_key(|&(time, entry)| (time, !matches!(entry, Entry::Begin { .. })));
    for &mut (time, entry) in entries {
        let is_next =
            |last: &Candidate| last.begin.is_some() && matches!(entry, Entry::Begin { .. });
        if all.last().is_none_or(is_next) {
            all.last_mut().filter(|it| !it.has_ended).into_iter().for_each(|it| it.until = time);
            all.push(Candidate { begin: None, decided: 0, met: 0, until: time, has_ended: false });
        }
        let Some(own) = all.last_mut() else { continue };
        match entry {
            Entry::Begin { met, until } => {
                (own.begin, own.met) = (Some(time), own.met | met & !own.decided);
                // A frame that is recorded after the fact has its end before its begin's record.
                own.until = if own.has_ended { own.until } else { until.unwrap_or(Time::MAX) };
            }
            Entry::Attribute { decided, met } => {
                (own.decided, own.met) = (own.decided | decided, own.met & !decided | met)
            }
            Entry::End if !own.has_ended => (own.until, own.has_ended) = (time, true),
            Entry::End => {}
        }
    }
}

/// For each source, the last time at which anything on its timeline was observed.
fn timeline_ends(lasts: &[Time], tables: &Tables) -> Vec<Time> {
    let running = tables.ends.iter().map(|(&track, &end)| (tables[track].source, end));
    let mut ends = vec![Time::MIN; lasts.len()];
    for (source, time) in tables.source_ids().zip(lasts.iter().copied()).chain(running) {
        let end = &mut ends[tables[source].timeline.index()];
        *end = time.max(*end);
    }
    tables.sources.iter().map(|source| ends[source.timeline.index()]).collect()
}

/// Sets the trace's chosen frames, and the start and end of each source's last stretch.
pub(super) fn choose(trace: &mut Trace) -> Result<(), Error> {
    let (tables, conditions) = (&trace.tables, &trace.options.conditions[..]);
    if conditions.len() > MOST_CONDITIONS {
        return Err(Error::request(format!("at most {MOST_CONDITIONS} conditions can be given")));
    }
    let (sorter, names, known, lasts) = Default::default();
    let mut tester = Tester { tables, conditions, sorter, names, known, lasts };
    trace.replay(&mut tester)?;
    if let Some(unknown) = conditions.get(tester.known.trailing_ones() as usize) {
        return Err(no_such_attribute(&unknown.name, &tester.names, tables));
    }
    let last_ns = trace.options.last_ns();
    let ends = timeline_ends(&tester.lasts, tables);
    let start = |end: Time| last_ns.map_or(Time::MIN, |ns| Time(end.0.saturating_sub_unsigned(ns)));

    let (all, mut chosen) = (tester.bits(|_| true), FrameSet::new(!conditions.is_empty()));
    let (mut own, mut frames) = (Vec::new(), Vec::new());
    let mut settle = |id: Option<FrameId>, entries: &mut Vec<(Time, Entry)>| {
        let Some(id) = id else { return };
        candidates(entries, &mut own);
        let since = start(ends[tables[id.run].source.index()]);
        let is_in = |it: &Candidate| it.met == all && it.until >= since;
        frames.extend(own.drain(..).map(|it| (it.begin.unwrap_or(Time::MIN), is_in(&it))));
        chosen.add(id, &frames);
        frames.clear();
        entries.clear();
    };
    let (mut current, mut entries) = (None, Vec::new());
    tester.sorter.finish()?.for_each(|(run, id), group| {
        let id = Some(FrameId { run: RunId(run), id });
        (current != id).then(|| settle(std::mem::replace(&mut current, id), &mut entries));
        entries.extend(items::<(Time, Entry)>(group));
        Ok(true)
    })?;
    settle(current, &mut entries);

    if chosen.count == 0 && !conditions.is_empty() {
        let all: Vec<_> = conditions.iter().map(|it| printable(&it.to_string())).collect();
        let when = last_ns.map(|ns| format!(" in the last {}", duration(ns))).unwrap_or_default();
        let why = if tables.is_sifted() {
            "; this recording kept the detail of only some frames"
        } else {
            ""
        };
        return Err(Error::request(format!("no frame{when} has {}{why}", all.join(" and "))));
    }
    for (source, end) in trace.tables.sources.iter_mut().zip(ends) {
        (source.since, source.until) = (start(end), last_ns.map(|_| end));
    }
    trace.tables.chosen = Some(chosen);
    Ok(())
}
