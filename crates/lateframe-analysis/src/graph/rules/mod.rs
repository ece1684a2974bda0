//! The rules of inference, one to a file. `docs/explain.md` has each in a sentence.

pub(super) mod batch;
pub(super) mod call;
pub(super) mod closed_loop;
pub(super) mod device;
pub(super) mod fan_out;
pub(super) mod full_queue;
pub(super) mod handoff;
pub(super) mod in_order;
pub(super) mod known_call;
pub(super) mod milestone;
pub(super) mod nested_frames;
pub(super) mod overflow;
pub(super) mod pending;
pub(super) mod pool;
pub(super) mod same_worker;
pub(super) mod semaphore;
pub(super) mod task;
pub(super) mod track;
