//! Finds the frames that meet the caller's conditions. An attribute may come at any time, so this takes
//! a pass of its own.

use rustc_hash::FxHashSet;

use super::Trace;
use crate::Error;
use crate::model::units::{nearest, printable, quoted_name};
use crate::model::{
    Attribute, Condition, FrameEvent, FrameId, FrameSet, FrameStep, NameId, RunId, Sink, Tables,
    Time,
};
use crate::spill::{Sorter, items};

const MOST_CONDITIONS: usize = u64::BITS as usize;

/// When it was recorded, the conditions that it decides, and those of them that it meets. A begin decides none.
type Entry = (Time, u64, u64);

struct Tester<'a> {
    tables: &'a Tables,
    conditions: &'a [Condition],
    sorter: Sorter,
    /// Of all the attributes in the trace.
    names: FxHashSet<NameId>,
    /// The conditions whose attribute some frame has.
    known: u64,
}

impl Tester<'_> {
    /// A bit for each condition that passes `test`.
    fn bits(&self, test: impl Fn(&Condition) -> bool) -> u64 {
        self.conditions.iter().rev().fold(0, |bits, it| bits << 1 | u64::from(test(it)))
    }

    fn add(&mut self, frame: FrameId, entry: Entry) {
        self.sorter.select((frame.run.0, frame.id));
        self.sorter.push(&entry);
    }
}

impl Sink for Tester<'_> {
    fn span(&mut self, _: &crate::model::Span) {}

    fn frame(&mut self, &FrameEvent { frame, time, step }: &FrameEvent) {
        if let FrameStep::Begin { track, .. } = step {
            let tables = self.tables;
            let implied = |it: &Condition| tables.implied_attribute(&it.name, frame.run, track);
            self.known |= self.bits(|it| implied(it).is_some());
            self.add(frame, (time, 0, self.bits(|it| it.is_met_by(implied(it).as_ref(), tables))));
        }
    }

    fn attribute(&mut self, &Attribute { frame, time, name, ref value }: &Attribute) {
        let decided = self.bits(|it| it.name == self.tables[name]);
        self.names.insert(name);
        self.known |= decided;
        if decided != 0 {
            self.add(
                frame,
                (time, decided, self.bits(|it| it.is_met_by(Some(value), self.tables))),
            );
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

pub(super) fn choose(trace: &Trace) -> Result<FrameSet, Error> {
    let (tables, conditions) = (&trace.tables, &trace.options.conditions[..]);
    if conditions.len() > MOST_CONDITIONS {
        return Err(Error::request(format!("at most {MOST_CONDITIONS} conditions can be given")));
    }
    let (sorter, names, known) = Default::default();
    let mut tester = Tester { tables, conditions, sorter, names, known };
    trace.replay(&mut tester)?;
    if let Some(unknown) = conditions.get(tester.known.trailing_ones() as usize) {
        return Err(no_such_attribute(&unknown.name, &tester.names, tables));
    }

    let (all, mut chosen, mut frames) = (tester.bits(|_| true), FrameSet::default(), Vec::new());
    let mut settle = |id: Option<FrameId>, entries: &mut Vec<Entry>| {
        entries.sort_by_key(|it| (it.0, it.1));
        // Each frame of the id: its begin, the conditions that attributes decided, and all that it meets.
        let mut own: Vec<Entry> = Vec::new();
        for (time, decided, met) in entries.drain(..) {
            match own.last_mut() {
                Some(last) if decided != 0 => {
                    *last = (last.0, last.1 | decided, last.2 & !decided | met & decided)
                }
                // Attributes may be set just before the begin is recorded.
                Some(last) if last.0 == Time::MIN => {
                    *last = (time, last.1, last.2 & last.1 | met & !last.1)
                }
                _ if decided == 0 => own.push((time, 0, met)),
                _ => own.push((Time::MIN, decided, met & decided)),
            }
        }
        frames.clear();
        frames.extend(own.into_iter().map(|it| (it.0, it.2 == all)));
        id.inspect(|&id| chosen.add(id, &frames));
    };
    let (mut current, mut entries) = (None, Vec::new());
    tester.sorter.finish()?.for_each(|(run, id), group| {
        let id = Some(FrameId { run: RunId(run), id });
        (current != id).then(|| settle(std::mem::replace(&mut current, id), &mut entries));
        entries.extend(items::<Entry>(group));
        Ok(true)
    })?;
    settle(current, &mut entries);

    if chosen.count == 0 {
        let all: Vec<_> = conditions.iter().map(|it| printable(&it.to_string())).collect();
        let why = if tables.is_sifted() {
            "; this recording kept the detail of only some frames"
        } else {
            ""
        };
        return Err(Error::request(format!("no frame has {}{why}", all.join(" and "))));
    }
    Ok(chosen)
}
