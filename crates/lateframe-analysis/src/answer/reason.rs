//! A reason as plain data. `docs/reasons.md` describes each field.

use serde::Serialize;

use crate::cause::{Cause, Repeats};
use crate::figures::Attributes;
use crate::model::{FrameName, NameId, Reason, StackId, Tables, TrackId, Usage};
use crate::reason::{Detail, Profile, SlowClock};
use crate::window::{InputName, Window};

#[derive(Clone, Serialize)]
pub(crate) struct ReasonView<'a> {
    pub(crate) kind: Reason,
    pub(crate) ns: u64,
    #[serde(flatten)]
    pub(crate) stack: Option<StackView<'a>>,
    #[serde(flatten)]
    pub(crate) detail: Option<DetailView<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) batch_mate: Option<Mate<'a>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) helper: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) clock: Option<SlowClock>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) hint: Option<&'static str>,
}

#[derive(Clone, Serialize)]
pub(crate) struct Mate<'a> {
    #[serde(flatten)]
    pub(crate) frame: FrameName<&'a str>,
    #[serde(skip_serializing_if = "Attributes::is_empty")]
    pub(crate) attributes: Attributes,
}

#[derive(Clone, Default, Serialize)]
pub(crate) struct StackView<'a> {
    pub(crate) function: Option<&'a str>,
    /// The three are in step, outermost first.
    pub(crate) stack: Vec<&'a str>,
    pub(crate) files: Vec<Option<&'a str>>,
    pub(crate) lines: Vec<Option<u32>>,
    #[serde(skip)]
    pub(crate) is_library: Vec<bool>,
}

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub(crate) enum DetailView<'a> {
    Repeats {
        span: &'a str,
        #[serde(flatten)]
        repeats: Repeats,
    },
    Input {
        name: InputName,
        span: Option<&'a str>,
        value: f64,
        typical: f64,
        #[serde(rename = "attribute", skip_serializing_if = "std::ops::Not::not")]
        is_attribute: bool,
    },
    Gc {
        generation: Option<u32>,
        count: usize,
        thread: Option<&'a str>,
    },
    Faults {
        minor_faults: u32,
        major_faults: u32,
        typical_minor_faults: u32,
        typical_major_faults: u32,
    },
    Call {
        call: &'a str,
    },
    Other {
        other: OtherView<'a>,
    },
    Board(BoardView<'a>),
    Quota {
        quota_us: u64,
        period_us: u64,
    },
    Idle {
        idle_ns: u64,
        typical_idle_ns: u64,
    },
}

#[derive(Clone, Serialize)]
pub(crate) struct BoardView<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) other: Option<OtherView<'a>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) interrupt: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) call: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) inversion: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) holder_preempted: Option<Preemption<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) holder_waited: Option<HolderWait<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) through: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) running: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) idle_ns: Option<u64>,
}

#[derive(Clone, Serialize)]
pub(crate) struct HolderWait<'a> {
    pub(crate) call: Option<&'a str>,
    pub(crate) ns: u64,
}

#[derive(Clone, Serialize)]
pub(crate) struct Preemption<'a> {
    pub(crate) by: &'a str,
    pub(crate) ns: u64,
}

#[derive(Clone, Default, Serialize)]
pub(crate) struct OtherView<'a> {
    pub(crate) process: &'a str,
    /// Empty where no one thread of the process had the core for most of the time.
    pub(crate) thread: &'a str,
    pub(crate) same_process: bool,
    pub(crate) span: Option<&'a str>,
    #[serde(flatten)]
    pub(crate) stack: StackView<'a>,
    /// For a rival, how many of its process's threads wanted a core, and how many cores there were.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) runnable: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cores: Option<u32>,
}

