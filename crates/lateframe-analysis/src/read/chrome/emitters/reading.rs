//! What an emitter makes of a slice.

use crate::read::chrome::tracks::Row;
use crate::read::import::{Details, Kind};

/// How to take a slice. The default is a span that nests on its thread.
pub(in crate::read::chrome) struct Reading {
    pub(in crate::read::chrome) row: Row,
    pub(in crate::read::chrome) kind: Kind,
    pub(in crate::read::chrome) details: Details,
    /// The id under which this host call launched device work.
    pub(in crate::read::chrome) launch: Option<u64>,
}
