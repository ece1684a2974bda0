//! Where a remote domain is.

use std::fmt;
use std::str::FromStr;

use os_display::Quotable;

pub(super) const FORMS: &str = "exec:COMMAND, unix:PATH or device:PATH";

#[derive(Clone, Debug)]
pub(super) enum Address {
    /// A command for the shell, whose standard input and output are the link.
    Exec(String),
    Unix(String),
    Device(String),
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, rest) = text.split_once(':').unwrap_or_default();
        match (&*kind.trim().to_ascii_lowercase(), rest.trim().to_owned()) {
            ("exec", rest) if !rest.is_empty() => Ok(Self::Exec(rest)),
            ("unix", rest) if !rest.is_empty() => Ok(Self::Unix(rest)),
            ("device", rest) if !rest.is_empty() => Ok(Self::Device(rest)),
            _ => Err(format!("{text:?} is no address; give {FORMS}")),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exec(command) => write!(formatter, "exec:{}", command.maybe_quote()),
            Self::Unix(path) => write!(formatter, "unix:{}", path.maybe_quote()),
            Self::Device(path) => write!(formatter, "device:{}", path.maybe_quote()),
        }
    }
}
