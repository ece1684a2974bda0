//! Takes Rust's run-time routines out of a static library.
//!
//! rustc adds its own `memcpy`, `sqrt`, soft floating point and more. A linker meets those before
//! the C toolchain's, so the whole program would use them, and a profiler would change what it
//! measures.
//!
//! An archive is a magic string and members, each a header of 60 bytes and its data, padded to an
//! even length. The first is an index: a count, each symbol's member by its offset, and then their
//! names.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

const MAGIC: &[u8] = b"!<arch>\n";
const HEADER_LEN: usize = 60;

/// An archive of only the object that defines `symbol`.
pub(super) fn keep_object_with(archive: &[u8], symbol: &str) -> Result<Vec<u8>> {
    let symbols = index(archive).context("the library is not an archive with an index")?;
    let own = symbols.iter().find(|(_, name)| name.strip_suffix(b"\0") == Some(symbol.as_bytes()));
    let &(own, _) = own.with_context(|| format!("the library does not define {symbol}"))?;
    keep(archive, &symbols, |at| at == own).context("the library is cut short")
}

/// The archive without the objects that stand in for the C library. Helpers that only a compiler
/// calls, whose names start with `_`, stay.
pub(super) fn without_c_library(archive: &[u8]) -> Option<Vec<u8>> {
    let index_len = member(archive, MAGIC.len())?.len();
    let long_names = member(archive, MAGIC.len() + HEADER_LEN + index_len.next_multiple_of(2))?;
    let member_name = |at: usize| {
        let place = str::from_utf8(archive.get(at..at + 16)?).ok()?.strip_prefix('/')?;
        long_names.get(place.trim().parse().ok()?..)
    };
    let is_stand_in = |&&(at, name): &&(usize, &[u8])| {
        member_name(at).is_some_and(|it| it.starts_with(b"compiler_builtins-"))
            && name[0].is_ascii_lowercase()
            && !name.contains(&b'.')
    };
    let symbols = index(archive)?;
    let stand_ins: BTreeSet<_> = symbols.iter().filter(is_stand_in).map(|it| it.0).collect();
    keep(archive, &symbols, |at| !stand_ins.contains(&at))
}

/// An archive of the members at the offsets that `is_kept`.
fn keep(
    archive: &[u8],
    symbols: &[(usize, &[u8])],
    is_kept: impl Fn(usize) -> bool,
) -> Option<Vec<u8>> {
    let symbols: Vec<_> = symbols.iter().filter(|it| is_kept(it.0)).collect();
    let names: Vec<u8> = symbols.iter().flat_map(|it| it.1).copied().collect();
    let first =
        MAGIC.len() + HEADER_LEN + (4 + 4 * symbols.len() + names.len()).next_multiple_of(2);
    let (mut objects, mut moved, mut offsets) = (Vec::new(), BTreeMap::new(), vec![symbols.len()]);
    for &(at, _) in symbols {
        let end = first + objects.len();
        let offset = *moved.entry(at).or_insert(end);
        if offset == end {
            append(&mut objects, &format!("lateframe{}.o/", moved.len()), member(archive, at)?);
        }
        offsets.push(offset);
    }
    let index = offsets.into_iter().flat_map(|number| (number as u32).to_be_bytes()).chain(names);
    let mut kept = MAGIC.to_vec();
    append(&mut kept, "/", &index.collect::<Vec<_>>());
    kept.extend(objects);
    Some(kept)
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
