//! Rewrites a recording with the detail of only some frames, and statistics for the rest.

mod abridge;
mod definitions;
mod evidence;
mod names;
mod recent;
mod relayed;
mod runs;
mod statistics;

use std::io;

use lateframe_core::format::{Block, Totals, VERSION, file_header};
use lateframe_pool::{LiveStreams, Sifting, Surroundings};
use rustc_hash::FxHashSet;

use abridge::{Tickets, abridge};
use definitions::Needed;
use runs::Retired;

use crate::answer::{Around, Keep, Keeper, Missed};
use crate::model::{Health, Tables, Time};
use crate::read::{Raw, push_block as push};
use crate::{Error, Trace};

/// The share of the file that is kept, in hundredths. The rest is room to record until the next time.
const KEPT_SHARE: u64 = 60;
/// The share that the statistics of runs may take, and as much again those of names.
const STATISTICS_SHARE: u64 = 20;
/// Sizes are estimated, so a draft may be too large. Each attempt asks for less.
const ATTEMPTS: u32 = 6;

/// The sifter for `lateframe record --keep-late`.
pub fn sift(sifting: &Sifting) -> io::Result<Vec<u8>> {
    let file = Some(sifting.trace.try_clone()?);
    let trace = Trace::from_parts(file, sifting.trace_len, sifting.pending.to_vec());
    trace.and_then(|trace| rewrite(&trace, sifting)).map_err(io::Error::other)
}

fn rewrite(trace: &Trace, sifting: &Sifting) -> Result<Vec<u8>, Error> {
    let mut missed = Vec::new();
    let (whole, explanation) =
        statistics::of(trace, |graph, finding| missed.push(Missed::new(graph, finding)))?;
    let (analysis, pass) = (&explanation.analysis, &explanation.analysis.pass);
    let (health, (first, last)) = (&pass.figures.health, pass.time_range);
    let Surroundings { before_ns, after_ns, ref markers } = *sifting.surroundings;
    let around = Around { before_ns, after_ns, markers: markers.lines().collect() };
    let keeper = Keeper::new(trace, analysis, missed, around, last)?;
    let raw = trace.raw().ok_or(Error::write(io::ErrorKind::InvalidData.into()))?;

    let share = sifting.max_len / 100 * STATISTICS_SHARE;
    let (retired, mut aggregates) = (Retired::new(raw, &whole, share), Vec::new());
    let pool = |all, kept: &_| names::pool(retired.pool(all), kept, share);
    statistics::write(&pool(whole.clone(), &Default::default()), &mut aggregates);
    let target = (sifting.max_len / 100 * KEPT_SHARE).saturating_sub(aggregates.len() as u64);
    // Frames get some room even where the statistics take most of it.
    let target = target.max(sifting.max_len.saturating_sub(aggregates.len() as u64) / 4);
    let relayed_from = relayed::kept_from(raw, target / 3).map_err(Error::write)?;
    let (mut asked, mut draft) = (target, Vec::new());
    for attempt in 1..=ATTEMPTS {
        let keep = keeper.choose(if attempt < ATTEMPTS { asked } else { 0 }, sifting.is_last);
        draft = write_kept(
            raw,
            (&keeper, &trace.tables),
            (&keep, relayed_from),
            &retired,
            (sifting.live, sifting.max_len),
        )
        .map_err(Error::write)?;
        if draft.len() as u64 <= target + target / 8 {
            break;
        }
        asked = (asked as f64 * target as f64 / draft.len() as f64 * 0.9f64.powi(attempt as i32))
            as u64;
    }

    // What is kept counts again whenever the trace is read, so the statistics are the difference.
    let mut closed = draft.clone();
    push(&mut closed, sifted_block(&Health::default(), &Health::default(), (Time(0), Time(0))));
    let offset = closed.len() as u64;
    push(&mut closed, Block::Summary { offset, closed: true, totals: Totals::default() });
    let closed = Trace::from_parts(None, 0, closed)?;
    let (kept, of_kept) = statistics::of(&closed, |_, _| {})?;
    push(&mut draft, sifted_block(health, &of_kept.analysis.pass.figures.health, (first, last)));
    statistics::write(&pool(statistics::less(whole, &kept), &kept), &mut draft);
    Ok(draft)
}

