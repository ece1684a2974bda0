//! A profiler's domain at the other end of a link.

use std::sync::Mutex;
use std::time::Duration;

use lateframe_core::format::Block;
use lateframe_core::format::remote::{BYPASS, EventStatus, Operation, PROTOCOL, Refusal};

use super::link::{Link, Reply, Request};
use super::{Claim, NAMES, lock};
use crate::itrace::domain::{Domain, Source};
use crate::itrace::{
    DomainId, Error, ErrorKind, Event, Measured, PmuPolicy, Quality, Status, Stid, Value,
};

/// Exchanges for one bracket, of which the quickest is kept: at the open and the close, and between.
const MANY_EXCHANGES: usize = 16;
const FEW_EXCHANGES: usize = 4;
/// A flush that finds nothing new takes a bracket only if the last is older than this.
const BRACKET_AGE_NS: u64 = 1_000_000_000;

pub(super) struct Dsp {
    domain: DomainId,
    /// A forked child shares the link's descriptor, and must stay off it.
    process: u32,
    itrace_version: u32,
    version: String,
    /// `None` once closed.
    session: Mutex<Option<Session>>,
}

struct Session {
    domain: DomainId,
    link: Link,
    /// How long the policy lets a registration wait.
    pmu_wait: Duration,
    first_bracket: Option<Block<'static>>,
    bracketed_ns: u64,
    _claim: Claim,
}

impl Session {
    fn exchange(&mut self, operation: u32, arguments: &[u64], text: &str) -> Result<Reply, Error> {
        let work = if operation == Operation::RESERVE { self.pmu_wait } else { Duration::ZERO };
        self.link.ask(&Request { operation, arguments, text, work }).map_err(|problem| {
            Error::new(ErrorKind::NotAttached, format!("{} {problem}", self.domain.name()))
        })
    }

    fn ask(&mut self, operation: u32, arguments: &[u64], text: &str) -> Result<Reply, Error> {
        let reply = self.exchange(operation, arguments, text)?;
        if reply.status == 0 { Ok(reply) } else { Err(self.refusal(operation, reply.status)) }
    }

    fn ask_number(&mut self, operation: u32, arguments: &[u64], text: &str) -> Result<u64, Error> {
        let first = self.ask(operation, arguments, text)?.results.first().copied();
        first.ok_or_else(|| self.refusal(operation, 0))
    }

    fn refusal(&self, operation: u32, status: u32) -> Error {
        let is = |refusal: Refusal| status == refusal as u32;
        let (kind, why) = match operation {
            _ if is(Refusal::NotOpen) => {
                (ErrorKind::NotAttached, "has restarted, or another host has closed it")
            }
            Operation::OPEN if is(Refusal::BadParameter) => (
                ErrorKind::BadParameter,
                "cannot record into so small a log; give it 1,024 bytes or more",
            ),
            Operation::OPEN if is(Refusal::Failure) => {
                (ErrorKind::System, "cannot start its recorder; check its port's clock and lock")
            }
            Operation::RESERVE if is(Refusal::Failure) => {
                (ErrorKind::System, "has fewer PMU counters free than the policy's least")
            }
            Operation::END_SECTION if is(Refusal::BadState) => {
                (ErrorKind::BadState, "has no section open that the host started")
            }
            Operation::START_READER if is(Refusal::BadState) => {
                (ErrorKind::BadState, "has a periodic reader already")
            }
            Operation::END_READER if is(Refusal::BadState) => {
                (ErrorKind::BadState, "has no periodic reader")
            }
            Operation::STID if is(Refusal::Unsupported) => {
                (ErrorKind::Unsupported, "cannot filter its PMU by that STID")
            }
            _ if is(Refusal::BadParameter) => (ErrorKind::BadParameter, "refused an argument"),
            _ => (ErrorKind::NotAttached, "sent a reply that makes no sense"),
        };
        Error::new(kind, format!("{} {why}", self.domain.name()))
    }

