//! Rewrites a recording with the detail of only some frames, and statistics for the rest.

mod abridge;
mod relayed;
mod runs;
mod statistics;

use std::io;

use lateframe_core::format::{Block, RecorderId, Ticks, Totals, VERSION, file_header};
use lateframe_pool::Sifting;
use rustc_hash::FxHashSet;

use abridge::{Tickets, abridge};
use runs::Retired;

use crate::analyse::{Explanation, Keep, Keeper};
use crate::model::{Health, Time};
use crate::read::{Raw, push_block as push};
use crate::{Error, Trace};

/// The share of the file that is kept, in hundredths. The rest is room to record until the next time.
const KEPT_SHARE: u64 = 60;
/// Sizes are estimated, so a draft may be too large. Each attempt asks for less.
const ATTEMPTS: u32 = 6;

/// The sifter for `lateframe record --keep-late`.
pub fn sift(sifting: &Sifting) -> io::Result<Vec<u8>> {
    let file = Some(sifting.trace.try_clone()?);
    let trace = Trace::from_parts(file, sifting.trace_len, sifting.pending.to_vec());
    trace.and_then(|trace| rewrite(&trace, sifting)).map_err(io::Error::other)
}

fn rewrite(trace: &Trace, sifting: &Sifting) -> Result<Vec<u8>, Error> {
    let (whole, survey) = statistics::of(trace)?;
    let (health, (first, last)) = (survey.figures.health.clone(), survey.extent);
    let explanation = Explanation::of_all(trace, survey)?;
    let keeper = Keeper::new(trace, &explanation, last)?;
    let raw = trace.raw().ok_or(Error::write(io::ErrorKind::InvalidData.into()))?;

    let (retired, mut stand_ins) = (Retired::new(raw, &whole).map_err(Error::write)?, Vec::new());
    statistics::write(&retired.pool(whole.clone()), &mut stand_ins);
    let target = (sifting.max_len / 100 * KEPT_SHARE).saturating_sub(stand_ins.len() as u64);
    // Frames get some room even where the statistics take most of it.
    let target = target.max(sifting.max_len.saturating_sub(stand_ins.len() as u64) / 4);
    let relayed_from = relayed::kept_from(raw, target / 3).map_err(Error::write)?;
    let (mut asked, mut draft) = (target, Vec::new());
    for attempt in 1..=ATTEMPTS {
        let keep = keeper.choose(if attempt < ATTEMPTS { asked } else { 0 }, sifting.is_last);
        draft = write_kept(raw, &explanation, (&keep, relayed_from), &retired, sifting)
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
    let (kept, survey) = statistics::of(&Trace::from_parts(None, 0, closed)?)?;
    push(&mut draft, sifted_block(&health, &survey.figures.health, (first, last)));
    statistics::write(&retired.pool(statistics::less(whole, &kept)), &mut draft);
    Ok(draft)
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
    explanation: &Explanation,
    (keep, relayed_from): (&Keep, Time),
    retired: &Retired,
    sifting: &Sifting,
) -> io::Result<Vec<u8>> {
    let mut recorders: FxHashSet<RecorderId> = sifting.live.iter().map(|it| it.0).collect();
    let (mut events, mut pairs) = (Vec::new(), FxHashSet::from_iter(raw.pairs_for(Ticks(0))));
    let mut runs = FxHashSet::default();
    let (frames, mut tickets) = (&explanation.scene.frames, Tickets::default());
    // This pass only finds the launches that are kept, since their work is on other streams.
    for stream in raw.streams().filter(|stream| stream.has_launches()) {
        abridge(raw, &stream, frames, keep, relayed_from, &mut tickets)?;
    }
    for stream in raw.streams() {
        let is_live = sifting
            .live
            .iter()
            .any(|(id, streams)| *id == stream.recorder && streams.contains(&stream.number));
        let abridged = abridge(raw, &stream, frames, keep, relayed_from, &mut tickets)?;
        if abridged.has_events() || is_live || recorders.is_empty() {
            recorders.insert(stream.recorder);
            runs.extend(abridged.runs());
            abridged.times().for_each(|ticks| pairs.extend(raw.pairs_for(ticks)));
            abridged.blocks(&stream).for_each(|block| push(&mut events, block));
        }
    }
    raw.blocks(|block, _| {
        if let Block::Warmup { until, .. } = block {
            pairs.extend(raw.pairs_for(until));
        }
    })?;

    let (mut out, mut written) = (file_header(VERSION).to_vec(), FxHashSet::default());
    raw.blocks(|block, bytes| {
        let is_needed = match block {
            Block::Recording { .. } | Block::Clock { .. } | Block::Counter { .. } => true,
            Block::Run { key: run, .. } | Block::Warmup { run, .. } => {
                !retired.has(run) || runs.contains(&run)
            }
            Block::Remote { .. } => true,
            Block::Pair { reference_ns, .. } => pairs.contains(&reference_ns),
            Block::Recorder { id: recorder, .. }
            | Block::Name { recorder, .. }
            | Block::Layered { recorder }
            | Block::Launches { recorder }
            | Block::Task { recorder, .. }
            | Block::Track { recorder, .. } => recorders.contains(&recorder),
            _ => false,
        };
        if is_needed && written.insert(bytes.to_vec()) {
            out.extend_from_slice(bytes);
        }
    })?;
    for block in retired.blocks() {
        let mut bytes = Vec::new();
        push(&mut bytes, block);
        out.extend(written.insert(bytes.clone()).then_some(bytes).into_iter().flatten());
    }
    for (from, to) in keep.windows.iter() {
        push(&mut out, Block::Kept { from_ns: reference_ns(from), to_ns: reference_ns(to) });
    }
    out.append(&mut events);
    Ok(out)
}
