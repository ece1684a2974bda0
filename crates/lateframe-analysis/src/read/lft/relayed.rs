//! Takes the logs of remote domains out of the records that carried them.

use std::collections::BTreeMap;
use std::path::Path;

use lateframe_core::format::{Record, Records};

use super::Scanned;
use super::stream::Stream;
use crate::Error;
use crate::model::SourceId;

/// What came over one link.
pub(in crate::read) struct Relayed {
    pub(in crate::read) domain: String,
    /// In order. Some may be missing, and those around a gap are cut.
    pub(in crate::read) blocks: Vec<u8>,
}

impl Scanned {
    pub(in crate::read) fn source(&self) -> (SourceId, &Path) {
        (self.id, &self.path)
    }

    /// It decodes only the events of recorders that have links.
    pub(in crate::read) fn relayed(&mut self) -> Result<Vec<Relayed>, Error> {
        let mut all = Vec::new();
        for recorder in self.index.recorders.values_mut().filter(|it| !it.links.is_empty()) {
            let mut pieces = BTreeMap::new();
            for entry in recorder.streams.values_mut() {
                entry.pieces.abridged.sort_unstable();
                entry.pieces.recorded.sort_unstable();
                let mut stream = Stream::new(&entry.pieces);
                while stream.next_chunk(&self.input).map_err(|it| Error::read(&self.path, it))? {
                    for (_, record) in Records::new(&stream.chunk).flatten() {
                        if let Record::Relayed { link, offset, bytes } = record {
                            pieces.insert((link, offset), bytes.to_vec());
                        }
                    }
                }
            }
            all.extend(recorder.links.iter().map(|(&link, domain)| {
                let own = pieces.range((link, 0)..=(link, u64::MAX));
                let blocks = own.flat_map(|(_, bytes)| bytes).copied().collect();
                Relayed { domain: domain.clone(), blocks }
            }));
        }
        Ok(all)
    }
}
