//! Copies a trace that is piped or compressed to a temporary file, where it is read more than once.

use std::fs::File;
use std::io::{self, Read, Write};

use lateframe_core::format::{BLOCK_SYNC, Block};

use crate::model::file_name::quoted;

/// Many times the longest block, so that each piece of a sound trace has a whole one.
const PIECE_LEN: u64 = 1 << 20;
const MAX_DAMAGED_PIECES: u64 = 64;
/// Each try may checksum a block's length, so a piece made of sync words is not searched to its end.
const TRIES_A_PIECE: usize = 4096;

/// For one of lateframe's own. The file has no name, so nothing is left of it however the process ends.
pub(super) fn to_temporary_file(input: impl Read) -> io::Result<File> {
    let mut file = tempfile::tempfile().map_err(cannot_copy)?;
    fill(&mut file, input, has_block).map(|()| file)
}

/// `is_sound` tells a piece of the trace from padding or damage.
pub(super) fn fill(
    file: &mut File,
    input: impl Read,
    is_sound: fn(&[u8]) -> bool,
) -> io::Result<()> {
    // Other programs need the folder too.
    let room = free_bytes(file).map_or(u64::MAX, |free| free / 10 * 9);
    copy(input, file, room, is_sound)
}

fn copy(
    mut input: impl Read,
    out: &mut impl Write,
    mut room: u64,
    is_sound: fn(&[u8]) -> bool,
) -> io::Result<()> {
    let (mut piece, mut damaged) = (Vec::with_capacity(PIECE_LEN as usize), 0);
    loop {
        piece.clear();
        match input.by_ref().take(PIECE_LEN).read_to_end(&mut piece) {
            // What came before a cut in compressed data is still of use.
            Err(cause) if cause.kind() != io::ErrorKind::UnexpectedEof => return Err(cause),
            _ => {}
        }
        damaged += u64::from(!is_sound(&piece));
        if damaged > MAX_DAMAGED_PIECES {
            let problem = format!(
                "it is over the limit of {MAX_DAMAGED_PIECES} MiB of padding or damage for a trace \
                 that is piped or compressed; to read the rest, give it as a plain file"
            );
            return Err(io::Error::new(io::ErrorKind::InvalidData, problem));
        }
        let no_room = || cannot_copy(io::ErrorKind::StorageFull.into());
        room = room.checked_sub(piece.len() as u64).ok_or_else(no_room)?;
        out.write_all(&piece).map_err(cannot_copy)?;
        if (piece.len() as u64) < PIECE_LEN {
            return Ok(());
        }
    }
}

fn has_block(piece: &[u8]) -> bool {
    let mut starts = memchr::memmem::find_iter(piece, &BLOCK_SYNC).take(TRIES_A_PIECE);
    starts.any(|at| Block::decode(&piece[at..]).is_ok())
}

pub(super) fn cannot_copy(cause: io::Error) -> io::Error {
    let problem = format!(
        "it cannot be copied to {} ({}); set TMPDIR to another folder, or give it as a plain file",
        quoted(tempfile::env::temp_dir()),
        cause.kind()
    );
    io::Error::new(cause.kind(), problem)
}

/// `None` where the file system states no size.
#[cfg(unix)]
fn free_bytes(file: &File) -> Option<u64> {
    let system = rustix::fs::fstatvfs(file).ok().filter(|system| system.f_blocks > 0)?;
    Some(system.f_bavail.saturating_mul(system.f_frsize))
}

#[cfg(not(unix))]
fn free_bytes(_: &File) -> Option<u64> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Blocks, for a little over 1 MiB.
    fn blocks() -> Vec<u8> {
        let mut block = Vec::new();
        let board = Block::Board { core: 0, boot: 0, section: 0, bytes: &[7; 1000] };
        crate::read::push_block(&mut block, board);
        block.repeat(1050)
    }

    #[test]
    fn blocks_are_copied_past_the_limit_for_damage() {
        let (trace, mut out) = (blocks().repeat(70), Vec::new());
        copy(&trace[..], &mut out, u64::MAX, has_block).unwrap();
        assert!(out == trace);
    }

    #[test]
    fn padding_ends_the_copy_at_its_limit() {
        let mut out = Vec::new();
        let error =
            copy(blocks().chain(io::repeat(0xff)), &mut out, 100 << 20, has_block).unwrap_err();
        assert_eq!((error.kind(), out.len() >> 20), (io::ErrorKind::InvalidData, 2 + 64));
    }

    #[test]
    fn the_copy_stays_within_its_room() {
        let mut out = Vec::new();
        let error = copy(&blocks().repeat(5)[..], &mut out, 3 << 20, has_block).unwrap_err();
        assert_eq!((error.kind(), out.len()), (io::ErrorKind::StorageFull, 3 << 20));
    }
}
