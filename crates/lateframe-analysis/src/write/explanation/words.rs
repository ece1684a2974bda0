//! Puts causes and frames into sentences.

use crate::analyse::{
    Account, Behind, CauseRow, CauseView, Extent, FrameName, Kind, Oddity, PartView, State, Verdict,
};
use crate::model::SET_UP;
use crate::model::units::{amount, count, duration, number, run_label, shortened, three_digits};

/// Kernels' names run to thousands of characters.
fn short(name: &str) -> String {
    shortened(name, 60)
}

/// `second` without its unit, where that is the unit of `first`.
fn beside(first: u64, second: u64) -> String {
    let (first, second) = (duration(first), duration(second));
    let unit = first.rsplit_once(' ').map_or("", |it| it.1);
    second.strip_suffix(&format!(" {unit}")).map_or(second.clone(), str::to_owned)
}

fn instead(ns: u64, typical_ns: Option<u64>) -> String {
    match typical_ns.filter(|&usual| usual > ns / 2000) {
        Some(usual) => format!("{} instead of {}", duration(ns), beside(ns, usual)),
        None => duration(ns),
    }
}

pub(crate) fn off_cpu(state: Option<State>) -> &'static str {
    match state {
        Some(State::Preempted) => "preempted",
        Some(State::Blocked) => "blocked",
        Some(State::Interrupted) => "interrupted",
        Some(State::BlockedOrPreempted) | None => "blocked or preempted",
    }
}

fn before(stage: Option<&str>) -> String {
    stage.map_or("after the last stage".into(), |stage| format!("before {}", short(stage)))
}

/// How many of the late frames did not finish, where any did not.
pub(crate) fn late_endings(dropped: u64, unfinished: u64) -> Option<String> {
    let verb = if dropped == 1 { "was" } else { "were" };
    let dropped = (dropped > 0).then(|| format!("{} {verb} then dropped", number(dropped)));
    let unfinished = (unfinished > 0).then(|| format!("{} never ended", number(unfinished)));
    unfinished.into_iter().chain(dropped).reduce(|first, second| format!("{first} and {second}"))
}

/// A few words, for a table.
pub(crate) fn cause_label(row: &CauseRow) -> String {
    let name = short(&row.name);
    match (row.kind, row.extent) {
        (None, _) => "dropped with nothing holding it up".into(),
        _ if row.paced => format!("paced by a clock, {}", before(row.stage.as_deref())),
        (_, Extent::Batch) => format!("a batch was slow to fill {}", before(row.stage.as_deref())),
        (Some(Kind::Gap), _) if !row.name.is_empty() => format!("held back by {name}"),
        (Some(Kind::Gap), _) => format!("unrecorded time {}", before(row.stage.as_deref())),
        (Some(_), Extent::Usual) => format!("no slower than usual; {name} is longest"),
        (_, Extent::Occasional) => format!("{name} ran, which most frames skip"),
        (_, Extent::Open) => format!("{name} never ended"),
        (Some(Kind::Run), Extent::Outside) => format!("{name} ran long, outside its spans"),
        (Some(Kind::Run | Kind::Queue), _) => format!("{name} ran long"),
        _ if row.state == Some(State::Interrupted) => {
            format!("{name} lost its core to interrupts or a hypervisor")
        }
        (Some(Kind::OffCpu), _) => format!("{name} was {}", off_cpu(row.state)),
        (Some(Kind::OtherWork), _) if row.name == SET_UP => {
            "lateframe's own set-up in a new process".into()
        }
        (Some(Kind::OtherWork), _) => format!("{name} held a track"),
        (Some(Kind::Overload), _) => format!("{name} is overloaded"),
        (Some(Kind::Sampling), _) => format!("held up by the sampling of {name}"),
    }
}

/// Names the run only where it is not that of `account`.
pub(crate) fn frame(name: FrameName<&str>, account: &Account) -> String {
    match (name.run, name.instance) == (account.run, account.instance) {
        true => format!("frame {}", name.id),
        false => format!("{} frame {}", short(&run_label(name.run, name.instance)), name.id),
    }
}

