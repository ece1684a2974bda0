//! What the ports for Embassy and RTIC share. Both poll futures on one stack, in thread mode or in
//! interrupts, so a poll that preempts another ends before that one goes on.

#![no_std]

#[cfg(not(all(target_arch = "arm", target_os = "none")))]
compile_error!("lateframe's ports for Embassy and RTIC are for a Cortex-M: pass its --target");

mod exception;
mod poll;
mod sleep;

pub use exception::Exception;
pub use poll::{Poll, announce, cause_of_wake, is_idle};
pub use sleep::{Sleep, SleepClock};
