//! Feeds the JSON parser, which needs a slice, one value at a time from a stream.

use std::io::{self, Read};
use std::path::Path;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType};

use crate::Error;
use crate::model::Health;
use crate::model::units::{number, printable};
use crate::read::import::OverLimit;

const FIRST_LEN: usize = 256 << 10;
/// The limit on one event, or on one field beside `traceEvents`.
const MAX_LEN: usize = 128 << 20;
/// A token that the window's end has cut may be reported this far before it.
const TOKEN_LEN: usize = 16;

/// Why reading stopped.
pub(in crate::read) enum Fault {
    /// The text ended, as a killed writer leaves it. Holds where the last whole value ended.
    Cut(String),
    Unreadable(io::Error),
    /// Continues a sentence that starts with the file's name.
    Refused(String),
}

impl Fault {
    /// The health of a file that ended so after this many events. What came before a cut is of use.
    pub(in crate::read) fn health(ended: Result<(), Self>, events: u64) -> Result<Health, Self> {
        let warnings = match ended {
            Ok(()) => Vec::new(),
            Err(Self::Cut(place)) if events > 0 => {
                vec![format!("the file is cut off at {place}; every event before that was read")]
            }
            Err(other) => return Err(other),
        };
        Ok(Health { events, intact: warnings.is_empty(), warnings, ..Health::default() })
    }

    pub(in crate::read) fn into_error(self, path: &Path) -> Error {
        match self {
            Self::Cut(place) => {
                Error::content(path, format!("is cut off at {place}, before any event"))
            }
            Self::Unreadable(cause) => Error::read(path, cause),
            Self::Refused(problem) => Error::content(path, problem),
        }
    }
}

impl From<OverLimit> for Fault {
    fn from(limit: OverLimit) -> Self {
        Self::Refused(limit.words())
    }
}

/// What is wrong with one value.
pub(in crate::read) enum Flaw {
    Json(JiterError),
    Meaning(String),
}

impl From<JiterError> for Flaw {
    fn from(error: JiterError) -> Self {
        Self::Json(error)
    }
}

impl From<OverLimit> for Flaw {
    #[cold]
    fn from(limit: OverLimit) -> Self {
        Self::Meaning(format!("it {}", limit.words()))
    }
}

pub(in crate::read) struct Window {
    input: Box<dyn Read>,
    buffer: Vec<u8>,
    /// The part of `buffer` that has been read and not yet parsed.
    start: usize,
    end: usize,
    exhausted: bool,
    /// The bytes and the line ends that have left the window.
    bytes_before: u64,
    lines_before: u64,
}

impl Window {
    pub(in crate::read) fn new(input: Box<dyn Read>) -> Self {
        let buffer = vec![0; FIRST_LEN];
        Self { input, buffer, start: 0, end: 0, exhausted: false, bytes_before: 0, lines_before: 0 }
    }

    /// The next byte that is not white space, or `None` at the end.
    #[inline]
    pub(in crate::read) fn peek(&mut self) -> Result<Option<u8>, Fault> {
        loop {
            match self.buffer[..self.end].get(self.start) {
                Some(b' ' | b'\n' | b'\r' | b'\t') => self.start += 1,
                Some(&byte) => return Ok(Some(byte)),
                None if self.exhausted => return Ok(None),
                None => self.refill()?,
            }
        }
    }

    /// Steps over `byte` if it comes next.
    #[inline]
    pub(in crate::read) fn take(&mut self, byte: u8) -> Result<bool, Fault> {
        let found = self.peek()? == Some(byte);
        self.start += usize::from(found);
        Ok(found)
    }

    /// The fault for finding something other than `wanted` next.
    pub(in crate::read) fn unexpected(&mut self, wanted: &str) -> Fault {
        self.syntax(0, &format!("expected {wanted}"))
    }

    /// Runs `parse` on the next value, with more in the window each time that it runs out.
    /// It must have no effect until it has read the whole value.
    #[inline(always)]
    pub(in crate::read) fn value<T>(
        &mut self,
        mut parse: impl FnMut(&mut Jiter) -> Result<T, Flaw>,
    ) -> Result<T, Fault> {
        self.peek()?;
        loop {
            let text = &self.buffer[self.start..self.end];
            let mut parser = Jiter::new(text).with_allow_inf_nan();
            let parsed = parse(&mut parser);
            // Only a number can seem whole when it is not.
            let may_go_on =
                parser.current_index() == text.len() && text.last().is_some_and(u8::is_ascii_digit);
            match parsed {
                Ok(value) if self.exhausted || !may_go_on => {
                    self.start += parser.current_index();
                    return Ok(value);
                }
                Ok(_) => self.refill()?,
                Err(flaw) => self.recover(flaw)?,
            }
        }
    }

