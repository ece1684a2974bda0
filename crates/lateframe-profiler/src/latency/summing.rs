//! Adds the shards to what earlier reports took, and makes the next report.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use lateframe::tap::Label;
use lateframe_analysis::in_process::Durations;

use super::shard::{FrameTally, KernelTally, Route, Shard, StageTally, TOO_MANY, Table, place};
use super::slot::RunInfo;
use super::{
    EndToEnd, InputStream, KernelAggregate, KernelInvocation, MemcpySite, Options, Report,
    StageStats, Times,
};

/// Durations and their bytes.
#[derive(Default)]
struct Work(Durations, u64);

impl Work {
    fn add(&mut self, time: &Durations, bytes: u64) {
        self.0.merge(time);
        self.1 = self.1.saturating_add(bytes);
    }
}

#[derive(Default)]
struct RunTotals {
    frames: FrameTally,
    emits: u64,
    backward: u64,
    /// Invocations that a report has had.
    delivered: u64,
}

/// All since the warm-up, by the place of each run's watch.
#[derive(Default)]
pub(super) struct Totals {
    runs: BTreeMap<usize, RunTotals>,
    stages: Table<StageTally>,
    /// By the hash of a stage's name.
    bytes: Table<u64>,
    copies: Table<(String, Work)>,
}

impl FrameTally {
    fn add(&mut self, more: &Self) {
        self.begun += more.begun;
        self.finished += more.finished;
        self.dropped = [0, 1].map(|at| self.dropped[at] + more.dropped[at]);
        self.strays += more.strays;
        self.unmeasured += more.unmeasured;
        self.late += more.late;
        self.latency.merge(&more.latency);
        self.push_wait.merge(&more.push_wait);
        self.pull_wait.merge(&more.pull_wait);
    }

    fn end_to_end(&self, run: &str, has_deadline: bool) -> EndToEnd {
        let ended = self.finished + self.dropped[0] + self.dropped[1];
        EndToEnd {
            run: run.into(),
            inputs_enqueued: self.begun,
            inputs_dropped: self.dropped[0],
            outputs_dropped: self.dropped[1],
            outputs_pulled: self.finished,
            unfinished: self.begun.saturating_sub(ended - self.strays),
            unmeasured: self.unmeasured,
            late: has_deadline.then_some(self.late),
            latency: Times::of(&self.latency),
        }
    }
}

impl StageTally {
    fn add(&mut self, more: &Self) {
        self.first_ns = self.first_ns.min(more.first_ns);
        self.time.merge(&more.time);
        self.wait.merge(&more.wait);
        self.inter_arrival.merge(&more.inter_arrival);
    }
}

fn add_stage(stages: &mut Table<StageTally>, key: (usize, u64), more: &StageTally) {
    let new = |has_room| StageTally {
        name: if has_room { &more.name } else { TOO_MANY }.into(),
        first_ns: more.first_ns,
        ..StageTally::default()
    };
    let place = place(stages, key, new);
    stages[place].add(more);
}

fn index(index: Option<u32>) -> i32 {
    index.map_or(-1, |index| index.try_into().unwrap_or(i32::MAX))
}

impl Totals {
    pub(super) fn forget(&mut self, watch: usize) {
        self.runs.remove(&watch);
        self.stages.retain(|key, _| key.0 != watch);
        self.bytes.retain(|key, _| key.0 != watch);
        self.copies.retain(|key, _| key.0 != watch);
    }

    fn add_kernels(&mut self, watch: usize, tally: &KernelTally, options: &Options) {
        let KernelTally { ref route, ref time, bytes, backward, .. } = *tally;
        let at = place(&mut self.bytes, (watch, Label::new(&route.stage).hash), |_| 0);
        self.bytes[at] = self.bytes[at].saturating_add(bytes);
        if tally.is_copy && options.capture_memcpy && time.count() > 0 {
            let new =
                |has_room| (if has_room { &route.name } else { TOO_MANY }.into(), Work::default());
            let at = place(&mut self.copies, (watch, Label::new(&route.name).hash), new);
            self.copies[at].1.add(time, bytes);
        }
        if tally.is_captured {
            let run = self.runs.entry(watch).or_default();
            (run.emits, run.backward) =
                (run.emits + time.count() + backward, run.backward + backward);
        }
    }

