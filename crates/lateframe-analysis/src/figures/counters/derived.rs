//! Figures that take two counters, or a counter and a time.

use super::tally::{CounterRow, Status};
use crate::model::CounterMode;

/// A name, a unit, and the counters above and below the line.
pub(crate) const RATIOS: [[&str; 4]; 5] = [
    ["instructions a cycle", "", "instructions", "cycles"],
    ["cache miss rate", "%", "cache-misses", "cache-references"],
    ["branch miss rate", "%", "branch-misses", "branches"],
    ["L1 data miss rate", "%", "L1-dcache-load-misses", "L1-dcache-loads"],
    ["LLC miss rate", "%", "LLC-load-misses", "LLC-loads"],
];

pub(crate) fn ratio(unit: &str, above: f64, below: f64) -> Option<f64> {
    (below > 0.0).then(|| above / below * if unit == "%" { 100.0 } else { 1.0 })
}

/// Adds them to rows that are all of one span, of frames, or of samples. `mean_ns` is that span's.
pub(crate) fn extend(rows: &mut Vec<CounterRow>, mean_ns: Option<u64>) {
    let derived = |name: &str, unit: &str, from: [&CounterRow; 2], mean: f64| CounterRow {
        name: name.into(),
        unit: unit.into(),
        mode: CounterMode::Derived,
        status: if from.iter().all(|it| it.status == Status::Exact) {
            Status::Exact
        } else {
            Status::Scaled
        },
        coverage: from[0].coverage.min(from[1].coverage),
        mean: Some(mean),
        min: None,
        max: None,
        total: None,
        per_second: None,
        per_frame: None,
        ..from[0].clone()
    };
    let mut found = Vec::new();
    for above in rows.iter().filter(|row| row.mode == CounterMode::Delta) {
        let of_two =
            RATIOS.iter().find(|it| it[2] == above.name).and_then(|&[name, unit, _, below]| {
                let below = rows.iter().find(|it| it.name == below && it.domain == above.domain)?;
                Some(derived(name, unit, [above, below], ratio(unit, above.mean?, below.mean?)?))
            });
        let of_span = || ratio("W", above.mean? * 1e9, mean_ns? as f64);
        let watts = above.per_second.or_else(of_span).filter(|_| above.unit == "J");
        let name = above.name.split_once("energy").unwrap_or_default();
        let name = format!("{}power{}", name.0, name.1);
        let watts = watts.filter(|_| rows.iter().all(|measured| measured.name != name));
        found.extend(of_two.or(watts.map(|watts| derived(&name, "W", [above, above], watts))));
    }
    rows.extend(found);
}
