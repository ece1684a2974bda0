//! Puts the cores of a chip on one timeline, from the messages that they exchanged.

use std::collections::BTreeMap;

use lateframe_core::format::{NameId, Record};
use rustc_hash::FxHashMap;

use super::fit::{Constraint, Fit};
use super::recording::Recording;
use crate::model::Clock;

/// One recording's place in time.
#[derive(Default)]
pub(super) struct Alignment {
    /// The place of the recording whose clock it is on, which may be its own.
    pub(super) reference: usize,
    fit: Fit,
    /// What keeps all times on that clock above 0.
    shift_ns: f64,
    pub(super) clock: Option<Clock>,
    pub(super) warning: Option<String>,
    /// For each message that it received, its link, and when it was sent and received.
    pub(super) messages: Vec<(NameId, u64, u64)>,
}

impl Alignment {
    fn place(&self, ns: f64) -> f64 {
        ns + self.fit.offset(ns)
    }

    fn drift_ppm(&self, from: f64, to: f64) -> Option<f64> {
        (self.fit.has_drift() && to > from)
            .then(|| ((to - from) / (self.place(to) - self.place(from)) - 1.0) * 1e6)
    }

    /// From the recording's own nanoseconds.
    pub(super) fn time(&self, ns: u64) -> u64 {
        ns.saturating_add_signed((self.fit.offset(ns as f64) + self.shift_ns).round() as i64)
    }
}

/// One core's side of its messages.
struct Side {
    /// By link, number and whether it was received. `None` where that happened more than once.
    messages: BTreeMap<(String, u32, bool), Option<(NameId, u64)>>,
    first_ns: f64,
    last_ns: f64,
    tick_ns: f64,
}

impl Side {
    fn of(recording: &Recording) -> Self {
        let names: FxHashMap<_, _> = recording.names().map(|(id, name)| (id, name.text)).collect();
        let (mut messages, mut first, mut last) = (BTreeMap::new(), u64::MAX, 0);
        for chunk in recording.chunks.values() {
            for (ticks, record) in recording.events(chunk) {
                (first, last) = (first.min(ticks), last.max(ticks));
                if let Record::Exchange { link, number, is_received } = record
                    && let Some(name) = names.get(&link)
                {
                    let entry = messages.entry((name.clone(), number, is_received));
                    entry
                        .and_modify(|seen| *seen = None)
                        .or_insert(Some((link, recording.ns(ticks))));
                }
            }
        }
        let [first_ns, last_ns] = [first.min(last), last].map(|ticks| recording.ns(ticks) as f64);
        Self { messages, first_ns, last_ns, tick_ns: 1e9 / f64::from(recording.header.hertz) }
    }

    /// For each message that both had: its link here, whether it came here, and the time on each.
    fn shared<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (NameId, bool, u64, u64)> {
        self.messages.iter().filter_map(|((link, number, is_received), own)| {
            let ((id, own), (_, theirs)) =
                own.zip(*other.messages.get(&(link.clone(), *number, !is_received))?)?;
            Some((id, *is_received, own, theirs))
        })
    }
}

/// A remote domain's clock read `ticks` between these two times on its host's reference clock.
pub(super) struct Bracket {
    pub(super) ticks: u64,
    pub(super) before_ns: u64,
    pub(super) after_ns: u64,
}

/// Puts a remote domain's recording on the reference clock of its host.
pub(super) fn to_host(recording: &Recording, brackets: &[Bracket]) -> Alignment {
    let Some(first) = brackets.first().filter(|_| recording.header.hertz > 0) else {
        let warning = "its clock is not aligned with the host's, so its times start at 0";
        let warning = (!recording.chunks.is_empty()).then(|| warning.into());
        return Alignment { warning, ..Alignment::default() };
    };
    // The fit works on small numbers, however long the host has been up.
    let (side, shift_ns) = (Side::of(recording), first.before_ns as f64);
    let constraints = brackets.iter().flat_map(|bracket| {
        let x = recording.ns(bracket.ticks) as f64;
        [(bracket.before_ns as f64 - side.tick_ns, true), (bracket.after_ns as f64, false)]
            .map(|(ns, is_floor)| Constraint { x, offset: ns - shift_ns - x, is_floor })
    });
    let (from, to) = match recording.chunks.is_empty() {
        true => (recording.ns(first.ticks) as f64, recording.ns(first.ticks) as f64),
        false => (side.first_ns, side.last_ns),
    };
    let fit = Fit::new(constraints.collect(), from, to).unwrap_or_default();
    let mut alignment = Alignment { fit, shift_ns, ..Alignment::default() };
    alignment.clock = Some(Clock {
        source: "firmware",
        hertz: recording.header.hertz.into(),
        // An event's own reading may be a tick short too.
        error_ns: Some((alignment.fit.error + side.tick_ns).ceil() as u64),
        domain: recording.domain(),
        reference: "CLOCK_MONOTONIC".into(),
        drift_ppm: alignment.drift_ppm(from, to),
    });
    alignment
}