    /// Reads the domain's clock between two readings of the host's.
    fn bracket(&mut self, exchanges: usize) -> Result<(), Error> {
        let mut all = Vec::new();
        for _ in 0..exchanges {
            let reply = self.ask(Operation::TIME, &[], "")?;
            let &ticks = reply.results.first().ok_or_else(|| self.refusal(Operation::TIME, 0))?;
            all.push((ticks, reply.bracket_ns));
        }
        let quickest =
            all.into_iter().min_by_key(|(_, (before_ns, after_ns))| after_ns - before_ns);
        let Some((ticks, (before_ns, after_ns))) = quickest else { return Ok(()) };
        let bracket = Block::Bracket { ticks, before_ns, after_ns };
        // The first is repeated, so that the newest part of a log still shows the drift.
        self.first_bracket.into_iter().chain([bracket]).for_each(|block| self.link.note(block));
        (self.first_bracket, self.bracketed_ns) = (self.first_bracket.or(Some(bracket)), after_ns);
        Ok(())
    }

    fn register(&mut self, event: &Event) -> Result<Status, Error> {
        let (is_cycles, opcode) = match event.source {
            Source::Opcode(opcode) | Source::DspPmu(opcode) => (false, opcode),
            Source::DspCycles => (true, 0),
            Source::Custom(_) => {
                let why =
                    "a DSP cannot call a function of the host's; add the event in the DSP's code";
                return Ok(Status::Failed(why.into()));
            }
            Source::Cpu(_) | Source::Unknown => return Ok(Status::Invalid),
        };
        let arguments = [event.id, is_cycles.into(), opcode, event.mode as u32, event.stid.0];
        Ok(
            match self.ask_number(Operation::REGISTER, &arguments.map(u64::from), &event.name)?
                as u32
            {
                EventStatus::REGISTERED => Status::Registered,
                EventStatus::INVALID => Status::Invalid,
                _ => Status::Failed(
                    "the DSP has no counter left for it, or cannot filter by its STID".into(),
                ),
            },
        )
    }
}

impl Dsp {
    pub(super) fn open(
        domain: DomainId,
        mut link: Link,
        log_size: usize,
        _claim: Claim,
    ) -> Result<Self, Error> {
        link.clear_the_line();
        let pmu_wait = Duration::ZERO;
        let mut session =
            Session { domain, link, pmu_wait, first_bracket: None, bracketed_ns: 0, _claim };
        let reply =
            session.exchange(Operation::OPEN, &[PROTOCOL, domain as u64, log_size as u64], "")?;
        let (itrace_version, log_len) = match (reply.status, &reply.results[..]) {
            (_, &[theirs, ..]) if theirs != PROTOCOL => {
                let why = format!(
                    "{} speaks version {theirs} of the protocol and this host version {PROTOCOL}; \
                     build both with one release of lateframe",
                    domain.name()
                );
                return Err(Error::new(ErrorKind::Unsupported, why));
            }
            (0, &[_, itrace_version, log_len, ..]) => (itrace_version as u32, log_len),
            (status, _) => return Err(session.refusal(Operation::OPEN, status)),
        };
        session.link.relay_log(NAMES[domain as usize], log_len);
        session.bracket(MANY_EXCHANGES)?;
        // No recording may be on yet, so the first flush gives that bracket again.
        session.bracketed_ns = 0;
        let (process, session) = (std::process::id(), Mutex::new(Some(session)));
        Ok(Self { domain, process, itrace_version, version: reply.text, session })
    }

    fn with<R>(&self, work: impl FnOnce(&mut Session) -> Result<R, Error>) -> Result<R, Error> {
        let name = self.domain.name();
        if self.process != std::process::id() {
            let why = format!("{name} is attached to the process that this one was forked from");
            return Err(Error::new(ErrorKind::NotAttached, why));
        }
        let closed = || Error::new(ErrorKind::Closed, format!("the profiler on {name} is closed"));
        work(lock(&self.session).as_mut().ok_or_else(closed)?)
    }

    fn tell(&self, operation: u32, arguments: &[u64], text: &str) -> Result<(), Error> {
        self.with(|session| session.ask(operation, arguments, text).map(drop))
    }

    fn measure(&self, operation: u32, text: &str, out: Option<&mut Measured>) -> Result<(), Error> {
        self.with(|session| {
            let reply = session.ask(operation, &[], text)?;
            let (&time_ns, rest) =
                reply.results.split_first().ok_or_else(|| session.refusal(operation, 0))?;
            let values = rest.as_chunks().0.iter().map(|&[id, value]| Value {
                event_id: id as u32,
                quality: Quality::Exact,
                value: value as i64,
            });
            if let Some(out) = out {
                out.fill(time_ns, values);
            }
            Ok(())
        })
    }
}

