//! Gathers the names and runs that a recorder defined among its events, once its table was full.

use std::io;

use lateframe_core::format::{NameId, Record, Records};
use rustc_hash::FxHashMap;

use super::index::Index;
use super::input::Input;
use super::runs::RunEntry;
use super::stream::Stream;
use crate::model::Tables;

/// Adds them to `index`, as if each had been a block. The streams' pieces are in order.
pub(super) fn gather(index: &mut Index, input: &Input, tables: &mut Tables) -> io::Result<()> {
    for recorder in index.recorders.values_mut().filter(|recorder| recorder.has_inline) {
        let (mut texts, mut runs) = (FxHashMap::<NameId, String>::default(), Vec::new());
        for entry in recorder.streams.values() {
            let mut stream = Stream::new(&entry.pieces);
            while stream.next_chunk(input)? {
                for (_, record) in Records::new(&stream.chunk).flatten() {
                    match record {
                        Record::Name { id, offset: 0, text } => _ = texts.insert(id, text.into()),
                        Record::Name { id, offset, text } => {
                            let start = texts.get_mut(&id).filter(|it| it.len() == offset as usize);
                            start.into_iter().for_each(|start| start.push_str(text));
                        }
                        Record::Run {
                            key,
                            started_ns,
                            deadline_ns,
                            joins,
                            name,
                            milestones,
                            pid,
                        } => {
                            runs.push((key, started_ns, deadline_ns, joins, name, milestones, pid));
                        }
                        _ => {}
                    }
                }
            }
        }
        let mut texts: Vec<_> = texts.into_iter().collect();
        texts.sort_unstable();
        recorder.names.extend(texts.iter().map(|(id, text)| (*id, tables.name(text))));
        for (key, started_ns, deadline_ns, joins, name, milestones, pid) in runs {
            // A ring may have overwritten the name and kept the run.
            let [name, milestones] = [name, milestones]
                .map(|id| recorder.names.get(&id).map(|&it| tables[it].to_owned()));
            if name.is_some() || !index.runs.contains_key(&key) {
                let name = name.unwrap_or_else(|| "(unknown name)".into());
                let milestones = milestones.unwrap_or_default();
                index.runs.insert(
                    key,
                    RunEntry { started_ns, deadline_ns, joins, name, milestones, pid },
                );
            }
        }
    }
    Ok(())
}
