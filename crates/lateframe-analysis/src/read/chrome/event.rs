//! Picks the fields that matter out of one event.

use jiter::{Jiter, JiterError, Peek};

use super::scalar::Raw;

#[derive(Default)]
pub(super) struct Event<'a> {
    pub(super) phase: Raw<'a>,
    pub(super) name: Raw<'a>,
    pub(super) category: Raw<'a>,
    pub(super) pid: Raw<'a>,
    pub(super) tid: Raw<'a>,
    pub(super) ts: Raw<'a>,
    pub(super) dur: Raw<'a>,
    pub(super) args: Raw<'a>,
    /// The whole event, for the fields that few have.
    pub(super) whole: Raw<'a>,
    pub(super) has_bind_id: bool,

    /// The arguments that are looked for in every event.
    pub(super) frame_id: Raw<'a>,
    pub(super) run: Raw<'a>,
    pub(super) run_instance: Raw<'a>,
    pub(super) batch: Raw<'a>,
    pub(super) correlation: Raw<'a>,
    pub(super) has_input_index: bool,
}

impl<'a> Event<'a> {
    /// The parser is at the event's `{`.
    #[inline(always)]
    pub(super) fn parse(parser: &mut Jiter<'a>) -> Result<Self, JiterError> {
        let mut event = Self::default();
        let mut unused = Raw::default();
        let mut key = parser.next_object_bytes()?;
        while let Some(name) = key {
            let field = match name {
                b"ph" => &mut event.phase,
                b"name" => &mut event.name,
                b"cat" => &mut event.category,
                b"pid" => &mut event.pid,
                b"tid" => &mut event.tid,
                b"ts" => &mut event.ts,
                b"dur" => &mut event.dur,
                b"args" => {
                    event.parse_arguments(parser)?;
                    key = parser.next_key_bytes()?;
                    continue;
                }
                other => {
                    event.has_bind_id |= other == b"bind_id";
                    &mut unused
                }
            };
            *field = Raw::next(parser)?;
            key = parser.next_key_bytes()?;
        }
        event.whole = Raw(parser.slice_to_current(0));
        Ok(event)
    }

    #[inline(always)]
    fn parse_arguments(&mut self, parser: &mut Jiter<'a>) -> Result<(), JiterError> {
        let peek = parser.peek()?;
        if peek != Peek::Object {
            return parser.known_skip(peek);
        }
        let (start, mut unused) = (parser.current_index(), Raw::default());
        let mut key = parser.next_object_bytes()?;
        while let Some(name) = key {
            let field = match name {
                b"frame_id" => &mut self.frame_id,
                b"run" => &mut self.run,
                b"run_instance" => &mut self.run_instance,
                b"batch" => &mut self.batch,
                b"correlation" => &mut self.correlation,
                other => {
                    self.has_input_index |= other == b"physical_input_index";
                    &mut unused
                }
            };
            *field = Raw::next(parser)?;
            key = parser.next_key_bytes()?;
        }
        self.args = Raw(parser.slice_to_current(start));
        Ok(())
    }

    pub(super) fn is_of(&self, category: &str) -> bool {
        self.category.bare() == category.as_bytes()
    }

    /// What pairs an async or flow event with its others: its category, scope and id, and its
    /// process where the id is local to that.
    pub(super) fn pairing_key(&self) -> Vec<u8> {
        let [scope, id, id2] = ["scope", "id", "id2"].map(|key| self.whole.get(key));
        let (local, global) = (id2.get("local"), id2.get("global"));
        let pid = if local.is_absent() { Raw::default() } else { self.pid };
        [self.category, scope, id, global, local, pid].map(Raw::bare).join(&0)
    }
}
