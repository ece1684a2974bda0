//! Encodes a chunk of evidence, which defines all the names and stacks that it uses.

use lateframe_core::format::{MAX_RECORD_LEN, MAX_TEXT_VALUE, NameId, Record, truncate};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct EvidenceChunk {
    /// Its owner may take these away as they come.
    pub bytes: Vec<u8>,
    names: FxHashMap<Box<str>, NameId>,
    calls: FxHashMap<(u32, NameId, NameId, u32), u32>,
}

impl EvidenceChunk {
    /// `dropped` counts the samples that found no room so far.
    pub fn new(dropped: u64) -> Self {
        let mut chunk = Self::default();
        chunk.push(&Record::Start { thread: 0, dropped, thread_name: "", name_is_chosen: false });
        chunk
    }

    /// Every record of evidence fits, since its texts are names.
    pub fn push(&mut self, record: &Record) {
        let mut bytes = [0; MAX_RECORD_LEN];
        self.bytes.extend(record.encode(0, &mut bytes).map_or(&[][..], |len| &bytes[..len]));
    }

    /// An empty text is no name.
    pub fn name(&mut self, text: &str) -> NameId {
        let text = truncate(text, MAX_TEXT_VALUE);
        if let Some(id) = self.names.get(text).copied().or(text.is_empty().then_some(NameId::NONE))
        {
            return id;
        }
        let id = NameId(self.names.len() as u32 + 1);
        self.names.insert(text.into(), id);
        self.push(&Record::Name { id, offset: 0, text });
        id
    }

    /// Takes each call's function, file and line, and whether it is a library's, outermost first.
    pub fn stack<'a>(&mut self, calls: impl Iterator<Item = (&'a str, &'a str, u32, bool)>) -> u32 {
        calls.fold(0, |caller, (function, file, line, is_library)| {
            // The end of a path says most.
            let cut =
                (file.len().saturating_sub(MAX_TEXT_VALUE)..).find(|&at| file.is_char_boundary(at));
            let (function, file) = (self.name(function), self.name(&file[cut.unwrap_or(0)..]));
            let next = self.calls.len() as u32 + 1;
            let id = *self.calls.entry((caller, function, file, line)).or_insert(next);
            (id == next)
                .then(|| self.push(&Record::Call { id, caller, function, file, line, is_library }));
            id
        })
    }
}
