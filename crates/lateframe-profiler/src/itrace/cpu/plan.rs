//! The registered events as counters, and whose work they count.

use std::sync::Arc;

use lateframe::counters::{self, Counter, Counters, Kind, Latest};

use crate::itrace::domain::Source;
use crate::itrace::{Error, ErrorKind, Event, Mode, Status, Stid};

/// With this bit, an STID is a thread's id.
const THREAD_BIT: u32 = 1 << 31;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Followed {
    /// Whichever thread reads. The periodic reader, which does no work itself, follows the process.
    Reader,
    Process,
    Thread(u32),
}

impl Followed {
    pub(super) fn of(stid: Stid) -> Result<Self, Error> {
        match stid {
            Stid::DISABLED => Ok(Self::Reader),
            Stid::PROCESS => Ok(Self::Process),
            Stid::THREAD => Ok(Self::Thread(lateframe_pool::os::thread_id() as u32)),
            Stid(bits) if bits > THREAD_BIT => Ok(Self::Thread(bits & !THREAD_BIT)),
            Stid(bits) => {
                Err(Error::new(ErrorKind::BadParameter, format!("the CPU has no STID {bits:#x}")))
            }
        }
    }

    pub(super) fn stid(self) -> Stid {
        match self {
            Self::Reader => Stid::DISABLED,
            Self::Process => Stid::PROCESS,
            Self::Thread(id) => Stid(THREAD_BIT | id),
        }
    }

    pub(super) fn in_child(self) -> Self {
        if self == Self::Process { self } else { Self::Reader }
    }

    fn open(self, counters: &[Counter]) -> Arc<Counters> {
        let opened = match self {
            Self::Reader => Counters::of_own_thread(counters.into()),
            Self::Process => Counters::of_process(counters.into()),
            Self::Thread(id) => Counters::of_thread(id, counters.into()),
        };
        Arc::new(opened.expect("a registration has no more events than can be read together"))
    }
}

pub(super) struct Plan {
    /// Only those that this machine counts.
    counters: Vec<Counter>,
    pub(super) event_ids: Arc<[u32]>,
    pub(super) latest: Arc<Latest>,
    followed: Followed,
    /// What all threads read, unless each counts for itself.
    shared: Option<Arc<Counters>>,
}

impl Plan {
    /// There is none if no event can be counted. All are read together, so they follow one STID.
    pub(super) fn new(events: &[Event], profilers: Followed) -> (Option<Self>, Vec<Status>) {
        let own = |event: &Event| (event.stid != Stid::DISABLED).then(|| Followed::of(event.stid));
        let followed = events.iter().find_map(|event| own(event)?.ok()).unwrap_or(profilers);
        let (mut counters, mut event_ids, mut statuses) = (Vec::new(), Vec::new(), Vec::new());
        for event in events {
            let Some(counter) = counter(event) else {
                statuses.push(Status::Invalid);
                continue;
            };
            let is_same = |it: &Counter| (it.name(), it.mode()) == (counter.name(), counter.mode());
            let problem = match own(event) {
                Some(Err(error)) => Some(error.to_string()),
                Some(Ok(own)) if own != followed => Some("its set has another STID".into()),
                _ if counters.iter().any(is_same) => Some("its set has it already".into()),
                _ => problem(&counter, followed),
            };
            if problem.is_none() {
                counters.push(counter);
                event_ids.push(event.id);
            }
            statuses.push(problem.map_or(Status::Registered, Status::Failed));
        }
        let plan = Self {
            counters,
            event_ids: event_ids.into(),
            latest: Arc::default(),
            followed,
            shared: None,
        };
        ((!plan.counters.is_empty()).then(|| plan.following(followed)), statuses)
    }

    pub(super) fn following(self, followed: Followed) -> Self {
        let shared = (followed != Followed::Reader).then(|| followed.open(&self.counters));
        Self { followed, shared, latest: Arc::default(), ..self }
    }

    pub(super) fn in_child(self) -> Self {
        let followed = self.followed.in_child();
        self.following(followed)
    }

    pub(super) fn for_this_thread(&self) -> Arc<Counters> {
        self.shared.clone().unwrap_or_else(|| Followed::Reader.open(&self.counters))
    }

    pub(super) fn for_periodic_reader(&self) -> Arc<Counters> {
        self.shared.clone().unwrap_or_else(|| Followed::Process.open(&self.counters))
    }
}

fn counter(event: &Event) -> Option<Counter> {
    let counter = match &event.source {
        Source::Opcode(code) => format!("r{code:x}").parse().ok()?,
        Source::Cpu(name) => name.parse().ok()?,
        Source::Custom(read) => {
            let read = Arc::clone(read);
            Counter::custom(&event.name, "", Kind::Running, move || read())
        }
        Source::DspPmu(_) | Source::DspCycles | Source::Unknown => return None,
    };
    Some(match event.mode {
        Mode::Default => counter,
        Mode::Raw => counter.with_mode(counters::Mode::Raw),
        Mode::Delta => counter.with_mode(counters::Mode::Delta),
        Mode::Normalised => counter.with_mode(counters::Mode::Normalised),
    })
}

/// Tries the counter. If it does not work the trace says why, and so do the outputs.
fn problem(counter: &Counter, followed: Followed) -> Option<String> {
    let problem = followed.open(std::slice::from_ref(counter)).problem(0)?.to_owned();
    counters::define("cpu", counter.name(), "", 0, counter.mode(), &problem);
    Some(problem)
}
