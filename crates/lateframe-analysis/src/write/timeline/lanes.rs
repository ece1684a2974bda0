//! Shares out intervals that may overlap among lanes where none do, as timeline viewers need.

use std::collections::BTreeMap;

use crate::model::Time;

/// The first lanes are tried in order, which keeps a timeline compact. The others are tried in
/// turn, one for each interval, so a backlog of millions is no slower than a few.
const TRIED_IN_ORDER: usize = 64;

/// The end of each interval, by its start.
#[derive(Default)]
struct Lane(BTreeMap<Time, Time>);

impl Lane {
    fn has_room(&self, start: Time, end: Time) -> bool {
        self.0.range(..end).next_back().is_none_or(|(_, &taken_until)| taken_until <= start)
    }
}

#[derive(Default)]
pub(super) struct Lanes {
    lanes: Vec<Lane>,
    turn: usize,
}

impl Lanes {
    /// Intervals may come in any order.
    pub(super) fn place(&mut self, start: Time, end: Time) -> usize {
        // An interval of no length would be drawn inside one that starts with it.
        let end = end.max(Time(start.0.saturating_add(1)));
        let later = self.lanes.len().saturating_sub(TRIED_IN_ORDER);
        let in_turn = (later > 0).then(|| TRIED_IN_ORDER + self.turn % later);
        let mut candidates = (0..self.lanes.len().min(TRIED_IN_ORDER)).chain(in_turn);
        let lane =
            candidates.find(|&lane| self.lanes[lane].has_room(start, end)).unwrap_or_else(|| {
                self.lanes.push(Lane::default());
                self.lanes.len() - 1
            });
        self.turn += usize::from(Some(lane) == in_turn);
        self.lanes[lane].0.insert(start, end);
        lane
    }
}
