//! What each command works out, as plain data for `write` to render.

mod account;
mod analysis;
mod check;
mod device_share;
mod diff;
mod doubts;
mod explain;
mod holes;
mod host_limit;
mod keep;
mod predict;
mod ranking;
mod reason;
mod report;
mod sifted_runs;

pub(crate) use account::{Account, CauseView, MilestoneView, PartView};
pub(crate) use analysis::Analysis;
pub use check::Check;
pub(crate) use check::Line;
pub(crate) use device_share::DeviceShare;
pub use diff::Diff;
pub(crate) use diff::{Change, Trend};
pub(crate) use explain::Counts;
pub use explain::Explanation;
pub(crate) use holes::HoleAccount;
pub(crate) use keep::{Around, Keep, Keeper, Missed};
pub use predict::{Changes, Prediction};
pub(crate) use reason::{BoardView, DetailView, OtherView, ReasonView, StackView};
pub use report::Report;
pub(crate) use sifted_runs::SiftedRun;
