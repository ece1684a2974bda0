//! Tells in a few sentences what happened to one frame.

use super::labels::{before, frame, off_cpu, queue, short, times};
use crate::answer::{Account, CauseView, DetailView, MilestoneView, PartView};
use crate::baseline::UnusualCounter;
use crate::cause::{Load, Verdict};
use crate::model::units::{amount, count, duration, number, percent, run_label, three_digits};
use crate::model::{Kind, SET_UP, Scope, State};

/// From this load on, the rates at which frames come and are served are worth telling apart.
const CLEARLY_OVER: f64 = 1.03;

pub(crate) fn of(account: &Account, names_run: bool) -> String {
    let mut sentences = vec![headline(account, names_run)];
    sentences.extend(account.milestone.as_ref().map(milestone));
    match (&account.cause, account.verdict) {
        (Some(cause), _) => {
            sentences.extend(of_cause(cause, account));
            sentences.extend(recovery(cause, account));
        }
        (None, Verdict::Dropped) => {
            sentences.push("Nothing that was recorded held the pipeline up.".into())
        }
        (None, Verdict::Late) => sentences.push("The trace does not show why.".into()),
        _ => {}
    }
    sentences.extend(host_limit(account));
    sentences.extend(sampling(account).into_iter().chain(counters(account)));
    sentences.extend(doubts(account));
    sentences.join(" ")
}

pub(crate) fn doubts(account: &Account) -> impl Iterator<Item = String> {
    account.doubts.iter().map(|doubt| format!("This is doubtful: {doubt}."))
}

/// Where the time went, and then why.
pub(crate) fn of_cause(cause: &CauseView, account: &Account) -> Vec<String> {
    let mut sentences = Vec::new();
    sentences.extend(wait(cause, account));
    sentences.push(what_happened(cause, account));
    let reason = cause.reason.as_ref();
    // A reason that has evidence of its own says more than the thread's counts.
    let is_bare = reason.is_none_or(|it| it.stack.is_none() && it.detail.is_none() && !it.helper);
    sentences.extend(evidence(cause).filter(|_| is_bare));
    sentences.extend(reason.into_iter().flat_map(|it| super::reason::sentences(it, account)));
    sentences.extend(whose_cause(cause, account));
    sentences.extend(
        cause
            .also_overloaded
            .map(|it| format!("The stage {} could not keep up either.", short(it))),
    );
    sentences.extend(
        cause
            .is_one_of_many
            .then(|| "The same happened in many frames, and those delays added up.".into()),
    );
    sentences
}

fn headline(account: &Account, names_run: bool) -> String {
    let (id, ns, time) = (account.id, account.latency_ns, duration(account.latency_ns));
    let subject = match names_run {
        true => format!("Frame {id} of {}", short(&run_label(account.run, account.instance))),
        false => format!("Frame {id}"),
    };
    let subject = account.worker.iter().fold(subject, |it, pid| format!("{it}, in worker {pid},"));
    let over = match account.limit_ns {
        Some(limit) if account.is_deadline && ns > limit => {
            format!(", {} over its deadline", duration(ns - limit))
        }
        Some(limit) if account.verdict == Verdict::Late && !account.is_deadline => {
            format!(", where outliers begin at {}", duration(limit))
        }
        _ => String::new(),
    };
    match (account.outcome, account.limit_ns) {
        ("dropped", _) => {
            let reason = account
                .reason
                .filter(|it| !it.is_empty())
                .map(|it| format!(", with the reason \"{}\"", short(it)));
            format!("{subject} was dropped after {time}{over}{}.", reason.unwrap_or_default())
        }
        _ if account.is_open => {
            format!("{subject} never ended: it was still open after {time}{over}.")
        }
        ("cancelled", _) => format!("{subject} was cancelled after {time}{over}."),
        ("unfinished", _) => format!(
            "{subject} has no end, which may have been lost; the trace follows it for {time}."
        ),
        ("unmeasured", _) => format!("{subject} is only partly in the trace, for {time}."),
        (_, Some(limit)) if account.is_deadline && ns <= limit && account.milestone.is_none() => {
            format!("{subject} took {time}, with {} to spare.", duration(limit - ns))
        }
        _ if account.verdict == Verdict::Other && !account.sampled && !over.is_empty() => {
            format!("{subject} took {time}{over}, in warm-up.")
        }
        _ => format!("{subject} took {time}{over}."),
    }
}

