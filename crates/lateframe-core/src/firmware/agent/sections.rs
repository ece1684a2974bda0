//! Sections and markers, each on the track of its thread.

use super::counting::{Counting, MAX_COUNTED, Measured, Source};
use super::list::List;
use super::log::{Log, Text};
use super::{Agent, Port, Refusal};
use crate::format::Numeric;

pub(super) const CYCLES: &[u8] = b"PCYCLES";
const LOW_CYCLES: &[u8] = b"PCYCLES_32b";
/// Over all threads. Further ones are timed, but have no readings.
const MAX_OPEN: usize = 32;
/// Further ones take the place of the oldest, which loses its name.
const MAX_THREADS: usize = 16;

/// The three kinds.
#[derive(Clone, Copy)]
pub enum Section<'a> {
    Named(&'a [u8]),
    Numbered(u32),
    WithoutEvents(u32),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Caller {
    Host,
    /// With its id, if the port tells threads apart.
    Thread(Option<u32>),
}

#[derive(Clone, Copy)]
struct Thread {
    caller: Caller,
    /// The name of its track, or 0 for whichever is running.
    task: u32,
    /// Its innermost sections, for which there was no room to keep readings.
    beyond: u32,
}

#[derive(Clone, Copy)]
struct Open {
    caller: Caller,
    task: u32,
    /// That of the events when it started, unless it is of the kind without them.
    generation: Option<u32>,
    ticks: u64,
    cycles: u64,
    values: [u64; MAX_COUNTED],
}

pub(super) struct Sections {
    open: List<Open, MAX_OPEN>,
    threads: List<Thread, MAX_THREADS>,
    /// Recent section ids with their names, and the names of the two counts of cycles, or 0. These
    /// spare the cheapest kind of section a search by text.
    numbered: [(u32, u32); 16],
    cycles: [u32; 2],
}

impl Sections {
    pub(super) const fn new() -> Self {
        Self { open: List::new(), threads: List::new(), numbered: [(0, 0); 16], cycles: [0; 2] }
    }

    /// In place, since a second one would not fit a small stack.
    pub(super) fn reset(&mut self) {
        self.open.clear();
        self.threads.clear();
        (self.numbered, self.cycles) = Default::default();
    }

    fn thread(&mut self, caller: Caller, log: &mut Log) -> Result<&mut Thread, Refusal> {
        if !self.threads.iter().any(|it| it.caller == caller) {
            let task = match caller {
                Caller::Host => log.name(b"host"),
                Caller::Thread(Some(id)) => {
                    log.name(Text::new(b"thread ").number::<10>(id).bytes())
                }
                Caller::Thread(None) => 0,
            };
            if self.threads.room() == 0 {
                self.threads
                    .remove(self.threads.iter().position(|it| it.beyond == 0).unwrap_or(0), 1);
            }
            self.threads.push(Thread { caller, task, beyond: 0 });
        }
        self.threads.iter_mut().find(|it| it.caller == caller).ok_or(Refusal::Failure)
    }

    fn name(&mut self, section: Section, log: &mut Log) -> u32 {
        let id = match section {
            Section::Named(text) => return log.name(text),
            Section::Numbered(id) | Section::WithoutEvents(id) => id,
        };
        let known = &mut self.numbered[id as usize % 16];
        if known.0 != id || known.1 == 0 {
            *known = (id, log.name(Text::new(b"section ").number::<10>(id).bytes()));
        }
        known.1
    }

    fn record_cycles(&mut self, open: &Open, now: u64, log: &mut Log) {
        let (cycles, [all, low]) = (now.wrapping_sub(open.cycles), &mut self.cycles);
        let (name, text, cycles) = match open.generation {
            Some(_) => (all, CYCLES, cycles),
            None => (low, LOW_CYCLES, (cycles as u32).into()),
        };
        if *name == 0 {
            *name = log.name(text);
        }
        log.write(Numeric::reading(*name, cycles, 1));
    }
}

impl<P: Port + 'static> Agent<P> {
    /// Runs `work` on the track of `caller`, or else of the calling thread.
    fn on_track(
        &self,
        caller: Option<Caller>,
        work: impl FnOnce(Caller, &mut Sections, &mut Counting, &P, &mut Log) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        self.with(|profiler, port| {
            let (caller, mut log) =
                (caller.unwrap_or_else(|| Caller::Thread(port.thread())), Log::now()?);
            let (before, task) = (log.task(), profiler.sections.thread(caller, &mut log)?.task);
            log.switch(if task == 0 { before } else { task });
            let result =
                work(caller, &mut profiler.sections, &mut profiler.counting, port, &mut log);
            if caller == Caller::Host {
                log.switch(before);
            }
            result
        })
    }

    pub fn start_section(
        &self,
        section: Section,
        out: Option<&mut Measured>,
    ) -> Result<(), Refusal> {
        self.start_section_of(None, section, out)
    }

    pub(super) fn start_section_of(
        &self,
        caller: Option<Caller>,
        section: Section,
        out: Option<&mut Measured>,
    ) -> Result<(), Refusal> {
        self.on_track(caller, |caller, sections, counting, port, log| {
            let (name, cycles) = (sections.name(section, log), port.cycles().unwrap_or(0));
            let (task, ticks, values) = (log.task(), log.ticks(), [0; MAX_COUNTED]);
            let mut open = Open { caller, task, generation: None, ticks, cycles, values };
            if !matches!(section, Section::WithoutEvents(_)) {
                counting.read(port, log, out);
                open.generation = Some(counting.generation);
                let values = open.values.iter_mut().zip(counting.events.iter());
                values.for_each(|(place, counted)| *place = counted.value);
            }
            log.write(Numeric::begin(name));
            if sections.thread(caller, log)?.beyond > 0 || !sections.open.push(open) {
                let thread = sections.thread(caller, log)?;
                thread.beyond = thread.beyond.saturating_add(1);
            }
            Ok(())
        })
    }

    /// Ends the calling thread's innermost section, of whichever kind.
    pub fn end_section(&self, out: Option<&mut Measured>) -> Result<(), Refusal> {
        self.end_section_of(None, out)
    }

    pub(super) fn end_section_of(
        &self,
        caller: Option<Caller>,
        out: Option<&mut Measured>,
    ) -> Result<(), Refusal> {
        self.on_track(caller, |caller, sections, counting, port, log| {
            let (cycles, thread) = (port.cycles(), sections.thread(caller, log)?);
            if thread.beyond > 0 {
                thread.beyond -= 1;
                out.into_iter().for_each(|out| counting.read(port, log, Some(out)));
                log.write(Numeric::END);
                return Ok(());
            }
            let mut own = sections.open.iter().enumerate().filter(|(_, it)| it.caller == caller);
            let (at, &open) = own.next_back().ok_or(Refusal::BadState)?;
            sections.open.remove(at, 1);
            // Its thread may have been named since.
            log.switch(open.task);
            if open.generation.is_some() || out.is_some() {
                counting.read(port, log, out);
            }
            let mut has_cycles = false;
            if open.generation == Some(counting.generation) {
                for (counted, &value) in counting.events.iter().zip(&open.values) {
                    counted.record((value, open.ticks), 1, log);
                    has_cycles |= counted.source == Source::Cycles;
                }
            }
            if let Some(cycles) = cycles.filter(|_| !has_cycles) {
                sections.record_cycles(&open, cycles, log);
            }
            log.write(Numeric::END);
            Ok(())
        })
    }

    pub fn add_marker(&self, name: &[u8]) -> Result<(), Refusal> {
        self.add_marker_of(None, name)
    }

    pub(super) fn add_marker_of(&self, caller: Option<Caller>, name: &[u8]) -> Result<(), Refusal> {
        self.on_track(caller, |_, _, _, _, log| {
            let name = log.name(name);
            log.write(Numeric::marker(name));
            Ok(())
        })
    }

    /// Sections that start from now on are on a track of this name.
    pub fn name_thread(&self, name: &[u8]) -> Result<(), Refusal> {
        self.name_thread_of(None, name)
    }

    pub(super) fn name_thread_of(
        &self,
        caller: Option<Caller>,
        name: &[u8],
    ) -> Result<(), Refusal> {
        self.with(|profiler, port| {
            let (caller, mut log) =
                (caller.unwrap_or_else(|| Caller::Thread(port.thread())), Log::now()?);
            // A track is known by its name, so threads of one name need their ids too.
            let mut text = Text::new(name.get(..100).unwrap_or(name));
            match caller {
                Caller::Host => text.add(b" (host)"),
                Caller::Thread(Some(id)) => text.add(b" (").number::<10>(id).add(b")"),
                Caller::Thread(None) => &mut text,
            };
            profiler.sections.thread(caller, &mut log)?.task = log.name(text.bytes());
            Ok(())
        })
    }
}
