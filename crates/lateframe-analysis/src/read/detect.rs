//! Opens a file or standard input, and tells its format from its content.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use lateframe_core::format::board::LINE_MARK;
use lateframe_core::format::{Block, FILE_HEADER_LEN, HeaderError, check_file_header};
use serde::de::IgnoredAny;

use super::compressed::{Compression, Decoder};
use super::json::Format;
use super::progress::{Progress, Task};
use super::{board, database, foreign, quoted, spool};
use crate::Error;

const SNIFFED: u64 = 64 << 10;
/// PyTorch describes every rank of a job before its events.
const SEARCHED: u64 = 32 << 20;

pub(super) enum Content {
    Native(File),
    Board(Vec<board::Recording>),
    /// As UTF-8, with no byte-order mark. What is of no known format is left to Chrome's reader.
    Json(Format, Box<dyn Read>),
    /// With its content, unless the file can be opened as it is.
    Database(Option<Box<dyn Read>>),
}

struct Counted<R>(R, Task);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&len| self.1.advance(len))
    }
}

/// The first bytes, and a reader that starts with them again.
fn sniff(mut input: Box<dyn Read>) -> io::Result<(Vec<u8>, Box<dyn Read>)> {
    let mut start = Vec::new();
    match input.by_ref().take(SNIFFED).read_to_end(&mut start) {
        // A cut in compressed data comes up again when the reader gets there.
        Err(cause) if cause.kind() != io::ErrorKind::UnexpectedEof => Err(cause),
        _ => Ok((start.clone(), Box::new(Cursor::new(start).chain(input)))),
    }
}

/// A whole first block makes up for a damaged signature.
fn is_native(start: &[u8]) -> bool {
    !start.is_empty() && check_file_header(start) != Err(HeaderError::Foreign)
        || start.get(FILE_HEADER_LEN..).is_some_and(|rest| {
            Block::decode(rest).is_ok_and(|it| !matches!(it.0, Block::Board { .. }))
        })
}

fn as_utf8<R: Read>(input: R) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

fn json_format(start: &[u8]) -> Option<Format> {
    let mut text = Vec::new();
    as_utf8(start).read_to_end(&mut text).ok()?;
    Format::of(&text)
}

/// A console's log may start with a bracket too, around its time.
fn is_json(start: &[u8]) -> bool {
    let mut marks = start.iter().filter(|byte| byte.is_ascii_graphic());
    let opening =
        [marks.next(), marks.next(), marks.next()].map(|byte| byte.copied().unwrap_or(b'"'));
    let is_binary = start.iter().take(64).any(|byte| (1..b'\t').contains(byte))
        || start.windows(3).take(64).any(|it| it == [0; 3]);
    matches!(opening, [b'{', b'"' | b'}', _] | [b'[', b'{', b'"' | b'}'] | [b'[', b']', _])
        && !is_binary
        && !is_json_lines(start)
        && memchr::memmem::find(&start.to_ascii_uppercase(), LINE_MARK.as_bytes()).is_none()
}

/// A whole value with more after it is a log, whose hex lines may come much later.
fn is_json_lines(start: &[u8]) -> bool {
    let start = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start);
    let mut values = serde_json::Deserializer::from_slice(start).into_iter::<IgnoredAny>();
    values.next().is_some_and(|first| first.is_ok()) && values.next().is_some()
}

/// Whether a file that starts like this may be a board's stream or log, now or once it has grown.
pub(crate) fn may_be_capture(start: &[u8]) -> bool {
    let is_other = Compression::of(start).is_some() || start.starts_with(database::SIGNATURE);
    // A log's first bracket alone could be the start of JSON.
    !is_other && json_format(start).is_none() && (!is_json(start) || start.len() < 2)
}

/// Whether a file in a folder is worth opening, and is not its settings or the like. One that cannot be
/// read is, so that the user hears of it.
pub(super) fn may_be_trace(path: &Path) -> bool {
    let found =
        File::open(path).and_then(|file| unpack(Box::new(file))).map(|(start, input, _)| {
            let has_events = || {
                let mut text = Vec::new();
                _ = as_utf8(input).take(SEARCHED).read_to_end(&mut text);
                [r#""traceEvents""#, r#""ph":"#]
                    .iter()
                    .any(|it| memchr::memmem::find(&text, it.as_bytes()).is_some())
            };
            is_native(&start)
                || start.starts_with(database::SIGNATURE)
                || json_format(&start).is_some()
                || has_events()
        });
    found.unwrap_or(true)
}

/// As [`sniff`], of what is inside any compression. Says whether there was any.
fn unpack(input: Box<dyn Read>) -> io::Result<(Vec<u8>, Box<dyn Read>, bool)> {
    let (start, input) = sniff(input)?;
    let Some(compression) = Compression::of(&start) else { return Ok((start, input, false)) };
    sniff(Box::new(Decoder::new(compression, input))).map(|(start, input)| (start, input, true))
}

/// As it is, with no look at its content.
pub(super) fn plain(path: &Path, name: &Path) -> Result<Box<dyn Read>, Error> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path).map_err(|cause| Error::read(name, cause))?))
}

/// The path `-` is standard input. `name` is what messages call it.
pub(super) fn open(path: &Path, name: &Path, progress: &Progress) -> Result<Content, Error> {
    let unreadable = |cause| Error::read(name, cause);
    let file =
        (path != Path::new("-")).then(|| File::open(path)).transpose().map_err(unreadable)?;
    let size = file.as_ref().and_then(|file| file.metadata().ok()).filter(|found| found.is_file());
    let task =
        progress.task(format!("Reading {}", quoted(name)), size.as_ref().map_or(0, |it| it.len()));
    let input: Box<dyn Read> = match &file {
        Some(file) => Box::new(Counted(file.try_clone().map_err(unreadable)?, task)),
        None => Box::new(Counted(io::stdin(), task)),
    };

    let (start, mut input, is_compressed) = unpack(input).map_err(unreadable)?;
    let file = file.filter(|_| size.is_some() && !is_compressed);
    if is_native(&start) {
        let file = file.map_or_else(|| spool::to_temporary_file(input), Ok);
        return file.map(Content::Native).map_err(unreadable);
    }
    if start.starts_with(database::SIGNATURE) {
        return Ok(Content::Database(file.is_none().then_some(input)));
    }
    if let Some(problem) = foreign::by_signature(&start) {
        return Err(Error::content(name, problem));
    }
    if let Some(format) = json_format(&start) {
        return Ok(Content::Json(format, Box::new(as_utf8(input))));
    }
    if !is_json(&start) {
        let (mut bytes, mut limited) = (Vec::new(), input.take(board::MAX_BYTES));
        match limited.read_to_end(&mut bytes) {
            Err(cause) if cause.kind() != io::ErrorKind::UnexpectedEof => {
                return Err(unreadable(cause));
            }
            _ => {}
        }
        let found = board::find(&bytes).map_err(|problem| Error::content(name, problem))?;
        match (found.is_empty(), limited.limit()) {
            (true, _) => input = Box::new(Cursor::new(bytes).chain(limited.into_inner())),
            (false, 0) => {
                return Err(Error::content(
                    name,
                    "is a board's, and reaches the limit of 256 MiB for those; split it",
                ));
            }
            (false, _) => return Ok(Content::Board(found)),
        }
    }
    match foreign::by_likeness(&start) {
        Some(problem) => Err(Error::content(name, problem)),
        None => Ok(Content::Json(Format::Chrome, Box::new(as_utf8(input)))),
    }
}
