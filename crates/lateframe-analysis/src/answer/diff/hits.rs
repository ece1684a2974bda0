//! How far the share of values that are hits may be from its long-run value, when neighbours are alike.
//!
//! The series is cut into batches long enough to be nearly independent, and the spread between them
//! gives the error.

use statrs::distribution::{ContinuousCDF, StudentsT};

pub(super) const BATCHES: usize = 30;
/// With fewer values than this, nothing can be said.
const LEAST: u64 = 8;
/// However much batches follow each other, they are worth this many independent ones, and one
/// more in a long series. A short one may lie wholly within one slow swing.
const LEAST_WORTH: f64 = 3.0;
const LONG: u64 = 100;

pub(super) enum Hits {
    InOrder(Vec<bool>),
    /// Of a trace that kept only some frames.
    Sifted {
        count: u64,
        share: f64,
        /// How many of the hits that were kept lie in each equal part of the trace's time.
        kept: Box<[f64; BATCHES]>,
    },
}

/// The standard error of a mean, and the number of independent values that it rests on.
pub(super) struct Spread {
    error: f64,
    worth: f64,
}

impl Spread {
    /// There are at least three `batches`, in time order, of `values` in all.
    pub(super) fn of(batches: &[f64], values: u64) -> Self {
        let count = batches.len() as f64;
        let mean = batches.iter().sum::<f64>() / count;
        let squares: f64 = batches.iter().map(|it| (it - mean).powi(2)).sum();
        // Batches that still follow each other are worth fewer. A short series understates how much.
        let lagged: f64 = batches.windows(2).map(|two| (two[0] - mean) * (two[1] - mean)).sum();
        let correlation =
            if squares > 0.0 { (lagged / squares + 1.0 / count).clamp(0.0, 0.9) } else { 0.0 };
        let least = LEAST_WORTH + f64::from(values >= LONG);
        let worth = (count * (1.0 - correlation) / (1.0 + correlation)).max(least.min(count));
        Self { error: (squares / (count - 1.0) / worth).sqrt(), worth }
    }

    /// How many errors make the half-width.
    fn errors(&self, risk: f64) -> f64 {
        StudentsT::new(0.0, 1.0, self.worth - 1.0)
            .map_or(f64::INFINITY, |student| student.inverse_cdf(1.0 - risk / 2.0))
    }

    /// Of an interval that misses the long-run mean once in 1 / `risk` times.
    pub(super) fn half_width(&self, risk: f64) -> f64 {
        self.errors(risk) * self.error
    }
}

/// The standard error of a share of independent values.
pub(super) fn binomial_error(share: f64, count: f64) -> f64 {
    (share * (1.0 - share) / count).sqrt()
}

/// `items` in `count` parts of about one length.
pub(super) fn parts<T>(items: &[T], count: usize) -> impl Iterator<Item = &[T]> {
    (0..count).map(move |at| &items[at * items.len() / count..(at + 1) * items.len() / count])
}

fn share_of(hits: &[bool]) -> f64 {
    hits.iter().filter(|&&hit| hit).count() as f64 / hits.len() as f64
}

impl Hits {
    pub(super) fn count(&self) -> u64 {
        match self {
            Self::InOrder(hits) => hits.len() as u64,
            Self::Sifted { count, .. } => *count,
        }
    }

    pub(super) fn share(&self) -> f64 {
        match self {
            Self::InOrder(hits) => share_of(hits),
            Self::Sifted { share, .. } => share.min(1.0),
        }
    }

    /// The half-width for the share, and how many standard errors that is.
    pub(super) fn half_width(&self, risk: f64) -> Option<(f64, f64)> {
        let count = Some(self.count()).filter(|&count| count >= LEAST)? as f64;
        let (spread, unplaced_width) = match self {
            Self::InOrder(hits) => {
                let shares: Vec<_> = parts(hits, BATCHES.min(hits.len())).map(share_of).collect();
                (Spread::of(&shares, self.count()), 0.0)
            }
            Self::Sifted { kept, .. } => {
                // The hits that were discarded are taken to have come in stretches of √n values,
                // which is the usual length of a batch that is independent of the next.
                let unplaced = (self.share() - kept.iter().sum::<f64>() / count).max(0.0);
                let worth = count.sqrt();
                let rest = Spread { error: binomial_error(unplaced, worth), worth };
                (
                    Spread::of(&kept.map(|it| it * BATCHES as f64 / count), self.count()),
                    rest.half_width(risk),
                )
            }
        };
        let errors = spread.errors(risk);
        let width = errors * spread.error + unplaced_width;
        Some((width.max(errors * binomial_error(self.share(), count)), errors))
    }
}
