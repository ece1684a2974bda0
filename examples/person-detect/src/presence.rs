//! Turns the network's jumpy scores into a steady decision on whether a person is there.

/// The weight of the newest score: low enough that no single frame can decide.
const SMOOTHING: f32 = 0.25;

/// The gap between the two keeps a score that hovers near either from flipping the decision.
const ARRIVE_ABOVE: f32 = 0.6;
const LEAVE_BELOW: f32 = 0.4;

#[derive(Debug, PartialEq)]
pub enum Change {
    Arrived,
    Left,
}

#[derive(Default)]
pub struct Presence {
    average: f32,
    present: bool,
}

impl Presence {
    /// Takes the next frame's score, from 0 to 1, and says whether it changed the decision.
    pub fn update(&mut self, score: f32) -> Option<Change> {
        self.average += SMOOTHING * (score - self.average);
        let change = match self.present {
            false if self.average > ARRIVE_ABOVE => Change::Arrived,
            true if self.average < LEAVE_BELOW => Change::Left,
            _ => return None,
        };
        self.present = !self.present;
        Some(change)
    }

    pub fn is_present(&self) -> bool {
        self.present
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_decision_changes_only_after_several_frames_agree() {
        let mut presence = Presence::default();
        // The average goes 0.25, 0.44, 0.58, 0.68, then 0.51, 0.38.
        let changes = [1.0, 1.0, 1.0, 1.0, 0.0, 0.0].map(|score| presence.update(score));
        let (arrived, left) = (Some(Change::Arrived), Some(Change::Left));
        assert_eq!(changes, [None, None, None, arrived, None, left]);
    }
}
