//! Events of `perf_event_open`, in groups that are each read by one system call. Only planning
//! allocates.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use crate::catalogue::Event;
use crate::descriptor::{Descriptor, SHARE_IS_USED};
use crate::pmus::Pmu;
use crate::set::{Counts, MAX_COUNTERS, MAX_GROUPS, MAX_PMUS, Member, Plan, Target};

/// `perf_event_attr` in its first version, which every kernel takes.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    family: u32,
    size: u32,
    config: u64,
    sample: [u64; 2],
    read_format: u64,
    flags: u64,
    rest: [u64; 2],
}

const _: () = assert!(size_of::<Attributes>() == 64);

/// The count, the time enabled, the time running, and then each value.
const GROUP_WITH_TIMES: u64 = 8 | 2 | 1;
const HEAD: usize = 3;
const CLOSE_ON_EXEC: libc::c_ulong = 8;

const NOT_ON_EACH_KIND: &str = "one of this processor's kinds of core has no such event; its manual \
                                may have a raw code, such as r11";

/// The flags are C bit-fields, which start from the other end on a big-endian processor.
const fn flag(bit: u32) -> u64 {
    if cfg!(target_endian = "big") { 1 << (63 - bit) } else { 1 << bit }
}

const DISABLED: u64 = flag(0);
const INHERIT: u64 = flag(1);
const USER_ONLY: u64 = flag(5) | flag(6);
const ENABLE_ON_EXEC: u64 = flag(12);

fn open(event: Event, target: Target, leader: Option<&Descriptor>) -> io::Result<Descriptor> {
    let (thread, following) = match target {
        Target::Thread(id) => (id, 0),
        Target::Family(id) => (id, INHERIT),
        Target::NextCommand if leader.is_none() => (0, INHERIT | DISABLED | ENABLE_ON_EXEC),
        Target::NextCommand => (0, INHERIT),
    };
    let attributes = Attributes {
        family: event.family,
        size: size_of::<Attributes>() as u32,
        config: event.config,
        read_format: GROUP_WITH_TIMES,
        flags: following | if event.needs_kernel() { 0 } else { USER_ONLY },
        ..Attributes::default()
    };
    let (any_core, leader) = (-1 as libc::c_int, leader.map_or(-1, AsRawFd::as_raw_fd));
    // SAFETY: the call only reads the attributes, and a descriptor that comes back is new.
    Descriptor::hold(|| unsafe {
        let (call, attributes) = (libc::SYS_perf_event_open, &raw const attributes);
        match libc::syscall(call, attributes, thread, any_core, leader, CLOSE_ON_EXEC) {
            found @ 0.. => Ok(OwnedFd::from_raw_fd(found as libc::c_int)),
            _ => Err(io::Error::last_os_error()),
        }
    })
}

/// The time enabled, the time running, and the values.
#[inline(always)]
fn read<'a>(leader: &Descriptor, words: &'a mut [u64; HEAD + MAX_COUNTERS]) -> Option<&'a [u64]> {
    // SAFETY: the read stays inside `words`.
    let read = |file| unsafe { libc::read(file, words.as_mut_ptr().cast(), size_of_val(words)) };
    let len = leader.read_with(read)? / 8;
    (len > HEAD && words[0] == (len - HEAD) as u64).then(|| &words[1..len])
}

/// The kernel accepts a group that fits an empty PMU, though its watchdog may hold a counter.
/// Of the leaders on several PMUs, only that of this thread's core is counting.
fn is_counting(leaders: &[Descriptor]) -> bool {
    let running_ns = |leader| read(leader, &mut [0; _]).map(|found| found[1]);
    let running = || leaders.iter().map(running_ns).sum::<Option<u64>>();
    running() < running()
}

/// Why `event` did not open, and what to do.
fn problem(event: Event, error: &io::Error) -> &'static str {
    match error.raw_os_error().unwrap_or(0) {
        _ if error.kind() == io::ErrorKind::QuotaExceeded => SHARE_IS_USED,
        libc::EACCES | libc::EPERM if event.needs_kernel() => {
            "it happens in the kernel, which this user may not count; run \
             `sudo sysctl kernel.perf_event_paranoid=1`"
        }
        libc::EACCES | libc::EPERM => {
            "perf events are not allowed; run `sudo sysctl kernel.perf_event_paranoid=2`, and give a \
             container --cap-add PERFMON"
        }
        libc::ENOSYS => "the kernel has no perf events; build it with CONFIG_PERF_EVENTS",
        libc::EMFILE | libc::ENFILE => "too many files are open; raise `ulimit -n`",
        libc::EBUSY => "another profiler holds the PMU; end that one",
        libc::ESRCH => crate::reader::EXITED,
        _ if event.is_hardware() && !has_pmu() => {
            "this machine has no PMU; give the VM one, or run on the hardware"
        }
        _ => {
            "this processor or kernel has no such event; its manual may have a raw code, such as r11"
        }
    }
}

fn has_pmu() -> bool {
    open(Event { family: 0, config: 0 }, Target::Thread(0), None).is_ok()
}

/// Opens a hardware event's code for each PMU on this thread, in the group of that PMU's leader if any.
fn open_each(codes: &[Event], leaders: &[Descriptor]) -> Result<Vec<Descriptor>, &'static str> {
    let mut all = Vec::new();
    for (pmu, &code) in codes.iter().enumerate() {
        all.push(open(code, Target::Thread(0), leaders.get(pmu)).map_err(|it| problem(code, &it))?);
    }
    Ok(all)
}

