//! Format version 1: a file is a header and [`Block`]s, and event blocks hold [`Record`]s.

mod block;
pub mod board;
mod field;
mod framing;
mod milestones;
pub mod notes;
mod numeric;
pub(crate) mod record;
pub mod remote;
mod sending;
mod types;

pub use block::{Block, SUMMARY_LEN, Totals};
pub use field::{Malformed, Numbers, truncate};
pub use framing::{
    BLOCK_HEADER_LEN, BLOCK_SYNC, FILE_HEADER_LEN, HeaderError, MAX_BLOCK_LEN, VERSION, block_len,
    check_file_header, file_header,
};
pub use milestones::MilestoneDeadlines;
pub use numeric::Numeric;
pub use record::{
    INLINE_WINDOW, LONG_BEGIN_DELTAS, LONG_END_DELTAS, MAX_RECORD_LEN, MAX_TEXT_PIECE,
    MAX_TEXT_VALUE, Record, Records, SHORT_BEGIN_DELTAS, SHORT_END_DELTAS, SHORT_NAMES, long_begin,
    long_end, short_begin, short_end,
};
pub use sending::send_board_block;
pub use types::{
    Activity, ClockSource, FrameRef, Mode, NameId, Obstacle, Outcome, RecorderId, RunKey, Slowdown,
    Subject, Ticks, Value,
};

/// A reader tells by these names whose samples take in a whole command, or a whole process.
pub const SAMPLING_PROCESS: &str = "lateframe record";
pub const SAMPLING_THREAD: &str = "lateframe-count";
