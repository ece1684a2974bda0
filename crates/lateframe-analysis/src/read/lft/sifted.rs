//! Reads what stands in for detail that was discarded on purpose.

use std::collections::BTreeMap;

use lateframe_core::format::{self, Block, Numbers, RunKey};

use super::clock::reference_time;
use super::runs::Runs;
use crate::model::{
    Class, Count, Counted, LegKind, Process, Scale, SourceId, Statistic, Subject, Tables, Time,
    Track, TrackId,
};

/// What a statistic is of, as the file has it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StatisticKey {
    pub(crate) of: format::Subject,
    /// A run's key, or a process id above a thread's id.
    pub(crate) number: u64,
    pub(crate) name: String,
    pub(crate) domain: String,
}

/// What the discarded events would have added to the health.
#[derive(Clone, Copy, Default)]
pub(super) struct Discarded {
    pub(super) events: u64,
    pub(super) unfinished_spans: u64,
    pub(super) events_cost_ns: u64,
    pub(super) setup_ns: u64,
}

#[derive(Default)]
pub(super) struct Sifted {
    pub(super) discarded: Option<Discarded>,
    covered: Option<(Time, Time)>,
    kept: Vec<(Time, Time)>,
    /// Each with its detail.
    statistics: BTreeMap<StatisticKey, (String, Statistic)>,
}

