//! What `LATEFRAME_JOIN` holds: all that another program needs in order to record into a trace.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;

use lateframe_core::format::Mode;

use super::{Recording, Settings};

const NUMBERS: usize = 9;

/// As text it is some numbers in hexadecimal, each ended by a colon, then the address and the output.
pub(super) struct Invitation {
    pub(super) id: u64,
    pub(super) secret: u64,
    pub(super) owner: u32,
    pub(super) started_unix_ns: u64,
    pub(super) address: OsString,
    pub(super) output: PathBuf,
    /// It is of `lateframe record`, whose command may leave programs that start after its end.
    pub(super) is_of_command: bool,
    /// For a program that cannot reach the recording, and records beside it.
    pub(super) settings: Settings,
}

impl Recording {
    /// The value of [`JOIN_VARIABLE`](super::JOIN_VARIABLE). It lets in whoever has it.
    pub fn invitation(&self) -> OsString {
        let (control, address) = (&self.control, self.store.address());
        let numbers: [u64; NUMBERS] = [
            control.id(),
            control.secret.load(Relaxed),
            control.owner.load(Relaxed).into(),
            control.started_unix_ns.load(Relaxed),
            control.external_drain().into(),
            control.mode().0.into(),
            control.pool_len(),
            control.max_trace_len(),
            address.len() as u64,
        ];
        let mut text = OsString::from(numbers.map(|number| format!("{number:x}:")).concat());
        text.extend([&address, self.output.as_os_str()]);
        text
    }
}

impl Invitation {
    pub(super) fn parse(text: &OsStr) -> Option<Self> {
        let mut parts = text.as_bytes().splitn(NUMBERS + 1, |&byte| byte == b':');
        let mut numbers = [0; NUMBERS];
        for number in &mut numbers {
            *number = u64::from_str_radix(str::from_utf8(parts.next()?).ok()?, 16).ok()?;
        }
        let [id, secret, owner, started_unix_ns, is_of_command, mode, pool_len, cap, len] = numbers;
        let (address, output) = parts.next()?.split_at_checked(len as usize)?;
        let settings = Settings {
            mode: Mode(mode as u32),
            pool_len,
            max_trace_len: Some(cap),
            keep_previous: true,
            ..Settings::default()
        };
        Some(Self {
            id,
            secret,
            owner: owner as u32,
            started_unix_ns,
            address: OsStr::from_bytes(address).into(),
            output: OsStr::from_bytes(output).into(),
            is_of_command: is_of_command != 0,
            settings,
        })
    }
}
