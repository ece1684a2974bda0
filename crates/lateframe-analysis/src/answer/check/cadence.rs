//! Judges the limits on intervals and holes.

use super::bounds::{self, Judgement, Times, Unseen};
use crate::figures::Frames;
use crate::model::budget::{Amount, Figure, Limit};
use crate::model::units::count;

/// `lost` are the frames that the trace may lack. `when` names any last stretch that was asked for.
pub(super) fn judge(
    limit: &Limit,
    frames: &Frames,
    lost: &[Unseen],
    when: Option<String>,
) -> Judgement {
    let (Frames { interval, cadence, .. }, mut unseen) = (frames, lost.to_vec());
    if let Some(why) = interval.unavailable {
        return Judgement::Unknown(why.into());
    }
    if let Some(when) = when.filter(|_| interval.count == Some(0)) {
        return Judgement::Unknown(format!("no frame followed another {when}"));
    }
    let (Amount::Ns(most) | Amount::Count(most)) = limit.amount else {
        return Judgement::Unknown("it is neither a time nor a count".into());
    };
    if let Figure::Interval(which) = limit.figure {
        let times = Times { ended: Some(&interval.all), unseen, ..Times::default() };
        let none = || Judgement::Unknown("no run began two frames after warm-up".into());
        return times.judge(which, most).unwrap_or_else(none);
    }
    let Some(found) = cadence.counts().into_iter().find(|it| it.0 == limit.key).and_then(|it| it.2)
    else {
        return Judgement::Unknown(cadence.unavailable.unwrap_or("no frame began").into());
    };
    unseen.extend(Unseen::counted(cadence.unjudged, |found| {
        let intervals = count(found, "long interval");
        format!("{intervals} may be start-up, idleness, a pause or a loss, and no hole")
    }));
    if limit.figure == Figure::MissingIds && cadence.id_jumps > 0 {
        unseen.push(Unseen::any_number("some ids jump by more than the time accounts for"));
    }
    // One hole may take any number of periods and ids.
    if matches!(limit.figure, Figure::SkippedPeriods | Figure::MissingIds) {
        unseen.iter_mut().for_each(|it| it.count = None);
    }
    bounds::at_most(found, most, &unseen)
}
