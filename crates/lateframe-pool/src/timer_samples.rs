//! Where a process leaves the copies of its stacks for `lateframe record --stack-timer`.
//!
//! It is that process's private memory, which `record` reads as it reads a blocked thread's stack.
//! A count of the samples taken comes first, and then the newest of them in a ring.

/// As many bytes as a perf event's sample takes.
pub const STACK_LEN: usize = 32 << 10;
pub const SLOTS: usize = 32;

#[repr(C)]
pub struct TimerSample {
    /// One more than its number once it is whole, and 0 while it is being written.
    pub stamp: u64,
    pub thread: u64,
    pub at_ns: u64,
    /// The program counter, the stack pointer, the frame pointer and the link register.
    pub registers: [u64; 4],
    pub stack_len: u64,
    pub stack: [u8; STACK_LEN],
}

#[repr(C)]
pub struct TimerSamples {
    pub taken: u64,
    pub slots: [TimerSample; SLOTS],
}
