//! The figures of frames by the value of one attribute, in memory that does not grow with the number of values.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::first_pass::FirstPass;
use super::latency::{Frames, Latencies};
use super::milestones::{MilestoneRow, Milestones};
use crate::frames::{Frame, FrameLog};
use crate::model::Value;
use crate::read::no_such_attribute;
use crate::spill::{Sorter, items};
use crate::{Error, Trace};

/// With more values than this, only the worst get a group, or numbers are put in ranges.
const MOST_GROUPS: usize = 20;
/// Numbers that spread over more than this many times the least get ranges that widen: 1, 2, 5, 10.
const WIDE_TIMES: f64 = 20.0;
const EVEN_RANGES: f64 = 10.0;

/// `docs/report.md` describes each field.
#[derive(Debug, Serialize)]
pub(crate) struct Groups {
    pub(crate) by: String,
    pub(crate) groups: Vec<Group>,
    /// All the values that have no group of their own, together.
    pub(crate) other_groups: Option<Group>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Group {
    /// Null for the frames that lack the attribute.
    pub(crate) value: serde_json::Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) range: Option<[f64; 2]>,
    pub(crate) values: u64,
    pub(crate) frames: Frames,
    pub(crate) milestones: Vec<MilestoneRow>,
}

#[derive(Default)]
struct Tally {
    value: serde_json::Value,
    latencies: Latencies,
    milestones: Milestones,
}

type Hashed = (Value, u64);

/// What a first look at the frames shows of the values.
struct Values {
    /// The hashes of the worst, the worst first.
    worst: Vec<u64>,
    count: u64,
    /// The least, the least above 0 and the greatest, where all are numbers.
    bounds: Option<[f64; 3]>,
    /// For each distinct value that is a number.
    numbers: Sorter,
}

impl Groups {
    pub(crate) fn of(trace: &Trace, pass: &FirstPass, name: &str) -> Result<Self, Error> {
        let (tables, mut log) = (&trace.tables, FrameLog::new(&trace.tables));
        trace.replay(&mut log)?;
        pass.verdicts.iter().for_each(|verdict| crate::model::Sink::frame(&mut log, verdict));
        let (sorted, id) = (log.sort()?, tables.find_name(name));
        let each = |visit: &mut dyn FnMut(&Frame, Option<Hashed>)| {
            log.for_each_in(&sorted, &pass.observation, |frame| {
                let own = frame
                    .attributes
                    .iter()
                    .find(|it| Some(it.name) == id)
                    .map(|it| it.value.clone());
                let value = own
                    .or_else(|| tables.implied_attribute(name, frame.id.run, frame.first_track()));
                let hash = |it: &Value| {
                    BuildHasherDefault::<DefaultHasher>::default().hash_one(it.written(tables))
                };
                if frame.is_chosen(tables) {
                    visit(frame, value.map(|it| (it.clone(), hash(&it))));
                }
            })
        };

        let (mut names, mut sorter) = (FxHashSet::default(), Sorter::default());
        each(&mut |frame, value| {
            names.extend(frame.attributes.iter().map(|it| it.name));
            if let Some((value, hash)) = value {
                sorter.select((0, hash));
                sorter.push(&(frame.is_late(), frame.latency_ns(), value.number()));
            }
        })?;
        let Values { worst, count, bounds, numbers } = Values::rank(sorter)?;
        if count == 0 {
            return Err(no_such_attribute(name, &names, tables));
        }

        let edges =
            bounds.filter(|_| count > MOST_GROUPS as u64).map(edges).filter(|it| it.len() > 1);
        let range_of = |edges: &[f64], number: f64| {
            edges.partition_point(|&it| it <= number).clamp(1, edges.len() - 1) - 1
        };
        let own_count = edges.as_ref().map_or(worst.len(), |it| it.len() - 1);
        // After the groups come the frames that lack the attribute, and then all other values.
        let mut tallies: Vec<Option<Tally>> = (0..own_count + 2).map(|_| None).collect();
        each(&mut |frame, value| {
            let place = match (&value, &edges) {
                (None, _) => Some(own_count),
                (Some((value, _)), Some(edges)) => value.number().map(|it| range_of(edges, it)),
                (Some((_, hash)), None) => worst.iter().position(|it| it == hash),
            };
            let tally = tallies[place.unwrap_or(own_count + 1)].get_or_insert_with(|| Tally {
                value: value
                    .filter(|_| place.is_some())
                    .map(|it| it.0.to_json(tables))
                    .unwrap_or_default(),
                ..Tally::default()
            });
            tally.latencies.add(frame, tables);
            tally.milestones.add(frame, tables);
        })?;

        let mut counts = vec![u64::from(edges.is_none()); own_count];
        if let Some(edges) = &edges {
            numbers.finish()?.for_each(|_, group| {
                items::<f64>(group).for_each(|number| counts[range_of(edges, number)] += 1);
                Ok(true)
            })?;
        }
        counts.extend([0, count.saturating_sub(worst.len() as u64)]);
        let group = |(at, tally): (usize, Option<Tally>)| {
            let Tally { value, latencies, milestones } = tally?;
            let range = edges.as_ref().and_then(|it| Some([*it.get(at)?, *it.get(at + 1)?]));
            Some(Group {
                value: range.map_or(value, |[from, to]| format!("{from} to {to}").into()),
                range,
                values: counts[at],
                frames: latencies.finish(tables).0,
                milestones: milestones.finish(tables),
            })
        };
        let mut groups: Vec<_> = tallies.into_iter().enumerate().map(group).collect();
        let other_groups = groups.pop().flatten();
        let mut groups: Vec<_> = groups.into_iter().flatten().collect();
        let number =
            |it: &Group| it.value.as_f64().filter(|_| bounds.is_some()).unwrap_or(f64::INFINITY);
        groups.sort_by(|a, b| number(a).total_cmp(&number(b)));
        Ok(Self { by: name.into(), groups, other_groups })
    }
}

