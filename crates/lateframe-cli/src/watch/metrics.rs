//! The Prometheus metrics. `docs/live.md` describes each.

use std::collections::HashSet;

use lateframe_analysis::live::{RunUpdate, Update, reasons};
use prometheus::core::Collector;
use prometheus::{
    CounterVec, GaugeVec, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGaugeVec,
    Opts, Registry, Result, TextEncoder,
};

use super::otlp::Counts;

/// Every value past these numbers is `OTHER`. All but runs are counted over all runs together.
const MOST_RUNS: usize = 100;
const MOST_STAGES: usize = 500;
const MOST_MILESTONES: usize = 50;
const MOST_DROP_REASONS: usize = 200;
const MOST_PREPARED: usize = 100;
const OTHER: &str = "(other)";
const MOST_CHARACTERS: usize = 128;

/// The values that one label has had, each with its run.
struct Values {
    known: HashSet<(String, String)>,
    most: usize,
}

impl Values {
    fn new(most: usize) -> Self {
        Self { known: HashSet::new(), most }
    }

    fn admit(&mut self, run: &str, value: &str) -> String {
        let key = (run.to_owned(), value.chars().take(MOST_CHARACTERS).collect());
        (self.known.len() < self.most).then(|| self.known.insert(key.clone()));
        if self.known.contains(&key) { key.1 } else { OTHER.into() }
    }
}

pub(super) struct Metrics {
    registry: Registry,
    runs: Values,
    stages: Values,
    milestones: Values,
    drop_reasons: Values,
    /// The runs and stages whose late frames have a series for each reason.
    prepared: HashSet<(String, String)>,

    frames: IntCounterVec,
    late: IntCounterVec,
    outliers: IntCounterVec,
    freezes: IntCounterVec,
    dropped: IntCounterVec,
    latency: HistogramVec,
    deadline: GaugeVec,
    milestone: HistogramVec,
    late_milestones: IntCounterVec,
    in_flight: IntGaugeVec,
    stuck: IntGaugeVec,
    stage_busy: CounterVec,
    lost_events: IntCounterVec,
    unrecorded: IntCounter,
    gaps: IntCounter,
    sent: IntCounterVec,
    failed_scrapes: IntCounter,
}

fn seconds(ns: u64) -> f64 {
    ns as f64 / 1e9
}

/// Six to each power of ten, from 100 µs to 70 s.
fn buckets() -> Vec<f64> {
    let decade = |power| [10, 15, 20, 30, 50, 70].map(|it: u64| seconds(it * 10u64.pow(power)));
    (4..10).flat_map(decade).collect()
}

fn added<T: Collector + Clone + 'static>(registry: &Registry, metric: Result<T>) -> Result<T> {
    metric.and_then(|it| registry.register(Box::new(it.clone())).map(|()| it))
}

fn raise(counter: &IntCounter, total: u64) {
    counter.inc_by(total.saturating_sub(counter.get()));
}

impl Metrics {
    pub(super) fn new() -> Result<Self> {
        let all = Registry::new_custom(Some("lateframe".into()), None)?;
        let counters =
            |name, labels, help| added(&all, IntCounterVec::new(Opts::new(name, help), labels));
        let counter = |name, help| added(&all, IntCounter::new(name, help));
        let gauges = |name, help| added(&all, IntGaugeVec::new(Opts::new(name, help), &["run"]));
        let times = |name, labels, help| {
            added(
                &all,
                HistogramVec::new(HistogramOpts::new(name, help).buckets(buckets()), labels),
            )
        };
        let (by_cause, by_leg) = (&["run", "stage", "reason"], &["run", "milestone", "kind"]);
        let deadline = Opts::new("deadline_seconds", "The run's deadline.");
        let stage_busy =
            Opts::new("stage_busy_seconds_total", "Time that a stage has worked on frames.");
        Ok(Self {
            runs: Values::new(MOST_RUNS),
            stages: Values::new(MOST_STAGES),
            milestones: Values::new(MOST_MILESTONES),
            drop_reasons: Values::new(MOST_DROP_REASONS),
            prepared: HashSet::new(),
            frames: counters("frames_total", &["run", "outcome"], "Frames that have ended.")?,
            late: counters(
                "late_frames_total",
                by_cause,
                "Frames that missed a deadline, by where and why.",
            )?,
            outliers: counters(
                "outlier_frames_total",
                by_cause,
                "Unusually slow frames that have no deadline, by where and why.",
            )?,
            freezes: counters(
                "freezes_total",
                by_cause,
                "Long holes between the frames of a periodic run, by where and why.",
            )?,
            dropped: counters(
                "dropped_frames_total",
                &["run", "reason"],
                "Dropped frames, by the reason that the program gave.",
            )?,
            latency: times(
                "frame_latency_seconds",
                &["run"],
                "Time from a frame's begin to its end.",
            )?,
            deadline: added(&all, GaugeVec::new(deadline, &["run"]))?,
            milestone: times(
                "milestone_seconds",
                by_leg,
                "Time to a frame's first milestone of a name, and between its repeats.",
            )?,
            late_milestones: counters(
                "late_milestones_total",
                by_leg,
                "Milestones that missed their deadline.",
            )?,
            in_flight: gauges("frames_in_flight", "Frames that have begun and not ended.")?,
            stuck: gauges("frames_stuck", "Frames that are open past their deadline.")?,
            stage_busy: added(&all, CounterVec::new(stage_busy, &["run", "stage"]))?,
            lost_events: counters(
                "lost_events_total",
                &["place"],
                "Events that found no room in a pool, or in the file.",
            )?,
            unrecorded: counter(
                "unrecorded_processes_total",
                "Processes that could not be recorded.",
            )?,
            gaps: counter(
                "analysis_gaps_total",
                "Times that these metrics fell behind the recording and missed events.",
            )?,
            sent: counters("otlp_frames_total", &["result"], "Late frames for the OTLP receiver.")?,
            failed_scrapes: counter(
                "failed_scrapes_total",
                "Requests that were malformed, or whose answer was not read in time.",
            )?,
            registry: all,
        })
    }