/// `shares_file` if some file holds several cores, so that their order says which ran together.
pub(super) fn align(recordings: &[Recording], shares_file: bool) -> Vec<Alignment> {
    let mut all: Vec<_> = (0..recordings.len())
        .map(|reference| Alignment { reference, ..Alignment::default() })
        .collect();
    let mut cores = BTreeMap::<_, Vec<_>>::new();
    (0..).zip(recordings).for_each(|(at, it)| cores.entry(it.header.core).or_default().push(at));
    let starts = cores.values().map(Vec::len).max().unwrap_or(0);
    let is_even = cores.values().all(|own| own.len() == starts);
    let nth = |start| cores.values().filter_map(|own| own.get(start).copied()).collect();
    let chips = if is_even || !shares_file {
        (0..starts).map(nth).collect()
    } else {
        neighbours(recordings)
    };
    for chip in chips {
        align_chip(&chip, recordings, &mut all);
        for &at in chip.iter().skip(1).filter(|_| !is_even && !shares_file) {
            all[at].warning.get_or_insert_with(|| {
                "the cores' files hold different numbers of starts, which are paired from the first; that is wrong if a listener missed an early one".into()
            });
        }
    }
    all
}

/// Recordings are of one start of a chip for as long as their cores' numbers differ. Each by core.
fn neighbours(recordings: &[Recording]) -> Vec<Vec<usize>> {
    let (mut chips, core) = (Vec::<Vec<usize>>::new(), |at: usize| recordings[at].header.core);
    for at in 0..recordings.len() {
        match chips.last_mut().filter(|chip| chip.iter().all(|&it| core(it) != core(at))) {
            Some(chip) => chip.insert(chip.partition_point(|&it| core(it) < core(at)), at),
            None => chips.push(vec![at]),
        }
    }
    chips
}

fn align_chip(chip: &[usize], recordings: &[Recording], all: &mut [Alignment]) {
    let sides: BTreeMap<_, _> =
        chip.iter().filter(|_| chip.len() > 1).map(|&at| (at, Side::of(&recordings[at]))).collect();
    let (reference, mut placed) = (chip[0], vec![chip[0]]);
    // Each core is fitted to the nearest that has been placed, and takes on that one's error.
    let mut next = 0;
    while let Some(&known) = placed.get(next) {
        next += 1;
        for &at in chip {
            let Some(fit) = (!placed.contains(&at))
                .then(|| fit(&sides[&at], &sides[&known], &all[known]))
                .flatten()
            else {
                continue;
            };
            (all[at].fit, all[at].reference) = (fit, reference);
            placed.push(at);
        }
    }

    let earliest = placed
        .iter()
        .filter_map(|at| Some(all[*at].place(sides.get(at)?.first_ns)))
        .fold(0.0, f64::min);
    placed.iter().for_each(|&at| all[at].shift_ns = 1.0 - earliest.floor());
    for &at in chip {
        let (recording, is_placed) = (&recordings[at], placed.contains(&at));
        let drift_ppm =
            sides.get(&at).and_then(|side| all[at].drift_ppm(side.first_ns, side.last_ns));
        all[at].clock = Some(Clock {
            source: "firmware",
            hertz: recording.header.hertz.into(),
            error_ns: is_placed.then(|| all[at].fit.error.ceil() as u64),
            domain: recording.domain(),
            reference: recordings[all[at].reference].domain(),
            drift_ppm,
        });
        all[at].warning = (!is_placed).then(|| {
            format!("its clock is not aligned with that of {}, which takes messages both ways, marked with `sent` and `received`", recordings[reference].label())
        });
        for &other in placed.iter().filter(|&&other| is_placed && other != at) {
            let received = sides[&at].shared(&sides[&other]).filter(|message| message.1);
            let messages: Vec<_> = received
                .map(|(link, _, own, theirs)| (link, all[other].time(theirs), all[at].time(own)))
                .collect();
            all[at].messages.extend(messages);
        }
    }
}

fn fit(side: &Side, known: &Side, alignment: &Alignment) -> Option<Fit> {
    // A reading may be a tick short of the time.
    let constraints = side.shared(known).map(|(_, is_received, own, theirs)| {
        let slack = if is_received { -side.tick_ns } else { known.tick_ns };
        Constraint {
            x: own as f64,
            offset: alignment.place(theirs as f64) - own as f64 + slack,
            is_floor: is_received,
        }
    });
    let mut fit = Fit::new(constraints.collect(), side.first_ns, side.last_ns)?;
    fit.error += alignment.fit.error;
    Some(fit)
}