    /// `open` has the watch and age of each frame in flight, which count in this report alone.
    pub(super) fn report(
        &mut self,
        shards: Vec<Shard>,
        open: &[(usize, u64)],
        runs: &[(usize, RunInfo)],
        options: &Options,
    ) -> Report {
        for shard in &shards {
            for (&(watch, _), frames) in &shard.frames {
                self.runs.entry(watch).or_default().frames.add(frames);
            }
            shard.stages.iter().for_each(|(&key, stage)| add_stage(&mut self.stages, key, stage));
            shard.kernels.iter().for_each(|(key, tally)| self.add_kernels(key.0, tally, options));
        }
        let mut report = Report {
            kernel_invocations: self.deliver(&shards, runs, options.ring_capacity),
            kernel_aggregates: aggregates(&shards),
            stages: self.stages(),
            memcpy_sites: self.copies(),
            ..Report::default()
        };
        let mut all = FrameTally::default();
        for (watch, run) in runs {
            let own = self.runs.entry(*watch).or_default();
            let mut frames = own.frames.clone();
            for &(_, age_ns) in open.iter().filter(|it| it.0 == *watch) {
                frames.add_if_late(age_ns, run.deadline_ns);
            }
            all.add(&frames);
            report.runs.push(frames.end_to_end(&run.name, run.deadline_ns > 0));
            report.profiler_emits += own.emits;
            report.profiler_dropped += own.emits - own.delivered;
            report.backward_invocations += own.backward;
        }
        let [push_wait, pull_wait] = [&all.push_wait, &all.pull_wait].map(Times::of);
        let end_to_end = all.end_to_end("", runs.iter().any(|(_, run)| run.deadline_ns > 0));
        Report { end_to_end, input_stream: InputStream { push_wait, pull_wait }, ..report }
    }

    /// The newest of all rings. Each keeps its own order, and they are merged by their ends.
    fn deliver(
        &mut self,
        shards: &[Shard],
        runs: &[(usize, RunInfo)],
        most: usize,
    ) -> Vec<KernelInvocation> {
        let entries = shards.iter().flat_map(|shard| {
            shard.ring.iter().scan(0, move |latest, entry| {
                *latest = entry.end_ns.max(*latest);
                Some((*latest, shard, entry))
            })
        });
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by_key(|&(latest, ..)| latest);
        let newest = entries.iter().skip(entries.len().saturating_sub(most));
        let invocations = newest.filter_map(|(_, shard, entry)| {
            let (&(watch, _), tally) = shard.kernels.get_index(entry.kernel as usize)?;
            let Route { backend, name, phase, stage, input, output } = tally.route.clone();
            let segments = shard.segments.get_index(entry.segments as usize);
            let [in_segment, out_segment] = segments.map(|it| it.1.clone()).unwrap_or_default();
            self.runs.entry(watch).or_default().delivered += 1;
            Some(KernelInvocation {
                start_ns: entry.start_ns,
                end_ns: entry.end_ns,
                backend,
                phase,
                physical_input_index: index(input),
                output_slot: index(output),
                frame_id: entry.frame_id,
                request_id: entry.request_id,
                bytes: entry.bytes,
                kernel_name: name,
                stage_name: stage,
                in_segment,
                out_segment,
                run: runs.iter().find(|run| run.0 == watch)?.1.name.clone(),
            })
        });
        invocations.collect()
    }

    fn stages(&self) -> Vec<StageStats> {
        let (mut all, mut bytes) = (Table::default(), BTreeMap::<_, u64>::new());
        self.stages.iter().for_each(|(key, stage)| add_stage(&mut all, (0, key.1), stage));
        for (key, &more) in &self.bytes {
            bytes.entry(key.1).and_modify(|sum| *sum = sum.saturating_add(more)).or_insert(more);
        }
        all.sort_by(|_, a, _, b| a.first_ns.cmp(&b.first_ns));
        let row = |((_, hash), stage): (_, StageTally)| StageStats {
            time: Times::of(&stage.time),
            queue_wait: Times::of(&stage.wait),
            inter_arrival: Times::of(&stage.inter_arrival),
            bytes: bytes.get(&hash).copied().unwrap_or(0),
            stage_name: stage.name,
        };
        all.into_iter().map(row).collect()
    }

    fn copies(&self) -> Vec<MemcpySite> {
        let mut all = BTreeMap::<_, Work>::new();
        self.copies
            .values()
            .for_each(|(name, work)| all.entry(name).or_default().add(&work.0, work.1));
        let row = |(name, Work(time, total_bytes)): (&String, _)| MemcpySite {
            site_name: name.clone(),
            time: Times::of(&time),
            total_bytes,
        };
        let mut rows: Vec<_> = all.into_iter().map(row).collect();
        rows.sort_by_key(|row| Reverse(row.time.total_ns));
        rows
    }
}

fn aggregates(shards: &[Shard]) -> Vec<KernelAggregate> {
    let mut all = BTreeMap::<_, Work>::new();
    let tallies = shards.iter().flat_map(|shard| shard.kernels.values());
    for tally in tallies.filter(|tally| tally.is_captured && tally.time.count() > 0) {
        all.entry(&tally.route).or_default().add(&tally.time, tally.bytes);
    }
    let row = |(route, Work(time, bytes)): (&Route, _)| {
        let Route { backend, name, phase, stage, input, output } = route.clone();
        KernelAggregate {
            backend,
            phase,
            kernel_name: name,
            stage_name: stage,
            physical_input_index: index(input),
            output_slot: index(output),
            time: Times::of(&time),
            bytes,
        }
    };
    let mut rows: Vec<_> = all.into_iter().map(row).collect();
    rows.sort_by_key(|row| Reverse(row.time.total_ns));
    rows
}