/// What a wait was for and behind, as in "for npu behind frame 411".
pub(crate) fn queue(part: &PartView, account: &Account) -> String {
    let Some(queue) = part.queue else { return String::new() };
    let (behind, track) = (frame(queue.behind, account), short(part.track.unwrap_or(part.name)));
    let others =
        (queue.ahead > 1).then(|| format!(" and {} more", number(u64::from(queue.ahead) - 1)));
    match queue.via {
        Behind::Track => format!("for {track} behind {behind}{}", others.unwrap_or_default()),
        Behind::Backpressure => format!("on a full queue behind {behind} on {track}"),
        Behind::Batch => format!("for {behind} to join its batch"),
    }
}

pub(crate) fn story(account: &Account, names_run: bool) -> String {
    let mut sentences = vec![headline(account, names_run)];
    sentences.extend(match &account.cause {
        Some(cause) => Some(reason(cause, account)),
        None => (account.verdict == Verdict::Dropped)
            .then(|| "Nothing that was recorded held the pipeline up.".into()),
    });
    sentences.extend(sampling(account));
    sentences.extend(account.cause.as_ref().and_then(evidence));
    let rival = account.cause.and_then(|cause| cause.meanwhile);
    sentences
        .extend(rival.map(|it| format!("Meanwhile {} ran {}.", short(it.track), short(it.name))));
    sentences.extend(counters(account));
    sentences.extend(account.doubts.iter().map(|doubt| format!("This is doubtful: {doubt}.")));
    sentences.join(" ")
}

fn sampling(account: &Account) -> Option<String> {
    Some(match (account.verdict, account.sampling_ns) {
        (Verdict::Late, _) if account.sampled => {
            "A profiler sampled it, but it is late by more than that cost.".into()
        }
        _ if account.sampled => "A profiler sampled it, so it is set apart.".into(),
        (Verdict::HeldUp, _) => {
            "It was held up by the sampling, so it does not count as late.".into()
        }
        (Verdict::Late, Some(ns)) => {
            format!("Sampling held it up by {} too, but it was late without that.", duration(ns))
        }
        _ => return None,
    })
}

fn headline(account: &Account, names_run: bool) -> String {
    let (id, ns, time) = (account.id, account.latency_ns, duration(account.latency_ns));
    let subject = match names_run {
        true => format!("Frame {id} of {}", short(&run_label(account.run, account.instance))),
        false => format!("Frame {id}"),
    };
    let over = match account.limit_ns.filter(|_| account.verdict == Verdict::Late) {
        Some(limit) if account.is_deadline => format!(", {} over", beside(ns, ns - limit)),
        Some(limit) => format!(", where outliers begin at {}", beside(ns, limit)),
        None => String::new(),
    };
    match (account.outcome, account.limit_ns) {
        ("dropped", _) => {
            let reason =
                account.reason.filter(|it| !it.is_empty()).map(|it| format!(" ({})", short(it)));
            format!("{subject} was dropped after {time}{}{over}.", reason.unwrap_or_default())
        }
        _ if account.is_open => {
            format!("{subject} never ended: it was still open after {time}{over}.")
        }
        ("unfinished", _) => {
            format!(
                "{subject} has no end, which may have been lost; the trace follows it for {time}."
            )
        }
        ("unmeasured", _) => format!("{subject} is only partly in the trace, for {time}."),
        (_, Some(limit)) if account.is_deadline && ns > limit => {
            let is_warmup = account.verdict == Verdict::Other && !account.sampled;
            let note = if is_warmup { ", in warm-up" } else { "" };
            format!("{subject} took {time}, {} over{note}.", beside(ns, ns - limit))
        }
        (_, Some(limit)) if account.is_deadline => {
            format!("{subject} took {time}, with {} to spare.", beside(ns, limit - ns))
        }
        _ => format!("{subject} took {time}{over}."),
    }
}