/// Tries `events` on this thread, and gives each a group or a reason.
///
/// Hardware events fill one group after another, alike on each PMU. Software events share the only
/// such group, and else have their own, so that they are never rotated out.
pub(crate) fn plan(events: impl Iterator<Item = (usize, Event)> + Clone) -> Plan {
    let hardware = events.clone().filter(|(_, event)| event.is_hardware());
    let pmus = hardware.clone().next().map_or(Vec::new(), |_| Pmu::of_each_kind());
    // The first of `trial` are the leaders of the newest group.
    let (mut plan, mut trial) = (Plan::default(), Vec::new());
    for (at, event) in hardware {
        let mut place = || {
            let mut codes = [event; MAX_PMUS];
            let codes = codes
                .get_mut(..pmus.len().max(1))
                .ok_or("this processor has over four kinds of core, and so too many PMUs")?;
            for (code, pmu) in codes.iter_mut().zip(&pmus) {
                *code = pmu.own(event).ok_or(NOT_ON_EACH_KIND)?;
            }
            let joined = trial.get(..codes.len()).and_then(|leaders| {
                open_each(codes, leaders).ok().filter(|_| is_counting(leaders))
            });
            let is_leader = joined.is_none();
            let mut opened = joined.map_or_else(|| open_each(codes, &[]), Ok)?;
            if is_leader {
                if plan.sets == MAX_GROUPS - 1 {
                    return Err("it would need an eighth set of the PMU's counters; ask for fewer");
                }
                trial.clear();
                plan.sets += 1;
            }
            trial.append(&mut opened);
            let group = plan.sets - 1;
            for (pmu, &event) in codes.iter().enumerate() {
                plan.members.push(Member { at, event, pmu, group });
            }
            Ok(group)
        };
        plan.places[at] = Some(place());
    }
    plan.is_hybrid = !pmus.is_empty();
    let group = if plan.sets > 1 || plan.is_hybrid { plan.sets } else { 0 };
    for (at, event) in events.filter(|(_, event)| !event.is_hardware()) {
        let opened = open(event, Target::Thread(0), None);
        if opened.is_ok() {
            // A group is read in the order in which it was opened, which must be that of the places.
            let place = plan.members.partition_point(|it| it.at < at);
            plan.members.insert(place, Member { at, event, pmu: 0, group });
        }
        plan.places[at] = Some(opened.map(|_| group).map_err(|error| problem(event, &error)));
    }
    plan
}

/// The perf events of a [`Set`](crate::Set), open on one thread.
#[derive(Debug, Default)]
pub(crate) struct Groups {
    /// By PMU, and by the counter's place.
    files: [[Option<Descriptor>; MAX_COUNTERS]; MAX_PMUS],
    /// For each group on each PMU, a bit for the place of each member. Its first is its leader.
    members: [[u32; MAX_PMUS]; MAX_GROUPS],
    /// A bit for each counter that did not open on some PMU, and whose sum would fall short.
    lacking: u32,
    pub(crate) failure: Option<&'static str>,
}

impl Groups {
    pub(crate) fn open<'a>(members: impl Iterator<Item = &'a Member>, target: Target) -> Self {
        let mut groups = Self::default();
        for &Member { at, event, pmu, group } in members {
            match open(event, target, groups.leader(pmu, groups.members[group][pmu])) {
                Ok(file) => {
                    groups.files[pmu][at] = Some(file);
                    groups.members[group][pmu] |= 1 << at;
                }
                Err(error) => {
                    groups.lacking |= 1 << at;
                    groups.failure = Some(problem(event, &error));
                }
            }
        }
        groups
    }

    #[inline]
    fn leader(&self, pmu: usize, members: u32) -> Option<&Descriptor> {
        self.files[pmu].get(members.trailing_zeros() as usize)?.as_ref()
    }

    /// Adds its counts to `counts`, and returns a bit for each counter that it read.
    #[inline(always)]
    pub(crate) fn add_to(&self, counts: &mut Counts) -> u32 {
        let (mut words, mut found, mut lacking) = ([0; _], 0, self.lacking);
        for (by_pmu, times) in self.members.iter().zip(&mut counts.times) {
            for (pmu, &members) in by_pmu.iter().enumerate().take_while(|it| *it.1 != 0) {
                let Some([enabled, running, values @ ..]) =
                    self.leader(pmu, members).and_then(|leader| read(leader, &mut words))
                else {
                    self.files.as_flattened().iter().flatten().for_each(Descriptor::check);
                    lacking |= members;
                    continue;
                };
                // Each PMU's event is enabled on any core, and running only on its own kind.
                *times = [times[0] + if pmu == 0 { *enabled } else { 0 }, times[1] + running];
                let mut rest = members;
                for value in values {
                    if let Some(sum) = counts.values.get_mut(rest.trailing_zeros() as usize) {
                        *sum = sum.wrapping_add(*value);
                    }
                    rest &= rest.wrapping_sub(1);
                }
                (found, lacking) = (found | members, lacking | rest);
            }
        }
        found & !lacking
    }
}

pub(crate) fn this_core() -> Option<u32> {
    // SAFETY: the call has no arguments.
    u32::try_from(unsafe { libc::sched_getcpu() }).ok()
}
