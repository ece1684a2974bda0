//! Defines a name or a run among the events that use it, where the pool's table has no room.
//!
//! A chunk defines all that it uses, so a ring may overwrite the ones before it, and there is no limit
//! to how many names a program makes.

use std::ops::Deref;

use lateframe_core::format::{INLINE_WINDOW, MAX_TEXT_PIECE, NameId, Record, RunKey, truncate};
use lateframe_pool::MAX_NAME_LEN;

use super::writer::Writer;
use crate::name::CachedId;
use crate::process::Member;
use crate::tap::Label;

/// The last few that this chunk has defined: a name's hash or a run's key, and the id.
pub(super) struct Recent {
    entries: [(u64, NameId); INLINE_WINDOW],
    count: usize,
}

impl Recent {
    pub(super) const fn new() -> Self {
        Self { entries: [(0, NameId::NONE); _], count: 0 }
    }

    pub(super) fn clear(&mut self) {
        self.count = 0;
    }

    fn find(&self, key: u64) -> Option<NameId> {
        self.entries.iter().take(self.count).find(|entry| entry.0 == key).map(|entry| entry.1)
    }

    fn add(&mut self, key: u64, id: NameId) {
        self.entries[self.count % INLINE_WINDOW] = (key, id);
        self.count += 1;
    }
}

/// What an event needs in order to turn its names into ids.
pub(crate) struct Namer<'a> {
    pub(super) writer: &'a mut Writer,
    pub(super) member: &'a Member,
}

impl Deref for Namer<'_> {
    type Target = Member;

    #[inline(always)]
    fn deref(&self) -> &Member {
        self.member
    }
}

impl Namer<'_> {
    /// With no room for the definition, the event that wants it is dropped too.
    #[cold]
    #[inline(never)]
    pub(crate) fn inline_name(&mut self, label: Label) -> NameId {
        let known = self.writer.recent.find(label.hash);
        known.or_else(|| self.define_name(label)).unwrap_or(NameId::OVERFLOW)
    }

    fn define_name(&mut self, label: Label) -> Option<NameId> {
        static DECLARED: CachedId = CachedId::new();
        let pool = &self.member.pool;
        DECLARED.get_or(self.member, || {
            pool.declare_inline();
            NameId::NONE
        });
        let (id, whole, mut offset) = (pool.new_inline_id(), truncate(label.text, MAX_NAME_LEN), 0);
        loop {
            let text = truncate(&whole[offset..], MAX_TEXT_PIECE);
            self.writer.write(self.member, &Record::Name { id, offset: offset as u32, text })?;
            offset += text.len();
            if offset == whole.len() {
                self.writer.recent.add(label.hash, id);
                return Some(id);
            }
        }
    }

    /// `describe` gives the run's record, from the ids of its name and of its milestones' deadlines.
    #[cold]
    #[inline(never)]
    pub(crate) fn inline_run(
        &mut self,
        key: RunKey,
        [name, milestones]: [&str; 2],
        describe: impl FnOnce(NameId, NameId) -> Record<'static>,
    ) {
        if self.writer.recent.find(key.0).is_none() {
            let name = self.inline_name(Label::new(name));
            let milestones = match milestones {
                "" => NameId::NONE,
                text => self.inline_name(Label::new(text)),
            };
            if self.writer.write(self.member, &describe(name, milestones)).is_some() {
                self.writer.recent.add(key.0, NameId::NONE);
            }
        }
    }
}