fn milestone(leg: &MilestoneView) -> String {
    let (name, time) = (short(leg.name), duration(leg.ns));
    let over = duration(leg.ns.saturating_sub(leg.limit_ns.unwrap_or(0)));
    let what = match (leg.number, leg.reached) {
        (1, true) => format!("Its first {name} came after {time}"),
        (1, false) => format!("It had waited {time} for its first {name}"),
        (number, true) => format!("Its {name} {number} came {time} after {name} {}", number - 1),
        (number, false) => format!("It had waited {time} since {name} {}", number - 1),
    };
    let others =
        (leg.late > 1).then(|| format!(", the worst of its {} late ones", number(leg.late as u64)));
    format!("{what}, {over} over the deadline for that{}.", others.unwrap_or_default())
}

/// The attributes of the other frame that the story names, by which it can be found.
fn whose_cause(cause: &CauseView, account: &Account) -> Option<String> {
    let mate = cause.reason.as_ref().and_then(|it| it.batch_mate.as_ref());
    let (name, attributes) =
        mate.map_or((cause.frame, &cause.attributes), |it| (it.frame, &it.attributes));
    let is_named = cause.load.is_none() && name != account.name() && !attributes.is_empty();
    is_named.then(|| format!("The attributes of {} were {attributes}.", frame(name, account)))
}

/// When the frame began and what it was, to find it in a log.
pub(crate) fn identity(account: &Account) -> Option<String> {
    let attributes = Some(&account.attributes).filter(|it| !it.is_empty());
    Some(match (&account.time, attributes) {
        (Some(time), Some(attributes)) => format!("It began at {time}, with {attributes}."),
        (Some(time), None) => format!("It began at {time}."),
        (None, attributes) => format!("It had {}.", attributes?),
    })
}

fn is_own(cause: &CauseView, account: &Account) -> bool {
    cause.frame == account.name()
}

/// The waits that lead from the frame to a cause elsewhere.
fn wait(cause: &CauseView, account: &Account) -> Option<String> {
    let is_direct = is_own(cause, account) || cause.is_own_batch;
    if is_direct && cause.load.is_none() && !cause.is_one_of_many || cause.paced {
        return None;
    }
    let excess = |part: &PartView| part.ns.saturating_sub(part.typical_ns.unwrap_or(0));
    let queues = || account.explained().2.iter().filter(|part| part.queue.is_some());
    let Some(most) = queues().filter(|part| excess(part) > 0).max_by_key(|part| excess(part))
    else {
        return (account.verdict == Verdict::Dropped)
            .then(|| "The pipeline was still busy with earlier frames.".into());
    };
    let same = || {
        queues().filter(|part| {
            (part.stage, part.track, part.queue.map(|it| it.via))
                == (most.stage, most.track, most.queue.map(|it| it.via))
        })
    };
    let ahead = same().filter_map(|part| Some(part.queue?.ahead)).sum();
    Some(format!(
        "It waited {} {}.",
        duration(same().map(|part| part.ns).sum()),
        queue(same().next_back()?, ahead, account)
    ))
}

fn instead(ns: u64, typical_ns: Option<u64>) -> String {
    match typical_ns.filter(|&usual| usual > 0) {
        Some(usual) => format!("{} instead of {}", duration(ns), duration(usual)),
        None => duration(ns),
    }
}

