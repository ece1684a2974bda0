//! Reports each freeze once, when enough frames have followed to tell it from a change of rate.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::count::reference_ns;
use super::late::{BAR_WIDTH, word};
use super::{Detail, LateFrame, Told};
use crate::Error;
use crate::answer::Analysis;
use crate::figures::{FirstPass, HoleRow};
use crate::model::{Selection, Tables, Time};
use crate::write::{hole_label, hole_story};

const FOLLOWING_FRAMES: usize = 32;

/// By the hash of a run's name, up to when its freezes have been reported.
#[derive(Default)]
pub(super) struct Freezes(FxHashMap<u64, Time>);

impl Freezes {
    /// Leaves only the freezes that are due among the holes. Returns the times that the later ones need.
    pub(super) fn choose(
        &mut self,
        pass: &mut FirstPass,
        horizon: Time,
        tables: &Tables,
    ) -> Result<Vec<(Time, Time)>, Error> {
        let hash = |name: &str| FxBuildHasher.hash_one(name);
        let before = |row: &HoleRow| self.0.get(&hash(&row.run)).copied().unwrap_or(Time::MIN);
        pass.figures.holes.retain(|row| row.freeze && row.hole.interval.next.begin > before(row));
        let mut begins = vec![Vec::new(); tables.runs.len()];
        if !pass.figures.holes.is_empty() {
            pass.summaries.for_each(|frame| {
                begins[frame.id.run.index()].extend(Some(frame.begin).filter(|&it| it <= horizon))
            })?;
        }
        let is_later = |row: &mut HoleRow| {
            let own = &begins[row.frame.run.index()];
            horizon < Time::MAX
                && own.len() - own.partition_point(|&it| it <= row.hole.interval.next.begin)
                    < FOLLOWING_FRAMES
        };
        let later = pass
            .figures
            .holes
            .extract_if(.., is_later)
            .filter_map(|row| row.context(tables))
            .collect();
        pass.figures.holes.sort_by_key(|row| row.hole.interval.next.begin);
        self.0.extend(
            pass.figures.holes.iter().map(|row| (hash(&row.run), row.hole.interval.next.begin)),
        );
        self.0.retain(|&own, _| tables.runs.iter().any(|run| hash(&run.name) == own));
        Ok(later)
    }
}

/// Each under the id of the frame after it.
pub(super) fn explain(analysis: &mut Analysis) -> Result<Vec<LateFrame>, Error> {
    let found = analysis.explain_holes(&Selection::all())?.into_iter().map(|(at, account)| {
        let row = &analysis.pass.figures.holes[at];
        let stacks =
            account.as_ref().map(|it| Told::new(it, true, BAR_WIDTH).stacks).unwrap_or_default();
        let told = Told {
            story: hole_story(row, account.as_ref(), true),
            identity: None,
            rows: Vec::new(),
            stacks,
        };
        LateFrame {
            run: row.run.clone(),
            id: row.id,
            begin_ns: reference_ns(row.hole.interval.last.begin),
            age_ns: row.ns,
            stage: row.cause.as_ref().and_then(|it| it.stage.clone()).unwrap_or_default(),
            reason: word(row.cause.as_ref().and_then(|it| it.reason)),
            is_outlier: false,
            is_new: true,
            is_final: true,
            detail: Some(Box::new(Detail {
                label: format!("freeze: {}", hole_label(row)),
                told,
                ..Detail::default()
            })),
        }
    });
    Ok(found.collect())
}
