//! Looks at a recorded program from outside while its frames run late, and adds what it sees to the trace.
//!
//! It never stops or signals the program. The items here serve the `lateframe` command only.
//! `docs/architecture.md` says when it looks, and at what.
#![cfg(unix)]
#![doc(hidden)]
#![allow(missing_docs)]

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod linux;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub use linux::Watcher;

/// On this system there is nothing that it could look at.
#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
pub struct Watcher(());

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
impl Watcher {
    pub fn start(_: &std::sync::Arc<lateframe_pool::Recording>, _: bool) -> std::io::Result<Self> {
        Ok(Self(()))
    }
}
