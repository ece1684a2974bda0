//! The counters that a recording asks for on every stage, and on spans that it names.

use std::io;
use std::sync::Arc;

use lateframe_core::format::NameId;
use lateframe_counters::{Counter, Counts, Measured, Scope, Set};

use super::named::Names;
use crate::process::Member;

pub(crate) struct Automatic {
    pub(crate) set: Set,
    names: Names,
    spans: Vec<String>,
}

impl Automatic {
    /// From two lists with commas. `None` where the first is empty.
    pub(crate) fn new((counters, spans): (String, String)) -> io::Result<Option<Arc<Self>>> {
        let invalid = |error| io::Error::new(io::ErrorKind::InvalidInput, error);
        let counters = Counter::list(&counters).map_err(invalid)?;
        if counters.is_empty() {
            return Ok(None);
        }
        let spans = spans.split(',').map(str::trim).filter(|name| !name.is_empty());
        let (set, spans) =
            (Set::new(counters, Scope::OwnThread).map_err(invalid)?, spans.map(Into::into));
        Ok(Some(Arc::new(Self { set, names: Names::new(), spans: spans.collect() })))
    }

    /// A name that ends in `*` stands for all that start so.
    pub(crate) fn counts_span(&self, name: &str) -> bool {
        let is_it =
            |it: &String| it.strip_suffix('*').map_or(it == name, |it| name.starts_with(it));
        self.spans.iter().any(is_it)
    }

    pub(crate) fn each(
        &self,
        member: &Member,
        before: &Counts,
        after: &Counts,
        put: &mut dyn FnMut(NameId, Measured),
    ) {
        self.names.each(member, &self.set, before, after, put);
    }
}
