//! The few words for a cause, a wait or a remedy, as tables and lists have them.

use crate::answer::{Account, PartView};
use crate::cause::Remedy;
use crate::model::units::{count, number, run_label, shortened};
use crate::model::{CauseRow, FrameName, Kind, Reason, SET_UP, Scope, State, Tables};
use crate::path::Behind;

/// The row of a table of causes for the frames that have none in the trace.
pub(crate) const NOT_KEPT: &str = "unknown: their detail was not kept";

/// Kernels' names run to thousands of characters.
pub(crate) fn short(name: &str) -> String {
    shortened(name, 60)
}

pub(super) fn times(times: u64) -> String {
    match times {
        1 => "once".into(),
        2 => "twice".into(),
        _ => count(times, "time"),
    }
}

pub(super) fn off_cpu(state: Option<State>) -> &'static str {
    match state {
        Some(State::Preempted) => "preempted",
        Some(State::Blocked) => "blocked",
        Some(State::Interrupted) => "interrupted",
        Some(State::BlockedOrPreempted) | None => "blocked or preempted",
    }
}

pub(super) fn before(stage: Option<&str>) -> String {
    stage.map_or("after the last stage".into(), |stage| format!("before {}", short(stage)))
}

/// How many of the late frames did not finish, where any did not.
pub(crate) fn late_endings(dropped: u64, unfinished: u64, cancelled: u64) -> Option<String> {
    let then = |found: u64, what: &str| {
        (found > 0).then(|| {
            format!("{} {} then {what}", number(found), if found == 1 { "was" } else { "were" })
        })
    };
    let unfinished = (unfinished > 0).then(|| format!("{} never ended", number(unfinished)));
    let all = [unfinished, then(dropped, "dropped"), then(cancelled, "cancelled")];
    all.into_iter().flatten().reduce(|first, second| format!("{first} and {second}"))
}

/// `None` where the reason adds nothing to the cause.
pub(crate) fn reason(reason: Reason, subject: Option<&str>, is_on_board: bool) -> Option<String> {
    Some(match (reason, subject.map(|it| shortened(it, 40))) {
        (Reason::Lock, Some(task)) if is_on_board => format!("waits for the task {task}"),
        (Reason::Device, Some(handler)) if is_on_board => {
            format!("waits for the interrupt {handler}")
        }
        (Reason::Device, None) if is_on_board => "waits for an interrupt".into(),
        (Reason::Gc, _) => "garbage collection".into(),
        (Reason::Throttled, Some(what)) => format!("throttling by {what}"),
        (Reason::Throttled, None) => "throttling by the CPU quota".into(),
        (Reason::Input, _) => "a larger input".into(),
        (Reason::Idle, _) => "slowness after a pause".into(),
        (Reason::BatchMate, _) => "a batch shared with another run".into(),
        (Reason::Code, Some(function)) => format!("extra work in {function}"),
        (Reason::Gil, Some(thread)) => format!("waits for the GIL held by {thread}"),
        (Reason::Preempted, Some(rival)) => format!("preemption by {rival}"),
        (Reason::Gil, None) => "waits for the GIL".into(),
        (Reason::PageFaults, function) => format!("page faults{}", inside(function)),
        (Reason::Lock, function) => format!("waits for another thread{}", inside(function)),
        (Reason::Io, function) => format!("I/O{}", inside(function)),
        (Reason::Sleep, function) => format!("sleeps{}", inside(function)),
        (Reason::Device, function @ Some(_)) => format!("waits for a device{}", inside(function)),
        _ => return None,
    })
}

fn inside(function: Option<String>) -> String {
    function.map(|it| format!(" in {it}")).unwrap_or_default()
}