    pub(super) fn text(&self) -> String {
        TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default()
    }

    pub(super) fn count_failed_scrape(&self) {
        self.failed_scrapes.inc();
    }

    pub(super) fn add(&mut self, update: &Update, sent: Option<Counts>) {
        for (_, run) in self
            .runs
            .known
            .iter()
            .chain(self.has_other_runs().then_some(&(String::new(), OTHER.into())))
        {
            [&self.in_flight, &self.stuck]
                .iter()
                .for_each(|it| it.with_label_values(&[run]).set(0));
        }
        update.runs.iter().for_each(|(name, run)| self.add_run(name, run));
        let late = update
            .late
            .iter()
            .filter(|it| it.is_new)
            .map(|it| (it, if it.is_outlier { &self.outliers } else { &self.late }));
        for (frame, counters) in late.chain(update.freezes.iter().map(|it| (it, &self.freezes))) {
            let run = self.runs.admit("", &frame.run);
            counters
                .with_label_values(&[&run, &self.stages.admit(&run, &frame.stage), &frame.reason])
                .inc();
        }
        raise(&self.lost_events.with_label_values(&["pool"]), update.losses.dropped_events);
        raise(&self.lost_events.with_label_values(&["file"]), update.losses.unwritten_events);
        raise(&self.unrecorded, update.losses.unrecorded_processes);
        raise(&self.gaps, update.losses.gaps);
        if let Some(Counts { sent, failed, dropped }) = sent {
            for (result, total) in [("sent", sent), ("failed", failed), ("dropped", dropped)] {
                raise(&self.sent.with_label_values(&[result]), total);
            }
        }
    }

    fn has_other_runs(&self) -> bool {
        self.runs.known.len() == MOST_RUNS
    }

    fn add_run(&mut self, name: &str, update: &RunUpdate) {
        let run = &*self.runs.admit("", name);
        // A rate needs a series from before its first increase.
        self.frames.with_label_values(&[run, "finished"]);
        for stage in
            update.stages.keys().map(String::as_str).chain([""]).filter(|_| update.has_deadline)
        {
            let stage = self.stages.admit(run, stage);
            if self.prepared.len() < MOST_PREPARED
                && self.prepared.insert((run.into(), stage.clone()))
            {
                reasons()
                    .for_each(|reason| _ = self.late.with_label_values(&[run, &stage, &reason]));
            }
        }
        update
            .deadline_ns
            .filter(|_| run != OTHER)
            .inspect(|&ns| self.deadline.with_label_values(&[run]).set(seconds(ns)));
        self.in_flight.with_label_values(&[run]).add(update.in_flight as i64);
        self.stuck.with_label_values(&[run]).add(update.stuck as i64);
        for same in update.ended.chunk_by(|a, b| a.outcome == b.outcome) {
            self.frames.with_label_values(&[run, same[0].outcome]).inc_by(same.len() as u64);
        }
        let latency = self.latency.with_label_values(&[run]).local();
        update
            .ended
            .iter()
            .filter_map(|it| it.latency_ns)
            .for_each(|ns| latency.observe(seconds(ns)));
        for reason in &update.drops {
            self.dropped.with_label_values(&[run, &self.drop_reasons.admit(run, reason)]).inc();
        }
        for ((name, kind), legs) in &update.legs {
            let labels = [run, &self.milestones.admit(run, name), kind];
            let times = self.milestone.with_label_values(&labels).local();
            legs.times_ns.iter().for_each(|&(_, ns)| times.observe(seconds(ns)));
            legs.deadline_ns
                .inspect(|_| self.late_milestones.with_label_values(&labels).inc_by(legs.late));
        }
        for (name, &(ns, _)) in &update.stages {
            self.stage_busy
                .with_label_values(&[run, &self.stages.admit(run, name)])
                .inc_by(seconds(ns));
        }
    }
}