    /// Offers what is in the window to `take`, which says how much it took, if anything.
    #[inline(always)]
    pub(in crate::read) fn offer(&mut self, take: impl FnOnce(&[u8]) -> Option<usize>) -> bool {
        take(&self.buffer[self.start..self.end]).map(|len| self.start += len).is_some()
    }

    #[cold]
    pub(in crate::read) fn recover(&mut self, flaw: Flaw) -> Result<(), Fault> {
        let error = match flaw {
            Flaw::Json(error) => error,
            Flaw::Meaning(problem) => {
                return Err(Fault::Refused(format!(
                    "cannot be read at {}: {problem}",
                    self.place(0)
                )));
            }
        };
        if !self.exhausted && error.index + TOKEN_LEN >= self.end - self.start {
            return self.refill();
        }
        if mend_non_finite(&mut self.buffer[self.start..self.end]) {
            return Ok(());
        }
        let cause = match &error.error_type {
            JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded) => {
                "JSON is nested deeper than the limit of 200".to_owned()
            }
            cause => cause.to_string(),
        };
        Err(self.syntax(error.index, &cause))
    }

    /// An error `offset` bytes on is a cut if nothing follows it but the zeros that a crash leaves.
    fn syntax(&mut self, offset: usize, cause: &str) -> Fault {
        let at = (self.start + offset).min(self.end);
        if self.buffer[at..self.end].iter().all(|&byte| byte == 0) {
            return Fault::Cut(self.place(0));
        }
        let (before, after) =
            (&self.buffer[at.saturating_sub(30)..at], &self.buffer[at..self.end.min(at + 20)]);
        let near = String::from_utf8_lossy(&[before, after].concat())
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        let hint = hint(before, after).map(|hint| format!(" ({hint})")).unwrap_or_default();
        Fault::Refused(format!(
            "is not valid JSON at {}: {cause}{hint}, near `{}`",
            self.place(offset),
            printable(&near)
        ))
    }

    pub(in crate::read) fn place(&self, offset: usize) -> String {
        let at = (self.start + offset).min(self.end);
        let line =
            self.lines_before + memchr::memchr_iter(b'\n', &self.buffer[..at]).count() as u64;
        format!("line {} (byte {})", number(line + 1), number(self.bytes_before + at as u64))
    }

    #[cold]
    fn refill(&mut self) -> Result<(), Fault> {
        self.bytes_before += self.start as u64;
        self.lines_before += memchr::memchr_iter(b'\n', &self.buffer[..self.start]).count() as u64;
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        if self.end == self.buffer.len() {
            if self.end >= MAX_LEN {
                let problem =
                    format!("has a value at {} that is over the limit of 128 MiB", self.place(0));
                return Err(Fault::Refused(problem));
            }
            self.buffer.resize(2 * self.end, 0);
        }
        // Filling it up keeps a long value from being parsed again for each small read of a pipe.
        while self.end < self.buffer.len() && !self.exhausted {
            match self.input.read(&mut self.buffer[self.end..]) {
                Ok(len) => (self.end, self.exhausted) = (self.end + len, len == 0),
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => self.exhausted = true,
                Err(cause) => return Err(Fault::Unreadable(cause)),
            }
        }
        Ok(())
    }
}

/// Writes C's `nan` and `inf`, with any sign, as the `NaN` that the parser takes. Says whether there were any.
fn mend_non_finite(text: &mut [u8]) -> bool {
    let (mut at, mut has_any) = (0, false);
    while let Some(&byte) = text.get(at) {
        let len =
            text[at..].iter().take_while(|it| it.is_ascii_alphabetic() || **it == b'-').count();
        let word = text[at..at + len].strip_prefix(b"-").unwrap_or(&text[at..at + len]);
        let is_non_finite = [b"nan", b"inf"].iter().any(|it| it.eq_ignore_ascii_case(word));
        // A word at the window's end may be the start of `Infinity`.
        if is_non_finite && at + len < text.len() && text[at..at + len] != *b"NaN" {
            text[at..at + len].copy_from_slice(&b" NaN"[4 - len..]);
            has_any = true;
        }
        at += len.max(1);
        while byte == b'"' && at < text.len() {
            let inside = text[at];
            at += if inside == b'\\' { 2 } else { 1 };
            if inside == b'"' {
                break;
            }
        }
    }
    has_any
}

/// Names the mistakes that writers who print their own JSON are known to make.
fn hint(before: &[u8], after: &[u8]) -> Option<&'static str> {
    match (before, after) {
        ([.., b'0'..=b'9', b','], [b'0'..=b'9', ..]) => {
            Some("a decimal comma; write it in the C locale")
        }
        ([.., b'\\'], _) | ([.., b'\\', b'u' | b'U'], _) => Some("a backslash that is not escaped"),
        ([.., b'"'], _) => Some("perhaps a quote that is not escaped"),
        _ => None,
    }
}
