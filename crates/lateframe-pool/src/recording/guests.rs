//! Lets in a program that runs as another user, as a worker does that loads after dropping privileges.
//!
//! It has the recording's secret from its environment. It puts that in a segment under a key that
//! follows from it, where the drain looks at each pass, and the drain then lets its user in.

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use super::Recording;
use super::invitation::Invitation;
use crate::os::{Mapping, Segment};

/// Far longer than the drain sleeps.
const PATIENCE: Duration = Duration::from_secs(2);
const KNOCK_LEN: usize = size_of::<AtomicU64>();

/// Anyone can list keys, so this gives away little of the secret.
fn key(secret: u64) -> u32 {
    crc32fast::hash(&(secret >> 40).to_le_bytes()) | 1
}

fn word(knock: &Mapping) -> &AtomicU64 {
    // SAFETY: the mapping starts at a page, and any bits are a valid atomic.
    unsafe { &*knock.start().cast() }
}

fn knock(invitation: &Invitation) -> io::Result<Segment> {
    let segment = Segment::create(key(invitation.secret), KNOCK_LEN)?;
    let written = segment.map(KNOCK_LEN).map(|it| word(&it).store(invitation.secret, SeqCst));
    let shared = written.and_then(|()| segment.share_with(invitation.owner));
    shared.map(|()| segment).inspect_err(|_| drop(segment.remove()))
}

/// Tries `enter` until it is no longer refused, and asks to be let in meanwhile.
pub(super) fn as_guest<T>(
    invitation: &Invitation,
    enter: impl Fn() -> io::Result<T>,
) -> io::Result<T> {
    let (start, mut own) = (Instant::now(), None);
    let is_refused = |error: &io::Error| error.raw_os_error() == Some(libc::EACCES);
    let entered = loop {
        match enter() {
            Err(error) if is_refused(&error) && start.elapsed() < PATIENCE => {}
            entered => break entered,
        }
        // This fails while another guest's knock is there.
        own = own.or_else(|| knock(invitation).ok());
        std::thread::sleep(Duration::from_millis(2));
    };
    own.map(Segment::remove);
    entered
}

impl Recording {
    /// Answers the guest that is knocking, if there is one.
    pub(super) fn admit_guest(&self) {
        let secret = self.control.secret.load(Relaxed);
        if let Some(segment) = self.store.segment().and_then(|_| Segment::with_key(key(secret)))
            && let Ok(status) = segment.status()
            && status.len == KNOCK_LEN
            && segment.map(KNOCK_LEN).is_ok_and(|knock| word(&knock).load(SeqCst) == secret)
        {
            self.store.share_with(status.creator, &self.control.tokens);
        }
    }
}
