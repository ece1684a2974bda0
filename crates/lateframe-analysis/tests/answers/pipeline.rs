//! Describes a pipeline for the simulator: its stages, workers, arrivals and faults.

#[derive(Clone, Copy)]
pub(crate) struct Stage {
    pub(crate) name: &'static str,
    /// Stages of one pool share its workers and its queue.
    pub(crate) pool: usize,
    pub(crate) micros: f64,
    /// Places in the list of stages. Only the first stage, and one that is called, follow none.
    pub(crate) after: &'static [usize],
    pub(crate) layers: usize,
    pub(crate) batch: Option<Batch>,
    /// The stage that it runs halfway through, and waits for with its own worker held.
    pub(crate) calls: Option<usize>,
    pub(crate) call_span: Option<&'static str>,
    /// Multiplies its whole time, with any fault in it.
    pub(crate) scale: f64,
}

#[derive(Clone, Copy)]
pub(crate) struct Batch {
    pub(crate) most: usize,
    /// From when its first frame was ready.
    pub(crate) timeout: f64,
    /// What each frame after the first adds.
    pub(crate) each: f64,
}

pub(crate) const fn stage(
    name: &'static str,
    pool: usize,
    micros: f64,
    after: &'static [usize],
) -> Stage {
    Stage {
        name,
        pool,
        micros,
        after,
        layers: 0,
        batch: None,
        calls: None,
        call_span: None,
        scale: 1.0,
    }
}

#[derive(Clone)]
pub(crate) struct Pipeline {
    pub(crate) stages: Vec<Stage>,
    /// By pool.
    pub(crate) workers: [usize; 8],
    /// How many frames may wait for each pool. A worker with one more to hand over stands still.
    pub(crate) room: [usize; 8],
    pub(crate) runs: &'static [&'static str],
    pub(crate) period: f64,
    /// The times between frames are exponential, and the period is their mean.
    pub(crate) is_random: bool,
    /// How many frames come together.
    pub(crate) burst: u64,
    pub(crate) frames: u64,
    /// How long each fault lasts, or 0 for none.
    pub(crate) fault: f64,
    /// The chance that a fault of 0.5 to 1.5 times that length strikes a frame. With 0, faults are far apart.
    pub(crate) fault_chance: f64,
    /// How far a stage's time strays each way, and how much of that is still there at the next frame.
    pub(crate) spread: f64,
    pub(crate) memory: f64,
}

impl Pipeline {
    pub(crate) fn of(stages: &[Stage]) -> Self {
        Self {
            stages: stages.into(),
            workers: [1; 8],
            room: [usize::MAX; 8],
            runs: &["cam"],
            period: 20_000.0,
            is_random: false,
            burst: 1,
            frames: 600,
            fault: 35_000.0,
            fault_chance: 0.0,
            spread: 0.07,
            memory: 0.0,
        }
    }

    pub(crate) fn linear() -> Self {
        let network = Stage { layers: 4, ..stage("infer", 1, 14_000.0, &[0]) };
        Self::of(&[stage("pre", 0, 4000.0, &[]), network, stage("post", 2, 3000.0, &[1])])
    }

    pub(crate) fn with_workers(mut self, pool: usize, count: usize) -> Self {
        self.workers[pool] = count;
        self
    }
}
