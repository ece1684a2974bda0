//! Gives counters that take turns their coverage, from the samples that each has missed.

use std::sync::{Mutex, PoisonError};

use lateframe_counters::{Description, Measured};

use crate::thread;

/// The samples so far, and for each counter that has had a turn, how many of those the trace has.
#[derive(Debug, Default)]
pub struct Multiplexing(Mutex<(u64, Vec<(Description, u64)>)>);

impl Multiplexing {
    /// Notes a sample of `read`. Each sample that any counter has missed is recorded with no value.
    pub(super) fn count(&self, read: &[Description]) {
        let (samples, known) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *samples += 1;
        for counter in read.iter().filter(|it| it.problem.is_none()) {
            match known.iter_mut().find(|(it, _)| it.name == counter.name) {
                Some((_, recorded)) => *recorded += 1,
                None => known.push((counter.clone(), 1)),
            }
        }
        for (counter, recorded) in known {
            for _ in std::mem::replace(recorded, *samples)..*samples {
                thread::sample(&|member, put| {
                    put(member.pool.intern_counter(counter), Measured::NONE)
                });
            }
        }
    }
}
