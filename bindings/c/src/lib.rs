//! The functions behind the headers in `include/`, which say what each does and needs.
#![cfg_attr(target_os = "none", no_std)]

#[cfg(target_os = "none")]
mod dsp;
#[cfg(target_os = "none")]
mod firmware;
#[cfg(target_os = "none")]
mod freertos;
#[cfg(not(target_os = "none"))]
mod itrace;
#[cfg(not(target_os = "none"))]
mod native;
#[cfg_attr(target_os = "none", path = "platform/board.rs")]
#[cfg_attr(not(target_os = "none"), path = "platform/host.rs")]
mod platform;
mod spinnaker;
mod syn_prof;

#[cfg(not(target_os = "none"))]
pub use itrace::set_up_quietly;