fn what_happened(cause: &CauseView, account: &Account) -> String {
    let (name, length, time) =
        (short(cause.name), duration(cause.ns), instead(cause.ns, cause.typical_ns));
    let place = cause.track.map_or("its worker".into(), |track| short(&track.label()));
    let is_own = is_own(cause, account) || cause.is_own_batch;
    let before = match account.milestone.as_ref().filter(|_| is_own && cause.stage.is_none()) {
        Some(leg) => format!("just before that {}", short(leg.name)),
        None => before(cause.stage),
    };
    let whose = if is_own { "it".into() } else { frame(cause.frame, account) };
    let clause = match (cause.kind, cause.scope) {
        _ if cause.paced => {
            return format!(
                "No work held it up: frames are held back for a clock {before}, and it came early."
            );
        }
        (_, Scope::Usual) => {
            return format!(
                "Nothing took longer than in other frames, so the deadline is too short for this pipeline. Its longest part is {name}, at {length}."
            );
        }
        (Kind::Overload, _) => {
            let need =
                cause.load.filter(|it| it.burst.is_none() && it.share >= CLEARLY_OVER).map(|it| {
                    format!(
                        " It would have had to be {}× as fast to keep up.",
                        three_digits(it.share)
                    )
                });
            return format!(
                "No single delay explains that: {}.{}",
                load(cause.load, &name),
                need.unwrap_or_default()
            );
        }
        (kind, Scope::Between) => {
            let doing =
                if kind == Kind::Gap { "outside any span".into() } else { format!("in {name}") };
            return format!(
                "After each frame, {place} spends {length} {doing}. Counting that time, {}.",
                load(cause.load, &place)
            );
        }
        (_, Scope::Batch) => {
            let on = cause.resource.map(|it| format!(" on {}", short(it))).unwrap_or_default();
            let end = match cause.batch.filter(|it| it.size < it.most) {
                Some(it) => {
                    format!("for more frames, and then ran with {} of {}", it.size, it.most)
                }
                None => "for its last frame".into(),
            };
            let batch = if is_own { "its batch".into() } else { format!("the batch of {whose}") };
            format!(
                "{batch} for {} waited {length}{on} {end}",
                short(cause.stage.unwrap_or_default())
            )
        }
        (Kind::Gap, _) if !name.is_empty() => {
            format!("{whose} was held back by {name} for {length}, while later frames went by")
        }
        (Kind::Gap, _) => match cause.resource.map(short) {
            Some(queue) => {
                format!("{whose} waited {length} on {queue}, behind nothing that the trace has")
            }
            None => format!("{whose} spent {length} outside any span, {before}"),
        },
        (Kind::OtherWork, _) if cause.name == SET_UP => format!(
            "{whose} waited {length} while lateframe set up its recording in a new process, which is the profiler's own time"
        ),
        (Kind::OtherWork, _) => {
            format!("{place} was busy with {name} for {length}, which is not this frame's work")
        }
        (kind, scope) => {
            let what = match (kind, scope, cause.reason.as_ref().and_then(|it| it.detail.as_ref()))
            {
                (.., Some(DetailView::Repeats { repeats, .. })) => {
                    let [count, usual] = [repeats.count, repeats.typical_count].map(times);
                    format!(
                        "ran {count} instead of {usual}, each time about as fast as usual, for {length} in all"
                    )
                }
                (_, Scope::Occasional, _) => {
                    format!("ran for {length}, and most frames skip that stage")
                }
                (_, Scope::Open, _) => {
                    let usual =
                        cause.typical_ns.map(|ns| format!(", and usually takes {}", duration(ns)));
                    format!("was still open after {length}{}", usual.unwrap_or_default())
                }
                (Kind::Sampling, ..) => format!("ran under a profiler, for {time}"),
                (Kind::OffCpu, ..) => {
                    let usual = cause.typical_ns.filter(|&ns| ns > cause.ns / 20);
                    format!(
                        "was {} for {}",
                        off_cpu(cause.thread.and_then(|it| it.state)),
                        instead(cause.ns, usual)
                    )
                }
                (_, Scope::Outside, _) if cause.has_layers => {
                    format!("spent {time} between its layers, and not in any of them")
                }
                (_, Scope::Outside, _) => format!("spent {time} outside the spans within it"),
                (_, Scope::Spread, _) => {
                    format!("took {time}, and no one span within it accounts for that")
                }
                _ if cause.calls > 1 => format!("took {time}, in {} calls", number(cause.calls)),
                _ => format!("took {time}"),
            };
            let span = match cause.stage.filter(|stage| *stage != cause.name) {
                _ if cause.track.is_some_and(|it| it.device.is_some()) => {
                    format!("the kernel {name} on {place}")
                }
                Some(stage) => format!("the span {name} in {}", short(stage)),
                None if cause.is_own_batch => format!("its batch for {name}"),
                None => format!("the stage {name}"),
            };
            if is_own { format!("{span} {what}") } else { format!("in {whose}, {span} {what}") }
        }
    };
    match is_own {
        // A device's name keeps its case.
        true if clause.starts_with(&place) && cause.track.is_some_and(|it| it.device.is_some()) => {
            format!("{clause}.")
        }
        true => format!(
            "{}{}.",
            clause.chars().take(1).flat_map(char::to_uppercase).collect::<String>(),
            clause.chars().skip(1).collect::<String>()
        ),
        false => format!("The delay began earlier: {clause}."),
    }
}

/// How frames came, beside how fast `server` serves them.
fn load(load: Option<Load>, server: &str) -> String {
    let Some(load) = load else {
        return format!("other frames had the thread while {server} was ready");
    };
    let rates = [load.arrivals_hz, load.arrivals_hz / load.share]
        .map(|hz| if hz < 1000.0 { three_digits(hz) } else { number(hz as u64) });
    let workers =
        if load.workers > 1 { format!(" with {} workers", load.workers) } else { String::new() };
    match load.burst {
        Some(frames) => format!(
            "{} came at once, and {server} serves {} frames a second{workers}",
            count(frames as u64, "frame"),
            rates[1]
        ),
        None if load.share >= CLEARLY_OVER => format!(
            "around this frame, {} frames came a second, and {server} could serve only {}{workers}",
            rates[0], rates[1]
        ),
        None if load.is_too_much() => format!(
            "around this frame, frames came about as fast as {server} could serve them{workers}, so it did not catch up"
        ),
        None => format!(
            "around this frame, {server} was busy {} of the time{workers}, and several frames needed it at once",
            percent(load.share)
        ),
    }
}

