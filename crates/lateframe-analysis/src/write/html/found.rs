//! Gathers what the page needs of the findings, and chooses the frames that it tells in full.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use indexmap::IndexMap;

use super::flames::Flames;
use crate::Error;
use crate::answer::{Account, Analysis, DeviceShare};
use crate::cause::{Finding, Verdict};
use crate::graph::Graph;
use crate::model::Class;
use crate::window::Purpose;

/// Frames get a waterfall if they are among this many of the worst, of each cause's worst, or of
/// those on time.
const WORST: usize = 2000;
const WORST_OF_A_CAUSE: usize = 20;
const CAUSES: usize = 100;
const ON_TIME: usize = 2000;

/// All that the page tells of one frame.
pub(super) struct Told<'a> {
    pub(super) account: Account<'a>,
    pub(super) devices: Vec<DeviceShare<'a>>,
}

impl<'a> Told<'a> {
    fn new(analysis: &Analysis<'a>, graph: &Graph<'a>, finding: &Finding) -> Self {
        let devices = DeviceShare::all(&graph.window, finding.frame);
        Self { account: analysis.account(graph, finding), devices }
    }
}

/// The worst few of some frames, by whether each is late, its latency and its number.
#[derive(Default)]
pub(super) struct Worst(BinaryHeap<Reverse<(bool, u64, u64)>>);

impl Worst {
    /// Whether it is among the worst `most` so far.
    fn offer(&mut self, frame: (bool, u64, u64), most: usize) -> bool {
        self.0.push(Reverse(frame));
        self.0.len() <= most || self.0.pop() != Some(Reverse(frame))
    }
}

#[derive(Default)]
pub(super) struct Found<'a> {
    worst: Worst,
    pub(super) causes: IndexMap<Option<Class>, Worst>,
    /// For each late or dropped frame, its number and the place of its cause in `causes`.
    pub(super) marks: Vec<(u64, u32)>,
    /// By number. Some are no longer among the worst.
    pub(super) told: BTreeMap<u64, Told<'a>>,
    pub(super) flames: Flames,
}

impl<'a> Found<'a> {
    pub(super) fn add(&mut self, analysis: &Analysis<'a>, graph: &Graph<'a>, finding: &Finding) {
        let member = &graph.window.frames[finding.frame];
        let badness = (finding.verdict == Verdict::Late, member.frame.age_ns(), member.number);
        let mut is_told = self.worst.offer(badness, WORST);
        if matches!(finding.verdict, Verdict::Late | Verdict::Dropped) {
            let entry = self.causes.entry(finding.cause.map(|cause| cause.class.group()));
            self.marks.push((member.number, entry.index() as u32));
            is_told |=
                entry.index() < CAUSES && entry.or_default().offer(badness, WORST_OF_A_CAUSE);
            self.causes.entry(finding.cause.map(|cause| cause.class.group())).or_default();
            finding
                .cause
                .and_then(|it| it.why)
                .inspect(|it| self.flames.add(it.1, analysis.tables));
        }
        is_told.then(|| self.told.insert(member.number, Told::new(analysis, graph, finding)));
        if self.told.len() > 4 * WORST {
            self.forget_the_rest();
        }
    }

    pub(super) fn forget_the_rest(&mut self) {
        let worst = self.causes.values().take(CAUSES).chain([&self.worst]).flat_map(|it| &it.0);
        self.told = worst.filter_map(|it| self.told.remove_entry(&it.0.2)).collect();
    }

    /// Adds some of the sample, with the median frame of each run.
    pub(super) fn add_on_time(&mut self, analysis: &Analysis<'a>) -> Result<(), Error> {
        let runs = analysis.pass.figures.runs.iter();
        let step = runs
            .map(|run| analysis.baseline.on_time(run.id))
            .sum::<usize>()
            .div_ceil(ON_TIME)
            .max(1);
        let mut count = 0;
        analysis.for_each_graph(Purpose::Sample, &[], |graph| {
            let sample = graph
                .window
                .frames
                .iter()
                .enumerate()
                .filter(|(_, it)| it.is_subject && analysis.limits.is_on_time(&it.frame));
            for (frame, member) in sample {
                if count % step == 0
                    || analysis.baseline.median_frame(member.frame.id.run) == Some(member.number)
                {
                    let finding = Finding::new(frame, Verdict::Other);
                    self.told.insert(member.number, Told::new(analysis, graph, &finding));
                }
                count += 1;
            }
            Ok(())
        })
    }
}
