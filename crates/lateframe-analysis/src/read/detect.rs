//! Opens a file or standard input, and tells its format from its content.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use lateframe_core::format::board::LINE_MARK;
use lateframe_core::format::{Block, FILE_HEADER_LEN, HeaderError, check_file_header};
use serde::de::IgnoredAny;

use super::progress::{Progress, Task};
use super::{board, gzip, quoted, spool};
use crate::Error;

const SNIFFED: u64 = 4096;

pub(super) enum Content {
    Native(File),
    Board(Vec<board::Recording>),
    /// As UTF-8, with no byte-order mark.
    Json(Box<dyn Read>),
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
    // A log's first bracket alone could be the start of JSON.
    !start.starts_with(gzip::SIGNATURE) && (!is_json(start) || start.len() < 2)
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

    let (mut start, mut input) = sniff(input).map_err(unreadable)?;
    if start.starts_with(gzip::SIGNATURE) {
        (start, input) = sniff(Box::new(gzip::Decoder::new(input))).map_err(unreadable)?;
    } else if let Some(file) = file.filter(|_| size.is_some() && is_native(&start)) {
        return Ok(Content::Native(file));
    }
    if is_native(&start) {
        return spool::to_temporary_file(input).map(Content::Native).map_err(unreadable);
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
    if let Some(problem) = known_foreign(&start) {
        return Err(Error::content(name, problem));
    }
    let text = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(input);
    Ok(Content::Json(Box::new(text)))
}

/// What to tell the user of a format that others write and we do not read.
fn known_foreign(start: &[u8]) -> Option<&'static str> {
    let holds = |text: &[u8]| memchr::memmem::find(start, text).is_some();
    let first_line = start.split(|&byte| byte == b'\n').next()?.to_ascii_lowercase();
    let is_binary = start.iter().take(64).any(|&byte| byte < b'\t');
    Some(if [4, 8].iter().any(|&at| start.get(at..at + 4) == Some(b"ED00")) {
        "is an ExecuTorch ETDump; load it with `executorch.devtools.Inspector` and convert its events \
         to Chrome trace JSON, as an `X` event with `name`, `ts` and `dur` for each"
    } else if memchr::memmem::find(&first_line, b"msg timestamp").is_some() && !holds(b"{") {
        "is a QNN profiling CSV, which has durations but no timeline, so no frames can be built \
         from it; have qnn-profile-viewer write Chrome trace JSON, with \
         `--reader libQnnChrometraceProfilingReader.so`"
    } else if start.first() == Some(&b'\n') && is_binary {
        "looks like a Perfetto protobuf trace; convert it with `traceconv json`"
    } else {
        return None;
    })
}
