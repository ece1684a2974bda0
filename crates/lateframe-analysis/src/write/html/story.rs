//! One frame's words and waterfall, as the page has them.

use itertools::Itertools;
use serde::Serialize;

use super::found::Told;
use crate::answer::{Account, DeviceShare};
use crate::model::units::run_label;
use crate::write::explanation::{labels, reason, story, waterfall};

#[derive(Serialize)]
pub(super) struct Story<'a> {
    run: usize,
    /// The place in its run's columns.
    at: usize,
    latency_ns: u64,
    /// The wait for a milestone, where `rows` are of that and not of the whole frame.
    milestone: Option<String>,
    /// The length of `rows`, and its limit.
    ns: u64,
    limit_ns: Option<u64>,
    text: String,
    /// Whose each is, and its calls.
    stacks: Vec<(String, Vec<String>)>,
    cure: Option<&'static str>,
    rows: Vec<waterfall::Row<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    mentions: Vec<Mention>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    devices: Vec<DeviceShare<'a>>,
}

/// Another frame that the text or a row names.
#[derive(Serialize)]
struct Mention {
    words: String,
    /// The label of its run.
    run: String,
    /// As text, since an id may not fit a double.
    id: String,
}

impl<'a> Story<'a> {
    pub(super) fn new(
        (run, at): (usize, usize),
        Told { account, devices }: Told<'a>,
        cure: Option<&'static str>,
        names_run: bool,
    ) -> Self {
        let text = [story::of(&account, names_run)].into_iter().chain(story::identity(&account));
        let (text, rows) = (text.format(" ").to_string(), waterfall::rows(&account));
        let reason = account.cause.as_ref().and_then(|it| it.reason.as_ref());
        let (ns, limit_ns, _) = account.explained();
        let is_named = |it: &Mention| {
            text.contains(&it.words) || rows.iter().any(|row| row.label.contains(&it.words))
        };
        let mentions = mentions(&account).filter(is_named).collect();
        Self {
            run,
            at,
            latency_ns: account.latency_ns,
            milestone: account.milestone.as_ref().map(|it| format!("{} {}", it.name, it.number)),
            ns,
            limit_ns,
            text,
            stacks: reason.map(reason::stacks).unwrap_or_default(),
            cure,
            rows,
            mentions,
            devices,
        }
    }
}

/// Those that it waited behind, the one in which its cause arose, and the one that shared its batch.
fn mentions(account: &Account) -> impl Iterator<Item = Mention> {
    let ahead = account.explained().2.iter().filter_map(|part| Some(part.queue?.behind));
    let cause = account.cause.as_ref();
    let mate = cause.and_then(|it| Some(it.reason.as_ref()?.batch_mate.as_ref()?.frame));
    let others = ahead.chain(cause.map(|it| it.frame)).chain(mate);
    let others = others.filter(|&it| it != account.name());
    others.unique_by(|it| (it.run, it.instance, it.id)).map(|it| Mention {
        words: labels::frame(it, account),
        run: run_label(it.run, it.instance),
        id: it.id.to_string(),
    })
}
