//! Named points in the protocol, at which a test can have the process killed.
//!
//! Only a debug build in this repository has them. With `LATEFRAME_DIE_AT=Sealed:3` it dies the third time that it
//! comes to [`Step::Sealed`].

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};

macro_rules! steps {
    ($($(#[$meta:meta])* $step:ident,)*) => {
        /// Each is named for what has just been done.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Step {
            $($(#[$meta])* $step,)*
        }

        impl Step {
            pub const ALL: &[Self] = &[$(Self::$step),*];
        }
    };
}

steps! {
    PoolCreated,
    PoolRegistered,
    NameReserved,
    NameWritten,
    TableGrown,
    SlotTaken,
    SlotEmptied,
    SlotOpened,
    RecordWritten,
    RecordCommitted,
    SealStamped,
    Sealed,
    /// The first of the drain's.
    BlocksWritten,
    LedgerFilled,
    LedgerCommitted,
    SlotDrained,
    SlotFreed,
    PoolRetired,
    TraceClosed,
    /// The first of sifting's.
    DraftWritten,
    DraftCommitted,
    DraftRenamed,
}

/// `.cargo/config.toml` sets it. A feature would have the tests build everything again.
const IS_BUILT_IN: bool = cfg!(debug_assertions) && option_env!("LATEFRAME_STEPS").is_some();

static FATAL: AtomicU8 = AtomicU8::new(u8::MAX);
static VISITS_LEFT: AtomicU64 = AtomicU64::new(0);

pub(crate) fn arm() {
    let chosen = || {
        let text = std::env::var("LATEFRAME_DIE_AT").ok()?;
        let (name, visits) = text.split_once(':')?;
        Some((*Step::ALL.iter().find(|step| format!("{step:?}") == name)?, visits.parse().ok()?))
    };
    if let Some((step, visits)) = IS_BUILT_IN.then(chosen).flatten() {
        VISITS_LEFT.store(visits, Relaxed);
        FATAL.store(step as u8, Relaxed);
    }
}

impl Step {
    #[inline(always)]
    pub fn reached(self) {
        let is_fatal = IS_BUILT_IN && FATAL.load(Relaxed) == self as u8;
        if is_fatal && VISITS_LEFT.fetch_sub(1, Relaxed) == 1 {
            // SAFETY: it touches no memory.
            unsafe { libc::raise(libc::SIGKILL) };
        }
    }
}
