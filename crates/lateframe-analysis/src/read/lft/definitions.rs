//! Turns what each recorder of a file defined into processes, tracks and names.

use std::collections::BTreeMap;
use std::sync::Arc;

use lateframe_core::format::{self, Ticks};

use super::clock::reference_time;
use super::index::RecorderEntry;
use super::runs::Runs;
use super::source::{Recorder, Source, Thread};
use crate::model::{DomainId, Loss, Process, ProcessId, Tables, Time, Track, TrackId};

/// What the files on one timeline have in common.
pub(super) struct Shared {
    pub(super) runs: Arc<Runs>,
    /// By domain and name.
    pub(super) devices: BTreeMap<(String, String), TrackId>,
}

/// A recorder numbers the names in its table densely, so this far beyond their count is damage.
const ID_SLACK: usize = 1 << 16;
/// Tracks of tasks get thread ids from here up, which no system gives out.
const FIRST_TASK_ID: u64 = 1 << 30;

/// The tracks made so far, so that recorders which name the same one share it.
#[derive(Default)]
pub(super) struct Tracks {
    /// By process id and image, or by recorder where those were lost.
    processes: BTreeMap<Result<(u32, u32), usize>, ProcessId>,
    /// The place in `Source::threads`, and the rank of the name that it has.
    threads: BTreeMap<(ProcessId, u64), (usize, (bool, Ticks))>,
}

impl Source {
    /// Its place in `threads`, and the rank of the name that it has.
    fn thread<'a>(
        &mut self,
        (process, id): (ProcessId, u64),
        domain: DomainId,
        known: &'a mut Tracks,
        tables: &mut Tables,
    ) -> &'a mut (usize, (bool, Ticks)) {
        known.threads.entry((process, id)).or_insert_with(|| {
            let (name, thread) = (format!("thread {id}"), Some((process, id)));
            let track = tables.add_track(Track { source: self.id, name, domain, thread });
            self.threads.push(Thread { track, streams: Vec::new() });
            (self.threads.len() - 1, (false, Ticks(0)))
        })
    }

    pub(super) fn add_recorder(
        &mut self,
        (id, entry): (format::RecorderId, RecorderEntry),
        clock: usize,
        known: &mut Tracks,
        shared: &mut Shared,
        tables: &mut Tables,
    ) {
        let RecorderEntry { about, names, is_layered, has_launches, .. } = entry;
        let (place, source) = (self.recorders.len(), self.id);
        for (run, until) in entry.warmups {
            self.runs.end_warmup(run, self.clocks[clock].time_of(until), tables);
        }

        let identity = about.as_ref().map(|about| (about.pid, about.image)).ok_or(place);
        let process = *known.processes.entry(identity).or_insert_with(|| {
            let (pid, name) =
                about.as_ref().map_or((0, "(unknown)"), |it| (it.pid, &it.process_name));
            tables.add_process(Process { pid, name: name.into() })
        });
        let domain = tables.domain(about.as_ref().map_or("cpu", |about| &about.domain));
        let (mut last_chunks, mut whole_from) = (BTreeMap::new(), Time::MIN);
        for (number, stream) in entry.streams {
            let Some(id) = stream.thread else { continue };
            let (thread, best_name) = self.thread((process, id), domain, known, tables);
            let (thread, (is_chosen, named_at, name)) = (&mut self.threads[*thread], stream.name);
            if (is_chosen, named_at) >= *best_name && !name.is_empty() {
                *best_name = (is_chosen, named_at);
                tables.tracks[thread.track.index()].name = name;
            }
            if let Some((1.., base)) = stream.first_chunk.filter(|_| self.condition.is_ring) {
                whole_from = whole_from.max(self.clocks[clock].time_of(base));
            }
            let (_, last) = last_chunks.entry(id).or_insert((thread.track, Ticks(0)));
            *last = stream.last_chunk.max(*last);
            thread.streams.push((place, stream.pieces, number));
        }
        let time = |ns: u64| (ns > 0).then(|| reference_time(ns));
        whole_from =
            whole_from.max(entry.left.and_then(|it| time(it.whole_from_ns)).unwrap_or(Time::MIN));
        let paused_until = &mut tables.sources[source.index()].paused_until;
        *paused_until = entry.left.and_then(|it| time(it.paused_until_ns)).max(*paused_until);
        tables.sources[source.index()].whole_from = tables[source].whole_from.max(whole_from);

        let tracks = entry.tracks.into_iter().map(|(id, key)| {
            let track = shared.devices.entry(key).or_insert_with_key(|(domain, name)| {
                let domain = tables.domain(domain);
                tables.add_track(Track { source, name: name.clone(), domain, thread: None })
            });
            (id, *track)
        });
        let tracks: BTreeMap<_, TrackId> = tracks.collect();

        for ((thread, device, _), (events, from, to)) in entry.losses {
            let own = self.thread((process, thread), domain, known, tables).0;
            let track = tracks.get(&device).copied().unwrap_or(self.threads[own].track);
            // The next chunk lists the spans that are still open. Without one, an end may be lost.
            if last_chunks.get(&thread).is_some_and(|&(_, last)| last <= to) {
                last_chunks.remove(&thread);
            }
            let [from, to] = [from, to].map(|ticks| self.clocks[clock].time_of(ticks));
            tables.sources[source.index()].losses.push(Loss { track, events, from, to });
        }
        let left = entry.left.filter(|_| self.condition.knows_every_loss);
        let (end, is_end_unseen) =
            (left.map(|it| reference_time(it.at_ns)), left.is_some_and(|it| it.is_end_unseen));
        for (&(track, _), end) in last_chunks.values().zip(end.into_iter().cycle()) {
            tables.ends.insert(track, end);
            tables.unwatched.extend(is_end_unseen.then_some(track));
        }
        if let Some((thread, from_ns, to_ns)) = entry.set_up
            && let Some(&(track, _)) = last_chunks.get(&thread)
        {
            tables.set_ups.push((track, reference_time(from_ns), reference_time(to_ns)));
        }

        let tasks = entry.tasks.into_iter().map(|(id, (host, name))| {
            let thread = Some((process, FIRST_TASK_ID + u64::from(id)));
            let track = tables.add_track(Track { source, name, domain, thread });
            tables
                .ends
                .extend(end.filter(|_| last_chunks.contains_key(&host)).map(|it| (track, it)));
            tables.unwatched.extend(is_end_unseen.then_some(track));
            let host = known.threads.get(&(process, host)).map(|it| self.threads[it.0].track);
            tables.hosts.extend(host.map(|host| (track, host)));
            (id, track)
        });
        let tasks = tasks.collect();

        let (inline, names): (rustc_hash::FxHashMap<_, _>, _) =
            names.into_iter().partition(|(id, _)| *id >= format::NameId::FIRST_INLINE);
        let limit = names.len() + ID_SLACK;
        let mut by_id = vec![self.placeholders.name, tables.name("(too many names)")];
        for (id, name) in names.into_iter().map(|(id, name)| (id.0 as usize, name)) {
            if id < limit {
                by_id.resize(by_id.len().max(id + 1), self.placeholders.name);
                by_id[id] = name;
            }
        }
        self.recorders.push(Recorder {
            id,
            clock,
            names: by_id,
            inline_names: inline,
            tracks,
            tasks,
            about,
            is_layered,
            has_launches,
        });
    }
}