fn recovery(cause: &CauseView, account: &Account) -> Option<String> {
    let ns = cause.recovered_ns.filter(|_| {
        account.milestone.as_ref().map_or(account.outcome == "finished", |it| it.reached)
            && account.verdict == Verdict::Late
            && !cause.paced
    })?;
    let (is_own, (whole_ns, limit_ns, _)) =
        (is_own(cause, account) || cause.is_own_batch, account.explained());
    let subject = match &account.milestone {
        Some(leg) => format!("that {}", short(leg.name)),
        None if is_own => "the frame".into(),
        None => format!("frame {}", account.id),
    };
    let change =
        match cause.stage.filter(|_| cause.kind.is_work() && cause.scope != Scope::Occasional) {
            Some(stage) if is_own => {
                format!("With all of {} at its typical time", short(stage))
            }
            Some(stage) => format!("With {} at its typical time in that frame", short(stage)),
            None => "Without that".into(),
        };
    let left_ns = whole_ns.checked_sub(ns)?;
    let still = if limit_ns.is_some_and(|it| left_ns > it) {
        ", which other delays would still make late"
    } else {
        ""
    };
    Some(format!("{change}, {subject} would have taken {}{still}.", duration(left_ns)))
}

fn host_limit(account: &Account) -> Option<String> {
    let limit = account.host_limit.as_ref()?;
    let waited = match limit.waited_ns {
        0 => "never waited".into(),
        ns => format!("waited only {}", duration(ns)),
    };
    let (device, idle) = (short(limit.device), percent(limit.idle_share));
    Some(format!(
        "The host is the limit: it {waited} for {device}, which was idle for {idle} of the frame."
    ))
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

/// The counters that differ most in the frame where the delay arose.
fn counters(account: &Account) -> Option<String> {
    let fact = |it: &UnusualCounter| {
        let unit = format!("{}{}", short(it.unit), if it.is_rate { "/s" } else { "" });
        let place = it.span.map(|span| format!(" in {}", short(span))).unwrap_or_default();
        let [value, typical] = [it.value, it.typical].map(|value| amount(value, &unit));
        format!("{}{place} read {value} instead of {typical}", short(it.name))
    };
    let facts: Vec<_> = account.counters.iter().take(3).map(fact).collect();
    let whose = frame(account.cause.as_ref().filter(|_| !facts.is_empty())?.frame, account);
    Some(format!("During {whose}, {}.", facts.join("; ")))
}

/// What the thread's own counts add.
fn evidence(cause: &CauseView) -> Option<String> {
    let (thread, usual) = (cause.thread.filter(|_| cause.scope != Scope::Usual)?, cause.usual);
    let faults = |found: u32, usual: u32, least: u32, noun: &str| {
        let is_notable = found >= usual.saturating_mul(2).saturating_add(least);
        is_notable
            .then(|| format!("{} instead of {}", count(found.into(), noun), number(usual.into())))
    };
    let minor = faults(thread.minor_faults, usual.minor_faults, 100, "page fault");
    let faults: Vec<_> = minor
        .into_iter()
        .chain(faults(thread.major_faults, usual.major_faults, 1, "major page fault"))
        .collect();
    let with =
        if faults.is_empty() { String::new() } else { format!(", with {}", faults.join(" and ")) };
    let switches = [
        (thread.blocks, "gave up its core to wait"),
        (thread.preemptions, "lost its core to another thread"),
    ];
    let switches = switches
        .into_iter()
        .filter(|it| it.0 > 0)
        .map(|(found, what)| format!("{what} {}, ", times(found.into())));
    Some(match (cause.kind, thread.state) {
        (Kind::Run, _) => format!("Its thread was running, not waiting{with}."),
        (_, Some(State::Interrupted)) => format!(
            "Its thread made no context switch, so interrupts or a hypervisor took its core{with}."
        ),
        _ => format!(
            "Its thread {}used {} of CPU{with}.",
            switches.collect::<String>()
                + if thread.blocks | thread.preemptions > 0 { "and " } else { "" },
            duration(thread.cpu_ns)
        ),
    })
}
