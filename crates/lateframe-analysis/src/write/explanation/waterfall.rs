//! Folds a frame's parts into a few rows, which still sum to its latency.

use serde::Serialize;

use super::labels;
use crate::answer::{Account, PartView};
use crate::model::units::{count, number};
use crate::model::{Kind, SET_UP, Scope};
use crate::path::Behind;

/// Ordinary rows are joined until there are no more than this.
const ROWS: usize = 14;
/// A part has a row of its own if its excess, or a wait, is this fraction of the frame.
const NOTABLE: u64 = 25;

#[derive(Serialize)]
pub(crate) struct Row<'a> {
    pub(crate) label: String,
    pub(crate) kind: Kind,
    pub(crate) ns: u64,
    pub(crate) typical_ns: Option<u64>,
    /// The cause is here, or is reached through here.
    pub(crate) is_notable: bool,
    #[serde(skip)]
    stage: Option<&'a str>,
    #[serde(skip)]
    is_on_device: bool,
    /// How many stages it stands for.
    #[serde(skip)]
    stages: usize,
}

impl Row<'_> {
    fn absorb(&mut self, other: &Row) {
        self.ns += other.ns;
        self.typical_ns = self.typical_ns.zip(other.typical_ns).map(|(a, b)| a.saturating_add(b));
    }
}

fn is_on_device(part: &PartView) -> bool {
    part.track.is_some_and(|track| track.device.is_some())
}

fn label(part: &PartView, account: &Account) -> String {
    let place = || part.track.map(|track| track.label()).unwrap_or_default();
    match part.kind {
        Kind::Run if is_on_device(part) => format!("{} on {}", part.name, place()),
        Kind::Run if part.has_children => format!("{}, outside the spans in it", part.name),
        Kind::Run if part.calls > 1 => format!("{} × {}", part.name, number(part.calls)),
        Kind::Run | Kind::Overload | Kind::Sampling => part.name.into(),
        Kind::OffCpu => {
            format!("{}, {}", part.name, labels::off_cpu(part.thread.and_then(|it| it.state)))
        }
        Kind::Queue => part.queue.map_or(String::new(), |queue| {
            let last = labels::frame(queue.behind, account);
            // A kernel waits for its stream, whatever its own name.
            let is_kernel =
                is_on_device(part) && account.cause.as_ref().is_none_or(|it| it.name != part.name);
            let wanted = if is_kernel { place() } else { part.name.into() };
            match (queue.via, queue.ahead as u64) {
                (Behind::Track, 0 | 1) => format!("wait for {wanted}, behind {last}"),
                (Behind::Track, ahead) => {
                    format!("wait for {wanted}, behind {}", count(ahead, "frame"))
                }
                (Behind::Backpressure, _) => {
                    format!("wait for room in the queue of {}, behind {last}", place())
                }
                (Behind::Batch, _) => format!("wait for {last} to join its batch"),
            }
        }),
        Kind::OtherWork if part.name == SET_UP => SET_UP.into(),
        Kind::OtherWork => format!("wait for {}, busy with {}", place(), part.name),
        Kind::Gap if !part.name.is_empty() => format!("held back by {}", part.name),
        Kind::Gap => match (part.stage, part.resource) {
            (None, _) => "no span, at the end".into(),
            (Some(stage), None) => format!("no span, before {stage}"),
            (Some(stage), Some(resource)) if resource == stage => format!("wait on {resource}"),
            (Some(stage), Some(resource)) => format!("wait on {resource}, before {stage}"),
        },
    }
}

pub(crate) fn rows<'a>(account: &Account<'a>) -> Vec<Row<'a>> {
    let (whole_ns, _, parts) = account.explained();
    let least_ns = whole_ns / NOTABLE;
    let (mut rows, mut short_waits) = (Vec::<Row>::new(), None::<Row>);
    for part in parts {
        let is_work = part.kind.is_work();
        let is_cause = account.cause.as_ref().is_some_and(|it| {
            (it.kind, it.name, it.stage) == (part.kind, part.name, part.stage)
                && (it.ns == part.ns || it.scope == Scope::Between)
        });
        let is_notable = is_cause
            || part.ns.saturating_sub(part.typical_ns.unwrap_or(if is_work { part.ns } else { 0 }))
                > least_ns;
        let PartView { kind, ns, stage, .. } = *part;
        // The first wait of a queue stands beside the typical time of all of it.
        let goes_on = kind == Kind::Queue
            && rows.last().is_some_and(|it| (it.kind, it.stage) == (kind, stage));
        let typical_ns = part.typical_ns.filter(|&ns| ns > 0 || !goes_on);
        let (label, is_on_device) = (label(part, account), is_on_device(part) && is_work);
        let row = Row { label, kind, ns, typical_ns, is_notable, stage, is_on_device, stages: 1 };
        if is_notable || kind != Kind::Run && ns > least_ns {
            rows.push(row);
        } else if !is_work
            || kind == Kind::OffCpu && rows.last().is_some_and(|last| last.is_notable)
        {
            match &mut short_waits {
                Some(waits) => waits.absorb(&row),
                None => {
                    short_waits =
                        Some(Row { label: "short waits and gaps".into(), kind: Kind::Gap, ..row })
                }
            }
        } else {
            let mut of_stage =
                rows.iter_mut().rev().take_while(|it| it.stage == stage && it.kind.is_work());
            match of_stage.find(|it| {
                it.kind == Kind::Run && !it.is_notable && it.is_on_device == is_on_device
            }) {
                Some(rest) if is_on_device => {
                    rest.absorb(&row);
                    rest.label = format!(
                        "kernels on {}",
                        part.track.map(|it| it.label()).unwrap_or_default()
                    );
                }
                Some(rest) => rest.absorb(&row),
                None if is_on_device => rows.push(row),
                None => rows.push(Row {
                    label: stage.unwrap_or(part.name).into(),
                    kind: Kind::Run,
                    ..row
                }),
            }
        }
    }
    for at in 0..rows.len() {
        let near = at.saturating_sub(ROWS)..rows.len().min(at + ROWS);
        let is_split = rows[near]
            .iter()
            .any(|it| it.is_notable && it.kind == Kind::Run && it.stage == rows[at].stage);
        if is_split && rows[at].kind == Kind::Run && !rows[at].is_notable && !rows[at].is_on_device
        {
            rows[at].label = format!("the rest of {}", rows[at].label);
        }
    }
    let mut rows = fold(rows, whole_ns);
    rows.extend(short_waits);
    rows
}

/// Joins neighbouring ordinary rows, the shortest first.
fn fold(mut rows: Vec<Row>, latency_ns: u64) -> Vec<Row> {
    let mut most_ns = latency_ns / 64 + 1;
    while rows.len() > ROWS && most_ns / 2 <= latency_ns {
        rows.dedup_by(|next, last| {
            let joins = !next.is_notable && !last.is_notable && next.ns + last.ns <= most_ns;
            if joins {
                last.absorb(next);
                last.stages += next.stages;
                (last.label, last.kind) = (format!("{} more parts", last.stages), Kind::Run);
            }
            joins
        });
        most_ns = most_ns.saturating_mul(2);
    }
    rows
}
