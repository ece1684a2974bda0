//! What a trace's figures would become with a stage scaled, other workers or another rate of frames.
//! `docs/predict.md` gives the method.

mod caveats;
mod changes;
mod outcome;
mod play;
mod workers;

pub use changes::Changes;
pub use outcome::Prediction;

use super::analysis::Analysis;
use crate::window::Purpose;
use crate::{Error, Trace};

/// Times much beyond this would overflow.
const LONGEST_NS: f64 = 3.2e18;

impl Trace {
    /// Replays every frame with `changes` made.
    ///
    /// A name that the trace lacks is an error, and so is a trace that kept only some of its frames.
    pub fn predict(&self, changes: &Changes) -> Result<Prediction, Error> {
        changes.check()?;
        if self.tables.chosen.is_some() {
            return Err(Error::request(
                "a prediction replays every frame, so it takes no conditions and no --last".into(),
            ));
        }
        if self.tables.is_sifted() {
            let problem = "the trace kept the detail of only some frames, so it cannot be replayed; record without --keep-late";
            return Err(Error::request(problem.into()));
        }
        let pass = self.first_pass_of_frames("predict")?;
        let named = changes.find_names(&pass.figures, &self.tables)?;
        if pass.figures.duration_ns as f64 / named.rate > LONGEST_NS {
            return Err(Error::request(
                "at that rate the trace would last over a century; give a higher one".into(),
            ));
        }
        let analysis = Analysis::new(self, pass, (Purpose::Predict, true), |_, _| true)?;
        let none = changes::Named::NONE;
        let mut players = [&none, &named].map(play::Player::new);
        let watched: Vec<_> = named.scales.iter().map(|it| it.0).collect();
        analysis.for_each_graph(Purpose::Predict, &watched, |graph| {
            players.iter_mut().for_each(|player| player.play(graph, &analysis));
            Ok(())
        })?;
        let played = players.map(|player| player.finish(&self.tables));
        let caveats = caveats::Caveats::of((&analysis.pass.figures, &self.tables), &named, &played);
        Ok(Prediction::new((analysis.pass.figures, &self.tables), changes, played, caveats))
    }
}
