//! The two cases that record nothing, against which the others are read.

use crate::clock;
use crate::span_loop::{Recorder, opaque, work};

/// The least that timing a span can cost: two raw clock reads, kept only in registers.
pub struct Floor;

impl Recorder for Floor {
    #[inline(always)]
    fn span(&self, _thread: u32) {
        opaque(clock::ticks());
        work();
        opaque(clock::ticks());
    }
}

/// The loop's own cost, which is part of every figure and is subtracted from none.
pub struct EmptyLoop;

impl Recorder for EmptyLoop {
    #[inline(always)]
    fn span(&self, _thread: u32) {
        work();
    }
}