/// The waits that lead from the frame to its cause: their time, and the words for the last of them.
fn waited(cause: &CauseView, account: &Account) -> Option<(u64, String, bool)> {
    let excess = |part: &PartView| part.ns.saturating_sub(part.typical_ns.unwrap_or(0));
    let queues = || account.parts.iter().filter(|part| part.queue.is_some() && excess(part) > 0);
    let most = queues().max_by_key(|part| excess(part))?;
    let same = || queues().filter(|part| (part.stage, part.track) == (most.stage, most.track));
    let is_culprit = |part: &&PartView| part.queue.is_some_and(|queue| queue.behind == cause.frame);
    let named = same().find(is_culprit).or(same().next_back())?;
    let frames: u32 = same().filter_map(|part| Some(part.queue?.ahead)).sum();
    let mut named = named.clone();
    let is_direct = is_culprit(&&named) && frames == 1;
    named.queue = named.queue.map(|queue| crate::analyse::QueueView { ahead: frames, ..queue });
    Some((same().map(|part| part.ns).sum(), queue(&named, account), is_direct))
}

fn reason(cause: &CauseView, account: &Account) -> String {
    let (name, time) = (short(cause.name), instead(cause.ns, cause.typical_ns));
    let track = short(cause.track.unwrap_or("its track"));
    let is_own =
        cause.frame == FrameName { run: account.run, instance: account.instance, id: account.id };
    let whose = frame(cause.frame, account);
    let did = match (cause.kind, cause.extent) {
        _ if cause.paced => {
            return format!(
                "No work held it up: frames are held back for a clock {}, and it came early.",
                before(cause.stage)
            );
        }
        (_, Extent::Batch) => {
            let subject =
                if is_own { "It".into() } else { format!("It was held up by {whose}, which") };
            return format!(
                "{subject} waited {time} for later frames to fill its batch, {}.",
                before(cause.stage)
            );
        }
        (Kind::Gap, _) if !cause.name.is_empty() => {
            let subject =
                if is_own { "It".into() } else { format!("It was held up by {whose}, which") };
            return format!(
                "{subject} was held back by {name} for {}, while later frames went by.",
                duration(cause.ns)
            );
        }
        (Kind::Gap, _) if is_own => {
            return format!(
                "Nothing recorded accounts for {} {}, so no span is to blame.",
                duration(cause.ns),
                before(cause.stage)
            );
        }
        (_, Extent::Usual) if cause.kind != Kind::Gap => {
            return format!(
                "Nothing took longer than in other frames, so the deadline is too short for this pipeline. Its longest part is {name}, at {}.",
                duration(cause.ns)
            );
        }
        (Kind::OtherWork, _) if cause.name == SET_UP => {
            let subject =
                if is_own { "It".into() } else { format!("It was held up by {whose}, which") };
            return format!(
                "{subject} waited {} while lateframe set up its recording in a new process. That time is the profiler's own.",
                duration(cause.ns)
            );
        }
        (Kind::OtherWork, _) if is_own => {
            return format!(
                "It waited {} for {track}, which was running {name}, a span of no frame.",
                duration(cause.ns)
            );
        }
        (Kind::Run, Extent::Outside) => {
            let within = if account.has_operators { "operator" } else { "span within it" };
            let usual =
                cause.typical_ns.map(|ns| format!(", against a usual {}", beside(cause.ns, ns)));
            format!(
                "{name} spent {} outside every {within}{}, so no layer is to blame",
                duration(cause.ns),
                usual.unwrap_or_default()
            )
        }
        (_, Extent::Occasional) => {
            format!("{name}, which most frames skip, ran for {}", duration(cause.ns))
        }
        (_, Extent::Open) => {
            let usual = cause.typical_ns.map(|ns| format!(", and usually takes {}", duration(ns)));
            format!(
                "{name} was still open after {}{}",
                duration(cause.ns),
                usual.unwrap_or_default()
            )
        }
        (Kind::Run, Extent::Spread) => {
            format!("{name} ran {time}, spread over the spans within it")
        }
        (Kind::Sampling, _) => format!("{name} ran under a profiler, for {time}"),
        (Kind::OffCpu, _) => {
            format!("{name} was {} for {time}", off_cpu(cause.thread.and_then(|it| it.state)))
        }
        _ => format!("{name} ran {time}"),
    };
    let wait = waited(cause, account).filter(|_| !is_own || cause.kind == Kind::Overload);
    let lead = match &wait {
        Some((ns, words, _)) => format!("It waited {} {words}", duration(*ns)),
        None if account.verdict == Verdict::Dropped => {
            "The pipeline was still busy with earlier frames".into()
        }
        None => format!("It waited for {track}"),
    };
    match cause.kind {
        Kind::Overload => {
            let load = cause.load.map(|load| match load >= 0.98 {
                true => format!(": {} s of work a second", three_digits(load.into())),
                false => ", in bursts".into(),
            });
            format!(
                "{lead}. No one delay explains that: frames come faster than {name} serves them{}.",
                load.unwrap_or_default()
            )
        }
        Kind::Gap => format!(
            "{lead}. The delay began with {} that nothing recorded accounts for, {} of {whose}.",
            duration(cause.ns),
            before(cause.stage)
        ),
        Kind::OtherWork => format!(
            "{lead}. The delay began when {track} ran {name}, a span of no frame, while {whose} waited {}.",
            duration(cause.ns)
        ),
        _ if is_own => format!("Its {did}."),
        _ if wait.is_some_and(|it| it.2) => format!("{lead}, whose {did}."),
        _ => format!("{lead}. The delay began with {whose}, whose {did}."),
    }
}

