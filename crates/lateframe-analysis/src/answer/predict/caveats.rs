//! What a prediction assumes, and where the recording cannot support it.

use itertools::Itertools;

use super::changes::Named;
use super::play::{Facts, Played};
use super::workers::Workers;
use crate::figures::Figures;
use crate::model::units::{count, duration, percent, printable, shortened, three_digits};
use crate::model::{NameId, Tables};

/// Workers or cores that are busy for this share of the time have none to spare.
const SATURATED: f64 = 0.95;
const CROWDED_CORES: f64 = 0.85;
/// A stage needs a core for each worker if it is on one for this share of its time.
const ON_CPU: f64 = 0.5;
/// A stage that takes this many times as long in a crowd has something in it that frames share.
const SLOWED: f64 = 1.3;
/// What happens in fewer than one in this many turns may be chance.
const RARELY: u64 = 50;
/// A replay with no change may be this far from the recording before that is worth a word.
const TOLERANCE: f64 = 0.05;

#[derive(Default)]
pub(super) struct Caveats {
    pub(super) assumptions: Vec<String>,
    pub(super) warnings: Vec<String>,
}

struct Checker<'a> {
    tables: &'a Tables,
    figures: &'a Figures,
    /// The fewest that any of the recordings had.
    cores: Option<usize>,
    found: Caveats,
}

impl Caveats {
    pub(super) fn of(
        (figures, tables): (&Figures, &Tables),
        changes: &Named,
        [unchanged, changed]: &[Played; 2],
    ) -> Self {
        let cores =
            tables.sources.iter().filter_map(|source| source.cores).min().map(|it| it as usize);
        let found = Self { warnings: figures.doubts().cloned().collect(), ..Self::default() };
        let mut checker = Checker { tables, figures, cores, found };
        checker.assume("Everything else takes as long as it did, slow runs included, however busy the machine gets");
        checker.arrivals(changes, &unchanged.facts);
        checker.queues(&changed.facts);
        for &(stage, count) in &changes.workers {
            let own = unchanged.facts.workers.values().find(|it| it.stages.contains(&stage));
            own.inspect(|own| checker.workers(stage, count, own));
        }
        for (_, &(name, _)) in
            (0..).zip(&changes.scales).filter(|it| changed.facts.scaled >> it.0 & 1 == 0)
        {
            checker.warn(format!(
                "no frame ran {} or waited for it, so scaling it changes nothing",
                checker.name(name)
            ));
        }
        for (&stage, before) in unchanged.facts.workers.iter().filter(|_| !changes.is_none()) {
            let is_given = changes.workers.iter().any(|it| before.stages.contains(&it.0));
            let after = changed.facts.workers.get(&stage);
            after.inspect(|after| checker.unseen(stage, [before, after], is_given));
        }
        checker.cores(&unchanged.facts, &changed.facts);
        checker.saturation(&unchanged.facts, &changed.facts);
        checker.replay(unchanged);
        checker.found
    }
}

