//! Says what a board's readings are, which only the ends of their names tell.

use lateframe_core::format::Block;
use lateframe_core::format::remote::MODE_SUFFIXES;

use crate::read::lft::push_block;

const DELTA: u32 = 2;
const NORMALISED: u32 = 3;

fn split(name: &str) -> (&str, u32) {
    let mut ended = MODE_SUFFIXES.iter();
    ended.find_map(|&(mode, end)| Some((name.strip_suffix(end)?, mode))).unwrap_or((name, DELTA))
}

/// Adds the counter's description to `out`, and returns the name to show. That keeps its ending
/// only if one of the `others` is the same counter in another mode.
pub(super) fn describe<'a>(
    domain: &str,
    name: &'a str,
    mut others: impl Iterator<Item = &'a str>,
    out: &mut Vec<u8>,
) -> &'a str {
    let (stem, mode) = split(name);
    let name = if others.any(|other| split(other).0 == stem) { name } else { stem };
    let unit = if mode == NORMALISED { "/s" } else { "" };
    push_block(
        out,
        Block::Counter { mode, exponent: 0, domain, unit, problem: "", name, read_ps: 0 },
    );
    name
}
