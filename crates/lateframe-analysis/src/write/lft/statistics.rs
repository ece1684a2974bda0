//! Works out and writes the statistics that stand in for what is not kept.

use std::collections::BTreeMap;

use lateframe_core::format::{Block, Numbers, Subject};

use crate::cause::Finding;
use crate::graph::Graph;
use crate::model::{Scale, Selection, Statistic};
use crate::read::StatisticKey;
use crate::{Error, Explanation, Trace};

/// Beyond the busiest this many, threads that are gone are pooled, since there may be no end of them.
const THREADS: usize = 128;

/// Each with its detail.
pub(super) type Statistics = BTreeMap<StatisticKey, (String, Statistic)>;

/// Those for all that `trace` holds or stands for. `visit` sees each late or dropped frame.
pub(super) fn of(
    trace: &Trace,
    mut visit: impl FnMut(&Graph, &Finding),
) -> Result<(Statistics, Explanation<'_>), Error> {
    let (mut aggregates, mut all) = (Vec::new(), Statistics::new());
    let pass = trace.first_pass_with(Some(&mut aggregates), &mut ())?;
    let mut explanation =
        Explanation::new(trace, pass, &Selection::all(), false, |_, graph, it| visit(graph, it))?;
    aggregates.append(&mut explanation.aggregates);
    for (raw, (subject, statistic)) in trace.raw().into_iter().cycle().zip(aggregates) {
        let (key, detail) = raw.statistic_key(subject, &trace.tables);
        // The system uses a thread's id again, and then two tracks have one key.
        match all.get_mut(&key) {
            Some((_, earlier)) => add(key.of, earlier, &statistic),
            None => _ = all.insert(key, (detail, statistic)),
        }
    }
    Ok((all, explanation))
}

/// A counter's total, least and greatest are the bits of a float.
fn is_of_counter(subject: Subject) -> bool {
    matches!(subject, Subject::COUNTER | Subject::SPAN_COUNTER | Subject::FRAME_COUNTER)
}

/// Such a statistic has no count, and only its least and greatest matter.
pub(super) fn is_of_times(subject: Subject) -> bool {
    matches!(subject, Subject::FINISHES | Subject::LAST_BEGIN)
}

pub(super) fn add(of: Subject, sum: &mut Statistic, more: &Statistic) {
    let float =
        |join: fn(f64, f64) -> f64, a, b| join(f64::from_bits(a), f64::from_bits(b)).to_bits();
    (sum.min, sum.max, sum.total) = match is_of_counter(of) {
        _ if *sum == Statistic::default() => (more.min, more.max, more.total),
        true => (
            float(f64::min, sum.min, more.min),
            float(f64::max, sum.max, more.max),
            float(|a, b| a + b, sum.total, more.total),
        ),
        false => {
            (sum.min.min(more.min), sum.max.max(more.max), sum.total.saturating_add(more.total))
        }
    };
    sum.count += more.count;
    sum.sums = (0..sum.sums.len().max(more.sums.len()))
        .map(|at| sum.sum(at).wrapping_add(more.sum(at)))
        .collect();
    more.buckets
        .iter()
        .for_each(|(&middle, count)| *sum.buckets.entry(middle).or_default() += count);
}

/// The least and greatest stay those of the whole.
pub(super) fn less(mut whole: Statistics, kept: &Statistics) -> Statistics {
    for (key, (_, kept)) in kept {
        // A frame that is kept without those around it may show a cause that no frame had.
        if key.of == Subject::CAUSE {
            let none =
                || (String::new(), Statistic { sums: vec![0; kept.sums.len()], ..kept.clone() });
            whole.entry(key.clone()).or_insert_with(none).1.count += kept.count;
        }
        // A thread may have another name in what is kept.
        let is_same_thread = |it: &StatisticKey| {
            (it.of, it.number) == (Subject::TRACK, key.number) && key.number > 0
        };
        let from = StatisticKey { name: String::new(), ..key.clone() };
        let own = whole
            .range_mut(from..)
            .take_while(|(it, _)| key.of == Subject::TRACK && is_same_thread(it))
            .find(|(it, _)| it.domain == key.domain);
        let own = own.map(|(it, _)| it.clone()).unwrap_or_else(|| key.clone());
        let Some((_, all)) = whole.get_mut(&own) else { continue };
        all.count = all.count.saturating_sub(kept.count);
        all.total = match is_of_counter(key.of) {
            true => (f64::from_bits(all.total) - f64::from_bits(kept.total)).to_bits(),
            false => all.total.saturating_sub(kept.total),
        };
        all.sums.iter_mut().zip(&kept.sums).for_each(|(sum, kept)| *sum = sum.wrapping_sub(*kept));
        for (middle, kept) in &kept.buckets {
            all.buckets.entry(*middle).and_modify(|count| *count = count.saturating_sub(*kept));
        }
    }

    let is_gone =
        |key: &&StatisticKey| key.of == Subject::TRACK && key.number > 0 && !kept.contains_key(key);
    let mut gone: Vec<_> = whole.keys().filter(is_gone).cloned().collect();
    gone.sort_by_key(|key| std::cmp::Reverse(whole[key].1.sum(0)));
    for key in gone.into_iter().skip(THREADS) {
        let (_, statistic) = whole.remove(&key).unwrap_or_default();
        let pooled = StatisticKey { number: 0, name: "(other threads)".into(), ..key };
        add(Subject::TRACK, &mut whole.entry(pooled).or_default().1, &statistic);
    }
    whole
}

/// How many bytes it takes in the file.
pub(super) fn len(key: &StatisticKey, entry: &(String, Statistic)) -> u64 {
    let mut bytes = Vec::new();
    write([(key, entry)], &mut bytes);
    bytes.len() as u64
}

pub(super) fn write<'a>(
    statistics: impl IntoIterator<Item = (&'a StatisticKey, &'a (String, Statistic))>,
    out: &mut Vec<u8>,
) {
    for (StatisticKey { of, number, name, domain }, (detail, statistic)) in statistics {
        let Statistic { count, total, min, max, ref sums, ref buckets } = *statistic;
        let sums = &sums[..sums.iter().rposition(|&sum| sum != 0).map_or(0, |last| last + 1)];
        if count == 0 && sums.is_empty() && !is_of_times(*of) {
            continue;
        }
        let mut last = 0;
        let buckets = buckets.iter().filter(|it| *it.1 > 0).flat_map(|(&middle, &count)| {
            let bucket = Scale::FINE.bucket(middle);
            [bucket - std::mem::replace(&mut last, bucket), count]
        });
        let buckets = &buckets.flat_map(Numbers::encode).collect::<Vec<_>>();
        let sums = &sums.iter().copied().flat_map(Numbers::encode).collect::<Vec<_>>();
        let (of, number, bits) = (*of, *number, Scale::FINE.bits);
        super::push(
            out,
            Block::Statistic {
                of,
                number,
                name,
                domain,
                detail,
                count,
                total,
                min,
                max,
                sums,
                bits,
                buckets,
            },
        );
    }
}
