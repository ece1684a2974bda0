//! Carries the log of another processor into this process's recording.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use lateframe_core::format::{Block, MAX_TEXT_VALUE, Record};

use crate::name::CachedId;
use crate::process::Member;
use crate::thread;

/// A log comes all at once, and may be larger than the pool. The drain gets this many pauses to
/// make room, after which what finds none is dropped and counted.
const PAUSES: u32 = 1000;
const PAUSE: Duration = Duration::from_millis(1);

/// One series of blocks, which the reader puts together again whichever threads wrote it.
#[derive(Debug)]
pub struct Relay {
    link: u32,
    domain: &'static str,
    is_defined: CachedId,
    offset: u64,
    pauses_left: u32,
}

impl Relay {
    /// For one recording of the processor `domain`.
    pub fn new(domain: &'static str) -> Self {
        static LINKS: AtomicU32 = AtomicU32::new(0);
        let link = LINKS.fetch_add(1, Relaxed);
        Self { link, domain, is_defined: CachedId::new(), offset: 0, pauses_left: PAUSES }
    }

    /// Appends whole blocks, even during a pause. Unlike other recording calls, it may wait.
    pub fn write(&mut self, blocks: &[u8]) {
        for bytes in blocks.chunks(MAX_TEXT_VALUE) {
            while self.pauses_left > 0 && thread::has_room() == Some(false) {
                self.pauses_left -= 1;
                std::thread::sleep(PAUSE);
            }
            let record = Record::Relayed { link: self.link, offset: self.offset, bytes };
            if thread::record_even_if_paused(&record, |member| self.define(member)) {
                self.pauses_left = PAUSES;
            }
            self.offset += bytes.len() as u64;
        }
    }

    fn define(&self, member: &Member) {
        let (recorder, Self { link, domain, .. }) = (member.pool.id(), self);
        self.is_defined.define_once(member, || Block::Remote { recorder, link: *link, domain });
    }
}
