//! Domains that are other processors. `docs/remote.md` is their manual.
//!
//! ```
//! use lateframe_profiler::itrace::DomainId;
//!
//! lateframe_profiler::remote::attach(DomainId::Cdsp, "exec:qemu-hexagon dsp.elf")?;
//! # Ok::<(), lateframe_profiler::itrace::Error>(())
//! ```

mod address;
mod channel;
mod dsp;
mod link;
#[cfg(test)]
mod tests;

use std::sync::Mutex;
use std::time::Duration;

use address::Address;

use crate::itrace::domain::Domain;
use crate::itrace::{DomainId, Error, ErrorKind};
use crate::lock;

/// As the outputs have them, by number.
const NAMES: [&str; 5] = ["adsp", "mdsp", "sdsp", "cdsp", "cdsp1"];
const TIMEOUT_VARIABLE: &str = "LATEFRAME_REMOTE_TIMEOUT_MS";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);

struct Place {
    /// From [`attach`].
    address: Option<Address>,
    is_open: bool,
}

static PLACES: Mutex<[Place; NAMES.len()]> =
    Mutex::new([const { Place { address: None, is_open: false } }; _]);

/// Says where a DSP is, for the profilers that are opened on it from now on: `exec:COMMAND`,
/// `unix:PATH` or `device:PATH`. It overrides the domain's variable, such as `LATEFRAME_CDSP`.
pub fn attach(domain: DomainId, address: &str) -> Result<(), Error> {
    let address = address.parse().map_err(|why| Error::new(ErrorKind::BadParameter, why))?;
    lock(&PLACES)[number(domain)?].address = Some(address);
    Ok(())
}

fn number(domain: DomainId) -> Result<usize, Error> {
    let refusal = || Error::new(ErrorKind::BadParameter, "only a DSP can be attached");
    Some(domain as usize).filter(|&number| number < NAMES.len()).ok_or_else(refusal)
}

fn variable(name: &str) -> String {
    format!("LATEFRAME_{}", name.to_uppercase())
}

/// An empty one is not set.
fn setting(variable: &str) -> Option<String> {
    let value = std::env::var_os(variable)?;
    Some(value.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

fn timeout() -> Result<Duration, Error> {
    let Some(text) = setting(TIMEOUT_VARIABLE) else { return Ok(DEFAULT_TIMEOUT) };
    let ms = text.parse::<std::num::NonZeroU32>().map_err(|_| {
        let why =
            format!("{TIMEOUT_VARIABLE} is {text:?}, and not a number of milliseconds above 0");
        Error::new(ErrorKind::BadParameter, why)
    })?;
    Ok(Duration::from_millis(ms.get().into()))
}

/// Keeps a second profiler off a domain, until this is dropped.
struct Claim(usize);

impl Drop for Claim {
    fn drop(&mut self) {
        lock(&PLACES)[self.0].is_open = false;
    }
}

/// Opens a profiler on a DSP, with a log of `log_size` bytes there. 0 is the DSP's default.
pub(crate) fn open(domain: DomainId, log_size: usize) -> Result<Box<dyn Domain>, Error> {
    let (number, timeout) = (number(domain)?, timeout()?);
    let (name, variable) = (domain.name(), variable(NAMES[number]));
    let (claim, attached) = {
        let place = &mut lock(&PLACES)[number];
        if std::mem::replace(&mut place.is_open, true) {
            let why = format!("{name} has a profiler open already, and a DSP has only one");
            return Err(Error::new(ErrorKind::BadState, why));
        }
        (Claim(number), place.address.clone())
    };
    let address = match (attached, setting(&variable)) {
        (Some(address), _) => address,
        (None, Some(text)) => text
            .parse()
            .map_err(|why| Error::new(ErrorKind::BadParameter, format!("{variable}: {why}")))?,
        (None, None) => {
            let why =
                format!("nothing is attached to {name}; set {variable} to {}", address::FORMS);
            return Err(Error::new(ErrorKind::NotAttached, why));
        }
    };
    let channel = channel::Channel::open(&address, timeout).map_err(|cause| {
        Error::new(ErrorKind::NotAttached, format!("cannot reach {name} at {address}: {cause}"))
    })?;
    Ok(Box::new(dsp::Dsp::open(domain, link::Link::new(channel, timeout), log_size, claim)?))
}