/// The counters that differ most in the frame where the delay arose.
fn counters(account: &Account) -> Option<String> {
    let fact = |it: &Oddity| {
        let unit = format!("{}{}", short(it.unit), if it.is_rate { "/s" } else { "" });
        let place = it.span.map(|span| format!(" in {}", short(span))).unwrap_or_default();
        let [value, typical] = [it.value, it.typical].map(|value| amount(value, &unit));
        format!("{}{place} read {value} instead of {typical}", short(it.name))
    };
    let facts: Vec<_> = account.counters.iter().take(3).map(fact).collect();
    let whose = frame(account.cause.filter(|_| !facts.is_empty())?.frame, account);
    Some(format!("During {whose}, {}.", facts.join("; ")))
}

/// What the thread's own counts add.
fn evidence(cause: &CauseView) -> Option<String> {
    let (thread, usual) = (cause.thread.filter(|_| cause.extent != Extent::Usual)?, cause.usual);
    let faults = |found: u32, usual: u32, least: u32, noun: &str| {
        let is_notable = found >= usual.saturating_mul(2).saturating_add(least);
        is_notable
            .then(|| format!("{} instead of {}", count(found.into(), noun), number(usual.into())))
    };
    let switches = [(thread.blocks, "wait"), (thread.preemptions, "preemption")];
    let switches =
        switches.into_iter().filter(|&(found, _)| found > 0 && cause.kind == Kind::OffCpu);
    let facts: Vec<_> = switches
        .map(|(found, noun)| count(found.into(), noun))
        .chain(faults(thread.minor_faults, usual.minor_faults, 100, "page fault"))
        .chain(faults(thread.major_faults, usual.major_faults, 1, "major page fault"))
        .collect();
    let with =
        if facts.is_empty() { String::new() } else { format!(", with {}", facts.join(" and ")) };
    Some(match (cause.kind, thread.state) {
        (Kind::Run, _) => format!("The thread was on a core for that time{with}."),
        (_, Some(State::Interrupted)) => format!(
            "The thread made no context switch, so interrupts or a hypervisor took its core{with}."
        ),
        _ => format!("The stage used {} of CPU{with}.", duration(thread.cpu_ns)),
    })
}
