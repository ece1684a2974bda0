//! Domains that are other processors.
#![allow(dead_code)]

use crate::itrace::domain::Domain;
use crate::itrace::{DomainId, Error, ErrorKind};

/// Opens a profiler on a DSP, with a log of `log_size` bytes there. 0 is the DSP's default.
pub(crate) fn open(domain: DomainId, _log_size: usize) -> Result<Box<dyn Domain>, Error> {
    Err(Error::new(ErrorKind::NotAttached, format!("nothing is attached to {}", domain.name())))
}
