//! Reads the log of a remote domain, which its host's trace holds, onto the host's timeline.

use lateframe_core::format::Block;
use lateframe_core::format::board::{ChunkHeader, Header, Section};

use super::align::{self, Bracket};
use super::convert;
use super::recording::{Chunk, Recording};
use crate::Error;
use crate::model::Tables;
use crate::model::units::printable;
use crate::read::lft::{self, Input, Scanned};
use crate::read::progress::Progress;

/// A further source for each time that `host` opened a domain.
pub(in crate::read) fn open(
    host: &mut Scanned,
    tables: &mut Tables,
) -> Result<Vec<Scanned>, Error> {
    let logs = host.relayed()?;
    let (host, path) = host.source();
    let open = |log: lft::Relayed| {
        let (recording, brackets, problem) = gather(log.domain, &log.blocks);
        let id = tables.add_source(tables[host].label.clone());
        let alignment = align::to_host(&recording, &brackets);
        let (bytes, mut accounts) = convert::convert(&recording, &alignment, id, true);
        let warning = match problem.as_deref() {
            _ if recording.header.hertz == 0 => Some("none of its log is in this trace".into()),
            Some("") => None,
            Some(problem) => Some(format!(
                "{}, so what it recorded after its log was last collected is lost",
                printable(problem)
            )),
            None => Some(
                "its profiler had not been closed, so what it recorded after its log was last \
                 collected is not here"
                    .into(),
            ),
        };
        accounts.is_complete &= warning.is_none();
        accounts.warnings.extend(warning.map(|it| format!("{}: {it}", recording.label())));
        accounts.host = (!brackets.is_empty() || recording.chunks.is_empty()).then_some(host);
        let input = Input::joined(None, 0, bytes);
        Ok(Scanned::new(id, path, input, tables, &Progress::default())?.of_board(accounts, tables))
    };
    logs.into_iter().map(open).collect()
}

/// A link carries one recording. Also gives how the link ended, if it has.
fn gather(domain: String, blocks: &[u8]) -> (Recording, Vec<Bracket>, Option<String>) {
    let mut recording = Recording { remote_domain: Some(domain), ..Recording::default() };
    let (mut brackets, mut ending) = (Vec::new(), None);
    lft::for_each_block(blocks, |block, _| match block {
        Block::Board { section: Section::DEFINITIONS, bytes, .. } => {
            let header = Header::read(bytes).filter(|it| it.buffer_len().is_some() && it.hertz > 0);
            let Some(header) = header else { return };
            // A flush ends with the definitions as they were at its start, which may not be the newest.
            let names = &bytes[Header::LEN as usize..];
            if names.len() > recording.name_bytes.len() {
                recording.name_bytes = names.into();
            }
            recording.header = header;
        }
        Block::Board { section: Section::CHUNK, bytes, .. } => {
            let Some(header) = ChunkHeader::read(bytes) else { return };
            let records = bytes[ChunkHeader::LEN as usize..].into();
            recording.chunks.insert(header.sequence, Chunk { header, records });
        }
        Block::Bracket { ticks, before_ns, after_ns } => {
            brackets.push(Bracket { ticks, before_ns, after_ns })
        }
        Block::Unlinked { problem } => ending = Some(problem.to_owned()),
        _ => {}
    });
    if recording.header.hertz == 0 {
        recording.chunks.clear();
    }
    (recording, brackets, ending)
}