/// The header and blocks of a trace with only what is kept, and no statistics for the rest. Its frames
/// up to the second of `times` have been judged, and `len` bounds what it keeps of runs, losses and samples.
pub(crate) fn abridged(
    trace: &Trace,
    (keeper, keep): (&Keeper, &Keep),
    times: (Time, Time),
    (live, len): (&LiveStreams, u64),
) -> Result<Vec<u8>, Error> {
    let raw = trace.raw().ok_or(Error::write(io::ErrorKind::InvalidData.into()))?;
    let retired = Retired::new(raw, &Default::default(), len / 100 * STATISTICS_SHARE);
    let relayed_from = relayed::kept_from(raw, len / 8).map_err(Error::write)?;
    let kept =
        write_kept(raw, (keeper, &trace.tables), (keep, relayed_from), &retired, (live, len));
    let mut bytes = kept.map_err(Error::write)?;
    push(&mut bytes, sifted_block(&Health::default(), &Health::default(), times));
    Ok(bytes)
}

fn reference_ns(time: Time) -> u64 {
    time.0.max(0) as u64
}

fn sifted_block(whole: &Health, kept: &Health, (first, last): (Time, Time)) -> Block<'static> {
    let cost = |health: &Health| health.cost.clone().unwrap_or_default();
    Block::Sifted {
        events: (whole.events + whole.discarded_events).saturating_sub(kept.events),
        first_ns: reference_ns(first),
        last_ns: reference_ns(last),
        unfinished_spans: whole.unfinished_spans.saturating_sub(kept.unfinished_spans),
        events_cost_ns: cost(whole).events_ns.saturating_sub(cost(kept).events_ns),
        setup_ns: cost(whole).setup_ns.saturating_sub(cost(kept).setup_ns),
    }
}

/// The header, the kept records, and the definitions that they and those still to come need.
fn write_kept(
    raw: Raw,
    (keeper, tables): (&Keeper, &Tables),
    (keep, relayed_from): (&Keep, Time),
    retired: &Retired,
    (live, max_len): (&LiveStreams, u64),
) -> io::Result<Vec<u8>> {
    let (mut events, mut needed) = (Vec::new(), Needed::new(raw, live.iter().map(|it| it.0)));
    let live: FxHashSet<_> =
        live.iter().flat_map(|(id, streams)| streams.iter().map(|&it| (*id, it))).collect();
    let mut tickets = Tickets::default();
    // This pass only finds the launches that are kept, since their work is on other streams.
    for stream in raw.streams().filter(|stream| stream.has_launches()) {
        abridge(raw, (&stream, false), keeper, keep, relayed_from, &mut tickets)?;
    }
    for stream in raw.streams() {
        let is_live = live.contains(&(stream.recorder, stream.number));
        let abridged = abridge(raw, (&stream, is_live), keeper, keep, relayed_from, &mut tickets)?;
        if abridged.has_events() || is_live || !needed.has_recorders() {
            abridged.records().for_each(|(ticks, record)| needed.add(raw, &stream, ticks, record));
            abridged.blocks(&stream).for_each(|block| push(&mut events, block));
        }
    }
    let mut out = file_header(VERSION).to_vec();
    needed.write(raw, tables, retired, max_len, &mut out)?;
    for (from, to) in keep.windows.iter() {
        push(&mut out, Block::Kept { from_ns: reference_ns(from), to_ns: reference_ns(to) });
    }
    out.append(&mut events);
    evidence::write(raw, tables, keep, max_len, &mut out);
    Ok(out)
}