pub(crate) fn cause(row: &CauseRow) -> String {
    let (name, stage, place) = (
        short(&row.name),
        row.stage.as_deref(),
        row.place.as_deref().map_or("a worker".into(), short),
    );
    let Some(kind) = row.kind else {
        return if row.late > 0 { "unknown" } else { "dropped with nothing holding it up" }.into();
    };
    let place_of_reason = match (row.several_stages, kind) {
        (true, _) => "in several stages".into(),
        (_, Kind::Gap) => before(stage),
        _ => format!("during {name}"),
    };
    let reason = row.reason.filter(|_| row.scope != Scope::Usual);
    if let Some(what) =
        reason.and_then(|it| self::reason(it, row.subject.as_deref(), row.is_on_board))
    {
        return format!("{what}, {place_of_reason}");
    }
    match (kind, row.scope) {
        _ if row.paced => format!("paced by a clock, {}", before(stage)),
        (_, Scope::Batch) => format!("a batch was slow to fill {}", before(stage)),
        (Kind::Gap, Scope::Between) => {
            format!("{place} spends time outside any span after each frame")
        }
        (_, Scope::Between) => format!("{place} runs {name} after each frame"),
        (Kind::Gap, _) if !row.name.is_empty() => format!("held back by {name}"),
        (Kind::Gap, _) => format!("time outside any span, {}", before(stage)),
        (_, Scope::Usual) => format!("no slower than usual; {name} is longest"),
        (_, Scope::Occasional) => format!("{name} ran, which most frames skip"),
        (_, Scope::Open) => format!("{name} never ended"),
        _ if row.reason == Some(Reason::Repeats) => format!("{name} ran more times than usual"),
        (Kind::Run, _) if row.reason == Some(Reason::Preempted) => {
            format!("preemption, {place_of_reason}")
        }
        (Kind::Run, Scope::Outside) => format!("{name} ran long, outside the spans in it"),
        (Kind::Run | Kind::Queue, _) => format!("{name} ran long"),
        _ if row.state == Some(State::Interrupted) => {
            format!("{name} lost its core to interrupts or a hypervisor")
        }
        (Kind::OffCpu, _) if row.reason == Some(Reason::Preempted) => {
            format!("{name} was preempted")
        }
        (Kind::OffCpu, _) => format!("{name} was {}", off_cpu(row.state)),
        (Kind::OtherWork, _) if row.name == SET_UP => {
            "lateframe's own set-up in a new process".into()
        }
        (Kind::OtherWork, _) => format!("{place} was busy with {name}"),
        (Kind::Overload, _) => format!("frames queued for {name}"),
        (Kind::Sampling, _) => format!("held up by the sampling of {name}"),
    }
}

/// The start of a sentence. `row` is that of the remedy's cause.
pub(super) fn remedy(remedy: &Remedy, row: Option<&CauseRow>, tables: &Tables) -> String {
    let class = remedy.class.map(|name| &tables[name]);
    let (name, place) = (
        short(class.name.unwrap_or_default()),
        row.and_then(|it| it.place.as_deref()).map_or("its worker".into(), short),
    );
    let what = class
        .reason
        .filter(|_| remedy.workers.is_none())
        .and_then(|it| reason(it, class.subject, row.is_some_and(|it| it.is_on_board)));
    if let Some(what) = what {
        let place =
            if class.group().name.is_some() { format!(" during {name}") } else { String::new() };
        return format!(
            "Without {}{what}{place}",
            if what.starts_with("a ") { "" } else { "the " }
        );
    }
    match (class.kind, class.scope, remedy.workers) {
        (.., Some([had, has])) => format!("With {has} workers for {name} instead of {had}"),
        _ if class.is_paced => format!("Without the wait for the clock {}", before(class.stage)),
        (_, Scope::Batch, _) => {
            format!("Without the wait for batches to fill {}", before(class.stage))
        }
        (Kind::Gap, Scope::Between, _) => {
            format!("Without the time that {place} spends after each frame")
        }
        (Kind::Gap, ..) if !name.is_empty() => format!("Without frames being held back by {name}"),
        (Kind::Gap, ..) => format!("Without the time outside any span {}", before(class.stage)),
        (Kind::OtherWork, ..) => format!("Without {name} on {place}"),
        (_, Scope::Occasional, _) => format!("Without {name}"),
        (_, Scope::Open, _) => format!("Had {name} ended in its usual time"),
        _ if class.reason == Some(Reason::Repeats) => format!("Without the extra runs of {name}"),
        (Kind::OffCpu, ..) => {
            format!("Had {name} never been {} for longer than usual", off_cpu(class.state))
        }
        _ => format!("Without the slow runs of {name}"),
    }
}

/// Names the run only where it is not that of `account`.
pub(crate) fn frame(name: FrameName<&str>, account: &Account) -> String {
    match (name.run, name.instance) == (account.run, account.instance) {
        true => format!("frame {}", name.id),
        false => format!("{} frame {}", short(&run_label(name.run, name.instance)), name.id),
    }
}

/// What a wait was for and behind, as in "for thread npu, behind frame 411".
pub(super) fn queue(part: &PartView, ahead: usize, account: &Account) -> String {
    let Some(queue) = part.queue else { return String::new() };
    let (last, place) = (
        frame(queue.behind, account),
        // A task is made for its frame, so what it waits for is a place in a semaphore.
        part.track.filter(|it| !it.is_task).map_or(short(part.name), |it| short(&it.label())),
    );
    match queue.via {
        Behind::Track if queue.behind == account.name() => {
            format!("for {place}, behind its own and other work")
        }
        Behind::Track if ahead > 1 => {
            format!(
                "for {place}, behind {} there, the last of them {last}",
                count(ahead as u64, "frame")
            )
        }
        Behind::Track => format!("for {place}, behind {last}"),
        Behind::Backpressure => format!("for room in the queue for {place}, behind {last}"),
        Behind::Batch => format!("for {last} to join its batch"),
    }
}
