//! What each `appsink` holds and has handed out, and which of that an `appsrc`'s buffer was made from.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

use lateframe::Name;

use super::pulled::{Forwarding, Pulled};
use crate::element::{Element, Ending, MOST_QUEUED};
use crate::flight::Cargo;
use crate::gst::abi::NO_TIME;
use crate::lock;
use crate::matching::Stamp;

/// This many of a sink's buffers are kept for an `appsrc` to claim, once one has claimed any.
const MOST_PULLED: usize = 4096;
/// This many are kept before that, and behind the last that was claimed, for workers that overtake.
const FEW_PULLED: usize = 32;
const MOST_SAMPLES: usize = 8;
const MOST_MEMORIES: usize = 4 * MOST_PULLED;

static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { sinks: Vec::new(), sources: Vec::new(), memories: BTreeMap::new() });
static SINKS: AtomicUsize = AtomicUsize::new(0);

/// Elements, samples and memory are known by their addresses.
struct Registry {
    sinks: Vec<Sink>,
    /// The `appsrc` elements that are running.
    sources: Vec<usize>,
    /// Memory that was pulled, or was made by a thread that was at work on what it had pulled.
    memories: BTreeMap<usize, Weak<Pulled>>,
}

#[derive(Default)]
struct Sink {
    id: usize,
    /// The one that it last handed out, and those that may since have replaced that.
    samples: Vec<usize>,
    /// Its own, and that of the application's stage.
    names: Option<[Arc<Name>; 2]>,
    waiting: VecDeque<Waiting>,
    pulled: VecDeque<Arc<Pulled>>,
    is_forwarded: bool,
}

struct Waiting {
    stamp: Stamp,
    cargo: Cargo,
    ready_ns: u64,
}

/// Whether the program has an `appsink`.
pub(crate) fn is_in_use() -> bool {
    SINKS.load(Relaxed) > 0
}

/// An `appsink`'s place in the registry.
pub(crate) struct Outlet(usize);

impl Outlet {
    pub(crate) fn new(id: usize, sample: usize) -> Self {
        lock(&REGISTRY).sinks.push(Sink { id, samples: vec![sample], ..Sink::default() });
        SINKS.fetch_add(1, Relaxed);
        Self(id)
    }

    fn with(&self, work: impl FnOnce(&mut Sink)) {
        lock(&REGISTRY).sinks.iter_mut().find(|it| it.id == self.0).map(work);
    }

    /// The application can have these from `ready_ns` on.
    pub(crate) fn receive(&self, element: &Element, buffers: &[(Stamp, Cargo)], ready_ns: u64) {
        self.with(|sink| {
            sink.names.get_or_insert_with(|| [element.name.clone(), element.continued.clone()]);
            let all = buffers.iter().cloned();
            sink.waiting.extend(all.map(|(stamp, cargo)| Waiting { stamp, cargo, ready_ns }));
            let excess = sink.waiting.len().saturating_sub(MOST_QUEUED);
            sink.waiting.drain(..excess).for_each(|it| it.cargo.discard(&element.name));
        });
    }

    /// What it holds now, it will never hand out.
    pub(crate) fn end(&self, element: &Element, ending: Ending) {
        self.with(|sink| {
            sink.waiting.drain(..).for_each(|it| element.give_up(&it.cargo, ending));
            if ending == Ending::Stop {
                sink.pulled.iter().filter(|it| !it.may_go_on).for_each(|it| it.finish());
            }
        });
    }
}

impl Drop for Outlet {
    fn drop(&mut self) {
        SINKS.fetch_sub(1, Relaxed);
        self.with(|sink| sink.waiting.drain(..).for_each(|it| it.cargo.abandon()));
        let mut registry = lock(&REGISTRY);
        // What it handed out may still be on its way to an `appsrc`, and goes when that stops.
        let is_awaited = |sink: &Sink| sink.is_forwarded && !sink.pulled.is_empty();
        registry.sinks.retain(|it| it.id != 0 && (it.id != self.0 || is_awaited(it)));
        let own = registry.sinks.iter_mut().filter(|it| it.id == self.0);
        own.for_each(|sink| (sink.id, sink.samples) = (0, Vec::new()));
    }
}

/// An application too may make a sample and then release the sink's, so the next pull decides.
pub(super) fn note_copy(old: usize, new: usize) {
    for Sink { samples, .. } in &mut lock(&REGISTRY).sinks {
        samples.retain(|&it| it != new || it == old);
        if samples.contains(&old) && samples.len() < MOST_SAMPLES {
            samples.push(new);
        }
    }
}

pub(super) fn is_sinks_sample(sample: usize) -> bool {
    lock(&REGISTRY).sinks.iter().any(|it| it.samples.contains(&sample))
}

pub(super) struct Pull {
    pub(super) pulled: Arc<Pulled>,
    pub(super) ready_ns: u64,
}

