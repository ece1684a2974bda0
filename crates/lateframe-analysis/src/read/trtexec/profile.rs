//! `--exportProfile`: the count of inferences, and then each layer's total. It has no timeline.

use std::path::Path;

use super::nanoseconds;
use crate::Error;
use crate::model::units::tally_warnings;
use crate::model::{Statistic, Subject};
use crate::read::import::{Importer, Source};
use crate::read::json::{Fault, Window};

const KEYS: [&str; 4] = ["count", "name", "timeMs", "averageMs"];

pub(in crate::read) fn read(
    path: &Path,
    mut window: Window,
    mut import: Importer,
) -> Result<Source, Error> {
    let (domain, mut layers, mut inferences) = (import.tables.domain("gpu"), Vec::new(), None);
    let mut incomplete = 0;
    let place = |key: &[u8]| KEYS.iter().position(|it| it.as_bytes() == key);
    let ended = window.for_each_record(|window| {
        window.record(place, |[count, name, total, mean]| {
            inferences = count.scaled(0).and_then(|it| u64::try_from(it).ok()).or(inferences);
            let [total, mean] = [nanoseconds(total, KEYS[2])?, nanoseconds(mean, KEYS[3])?]
                .map(|ns| ns.and_then(|ns| u64::try_from(ns).ok()));
            let Some((count, total)) = inferences.zip(total).or(mean.map(|mean| (1, mean))) else {
                incomplete += u64::from(!name.is_absent());
                return Ok(());
            };
            let name = import.name(&name.text())?;
            let subject = Subject::Span { name, domain, stage: None, operator: None };
            layers.push((
                subject,
                Statistic { sums: vec![total], ..Statistic::of_total(count, total) },
            ));
            Ok(())
        })
    });
    let mut health = Fault::health(ended, layers.len() as u64).map_err(|it| it.into_error(path))?;
    health.warnings.extend(tally_warnings([(incomplete, "layer", "left out, having no time")]));
    health.notes.push("trtexec's profile has only each layer's total; --exportTimes gives frames");
    import.tables.sources[import.source.index()].aggregates = layers;
    import.finish(path, "", health)
}
