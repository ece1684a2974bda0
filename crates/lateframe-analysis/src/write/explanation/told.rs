//! One frame in words and bars, before they are laid out on a page or a screen.

use super::{reason, story, waterfall};
use crate::answer::Account;
use crate::model::Kind;
use crate::model::units::duration;

/// Its text may hold any character that a program's names do.
#[allow(missing_docs)]
#[derive(Clone, Default)]
pub struct Told {
    pub story: String,
    pub identity: Option<String>,
    /// The waterfall: each row's label, time, typical time and bar.
    pub rows: Vec<[String; 4]>,
    /// Each with its title, the innermost call first.
    pub stacks: Vec<(String, Vec<String>)>,
}

impl Told {
    /// What the bars mean.
    pub const LEGEND: &str =
        "█ running  ▒ off its core  ░ waiting. Typical is the median of on-time frames.";

    /// The whole frame is `width` columns wide.
    pub(crate) fn new(account: &Account, names_run: bool, width: u64) -> Self {
        let column = |ns: u64| {
            (u128::from(ns) * u128::from(width) / u128::from(account.explained().0.max(1))) as usize
        };
        let mut elapsed_ns = 0;
        let rows = waterfall::rows(account).into_iter().map(|row| {
            let (from, to) = (column(elapsed_ns), column(elapsed_ns + row.ns));
            elapsed_ns += row.ns;
            let ink = match row.kind {
                _ if from == to => "·",
                Kind::Run => "█",
                Kind::OffCpu => "▒",
                _ => "░",
            };
            let bar = " ".repeat(from.min(width as usize - 1)) + &ink.repeat((to - from).max(1));
            let typical = row
                .typical_ns
                .map_or("-".into(), |ns| if ns == 0 { "0".into() } else { duration(ns) });
            [row.label, duration(row.ns), typical, bar]
        });
        let reason = account.cause.as_ref().and_then(|it| it.reason.as_ref());
        Self {
            story: story::of(account, names_run),
            identity: story::identity(account),
            rows: rows.collect(),
            stacks: reason.map(reason::stacks).unwrap_or_default(),
        }
    }
}
