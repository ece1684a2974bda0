//! Puts the files of one boot on one timeline, where they share runs and devices.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::definitions::Shared;
use super::runs::Runs;
use super::{Scanned, Source};
use crate::Error;
use crate::model::Tables;
use crate::model::quoted;

pub(in crate::read) fn join(
    files: Vec<Scanned>,
    tables: &mut Tables,
    warnings: &mut Vec<String>,
) -> Result<Vec<Source>, Error> {
    let mut timelines: Vec<Vec<Scanned>> = Vec::new();
    for file in files {
        let host = file.condition.board.as_ref().and_then(|board| board.host);
        if let Some(files) = timelines.iter_mut().find(|it| it.iter().any(|it| Some(it.id) == host))
        {
            files.push(file);
            continue;
        }
        let (boot, recording) = (&file.index.boot_id, file.index.recording);
        let same_boot =
            timelines.iter_mut().find(|files| !boot.is_empty() && files[0].index.boot_id == *boot);
        let twin = same_boot
            .iter()
            .flat_map(|files| files.iter())
            .find(|it| it.index.recording == recording);
        match (twin.map(|twin| twin.id), same_boot) {
            (None, Some(files)) => files.push(file),
            (twin, _) => {
                warnings.extend(twin.map(|twin| {
                    let (first, second) =
                        (quoted(&tables[twin].label), quoted(&tables[file.id].label));
                    format!(
                        "{first} and {second} are of one recording, so what both hold counts twice"
                    )
                }));
                timelines.push(vec![file]);
            }
        }
    }

    let mut sources = Vec::new();
    for files in timelines {
        let timeline = files[0].id;
        let entries = files
            .iter()
            .flat_map(|file| file.index.runs.iter().map(|(key, run)| (file.id, *key, run)));
        let mut shared = Shared {
            runs: Arc::new(Runs::new(timeline, entries, tables)),
            devices: BTreeMap::new(),
        };
        for file in files {
            tables.sources[file.id.index()].timeline = timeline;
            sources.push(file.finish(&mut shared, tables)?);
        }
    }
    Ok(sources)
}
