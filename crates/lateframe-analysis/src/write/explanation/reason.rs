//! A reason in a sentence or two, and its stacks.

use super::labels::{frame, short};
use crate::answer::{Account, DetailView, OtherView, ReasonView, StackView};
use crate::model::Reason;
use crate::model::units::{amount, count, duration, number, three_digits};

/// The innermost this many of the program's own calls are shown.
const CALLS: usize = 5;
const SIGNALS: [&str; 6] = ["cond", "park", "recv", "join", "barrier", "future"];

fn inside(stack: Option<&StackView>) -> String {
    stack.and_then(|it| it.function).map(|it| format!(" in {}", short(it))).unwrap_or_default()
}

/// Whether the library's calls at the end of a stack are those of a lock. Conditions, channels and
/// futures wait in the same system call, and in Python only they have calls of their own.
fn is_for_a_lock(stack: Option<&StackView>) -> bool {
    let is_signal = |view: &StackView, at: usize| {
        let name = view.stack[at].to_lowercase();
        SIGNALS.iter().any(|it| name.contains(it))
            || view.files[at].is_some_and(|it| it.ends_with(".py"))
    };
    stack.is_some_and(|view| {
        !(0..view.stack.len())
            .rev()
            .take_while(|&at| view.is_library[at])
            .any(|at| is_signal(view, at))
    })
}

/// As in " while in upload_batch, in the span upload".
fn doing(other: &OtherView, lead: &str) -> String {
    match (other.stack.function.map(short), other.span.map(short)) {
        (Some(function), Some(span)) => format!(" {lead} in {function}, in the span {span}"),
        (Some(function), None) => format!(" {lead} in {function}"),
        (None, Some(span)) => format!(" {lead} in the span {span}"),
        (None, None) => String::new(),
    }
}

fn rival(other: &OtherView) -> String {
    let crowd = other.runnable.zip(other.cores).filter(|(threads, cores)| threads > cores);
    let crowd =
        crowd.map(|(threads, cores)| format!(": {threads} wanted {}", count(cores.into(), "core")));
    match (other.same_process, crowd) {
        (true, Some(crowd)) => format!("the process's own threads had its core{crowd}"),
        (true, None) if other.thread.is_empty() => "the process's own threads had its core".into(),
        (true, None) => {
            format!(
                "the process's own thread {} had its core{}",
                short(other.thread),
                doing(other, "while")
            )
        }
        _ if other.thread.is_empty() || other.thread == other.process => {
            format!("the process {} had its core", short(other.process))
        }
        _ => format!(
            "thread {} of the process {} had its core",
            short(other.thread),
            short(other.process)
        ),
    }
}