impl<'a> StackView<'a> {
    pub(crate) fn new(tables: &'a Tables, stack: StackId, function: Option<NameId>) -> Self {
        let calls = tables.evidence.calls(stack);
        let each = || calls.iter().map(|it| it.1);
        Self {
            function: function.map(|it| &tables[it]),
            stack: each().map(|it| &tables[it.function]).collect(),
            files: each().map(|it| it.file.map(|file| &tables[file])).collect(),
            lines: each().map(|it| Some(it.line).filter(|&line| line > 0)).collect(),
            is_library: each().map(|it| it.is_library).collect(),
        }
    }
}

impl<'a> ReasonView<'a> {
    /// `number` is that of the frame that is explained, which is not its own mate.
    pub(super) fn new(cause: &Cause, number: u64, window: &Window<'a>) -> Option<Self> {
        let ((why, period), tables) = (cause.why?, window.tables);
        let detail = match (why.kind, cause.repeats, cause.usage) {
            (Reason::Repeats, Some(repeats), _) => {
                Some(DetailView::Repeats { span: &tables[cause.class.name?], repeats })
            }
            (Reason::PageFaults, _, Some([Usage { minor_faults, major_faults, .. }, usual])) => {
                Some(DetailView::Faults {
                    minor_faults,
                    major_faults,
                    typical_minor_faults: usual.minor_faults,
                    typical_major_faults: usual.major_faults,
                })
            }
            _ => detail(why.detail, period.track, tables),
        };
        Some(Self {
            kind: why.kind,
            ns: why.ns,
            stack: why.stack.map(|stack| StackView::new(tables, stack, why.function)),
            detail,
            batch_mate: why.mate.filter(|it| it.1 != number).map(|(frame, number)| Mate {
                frame: tables.frame_name(frame),
                attributes: Attributes::new(window.attributes_of(number), tables),
            }),
            helper: why.is_of_helper,
            clock: why.clock,
            hint: why.hint.map(|hint| hint.words()),
        })
    }
}

fn detail(detail: Detail, track: TrackId, tables: &Tables) -> Option<DetailView<'_>> {
    let text = |name: Option<NameId>| name.map(|it| &tables[it]);
    Some(match detail {
        Detail::None => return None,
        Detail::Input { name, span, value, typical, is_attribute } => {
            DetailView::Input { name, span: text(span), value, typical, is_attribute }
        }
        Detail::Gc { generation, count, thread } => {
            DetailView::Gc { generation, count, thread: thread.map(|it| &*tables[it].name) }
        }
        Detail::Call(call) => DetailView::Call { call: &tables[call] },
        Detail::Quota { quota_us, period_us } => DetailView::Quota { quota_us, period_us },
        Detail::Idle { ns, typical_ns } => {
            DetailView::Idle { idle_ns: ns, typical_idle_ns: typical_ns }
        }
        Detail::Board(board) => DetailView::Board(BoardView {
            other: text(board.other).map(|thread| OtherView {
                process: tables[track].process().map_or("", |it| &tables[it].name),
                thread,
                same_process: true,
                span: text(board.span),
                ..OtherView::default()
            }),
            interrupt: board.is_interrupt,
            count: board.turns,
            call: board.call,
            inversion: board.is_inversion,
            holder_preempted: board.behind.map(|(by, ns)| Preemption { by: &tables[by], ns }),
            holder_waited: board.holder_waited.map(|(call, ns)| HolderWait { call, ns }),
            through: text(board.through),
            running: text(board.running),
            idle_ns: board.idle_ns,
        }),
        Detail::Other(other) => {
            let stack =
                |it| StackView::new(tables, it, Profile::default().function_in(tables, it, false));
            let runnable = Some(other.runnable).filter(|&count| count > 0);
            let other = OtherView {
                process: text(other.process)
                    .or(tables[track].process().map(|it| &*tables[it].name))
                    .unwrap_or_default(),
                thread: text(other.thread).unwrap_or_default(),
                same_process: other.process.is_none(),
                span: text(other.span),
                stack: other.stack.map(stack).unwrap_or_default(),
                runnable,
                cores: runnable.and(tables[tables[track].source].cores),
            };
            DetailView::Other { other }
        }
    })
}
