//! Takes Rust's run-time routines out of a static library.
//!
//! rustc adds its own `memcpy`, `sqrt`, soft floating point and more. A linker meets those before
//! the C toolchain's, so the whole program would use them, and a profiler would change what it
//! measures.
//!
//! An archive is a magic string and members, each a header of 60 bytes and its data, padded to an
//! even length. The first is an index: a count, each symbol's member by its offset, and then their
//! names.

use anyhow::{Context, Result};

const MAGIC: &[u8] = b"!<arch>\n";
const HEADER_LEN: usize = 60;

/// An archive of only the object that defines `symbol`.
pub(super) fn keep_object_with(archive: &[u8], symbol: &str) -> Result<Vec<u8>> {
    let symbols = index(archive).context("the library is not an archive with an index")?;
    let own = symbols.iter().find(|(_, name)| name.strip_suffix(b"\0") == Some(symbol.as_bytes()));
    let &(own, _) = own.with_context(|| format!("the library does not define {symbol}"))?;
    let object = member(archive, own).context("the library is cut short")?;

    let names: Vec<_> =
        symbols.iter().filter(|(at, _)| *at == own).map(|(_, name)| *name).collect();
    let (count, names) = (names.len(), names.concat());
    let object_at = MAGIC.len() + HEADER_LEN + (4 + 4 * count + names.len()).next_multiple_of(2);
    let [count_bytes, offset] = [count, object_at].map(|number| (number as u32).to_be_bytes());
    let mut kept = MAGIC.to_vec();
    append(&mut kept, "/", &[&count_bytes[..], &offset.repeat(count), &names].concat());
    append(&mut kept, "lateframe.o/", object);
    Ok(kept)
}

/// Takes the C library's names out of the index, so that a linker finds them only there. Helpers that
/// only a compiler calls, which start with `_`, stay.
pub(super) fn hide_c_library(archive: &mut [u8]) -> Option<()> {
    let index_len = member(archive, MAGIC.len())?.len();
    let long_names = member(archive, MAGIC.len() + HEADER_LEN + index_len.next_multiple_of(2))?;
    let member_name = |at: usize| {
        let place = str::from_utf8(archive.get(at..at + 16)?).ok()?.strip_prefix('/')?;
        long_names.get(place.trim().parse().ok()?..)
    };
    let mut symbols = index(archive)?;
    symbols.retain(|&(at, name)| {
        let is_run_time = member_name(at).is_some_and(|it| it.starts_with(b"compiler_builtins-"));
        !is_run_time
            || !name.iter().all(|&it| it == 0 || it.is_ascii_alphanumeric() || it == b'_')
            || name[0] == b'_'
    });
    let numbers = [symbols.len()].into_iter().chain(symbols.iter().map(|it| it.0));
    let mut index: Vec<_> = numbers.flat_map(|number| (number as u32).to_be_bytes()).collect();
    index.extend(symbols.iter().flat_map(|it| it.1));
    // At its old length, no member moves.
    index.resize(index_len, 0);
    archive[MAGIC.len() + HEADER_LEN..][..index_len].copy_from_slice(&index);
    Some(())
}

/// Each symbol's member, and its name with the zero that ends it.
fn index(archive: &[u8]) -> Option<Vec<(usize, &[u8])>> {
    archive.strip_prefix(MAGIC)?.strip_prefix(b"/ ")?;
    let (count, rest) = member(archive, MAGIC.len())?.split_first_chunk()?;
    let (offsets, names) = rest.split_at_checked(4 * u32::from_be_bytes(*count) as usize)?;
    let offsets = offsets.as_chunks().0.iter().map(|&offset| u32::from_be_bytes(offset) as usize);
    Some(offsets.zip(names.split_inclusive(|&byte| byte == 0)).collect())
}

fn member(archive: &[u8], at: usize) -> Option<&[u8]> {
    let (header, rest) = archive.get(at..)?.split_at_checked(HEADER_LEN)?;
    rest.get(..str::from_utf8(&header[48..58]).ok()?.trim().parse().ok()?)
}

fn append(archive: &mut Vec<u8>, name: &str, data: &[u8]) {
    let (date, user, group, mode, len) = (0, 0, 0, 644, data.len());
    archive.extend(format!("{name:<16}{date:<12}{user:<6}{group:<6}{mode:<8}{len:<10}`\n").bytes());
    archive.extend(data);
    archive.resize(archive.len().next_multiple_of(2), b'\n');
}