/// The sample holds `count` buffers, from `first` on. `None` if they were handed out before.
pub(super) fn pull(sample: usize, first: &Stamp, count: usize) -> Option<Pull> {
    let mut registry = lock(&REGISTRY);
    let Registry { sinks, sources, .. } = &mut *registry;
    let sink = sinks.iter_mut().find(|it| it.samples.contains(&sample))?;
    let [name, stage] = sink.names.as_ref()?;
    // A probe on the sink's pad may have put a copy in the buffer's place.
    let is_same = |it: &Waiting| {
        it.stamp.label == first.label && (it.stamp.data == first.data || first.label[0] != NO_TIME)
    };
    let at = sink.waiting.iter().position(is_same)?;
    sink.samples.retain(|&it| it == sample);
    sink.waiting.drain(..at).for_each(|it| it.cargo.leak(name));
    let taken: Vec<_> = sink.waiting.drain(..count.min(sink.waiting.len())).collect();
    let (ready_ns, cargo) =
        (taken.first()?.ready_ns, Cargo::join(taken.iter().map(|it| &it.cargo)));
    let may_go_on = sources.iter().any(|&source| !cargo.has_been_through(source));
    let pulled = Arc::new(Pulled::new(stage.clone(), *first, cargo, may_go_on));
    sink.pulled.push_back(pulled.clone());
    let most = if sink.is_forwarded { MOST_PULLED } else { FEW_PULLED };
    sink.pulled.drain(..sink.pulled.len().saturating_sub(most));
    registry.note_memory(first.data.0, Some(&pulled));
    Some(Pull { pulled, ready_ns })
}

/// New memory is of what its thread has pulled, and no longer of whatever had its address.
pub(super) fn note_memory(memory: usize, of: Option<&Arc<Pulled>>) {
    lock(&REGISTRY).note_memory(memory, of);
}

impl Registry {
    fn note_memory(&mut self, memory: usize, of: Option<&Arc<Pulled>>) {
        match of.filter(|it| it.may_go_on) {
            Some(pulled) => self.memories.insert(memory, Arc::downgrade(pulled)),
            None => self.memories.remove(&memory),
        };
        if self.memories.len() > MOST_MEMORIES {
            self.memories.retain(|_, it| it.strong_count() > 0);
            if self.memories.len() > MOST_MEMORIES / 2 {
                self.memories.clear();
            }
        }
    }

    /// Takes the surest evidence first.
    fn origin(&mut self, source: usize, output: &Stamp) -> Option<Arc<Pulled>> {
        let may_be = |it: &Arc<Pulled>| it.may_go_on && !it.has_been_through(source);
        let is_new = |it: &Arc<Pulled>| it.forwarded.get().is_none();
        let by_memory = self.memories.remove(&output.data.0).and_then(|it| it.upgrade());
        let by_memory = by_memory.filter(may_be);
        let has_time =
            |it: &Arc<Pulled>| output.label[0] != NO_TIME && it.stamp.label[0] == output.label[0];
        if let Some(both) = by_memory.as_ref().filter(|it| has_time(it)) {
            return Some(both.clone());
        }
        let all = self.sinks.iter().flat_map(|it| &it.pulled);
        let mut timed = all.filter(|it| has_time(it) && may_be(it));
        let by_time = timed.clone().find(|it| is_new(it)).or(timed.next()).cloned();
        (by_time.clone().filter(|it| !may_be_counted(&it.stamp)))
            .or(by_memory.clone().filter(is_new))
            .or(by_time)
            .or(by_memory)
    }
}

/// Whether an application that numbers its own buffers could come to this timestamp by chance.
fn may_be_counted(stamp: &Stamp) -> bool {
    let (time, length) = (stamp.label[0], stamp.duration.unwrap_or(0).max(1) as u64);
    // Each length may have been rounded by a nanosecond.
    let (rest, rounding) = (time % length, time / length + 1);
    stamp.duration.is_some() && rest.min(length - rest) <= rounding || time == 0
}

/// The frames of the buffer that `source` is pushing, if it was made from one that was pulled.
pub(crate) fn claim(source: usize, output: &Stamp, is_prompt: bool) -> Option<Cargo> {
    let mut registry = lock(&REGISTRY);
    let pulled = registry.origin(source, output)?;
    for sink in &mut registry.sinks {
        if let Some(at) = sink.pulled.iter().position(|it| Arc::ptr_eq(it, &pulled)) {
            sink.is_forwarded = true;
            sink.pulled.drain(..at.saturating_sub(FEW_PULLED));
        }
    }
    Some(pulled.forward(Forwarding { ns: lateframe::now_ns(), is_prompt }))
}

pub(crate) fn start_source(source: usize) {
    let sources = &mut lock(&REGISTRY).sources;
    sources.retain(|&it| it != source);
    sources.push(source);
}

/// Once no `appsrc` is left, nothing that was pulled can go on.
pub(crate) fn end_source(source: usize, ending: Ending) {
    let mut registry = lock(&REGISTRY);
    registry.sources.retain(|&it| it != source);
    if !registry.sources.is_empty() {
        return;
    }
    for sink in &mut registry.sinks {
        let pulled = std::mem::take(&mut sink.pulled);
        let in_backlog = pulled.iter().rev().take_while(|it| it.forwarded.get().is_none());
        if ending == Ending::Stop && sink.is_forwarded {
            in_backlog.for_each(|it| it.abandon());
        }
        sink.pulled = pulled.into_iter().filter(|it| !it.may_go_on).collect();
    }
}