impl Sifted {
    /// `None` for a statistic that this release does not know.
    pub(super) fn add(&mut self, block: Block) -> Option<()> {
        match block {
            Block::Sifted {
                events,
                first_ns,
                last_ns,
                unfinished_spans,
                events_cost_ns,
                setup_ns,
            } => {
                self.discarded =
                    Some(Discarded { events, unfinished_spans, events_cost_ns, setup_ns });
                self.covered =
                    (last_ns > 0).then(|| (reference_time(first_ns), reference_time(last_ns)));
            }
            Block::Kept { from_ns, to_ns } => {
                // The newest time has no end while the recording goes on.
                let to =
                    if to_ns >= Time::MAX.0 as u64 { Time::MAX } else { reference_time(to_ns) };
                self.kept.push((reference_time(from_ns), to))
            }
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
            } => {
                let is_known = (format::Subject::SPAN..=format::Subject::LAST_BEGIN).contains(&of);
                let scale = (is_known && bits <= Scale::MOST_BITS).then_some(Scale { bits })?;
                let (mut numbers, mut bucket) = (Numbers(buckets), 0u64);
                let buckets = std::iter::from_fn(|| {
                    bucket = bucket.saturating_add(numbers.next()?);
                    Some((scale.middle(bucket), numbers.next()?))
                });
                let statistic = Statistic {
                    count,
                    total,
                    min,
                    max,
                    sums: Numbers(sums).collect(),
                    buckets: buckets.collect(),
                };
                let key = StatisticKey { of, number, name: name.into(), domain: domain.into() };
                self.statistics.insert(key, (detail.into(), statistic));
            }
            _ => {}
        }
        Some(())
    }

    pub(super) fn add_statistic(&mut self, key: StatisticKey, statistic: Statistic) {
        self.statistics.insert(key, (String::new(), statistic));
    }

    /// After the source's own tracks are in `tables`.
    pub(super) fn finish(
        self,
        source: SourceId,
        runs: &Runs,
        devices: &mut BTreeMap<(String, String), TrackId>,
        tables: &mut Tables,
    ) {
        if self.discarded.is_none() && self.statistics.is_empty() {
            return;
        }
        let of_source = tables
            .tracks
            .iter()
            .zip((0..).map(TrackId))
            .filter(|(track, _)| track.source == source);
        let mut threads: BTreeMap<_, _> =
            of_source.map(|(track, id)| (thread_number(track, tables), id)).collect();
        let aggregates = self.statistics.into_iter().map(|(key, (detail, statistic))| {
            if key.of == format::Subject::CAUSE {
                let class = serde_json::from_str::<Class<String>>(&key.domain).ok();
                let named = |class| Class {
                    name: Some(key.name.clone()).filter(|it| !it.is_empty()),
                    ..class
                };
                let class = class.map(|class| named(class).map(|text| tables.name(&text)));
                let run = runs.run(RunKey(key.number), Time::MAX);
                return (
                    Subject::Cause { run, class, deadline_ns: tables[run].deadline_ns },
                    statistic,
                );
            }
            let (name, domain) = (tables.name(&key.name), tables.domain(&key.domain));
            let (first, second) = detail.rsplit_once('\0').unwrap_or((&detail, ""));
            let [given, operator] =
                [first, second].map(|text| (!text.is_empty()).then(|| tables.name(text)));
            let run = runs.run(RunKey(key.number), Time::MAX);
            let given_run = (key.number > 0).then_some(run);
            let legs = |kind, is_measured| Subject::Milestone { run, name, kind, is_measured };
            let subject = match key.of {
                format::Subject::SPAN => Subject::Span { name, domain, stage: given, operator },
                format::Subject::STAGE => Subject::Stage { run: given_run, name, domain },
                format::Subject::WAIT => {
                    Subject::Wait { run: given_run, name, domain, resource: given }
                }
                format::Subject::BATCH_SIZE => Subject::BatchSize { run, name, domain },
                format::Subject::BATCH_FILL => Subject::BatchFill { run, name, domain },
                format::Subject::FIRST_MILESTONE => legs(LegKind::First, true),
                format::Subject::MILESTONE_GAP => legs(LegKind::Gap, true),
                format::Subject::UNREACHED_FIRST => legs(LegKind::First, false),
                format::Subject::UNREACHED_GAP => legs(LegKind::Gap, false),
                format::Subject::CANCELLED => {
                    Subject::Frames(run, Count::Cancelled { deadline_ns: tables[run].deadline_ns })
                }
                format::Subject::TRACK if key.number == 0 => {
                    let track = Track { source, name: key.name.clone(), domain, thread: None };
                    Subject::Track(
                        *devices
                            .entry((key.domain, key.name))
                            .or_insert_with(|| tables.add_track(track)),
                        domain,
                    )
                }
                format::Subject::TRACK => {
                    let track = threads.entry(key.number).or_insert_with(|| {
                        let process = tables
                            .add_process(Process { pid: (key.number >> 32) as u32, name: detail });
                        let thread = Some((process, key.number & u64::from(u32::MAX)));
                        tables.add_track(Track { source, name: key.name, domain, thread })
                    });
                    Subject::Track(*track, domain)
                }
                format::Subject::INTERVALS => Subject::Intervals(run),
                format::Subject::LAST_BEGIN => Subject::LastBegin(run),
                format::Subject::MARKER => Subject::Marker(name),
                format::Subject::COUNTER => Subject::Counter(Counted::Samples, (domain, name)),
                format::Subject::FRAME_COUNTER => Subject::Counter(Counted::Frames, (domain, name)),
                format::Subject::SPAN_COUNTER => {
                    let (span, counter) = key.name.rsplit_once('\0').unwrap_or_default();
                    Subject::Counter(
                        Counted::Span(tables.name(span)),
                        (domain, tables.name(counter)),
                    )
                }
                format::Subject::FINISHED => {
                    Subject::Frames(run, Count::Finished { deadline_ns: tables[run].deadline_ns })
                }
                format::Subject::FINISHES => Subject::Frames(run, Count::Finishes),
                format::Subject::DEVICE => Subject::Frames(run, Count::Device),
                format::Subject::OVERHANG => Subject::Frames(run, Count::Overhang),
                format::Subject::WARMUP => Subject::Frames(run, Count::Warmup),
                format::Subject::WARMUP_DROPPED => Subject::Frames(run, Count::WarmupDropped),
                format::Subject::SAMPLED => Subject::Frames(run, Count::Sampled),
                format::Subject::SAMPLED_DROPPED => Subject::Frames(run, Count::SampledDropped),
                format::Subject::HELD_UP => Subject::Frames(run, Count::HeldUp),
                format::Subject::DROPPED => {
                    let reason = (!key.name.is_empty()).then_some(name);
                    Subject::Frames(
                        run,
                        Count::Dropped { reason, deadline_ns: tables[run].deadline_ns },
                    )
                }
                format::Subject::UNFINISHED => Subject::Frames(run, Count::Unfinished),
                _ => Subject::Frames(run, Count::Unmeasured),
            };
            (subject, statistic)
        });
        let aggregates = aggregates.collect();
        let source = &mut tables.sources[source.index()];
        (source.kept, source.covered, source.aggregates) =
            (Some(self.kept.into_iter().collect()), self.covered, aggregates);
    }
}

/// 0 for a device's track.
fn thread_number(track: &Track, tables: &Tables) -> u64 {
    track
        .thread
        .map_or(0, |(process, id)| u64::from(tables[process].pid) << 32 | id & u64::from(u32::MAX))
}