impl Checker<'_> {
    fn assume(&mut self, sentence: impl Into<String>) {
        self.found.assumptions.push(sentence.into());
    }

    fn warn(&mut self, sentence: impl Into<String>) {
        self.found.warnings.push(sentence.into());
    }

    fn name(&self, name: NameId) -> String {
        shortened(&printable(&self.tables[name]), 60)
    }

    fn is_device(&self, workers: &Workers) -> bool {
        workers.track.is_some_and(|track| self.tables[track].thread.is_none())
    }

    fn arrivals(&mut self, changes: &Named, facts: &Facts) {
        self.assume(match facts.chained {
            0 if changes.rate == 1.0 => "Frames arrive at their recorded times",
            0 => "Frames arrive in the recorded pattern, only closer together or further apart",
            _ => "Each frame begins as long after the end of the one before as it did",
        });
        let has_queue = facts.workers.values().any(|it| it.waits > 0);
        if facts.chained > 0 && (changes.rate != 1.0 || !changes.workers.is_empty() && !has_queue) {
            self.warn(
                "the program begins a frame only when the one before has ended, so the recording \
                 cannot show another rate, or work for more workers",
            );
        }
    }

    fn queues(&mut self, facts: &Facts) {
        if facts.has_batches {
            self.assume(
                "Batches keep their timeout, and any limit on their size that the recording shows",
            );
        }
        let dropping = facts.workers.iter().filter(|it| it.1.drops_when_full);
        match &*dropping.map(|it| self.name(*it.0)).join(" and ") {
            "" => self.assume("No queue drops a frame that it did not drop in the recording"),
            stages => self.assume(format!(
                "The queue for {stages} holds as many frames as it did, and drops frames when it is full"
            )),
        }
        if facts.unexplained_drops > 0 {
            let frames = count(facts.unexplained_drops, "dropped frame");
            self.warn(format!("no full queue explains {frames}, so those are left as they were"));
        }
    }

    fn workers(&mut self, stage: NameId, workers: usize, own: &Workers) {
        let (name, is_device) = (self.name(stage), self.is_device(own));
        let others = own.stages.iter().filter(|&&it| it != stage).map(|&it| self.name(it));
        let also = Some(others.sorted().take(5).join(", ")).filter(|it| !it.is_empty());
        let also = also.map(|stages| format!(", and run {stages} too")).unwrap_or_default();
        let kind = if is_device { "are separate devices, " } else { "" };
        self.assume(format!(
            "The workers of {name} {kind}share one queue and are as fast as those recorded{also}"
        ));

        let used = self
            .figures
            .spans
            .iter()
            .find(|it| it.name == self.tables[stage])
            .and_then(|it| it.thread);
        let is_task = own.track.is_some_and(|it| self.tables.hosts.contains_key(&it));
        let is_waiting = used
            .map_or(is_task, |it| (it.cpu_ns as f64) < ON_CPU * (it.cpu_ns + it.off_cpu_ns) as f64);
        let process = own.track.and_then(|track| self.tables[track].process());
        match self.cores {
            _ if is_device || is_waiting || workers == 1 => {}
            Some(cores) if workers > cores => self.warn(format!(
                "{name} runs on the CPU, and the recording had {} for these {workers} workers; \
                 they would slow each other, which it cannot show",
                count(cores as u64, "core")
            )),
            Some(_) if process.is_some_and(|it| self.tables[it].name.starts_with("python")) => {
                self.warn(format!("{name} runs on the CPU in Python, so more threads help only if it releases the GIL"))
            }
            Some(_) => {}
            None => self.assume(format!("Each worker of {name} has a core; the trace does not say how many there were")),
        }
    }

    /// What the recording does not show of a queue, where the answer depends on it.
    fn unseen(&mut self, stage: NameId, [before, after]: [&Workers; 2], is_given: bool) {
        let (name, is_often) = (self.name(stage), |found: u64| found > before.turns / RARELY);
        let starts_to_queue = !is_often(before.waits) && is_often(after.waits);
        if is_often(before.overtaken) {
            self.warn(format!(
                "{name} does not serve frames in the order that they come, as with priorities or \
                 newest first; the replay cannot follow that rule, so the p50 and p99 may be far off"
            ));
        } else if let Some(times) = before.slowing().filter(|&it| it > SLOWED) {
            self.warn(format!(
                "{name} took {}× as long when many frames were in it at once, so they may wait \
                 inside it for a lock, a semaphore or a core; the replay keeps those waits as they \
                 were, so start the span after any such wait",
                three_digits(times)
            ));
        } else if starts_to_queue && before.is_unlimited {
            self.warn(format!("no frame waited for a worker of {name}, so this adds a limit"));
        } else if starts_to_queue && before.count > 1 && !is_given {
            self.warn(format!(
                "{name} always had a free worker, so it may have more than the {} that the \
                 recording shows; if so, say how many with --workers",
                before.count
            ));
        }
    }

    fn cores(&mut self, before: &Facts, after: &Facts) {
        let [before, after] = [before, after].map(|it| it.cpu_ns / it.elapsed_ns.max(1.0));
        let is_crowded = |&cores: &usize| after > (CROWDED_CORES * cores as f64).max(1.1 * before);
        if let Some(cores) = self.cores.filter(is_crowded) {
            let (used, cores) = (three_digits(after), count(cores as u64, "core"));
            self.warn(format!("the stages would keep {used} of {cores} busy, so they would take longer than they did"));
        }
    }

    fn saturation(&mut self, unchanged: &Facts, changed: &Facts) {
        let is_bounded = changed.workers.values().any(|it| it.drops_when_full);
        let limited =
            unchanged.workers.iter().filter(|it| !it.1.is_unlimited && changed.chained == 0);
        for (&stage, before) in limited {
            let name = self.name(stage);
            if before.busy() >= SATURATED && self.is_device(before) {
                self.warn(format!(
                    "the device that runs {name} was already busy {} of the time, so the recording \
                     cannot show how it would behave with more work or more queues",
                    percent(before.busy())
                ));
            }
            let after = changed.workers.get(&stage).map_or(0.0, Workers::busy);
            if after >= SATURATED && !is_bounded {
                self.warn(format!(
                    "{name} would be busy {} of the time, so its queue would grow until it was \
                     full; the recording does not show when that is",
                    percent(after)
                ));
            }
        }
    }

    fn replay(&mut self, unchanged: &Played) {
        let [recorded, replayed] = [&self.figures.frames, &unchanged.frames].map(|it| it.latency);
        for (figure, times) in [
            ("p50", recorded.p50_ns.zip(replayed.p50_ns)),
            ("p99", recorded.p99_ns.zip(replayed.p99_ns)),
        ] {
            if let Some((recorded, replayed)) =
                times.filter(|(a, b)| a.abs_diff(*b) as f64 > TOLERANCE * *a as f64)
            {
                let [recorded, replayed] = [recorded, replayed].map(duration);
                self.warn(format!(
                    "with no change the replay gives a {figure} of {replayed} where the recording \
                     has {recorded}, so it misreads some of what held frames up"
                ));
            }
        }
    }
}
