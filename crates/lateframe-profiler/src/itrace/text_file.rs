//! What event files, event tables and set-up files have in common.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use os_display::Quotable;

use super::{Error, ErrorKind};

const MAX_BYTES: u64 = 1 << 20;

/// Calls `take` with each line that says something and its number, and says where it failed.
pub(super) fn for_each_line(
    path: &Path,
    mut take: impl FnMut(usize, &str) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut bytes = Vec::new();
    let read = |file: File| {
        let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
        let text = decoder.bom_override(true).strip_bom(true).build(file);
        text.take(MAX_BYTES + 1).read_to_end(&mut bytes)
    };
    File::open(path).and_then(read).map_err(|cause| Error::file("read", path, cause))?;
    if bytes.len() as u64 > MAX_BYTES {
        let why = format!("{} is over the limit of 1 MiB", path.maybe_quote());
        return Err(Error::new(ErrorKind::BadParameter, why));
    }
    let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
    let lines = (1..).zip(text.split(['\n', '\r']).map(without_comment));
    lines.filter(|(_, line)| !line.is_empty()).try_for_each(|(number, line)| {
        take(number, line).map_err(|error| at_line(path, number, &error))
    })
}

pub(super) fn at_line(path: &Path, number: usize, error: &Error) -> Error {
    Error::new(error.kind(), format!("{}, line {number}: {error}", path.maybe_quote()))
}

/// In a line that gives a path, a comment needs a space before it.
fn without_comment(line: &str) -> &str {
    let key = line.split_once(':').map_or("", |(key, _)| key.trim());
    let has_path = ["RF", "ET"].iter().any(|it| it.eq_ignore_ascii_case(key));
    let starts = line.match_indices('#').chain(line.match_indices("//")).map(|(at, _)| at);
    let start = starts.filter(|&at| !has_path || line[..at].ends_with(char::is_whitespace)).min();
    line[..start.unwrap_or(line.len())].trim()
}

/// Decimal, or hexadecimal after `0x`.
pub(super) fn number(text: &str) -> Option<u32> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// The start of a user's text, safe for a terminal.
pub(super) fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(100).collect::<String>())
}
