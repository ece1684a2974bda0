//! The changes that a caller asks about.

use serde::Serialize;

use crate::Error;
use crate::figures::Figures;
use crate::model::units::{nearest, number, quoted_name};
use crate::model::{NameId, Tables};

const MOST_SCALES: usize = 32;
const MOST_WORKERS: usize = 100_000;
const FACTORS: std::ops::RangeInclusive<f64> = 0.001..=1000.0;

/// What to change in a pipeline, for [`Trace::predict`](crate::Trace::predict). A later change to
/// the same name replaces an earlier one.
#[derive(Clone, Debug, Default, Serialize)]
#[must_use]
pub struct Changes {
    pub(crate) scale: indexmap::IndexMap<String, f64>,
    pub(crate) workers: indexmap::IndexMap<String, usize>,
    pub(crate) rate: Option<f64>,
}

/// The same, with the names found in a trace.
pub(super) struct Named {
    pub(super) scales: Vec<(NameId, f64)>,
    pub(super) workers: Vec<(NameId, usize)>,
    pub(super) rate: f64,
}

impl Named {
    pub(super) const NONE: Self = Self { scales: Vec::new(), workers: Vec::new(), rate: 1.0 };

    pub(super) fn is_none(&self) -> bool {
        self.workers.is_empty() && self.rate == 1.0 && self.scales.iter().all(|it| it.1 == 1.0)
    }
}

impl Changes {
    /// None.
    pub fn new() -> Self {
        Self::default()
    }

    /// Multiplies the time of every stage, span, layer, kernel or kind of operator of this name.
    pub fn scale(mut self, name: impl Into<String>, factor: f64) -> Self {
        self.scale.insert(name.into(), factor);
        self
    }

    /// Gives a stage this many workers in all.
    pub fn workers(mut self, stage: impl Into<String>, count: usize) -> Self {
        self.workers.insert(stage.into(), count);
        self
    }

    /// Makes frames come this many times as often.
    pub fn rate(self, factor: f64) -> Self {
        Self { rate: Some(factor), ..self }
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        let scale = self.scale.iter().find(|it| !(0.0..=*FACTORS.end()).contains(it.1));
        let workers = self.workers.iter().find(|it| !(1..=MOST_WORKERS).contains(it.1));
        let problem = match (scale, workers, self.rate.filter(|it| !FACTORS.contains(it))) {
            (Some((name, factor)), ..) => format!(
                "{} cannot be scaled by {factor}; give a factor from 0 to 1000, such as 0.5 for half the time",
                quoted_name(name)
            ),
            (_, Some((name, count)), _) => format!(
                "{} cannot have {count} workers; give 1 to {}",
                quoted_name(name),
                number(MOST_WORKERS as u64)
            ),
            (.., Some(rate)) => format!(
                "the rate cannot be {rate}x; give a factor from 0.001 to 1000, such as 1.5x"
            ),
            _ if self.scale.len() > MOST_SCALES => {
                format!("at most {MOST_SCALES} names can be scaled at once")
            }
            _ => return Ok(()),
        };
        Err(Error::request(problem))
    }

    pub(super) fn find_names(&self, figures: &Figures, tables: &Tables) -> Result<Named, Error> {
        let find = |noun: &str, name: &str, known: Vec<&str>| {
            tables.find_name(name).filter(|_| known.contains(&name)).ok_or_else(|| {
                let advice = nearest(name, known).map_or(format!("it has no {noun}s"), |it| {
                    format!("the nearest that it has: {it}")
                });
                Error::request(format!(
                    "the trace has no {noun} named {}; {advice}",
                    quoted_name(name)
                ))
            })
        };
        let stages = || figures.stages.iter().map(|it| &*it.name);
        let spans = || {
            let others = figures
                .operators
                .iter()
                .map(|it| &*it.name)
                .chain(tables.frame_names.values().map(|&it| &tables[it]));
            figures.spans.iter().map(|it| &*it.name).chain(others).collect()
        };
        let scales =
            self.scale.iter().map(|(name, &factor)| Ok((find("span", name, spans())?, factor)));
        let workers = self
            .workers
            .iter()
            .map(|(name, &count)| Ok((find("stage", name, stages().collect())?, count)));
        Ok(Named {
            scales: scales.collect::<Result<_, Error>>()?,
            workers: workers.collect::<Result<_, Error>>()?,
            rate: self.rate.unwrap_or(1.0),
        })
    }
}
