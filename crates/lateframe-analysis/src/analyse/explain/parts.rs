//! Adds a walk's steps up into parts, and sets each beside its typical time.

use rustc_hash::FxHashMap;

use super::off_cpu;
use super::order::Order;
use super::part::{Key, Kind, Part};
use super::path::Walker;
use super::scene::{JobId, Scene};
use super::typical::Typical;
use crate::analyse::FrameNo;

/// Memory that one walk leaves to the next.
#[derive(Default)]
pub(crate) struct Scratch {
    pub(super) steps: Vec<Part>,
    pub(super) parts: Vec<Part>,
    places: FxHashMap<(Key, Option<JobId>), usize>,
}

impl Scratch {
    pub(super) fn walker<'a>(
        &'a mut self,
        scene: &'a Scene,
        order: &'a Order,
        frame: FrameNo,
    ) -> Walker<'a> {
        Walker::new(scene, order, frame, &mut self.steps)
    }

    /// Takes the steps walked so far. The parts are in the order in which each first came.
    pub(super) fn parts(&mut self, scene: &Scene, typical: &Typical) -> &[Part] {
        self.parts.clear();
        self.places.clear();
        for step in self.steps.iter().rev() {
            let identity = (step.key(), step.ahead.map(|ahead| ahead.job));
            let at = *self.places.entry(identity).or_insert(self.parts.len());
            match self.parts.get_mut(at) {
                Some(part) => {
                    // It is known by the job of its longest stretch, as near as one pass can tell.
                    let longer = if step.blamed_ns() > part.blamed_ns() { step } else { &*part };
                    *part = Part {
                        ns: part.ns + step.ns,
                        passed_ns: part.passed_ns + step.passed_ns,
                        ..*longer
                    };
                }
                None => self.parts.push(*step),
            }
        }
        off_cpu::carve(&self.steps, &mut self.parts, scene, typical);
        self.steps.clear();

        // Of several frames ahead, the first stands beside the whole of the typical queue.
        let mut queue = None;
        for part in &mut self.parts {
            let is_further = part.ahead.is_some() && queue.replace(part.key()) == Some(part.key());
            part.typical_ns = if is_further { 0 } else { typical.ns(part.key()) };
            // A stage is metered at its end, so one that never ended has its time off the CPU left in.
            if part.kind == Kind::Run && part.job.is_some_and(|job| scene[job].open_span.is_some())
            {
                part.typical_ns = part.typical_ns.max(typical.wall_ns(part.key()));
            }
        }
        &self.parts
    }
}
