//! The quartiles of everything that is measured in the sample's frames.

use rustc_hash::FxHashMap;

use crate::model::{CounterKey, Kind, NameId, RunId, TrackId};

/// What a value of one frame is of. Names are a stage's, and then a span's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Measured {
    Latency,
    /// Its value is 1 for each frame that has the stage, and for each that waited for it on its path.
    Visited(NameId),
    OnPath(Option<NameId>),
    /// The frame's time in the stage; for a batched stage, that of one batch.
    Stage(NameId),
    LongestJob(NameId),
    BatchSize(NameId),
    BatchFill(NameId),
    /// The time for which the span was the innermost, and how often it ran.
    Span(NameId, NameId),
    Calls(NameId, NameId),
    OffCpu(NameId),
    /// The time in garbage collections.
    Collecting(NameId),
    /// Blocks, preemptions, minor faults and major faults, by their place in that list.
    Usage(NameId, usize),
    /// The time that nothing accounts for before a job of this name, or before the frame's end.
    Gap(Option<NameId>),
    Wait(Kind, Option<NameId>, Option<NameId>),
    Series(TrackId, NameId),
    Counter(NameId, NameId, CounterKey),
    /// By its place among the derived counters.
    Ratio(NameId, NameId, usize),
}

impl Measured {
    /// What a frame has if it could have had this. Such a frame without it counts as 0.
    fn population(self) -> Self {
        match self {
            Self::Span(stage, _) | Self::Calls(stage, _) | Self::Collecting(stage) => {
                Self::Visited(stage)
            }
            Self::Wait(_, stage, _) => Self::OnPath(stage),
            other => other,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Quartiles {
    pub(crate) low: f64,
    pub(crate) median: f64,
    pub(crate) high: f64,
    pub(crate) count: usize,
}

impl Quartiles {
    /// `values` are made up to `count` with zeros, and there is at least one.
    pub(crate) fn of(values: &mut [f64], count: usize) -> Self {
        values.sort_unstable_by(f64::total_cmp);
        let (count, zeros) = (count.max(values.len()), count.saturating_sub(values.len()));
        let at = |rank: usize| rank.checked_sub(zeros).map_or(0.0, |rank| values[rank]);
        let median = at((count - 1) / 2).midpoint(at(count / 2));
        Self { low: at((count - 1) / 4), median, high: at((count - 1) * 3 / 4), count }
    }

    /// Whether `value` is beyond one of Tukey's outer fences, and over a tenth from the median.
    pub(crate) fn is_unusual(&self, value: f64) -> bool {
        let reach = 3.0 * (self.high - self.low);
        !(self.low - reach..=self.high + reach).contains(&value)
            && (value - self.median).abs() > self.median.abs() / 10.0
    }

    pub(crate) fn is_unusually_high(&self, value: f64) -> bool {
        value > self.median && self.is_unusual(value)
    }
}

/// A stage on the path of a run's median frame.
#[derive(Clone, Copy)]
pub(crate) struct RouteStep {
    pub(crate) name: NameId,
    pub(crate) track: TrackId,
    pub(crate) ns: i64,
}

/// Its latency, its number and its route.
type SampleFrame = (u64, u64, Vec<RouteStep>);

#[derive(Default)]
pub(crate) struct Samples {
    values: FxHashMap<(RunId, Measured), Vec<f64>>,
    /// For each run, with whether they are on time.
    frames: FxHashMap<RunId, (bool, Vec<SampleFrame>)>,
}

impl Samples {
    pub(crate) fn add(&mut self, run: RunId, what: Measured, value: f64) {
        self.values.entry((run, what)).or_default().push(value);
    }

    pub(crate) fn add_frame(&mut self, run: RunId, is_on_time: bool, frame: SampleFrame) {
        self.add(run, Measured::Latency, frame.0 as f64);
        self.frames.entry(run).or_insert((is_on_time, Vec::new())).1.push(frame);
    }

    pub(crate) fn finish(self) -> Baseline {
        let counts: FxHashMap<_, _> =
            self.values.iter().map(|(key, it)| (*key, it.len())).collect();
        let quartiles = |((run, what), mut values): ((RunId, Measured), Vec<f64>)| {
            let count = counts.get(&(run, what.population())).copied().unwrap_or(0);
            ((run, what), Quartiles::of(&mut values, count))
        };
        let run = |(run, (is_on_time, mut frames)): (RunId, (bool, Vec<SampleFrame>))| {
            frames.sort_by_key(|it| it.0);
            let on_time = if is_on_time { frames.len() } else { 0 };
            let (_, median_frame, route) = frames.swap_remove(frames.len() / 2);
            (run, RunBaseline { on_time, has_means: false, median_frame, route })
        };
        Baseline {
            values: self.values.into_iter().map(quartiles).collect(),
            runs: self.frames.into_iter().map(run).collect(),
        }
    }
}

struct RunBaseline {
    on_time: usize,
    has_means: bool,
    median_frame: u64,
    route: Vec<RouteStep>,
}

#[derive(Default)]
pub(crate) struct Baseline {
    values: FxHashMap<(RunId, Measured), Quartiles>,
    runs: FxHashMap<RunId, RunBaseline>,
}

impl Baseline {
    /// With a count of 0 for what no frame of the sample had.
    #[inline]
    pub(crate) fn of(&self, run: RunId, what: Measured) -> Quartiles {
        self.values.get(&(run, what)).copied().unwrap_or_default()
    }

    pub(crate) fn median(&self, run: RunId, what: Measured) -> u64 {
        self.of(run, what).median.ceil() as u64
    }

    /// How many on-time frames the run's figures come from. With none, they come from its late ones.
    pub(crate) fn on_time(&self, run: RunId) -> usize {
        self.runs.get(&run).map_or(0, |it| it.on_time)
    }

    /// Whether the typical times of the run's work come from a board's statistics.
    pub(crate) fn has_means(&self, run: RunId) -> bool {
        self.runs.get(&run).is_some_and(|it| it.has_means)
    }

    /// Whether the medians for parts of this kind are of frames that were on time.
    pub(crate) fn has_typical(&self, run: RunId, kind: Kind) -> bool {
        self.on_time(run) > 0 || kind.is_work() && self.has_means(run)
    }

    pub(super) fn measured(&self, run: RunId) -> impl Iterator<Item = Measured> {
        self.values.keys().filter(move |it| it.0 == run).map(|it| it.1)
    }

    /// The quartiles keep their distance from the median, unless they were of late frames.
    pub(super) fn replace_medians(&mut self, run: RunId, medians: Vec<(Measured, f64)>) {
        let Some(own) = self.runs.get_mut(&run) else { return };
        own.has_means = true;
        for (what, median) in medians {
            let old = self.values.entry((run, what)).or_default();
            let moved = |it: f64| if own.on_time > 0 { it - old.median + median } else { median };
            *old = Quartiles { low: moved(old.low), median, high: moved(old.high), ..*old };
        }
    }

    /// The number of the frame whose latency is the median.
    pub(crate) fn median_frame(&self, run: RunId) -> Option<u64> {
        self.runs.get(&run).map(|it| it.median_frame)
    }

    pub(crate) fn route(&self, run: RunId) -> &[RouteStep] {
        self.runs.get(&run).map_or(&[], |it| &it.route)
    }

    /// Whether most frames go without the stage.
    pub(crate) fn is_occasional(&self, run: RunId, stage: NameId) -> bool {
        let frames = self.of(run, Measured::Latency).count;
        frames > 0 && 2 * self.of(run, Measured::Visited(stage)).count <= frames
    }
}