/// Empty where the cause has said it all.
pub(super) fn sentences(reason: &ReasonView, account: &Account) -> Vec<String> {
    let (time, place) = (duration(reason.ns), inside(reason.stack.as_ref()));
    // Any task on the thread may have made the call.
    let is_task = account.cause.as_ref().and_then(|it| it.track).is_some_and(|it| it.is_task);
    let who = if is_task { "its event loop" } else { "it" };
    let call = match reason.detail {
        Some(DetailView::Call { call }) => format!(" ({})", short(call)),
        _ => String::new(),
    };
    let main = match (reason.kind, &reason.detail) {
        (_, Some(DetailView::Board(board))) => super::board::sentences(reason, board),
        (_, Some(DetailView::Input { name, span, value, typical, is_attribute })) => {
            let ([value, typical], of) = (
                [value, typical].map(|it| amount(*it, "")),
                span.map(|it| format!(" of {}", short(it))),
            );
            let (name, of) = (short(name), of.unwrap_or_default());
            match reason.batch_mate.as_ref().filter(|_| *is_attribute) {
                Some(mate) => {
                    return vec![format!(
                        "That batch had {}, whose {name} was {value}, where the largest in a batch is usually {typical}.",
                        frame(mate.frame, account)
                    )];
                }
                None => {
                    format!("Its input was larger: {name}{of} was {value} instead of {typical}.")
                }
            }
        }
        (_, Some(DetailView::Gc { generation, count, thread })) => {
            let is_part = account.cause.as_ref().is_some_and(|it| reason.ns <= it.ns);
            let whole = if is_part { "that" } else { "the stage's time" };
            let what = match (generation, count) {
                (Some(2), 1) => "a full garbage collection".into(),
                (Some(generation), 1) => format!("a garbage collection of generation {generation}"),
                (Some(generation), _) => {
                    format!("{count} garbage collections, the longest of generation {generation}")
                }
                (None, _) => "garbage collection".into(),
            };
            format!(
                "{time} of {whole} was {what}{}.",
                thread.map(|it| format!(", on thread {}", short(it))).unwrap_or_default()
            )
        }
        (
            _,
            Some(DetailView::Faults {
                minor_faults,
                major_faults,
                typical_minor_faults,
                typical_major_faults,
            }),
        ) => {
            let [own, usual] =
                [(minor_faults, major_faults), (typical_minor_faults, typical_major_faults)]
                    .map(|it| u64::from(*it.0) + u64::from(*it.1));
            let major = Some(*major_faults)
                .filter(|&it| it > 0)
                .map(|it| format!(", {} of them from disk", number(it.into())));
            format!(
                "The time went on {} instead of {}{}{place}.",
                count(own, "page fault"),
                number(usual),
                major.unwrap_or_default()
            )
        }
        (_, Some(DetailView::Quota { quota_us, period_us })) => {
            let (cores, period) = (
                three_digits(*quota_us as f64 / (*period_us).max(1) as f64),
                duration(period_us.saturating_mul(1000)),
            );
            format!(
                "For {time} it was stopped, as its CPU quota had run out: {cores} cores' worth in each {period}."
            )
        }
        (_, Some(DetailView::Idle { idle_ns, typical_idle_ns })) => format!(
            "The stage had been idle for {} instead of {}. It is slow after such a pause, and hardly ever otherwise.",
            duration(*idle_ns),
            duration(*typical_idle_ns)
        ),
        (Reason::Preempted, detail) if reason.helper => {
            let lack = match detail {
                Some(DetailView::Other { other }) => format!("could not run: {}", rival(other)),
                _ => "had no core".into(),
            };
            format!("For {time} it spun while a thread that shares its work {lack}.")
        }
        (Reason::Preempted, Some(DetailView::Other { other })) => {
            let is_all = account.cause.as_ref().is_some_and(|it| duration(it.ns) == time);
            let when = if is_all { "Meanwhile".into() } else { format!("For {time}") };
            format!("{when} {}.", rival(other))
        }
        (Reason::Gil, Some(DetailView::Other { other })) => {
            format!(
                "For {time} it waited for the GIL{place}, which thread {} held{}.",
                short(other.thread),
                doing(other, "while")
            )
        }
        (_, Some(DetailView::Other { other })) if is_for_a_lock(reason.stack.as_ref()) => {
            let (thread, doing) = (short(other.thread), doing(other, "while"));
            format!("For {time} it waited for a lock{place}, which thread {thread} held{doing}.")
        }
        (_, Some(DetailView::Other { other })) => {
            let (thread, doing) = (short(other.thread), doing(other, "while that was"));
            format!("For {time} it waited{place} for thread {thread}{doing}.")
        }
        (Reason::PageFaults, _) => format!("For {time} it waited for pages of memory{place}."),
        (Reason::Code, _) if !place.is_empty() => format!("The extra time was on a core,{place}."),
        (Reason::Gil, _) => format!("For {time} it waited for the GIL{place}."),
        (Reason::Lock, _) => {
            format!("For {time} it waited for a lock or for another thread{place}.")
        }
        (Reason::Io, _) => format!("For {time} {who} waited for I/O{call}{place}."),
        (Reason::Sleep, _) => format!("For {time} {who} slept{call}{place}."),
        (Reason::Device, _) if reason.stack.is_some() || reason.hint.is_some() => {
            format!("For {time} it waited for a device{call}{place}.")
        }
        (Reason::Unknown, _) if !call.is_empty() => {
            format!("For {time} it was blocked{call}{place}.")
        }
        _ => String::new(),
    };
    let mate = reason.batch_mate.as_ref().map(|mate| {
        format!("Its batch was shared with {}, as few are.", frame(mate.frame, account))
    });
    [main]
        .into_iter()
        .filter(|it| !it.is_empty())
        .chain(mate)
        .chain(reason.clock.map(|it| super::slow_clock::sentence(&it, reason.kind, reason.ns)))
        .chain(reason.hint.map(String::from))
        .collect()
}

/// Each stack that the reason has, with whose it is, innermost call first.
pub(crate) fn stacks(reason: &ReasonView) -> Vec<(String, Vec<String>)> {
    let other = match &reason.detail {
        Some(DetailView::Other { other }) => {
            Some((format!("thread {}", short(other.thread)), &other.stack))
        }
        _ => None,
    };
    let all = reason.stack.iter().map(|it| ("its stack".into(), it)).chain(other);
    all.map(|(title, stack)| (title, lines(stack))).filter(|it| !it.1.is_empty()).collect()
}

/// Of the library's calls, only the one that the program made is shown.
pub(crate) fn lines(view: &StackView) -> Vec<String> {
    let line = |at: usize| {
        let file = view.files[at].map(|it| short(it.rsplit('/').next().unwrap_or(it)));
        let place = file.map(|file| {
            view.lines[at].map_or(format!(" ({file})"), |line| format!(" ({file}:{line})"))
        });
        format!("{}{}", short(view.stack[at]), place.unwrap_or_default())
    };
    let own: Vec<_> = (0..view.stack.len()).rev().filter(|&at| !view.is_library[at]).collect();
    let called = Some(own.first().map_or(view.stack.len().saturating_sub(1), |at| at + 1))
        .filter(|&at| at < view.stack.len() && !view.stack[at].starts_with('['));
    let named = own.iter().position(|&at| Some(view.stack[at]) == view.function);
    let shown =
        own.iter().enumerate().filter(|it| it.0 < CALLS || Some(it.0) == named).map(|it| *it.1);
    called.into_iter().chain(shown).map(line).collect()
}