impl Values {
    /// A value is the worse the more late frames it has, and then the slower its slowest.
    fn rank(sorter: Sorter) -> Result<Self, Error> {
        let (mut heap, mut count, mut numbers) = (BinaryHeap::new(), 0, Sorter::default());
        let mut bounds = Some([f64::INFINITY, f64::INFINITY, f64::NEG_INFINITY]);
        let mut offer = |value: Option<(u64, Option<u64>, u64)>| {
            heap.extend(value.map(Reverse));
            (heap.len() > MOST_GROUPS).then(|| heap.pop());
        };
        let mut current = None::<(u64, Option<u64>, u64)>;
        sorter.finish()?.for_each(|(_, hash), group| {
            for (is_late, latency_ns, number) in items::<(bool, Option<u64>, Option<f64>)>(group) {
                if current.is_none_or(|it| it.2 != hash) {
                    offer(current.take());
                    count += 1;
                    bounds = bounds.zip(number).map(|([least, positive, most], it)| {
                        [
                            least.min(it),
                            if it > 0.0 { positive.min(it) } else { positive },
                            most.max(it),
                        ]
                    });
                    numbers.select((0, count));
                    numbers.push(&number.unwrap_or_default());
                }
                let (late, slowest_ns, _) = current.get_or_insert((0, None, hash));
                (*late, *slowest_ns) = (*late + u64::from(is_late), latency_ns.max(*slowest_ns));
            }
            Ok(true)
        })?;
        offer(current);
        let worst = heap.into_sorted_vec().into_iter().map(|it| it.0.2).collect();
        Ok(Self { worst, count, bounds, numbers })
    }
}

/// Round numbers from at most `least` to above `most`. None where the numbers are too long for a
/// float to tell apart, as ids are.
fn edges([least, least_positive, most]: [f64; 3]) -> Vec<f64> {
    if most.abs().max(least.abs()) >= 2f64.powi(53) || least >= most {
        return Vec::new();
    }
    // By division where it is a fraction, since 3 / 10 is nearer to 0.3 than 3 × 0.1 is.
    let scaled = |digits: f64, power: i32| {
        if power < 0 { digits / 10f64.powi(-power) } else { digits * 10f64.powi(power) }
    };
    let steps = || (-300..20).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| (digit, power)));
    if least >= 0.0 && most > WIDE_TIMES * least_positive {
        let floor = least_positive.max(most / 1e5);
        let round = steps().map(|(digit, power)| scaled(digit, power)).collect::<Vec<_>>();
        let (first, last) =
            (round.partition_point(|&it| it <= floor), round.partition_point(|&it| it <= most));
        let own = &round[first.saturating_sub(1)..=last];
        return (least < own[0]).then_some(0.0).into_iter().chain(own.iter().copied()).collect();
    }
    let Some((digit, power)) =
        steps().find(|&(digit, power)| scaled(digit, power) * EVEN_RANGES >= most - least)
    else {
        return Vec::new();
    };
    let [first, last] = [least, most].map(|it| (it / scaled(digit, power)).floor() as i64);
    (first..=last + 1).map(|at| scaled(at as f64 * digit, power)).collect()
}

#[cfg(test)]
mod tests {
    use super::edges;

    #[test]
    fn ranges_have_round_edges_that_take_in_every_number() {
        assert_eq!(edges([12.0, 12.0, 900.0]), [10.0, 20.0, 50.0, 100.0, 200.0, 500.0, 1000.0]);
        assert_eq!(
            edges([800.0, 800.0, 845.0]),
            [800., 805., 810., 815., 820., 825., 830., 835., 840., 845., 850.]
        );
        assert_eq!(edges([-0.25, 0.1, 0.31]), [-0.3, -0.2, -0.1, 0.0, 0.1, 0.2, 0.3, 0.4]);
        assert!(edges([1e18, 1e18, 2e18]).is_empty());
    }
}
