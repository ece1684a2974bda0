//! Gives each of a thread's tasks open spans of its own.

use std::marker::PhantomData;
use std::mem;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use lateframe_core::format::{Block, Record, truncate};
use lateframe_pool::{MAX_NAME_LEN, os};

use super::open_spans::OpenSpans;
use super::{Token, with_writer};
use crate::process::{Gate, Generation};

/// Tracks for the tasks that take turns on one thread, which has at most one of these.
///
/// Track 0 is the thread's own. Every event of the thread goes to the track last switched to.
pub struct Tasks {
    /// In the order of their ids.
    tracks: Vec<Track>,
    _not_send: PhantomData<*const ()>,
}

struct Track {
    id: u32,
    name: String,
    /// That of the pool in which it is defined, and its parked spans began.
    generation: Generation,
    parked: Box<OpenSpans>,
}

impl Track {
    fn new(id: u32, name: String) -> Self {
        Self { id, name, generation: Generation(0), parked: Box::new(OpenSpans::new()) }
    }
}

impl Default for Tasks {
    fn default() -> Self {
        Self { tracks: vec![Track::new(0, String::new())], _not_send: PhantomData }
    }
}

impl Tasks {
    /// Returns the new track's number. They count up from 1.
    pub fn add(&mut self, name: String) -> usize {
        static NEXT_ID: AtomicU32 = AtomicU32::new(1);
        self.tracks.push(Track::new(NEXT_ID.fetch_add(1, Relaxed), name));
        self.tracks.len() - 1
    }

    /// A new recording and a forked child start on track 0, so call this before each event.
    pub fn switch_to(&mut self, number: usize) {
        if Gate::load().is_off() {
            return;
        }
        with_writer(0, |writer, member| {
            let from = self.tracks.binary_search_by_key(&writer.task, |track| track.id).ok()?;
            let [from, to] = self.tracks.get_disjoint_mut([from, number]).ok()?;
            if from.id != 0 {
                (0..writer.open.depth()).for_each(|place| writer.unmeter(place));
            }
            mem::swap(&mut writer.open, &mut from.parked);
            from.generation = member.generation;
            mem::swap(&mut writer.open, &mut to.parked);
            if mem::replace(&mut to.generation, member.generation) != member.generation {
                writer.open.clear();
                let (recorder, name) = (member.pool.id(), truncate(&to.name, MAX_NAME_LEN));
                member.pool.define(Block::Task {
                    recorder,
                    id: to.id,
                    thread: os::thread_id(),
                    name,
                });
            }
            writer.announce(member, to.id);
            Some(())
        });
    }
}

pub(crate) fn note_held(token: Token) {
    with_writer(0, |writer, member| {
        let (place, _) = writer.open.find(token)?;
        writer.write(member, &Record::Held { under: writer.open.inside(place) })
    });
}

pub(crate) fn unmeter(token: Token) {
    with_writer(0, |writer, _| writer.open.find(token).map(|(place, _)| writer.unmeter(place)));
}