/// The largest number is kept for "no wait".
fn microseconds(time: Duration) -> u64 {
    time.as_micros().min((u32::MAX - 1).into()) as u64
}

impl Domain for Dsp {
    fn register(&self, events: &[Event]) -> Result<Vec<Status>, Error> {
        let is_pmu = |event: &&Event| matches!(event.source, Source::Opcode(_) | Source::DspPmu(_));
        self.with(|session| {
            session.ask(Operation::RESERVE, &[events.iter().filter(is_pmu).count() as u64], "")?;
            events.iter().map(|event| session.register(event)).collect()
        })
    }

    fn deregister(&self) -> Result<(), Error> {
        self.tell(Operation::RESERVE, &[0], "")
    }

    /// Where there is no PMU or no answer, the registration that follows is what says so.
    fn pmu_capacity(&self) -> usize {
        let capacity = self.with(|session| session.ask_number(Operation::CAPACITY, &[], ""));
        capacity.ok().filter(|&count| count > 0).map_or(8, |count| count.min(8) as usize)
    }

    fn set_pmu_policy(&self, policy: PmuPolicy) -> Result<(), Error> {
        let wait_us = policy.timeout.map_or(0, microseconds);
        let arguments = [policy.min.unwrap_or(BYPASS).into(), policy.max.into(), wait_us];
        self.with(|session| {
            session.ask(Operation::POLICY, &arguments, "")?;
            session.pmu_wait = Duration::from_micros(wait_us);
            Ok(())
        })
    }

    fn set_stid(&self, stid: Stid) -> Result<Stid, Error> {
        let assigned =
            self.with(|session| session.ask_number(Operation::STID, &[stid.0.into()], ""));
        assigned.map(|stid| Stid(stid as u32))
    }

    fn start_section(&self, name: &str, measured: Option<&mut Measured>) -> Result<(), Error> {
        self.measure(Operation::START_SECTION, name, measured)
    }

    fn end_section(&self, measured: Option<&mut Measured>) -> Result<(), Error> {
        self.measure(Operation::END_SECTION, "", measured)
    }

    fn read_events(&self, measured: Option<&mut Measured>) -> Result<(), Error> {
        self.measure(Operation::READ, "", measured)
    }

    fn add_marker(&self, name: &str) -> Result<(), Error> {
        self.tell(Operation::MARK, &[], name)
    }

    fn name_thread(&self, name: &str) -> Result<(), Error> {
        self.tell(Operation::NAME_THREAD, &[], name)
    }

    /// The DSP's program chooses the thread that reads, and so its priority.
    fn start_reader(&self, period: Duration, _priority: u32) -> Result<(), Error> {
        self.tell(Operation::START_READER, &[microseconds(period)], "")
    }

    fn end_reader(&self) -> Result<(), Error> {
        self.tell(Operation::END_READER, &[], "")
    }

    fn flush(&self) -> Result<(), Error> {
        self.with(|session| {
            session.ask(Operation::FLUSH, &[], "")?;
            let is_old = lateframe::now_ns() - session.bracketed_ns > BRACKET_AGE_NS;
            if session.link.got_log() || is_old { session.bracket(FEW_EXCHANGES) } else { Ok(()) }
        })
    }

    fn itrace_version(&self) -> Result<u32, Error> {
        Ok(self.itrace_version)
    }

    fn dsp_version(&self) -> Result<String, Error> {
        let why = || format!("the port of {} gives no version", self.domain.name());
        let version = Some(self.version.clone()).filter(|version| !version.is_empty());
        version.ok_or_else(|| Error::new(ErrorKind::Unsupported, why()))
    }

    fn close(&self) -> Result<(), Error> {
        let closed = self.with(|session| {
            let aligned = session.bracket(MANY_EXCHANGES);
            let closed = aligned.and_then(|()| session.ask(Operation::CLOSE, &[], "").map(drop));
            let problem = closed.as_ref().err().map(Error::to_string).unwrap_or_default();
            let problem = problem.replacen(self.domain.name(), "it", 1);
            session.link.note(Block::Unlinked { problem: &problem });
            closed
        });
        if self.process == std::process::id() {
            lock(&self.session).take();
        }
        closed
    }
}
