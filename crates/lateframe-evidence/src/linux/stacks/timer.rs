//! Reads the copies of its stacks that a process has made for `--stack-timer`.

use std::mem::offset_of;

use lateframe_pool::timer_samples::{SLOTS, STACK_LEN, TimerSample, TimerSamples};
use rustc_hash::FxHashMap;

use super::memory::{Memory, word_at};
use super::unwind::{Copied, Registers};

/// Only the newest this many are looked at.
const RECENT: u64 = SLOTS as u64 / 2;

#[derive(Default)]
pub(super) struct Timer {
    /// By thread, how many samples there were at its last look.
    taken: FxHashMap<u64, u64>,
}

impl Timer {
    /// `start` is the address of the samples, and `thread` an id in the process's own namespace.
    pub(super) fn take(
        &mut self,
        memory: &Memory,
        start: u64,
        thread: u64,
        since_ns: u64,
    ) -> Vec<Copied> {
        let taken = memory.word(start).unwrap_or(0);
        self.taken.retain(|_, &mut count| count >= taken.saturating_sub(RECENT));
        let first = self.taken.insert(thread, taken).unwrap_or(taken.saturating_sub(RECENT));
        let copy = |number: u64| {
            let slot = start.wrapping_add(
                (offset_of!(TimerSamples, slots)
                    + number as usize % SLOTS * size_of::<TimerSample>()) as u64,
            );
            let head = memory.bytes(slot, offset_of!(TimerSample, stack));
            let field = |offset| word_at(&head, offset);
            let stamp = Some(number + 1);
            (field(0) == stamp
                && field(offset_of!(TimerSample, thread))? == thread
                && field(offset_of!(TimerSample, at_ns))? >= since_ns)
                .then_some(())?;
            let [pc, sp, fp, lr] =
                [0, 8, 16, 24].map(|at| field(offset_of!(TimerSample, registers) + at));
            let stack = memory.bytes(
                slot + head.len() as u64,
                STACK_LEN.min(field(offset_of!(TimerSample, stack_len))? as usize),
            );
            let registers = Registers { pc: pc?, sp: sp?, fp, lr: lr? };
            (memory.word(slot) == stamp).then_some(Copied { registers, stack: Some(stack) })
        };
        (first..taken).filter_map(copy).collect()
    }
}
