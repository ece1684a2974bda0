//! Picks the fields that matter out of one event.

use jiter::{Jiter, JiterError, Peek};

use crate::read::json::Raw;

pub(super) const FIELDS: usize = 12;

/// Keys that matter by being there.
#[derive(Clone, Copy, Default)]
pub(super) struct Marks {
    pub(super) bind_id: bool,
    pub(super) input_index: bool,
    pub(super) step_number: bool,
    /// rocprof's.
    pub(super) begin_ns: bool,
}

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
    pub(super) has: Marks,

    /// The arguments that are looked for in every event.
    pub(super) frame_id: Raw<'a>,
    pub(super) run: Raw<'a>,
    pub(super) run_instance: Raw<'a>,
    pub(super) batch: Raw<'a>,
    pub(super) correlation: Raw<'a>,
}

impl<'a> Event<'a> {
    /// Fills in an empty event. The parser is at its `{`.
    #[inline(always)]
    pub(super) fn parse(&mut self, parser: &mut Jiter<'a>) -> Result<(), JiterError> {
        let mut unused = Raw::default();
        let mut key = parser.next_object_bytes()?;
        while let Some(name) = key {
            let field = match name {
                b"ph" => &mut self.phase,
                b"name" => &mut self.name,
                b"cat" => &mut self.category,
                b"pid" => &mut self.pid,
                b"tid" => &mut self.tid,
                b"ts" => &mut self.ts,
                b"dur" => &mut self.dur,
                b"args" => {
                    self.parse_arguments(parser)?;
                    key = parser.next_key_bytes()?;
                    continue;
                }
                other => {
                    self.has.bind_id |= other == b"bind_id";
                    &mut unused
                }
            };
            *field = Raw::next(parser)?;
            key = parser.next_key_bytes()?;
        }
        self.whole = Raw(parser.slice_to_current(0));
        Ok(())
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
                b"correlation" | b"correlation_id" | b"connection_id" => &mut self.correlation,
                other => {
                    self.has.input_index |= other == b"physical_input_index";
                    self.has.step_number |= other == b"step_num";
                    self.has.begin_ns |= other == b"BeginNs";
                    &mut unused
                }
            };
            *field = Raw::next(parser)?;
            key = parser.next_key_bytes()?;
        }
        self.args = Raw(parser.slice_to_current(start));
        Ok(())
    }

    /// The fields that each hold one value, by a number below [`FIELDS`].
    #[inline(always)]
    pub(super) fn field(&mut self, number: usize) -> &mut Raw<'a> {
        match number {
            0 => &mut self.phase,
            1 => &mut self.name,
            2 => &mut self.category,
            3 => &mut self.pid,
            4 => &mut self.tid,
            5 => &mut self.ts,
            6 => &mut self.dur,
            7 => &mut self.frame_id,
            8 => &mut self.run,
            9 => &mut self.run_instance,
            10 => &mut self.batch,
            _ => &mut self.correlation,
        }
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
