//! Events that code on this processor has added, which it registers a set at a time.

use super::counting::{Event, MAX_EVENTS, Source, is_mode, with_default_mode};
use super::list::List;
use super::log::{Log, Text};
use super::{Agent, Port, Refusal};
use crate::format::Numeric;
use crate::format::remote::{CUSTOM, CYCLES, EventStatus, FIRST_NAMED, NAMED};

#[derive(Clone, Copy)]
struct Waiting {
    event: Event,
    /// Where it starts a set: the set's name, or 0.
    starts_set: Option<u32>,
}

/// Further ones share a number.
type Clients = List<[usize; 2], 32>;

pub(super) struct Queue {
    events: List<Waiting, 64>,
    /// For the next event that is added.
    starts_set: Option<u32>,
    mode: u32,
    clients: Clients,
}

fn source(id: u32) -> Source {
    match (id, NAMED.iter().find(|named| named.0 == id)) {
        (_, Some(&(_, opcode, _))) | (opcode @ ..FIRST_NAMED, _) => Source::Pmu { opcode },
        (CUSTOM, _) => Source::Custom,
        (CYCLES, _) => Source::Cycles,
        _ => Source::Unknown,
    }
}

fn is_pmu(waiting: &Waiting) -> bool {
    matches!(source(waiting.event.id), Source::Pmu { .. })
}

/// As a host names it. C gives a user's counter no name, so each function and handle gets a number.
fn name(event: &Event, clients: &mut Clients) -> Text {
    let mut text = Text::new(&[]);
    match (event.id, NAMED.iter().find(|named| named.0 == event.id)) {
        (_, Some(named)) => text.add(named.2.as_bytes()),
        (CYCLES, _) => text.add(super::sections::CYCLES),
        (CUSTOM, _) => {
            let client = [event.method.map_or(0, |it| it as usize), event.handle.addr()];
            let number = clients.iter().take_while(|known| **known != client).count();
            if number == clients.len() {
                clients.push(client);
            }
            text.add(b"custom ").number::<10>(number as u32)
        }
        (id, _) => text.add(b"0x").number::<16>(id),
    };
    text
}

impl Queue {
    pub(super) const fn new() -> Self {
        Self { events: List::new(), starts_set: None, mode: 0, clients: List::new() }
    }

    pub(super) fn reset(&mut self) {
        self.events.clear();
        self.clients.clear();
        (self.starts_set, self.mode) = (None, 0);
    }
}

fn next_set(events: &[Waiting]) -> impl Iterator<Item = &Waiting> + Clone {
    let rest = events.iter().skip(1).take_while(|it| it.starts_set.is_none());
    events.first().into_iter().chain(rest)
}

impl<P: Port + 'static> Agent<P> {
    /// Adds all of them or none.
    ///
    /// # Safety
    /// Each one's function can be called with its handle, until the event is deregistered.
    pub unsafe fn add_events(&self, events: &mut [Event]) -> Result<(), Refusal> {
        self.with(|profiler, _| {
            let queue = &mut profiler.queue;
            let is_sound =
                |it: &Event| is_mode(it.mode) && (it.id != CUSTOM || it.method.is_some());
            if !events.iter().all(is_sound) {
                return Err(Refusal::BadParameter);
            }
            if events.len() > queue.events.room() {
                return Err(Refusal::Failure);
            }
            for event in events {
                event.status = EventStatus::WAITING;
                queue.events.push(Waiting { event: *event, starts_set: queue.starts_set.take() });
            }
            Ok(())
        })
    }

    pub fn add_all_pmu_events(&self) -> Result<(), Refusal> {
        // SAFETY: none has a function.
        unsafe { self.add_events(&mut NAMED.map(|named| Event::new(named.0))) }
    }

    pub fn add_event_set(&self, name: Option<&[u8]>) -> Result<(), Refusal> {
        self.with(|profiler, _| {
            let mut log = Log::now()?;
            profiler.queue.starts_set = Some(
                name.filter(|name| !name.is_empty())
                    .map_or(0, |name| log.name(Text::new(b"event set ").add(name).bytes())),
            );
            Ok(())
        })
    }

    pub fn remove_all_events(&self) -> Result<(), Refusal> {
        self.with(|profiler, _| {
            profiler.queue.events.clear();
            profiler.queue.starts_set = None;
            Ok(())
        })
    }

    pub fn events_left(&self) -> Result<usize, Refusal> {
        self.with(|profiler, _| Ok(profiler.queue.events.len()))
    }

    pub fn set_processing_mode(&self, mode: u32) -> Result<(), Refusal> {
        self.with(|profiler, _| {
            profiler.queue.mode = is_mode(mode).then_some(mode).ok_or(Refusal::BadParameter)?;
            Ok(())
        })
    }

    /// Registers the next set, and gives `attempted` each of its events with its place and status.
    /// With an empty queue it changes nothing.
    pub fn register_events(&self, mut attempted: impl FnMut(usize, Event)) -> Result<(), Refusal> {
        if self.events_left()? == 0 {
            return Ok(());
        }
        let wanted = self.with(|profiler, _| {
            let set = next_set(&profiler.queue.events);
            let is_other =
                |it: &Waiting| matches!(source(it.event.id), Source::Cycles | Source::Custom);
            match set.clone().skip_while(|it| !is_pmu(it)).any(is_other) {
                true => Err(Refusal::BadParameter),
                false => Ok(set.filter(|it| is_pmu(it)).count() as u32),
            }
        })?;
        let mut counters = self.reserve(wanted)?;
        self.with(|profiler, port| {
            let (queue, mut result) = (&mut profiler.queue, Ok(()));
            let mut taken = 0;
            for waiting in next_set(&queue.events) {
                let needs_counter = is_pmu(waiting) && port.pmu_counters() > 0;
                if taken == MAX_EVENTS || needs_counter && counters == 0 {
                    result = Err(Refusal::Overflow);
                    break;
                }
                if let Some(name @ 1..) = waiting.starts_set {
                    Log::now()?.write(Numeric::marker(name));
                }
                let mut event = waiting.event;
                event.mode = with_default_mode(event.mode, queue.mode);
                let (source, name) = (source(event.id), name(&event, &mut queue.clients));
                event.status = profiler.counting.add(event, source, name.bytes(), port);
                if event.status != EventStatus::REGISTERED {
                    result = Err(Refusal::Partial);
                }
                attempted(taken, event);
                (taken, counters) = (taken + 1, counters - u32::from(needs_counter));
            }
            queue.events.remove(0, taken);
            result
        })
    }
}