impl StatisticKey {
    /// The reverse of reading one, with its detail.
    pub(super) fn new(subject: Subject, runs: &Runs, tables: &Tables) -> (Self, String) {
        use format::Subject as Of;
        let text = |name: Option<_>| name.map_or("", |name: crate::model::NameId| &tables[name]);
        let both;
        let key = |run: Option<_>| run.map_or(0, |run| runs.key(run).0);
        let (of, number, name, domain, detail) = match subject {
            Subject::Span { name, domain, stage, operator } => {
                both = format!("{}\0{}", text(stage), text(operator));
                let is_plain = operator.is_none() && !text(stage).contains('\0');
                let detail = if is_plain { text(stage) } else { &both };
                (Of::SPAN, 0, &tables[name], &tables[domain], detail)
            }
            Subject::Stage { run, name, domain } => {
                (Of::STAGE, key(run), &tables[name], &tables[domain], "")
            }
            Subject::BatchSize { run, name, domain } => {
                (Of::BATCH_SIZE, runs.key(run).0, &tables[name], &tables[domain], "")
            }
            Subject::BatchFill { run, name, domain } => {
                (Of::BATCH_FILL, runs.key(run).0, &tables[name], &tables[domain], "")
            }
            Subject::Milestone { run, name, kind, is_measured } => {
                let of = match (kind, is_measured) {
                    (LegKind::First, true) => Of::FIRST_MILESTONE,
                    (LegKind::First, false) => Of::UNREACHED_FIRST,
                    (_, true) => Of::MILESTONE_GAP,
                    (_, false) => Of::UNREACHED_GAP,
                };
                (of, runs.key(run).0, &tables[name], "", "")
            }
            Subject::Wait { run, name, domain, resource } => {
                (Of::WAIT, key(run), &tables[name], &tables[domain], text(resource))
            }
            Subject::Track(track, domain) => {
                let track = &tables[track];
                let process = track.process().map_or("", |process| &tables[process].name);
                (
                    Of::TRACK,
                    thread_number(track, tables),
                    track.name.as_str(),
                    &tables[domain],
                    process,
                )
            }
            Subject::Intervals(run) => (Of::INTERVALS, runs.key(run).0, "", "", ""),
            Subject::LastBegin(run) => (Of::LAST_BEGIN, runs.key(run).0, "", "", ""),
            Subject::Marker(name) => (Of::MARKER, 0, &tables[name], "", ""),
            Subject::Counter(of, (domain, name)) => {
                let (of, name) = match of {
                    Counted::Samples => (Of::COUNTER, &tables[name]),
                    Counted::Frames => (Of::FRAME_COUNTER, &tables[name]),
                    Counted::Span(span) => {
                        both = format!("{}\0{}", &tables[span], &tables[name]);
                        (Of::SPAN_COUNTER, both.as_str())
                    }
                };
                (of, 0, name, &tables[domain], "")
            }
            Subject::Cause { run, class, .. } => {
                let rest =
                    class.map(|class| Class { name: None, ..class }.map(|name| &tables[name]));
                both = serde_json::to_string(&rest).unwrap_or_default();
                (Of::CAUSE, runs.key(run).0, text(class.and_then(|it| it.name)), both.as_str(), "")
            }
            Subject::Frames(run, count) => {
                let (of, name) = match count {
                    Count::Finished { .. } => (Of::FINISHED, None),
                    Count::Finishes => (Of::FINISHES, None),
                    Count::Device => (Of::DEVICE, None),
                    Count::Overhang => (Of::OVERHANG, None),
                    Count::Warmup => (Of::WARMUP, None),
                    Count::WarmupDropped => (Of::WARMUP_DROPPED, None),
                    Count::Sampled => (Of::SAMPLED, None),
                    Count::SampledDropped => (Of::SAMPLED_DROPPED, None),
                    Count::HeldUp => (Of::HELD_UP, None),
                    Count::Dropped { reason, .. } => (Of::DROPPED, reason),
                    Count::Cancelled { .. } => (Of::CANCELLED, None),
                    Count::Unfinished => (Of::UNFINISHED, None),
                    Count::Unmeasured => (Of::UNMEASURED, None),
                };
                (of, runs.key(run).0, text(name), "", "")
            }
        };
        (Self { of, number, name: name.into(), domain: domain.into() }, detail.into())
    }
}
