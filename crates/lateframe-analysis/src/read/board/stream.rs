//! Takes recordings from a stream of blocks, which may start late and have lost or flipped bytes.

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;

use lateframe_core::format::board::{ChunkHeader, Header, LINE_MARK, Section};
use lateframe_core::format::{Block, Mode};

use super::recording::{Chunk, Recording};
use super::restart;
use crate::model::units::count;
use crate::read::lft;

/// The bytes in the hex lines of a log, whatever else is on those lines. `None` if it has none.
pub(super) fn from_lines(log: &[u8]) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    let mut decoder =
        encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).build(log);
    decoder.read_to_end(&mut text).ok()?;
    text.make_ascii_uppercase();
    let digits = memchr::memmem::find_iter(&text, LINE_MARK).map(|at| {
        let line = text[at + LINE_MARK.len()..].iter().skip_while(|&&byte| byte == b' ');
        line.take_while(|byte| byte.is_ascii_hexdigit()).copied().collect::<Vec<_>>()
    });
    let bytes: Vec<_> =
        digits.flat_map(|line| hex::decode(&line[..line.len() & !1]).unwrap_or_default()).collect();
    // The mark alone turns up by chance in enough bytes.
    Some(bytes).filter(|bytes| bytes.len() > 8)
}

/// A recording as far as it has come. Its header is all zeros until the definitions do.
struct Draft {
    boot: u32,
    recording: Recording,
    /// The header and names that the last block replaced, if that was of definitions.
    replaced: Option<(Header, Vec<u8>)>,
}

impl Draft {
    fn new(boot: u32) -> Self {
        let recording = Recording { is_streamed: true, ..Recording::default() };
        Self { boot, recording, replaced: None }
    }

    /// False if it cannot be of this recording, so that the board must have started again.
    fn add(&mut self, section: u32, bytes: &[u8]) -> bool {
        let own = &mut self.recording;
        match section {
            Section::DEFINITIONS => {
                let Some(header) =
                    Header::read(bytes).filter(|it| it.buffer_len().is_some() && it.hertz > 0)
                else {
                    return true;
                };
                let names = &bytes[Header::LEN as usize..];
                if !restart::continues_header(own, &header, names) {
                    return false;
                }
                self.replaced = Some((
                    std::mem::replace(&mut own.header, header),
                    std::mem::replace(&mut own.name_bytes, names.into()),
                ));
                own.flush_starts
                    .insert(header.sequence.saturating_sub(header.chunks).saturating_add(1));
                return true;
            }
            Section::CHUNK => {
                let Some(header) = ChunkHeader::read(bytes) else { return true };
                let chunk = Chunk { header, records: bytes[ChunkHeader::LEN as usize..].into() };
                if !restart::continues_chunks(own, &chunk) {
                    return false;
                }
                own.chunks.insert(header.sequence, chunk);
            }
            Section::STATISTICS if !restart::continues_statistics(&own.statistics, bytes) => {
                return false;
            }
            // They stand for every frame so far, and the frames that are kept follow.
            Section::STATISTICS => (own.statistics, own.chunks) = (bytes.into(), BTreeMap::new()),
            _ => {}
        }
        self.replaced = None;
        true
    }

    fn finish(self) -> Recording {
        let lacks_flush = self.recording.header.mode() == Mode::STREAM && self.replaced.is_none();
        Recording { lacks_flush, ..self.recording }
    }

    /// The recording after a restart that a block other than definitions showed. New definitions
    /// just before that block were its own.
    fn successor(&mut self) -> Self {
        let (mut next, own) = (Self::new(self.boot), &mut self.recording);
        if let Some((header, names)) =
            self.replaced.take().filter(|(header, _)| header.hertz > 0 && *header != own.header)
        {
            next.recording.header = std::mem::replace(&mut own.header, header);
            next.recording.name_bytes = std::mem::replace(&mut own.name_bytes, names);
        }
        next
    }
}

/// As they started, and where every block lies.
pub(super) fn recordings(bytes: &[u8]) -> (Vec<Recording>, Vec<Range<u64>>) {
    let (mut drafts, mut newest, mut blocks) = (Vec::<Draft>::new(), BTreeMap::new(), Vec::new());
    lft::for_each_block(bytes, |block, range| {
        let Block::Board { core, boot, section, bytes } = block else { return };
        blocks.push(range);
        let current =
            newest.get(&core).map(|&at: &usize| &mut drafts[at]).filter(|draft| draft.boot == boot);
        let mut draft = match current.map(|draft| (draft.add(section, bytes), draft)) {
            Some((true, _)) => return,
            Some((false, ended)) if section != Section::DEFINITIONS => ended.successor(),
            _ => Draft::new(boot),
        };
        draft.add(section, bytes);
        newest.insert(core, drafts.len());
        drafts.push(draft);
    });
    let (mut found, undefined): (Vec<_>, Vec<_>) =
        drafts.into_iter().map(Draft::finish).partition(|it| it.header.hertz > 0);

    // Text before the first block and after the last is what else a console carries.
    let between = blocks.windows(2).map(|two| two[1].start - two[0].end).filter(|&len| len > 0);
    let (places, skipped) =
        between.fold((0, 0), |(places, skipped), len| (places + 1, skipped + len));
    let tail = &bytes[blocks.last().map_or(bytes.len(), |last| last.end as usize)..];
    let is_cut = tail.starts_with(&lateframe_core::format::BLOCK_SYNC);
    let orphans = undefined.iter().map(|it| it.chunks.len() as u64).sum();
    let faults = [
        (places > 0).then(|| {
            format!(
                "skipped {} in {} of the stream, being damaged or not lateframe's",
                count(skipped, "byte"),
                count(places, "place")
            )
        }),
        is_cut.then(|| "the stream ends in a block that is cut off or damaged".into()),
        (orphans > 0).then(|| {
            format!(
                "{} left out, since the definitions for them never came",
                count(orphans, "chunk")
            )
        }),
    ];
    found
        .iter_mut()
        .take(1)
        .for_each(|first| first.faults.extend(faults.clone().into_iter().flatten()));
    (found, blocks)
}
