//! Devices that a writer shows only by the names of processes, which may come last in the file.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::flows::{self, Point};
use super::mirrors;
use super::tracks::Tracks;
use crate::model::TrackId;
use crate::read::import::{Importer, Kind, Store};

/// What a row that looked like a thread is.
#[derive(Clone, PartialEq)]
pub(super) enum Role {
    Thread,
    /// One layer of a thread's calls, whose others are in other processes of the file.
    Layer,
    Device(Queue),
}

#[derive(Clone, PartialEq)]
pub(super) struct Queue {
    pub(super) device: String,
    /// Where the thread's name says less.
    pub(super) name: Option<String>,
    holds: Holds,
}

#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Work,
    /// The work of the device's other rows again, or work that only this one has.
    Copies,
    /// What was worked out from those.
    Summary,
}

/// Ascend's tasks that only wait for another stream.
const WAITS: [&str; 4] = ["EVENT_WAIT", "NOTIFY_WAIT", "MEM_WAIT_VALUE", "Notify_Wait"];

/// The number at the start of `text`, and the rest.
fn numbered(text: &str) -> Option<(&str, &str)> {
    let rest = text.trim_start_matches(|it: char| it.is_ascii_digit());
    Some(text.split_at(text.len() - rest.len())).filter(|it| !it.0.is_empty())
}

fn queue(device: String, name: Option<&str>, holds: Holds) -> Role {
    Role::Device(Queue { device, name: name.map(Into::into), holds })
}

/// `timeline.py` has a process for each stream, and two that repeat them. A `/job:` is the host's.
fn tensorflow(process: &str) -> Option<Role> {
    let path = process.strip_suffix(" Compute")?;
    let (number, row) =
        numbered(path.strip_prefix("/device:GPU:").or(path.strip_prefix("/gpu:"))?)?;
    let holds = match row {
        "/stream:all" | "/memcpy" => Holds::Copies,
        _ if row.contains("/stream") => Holds::Work,
        _ => return None,
    };
    Some(queue(format!("GPU {number}"), Some(&row[1..]), holds))
}

/// XProf and JAX. A TPU has no streams, and its operations are the work.
fn xprof(process: &str, thread: &str, has_streams: bool) -> Option<Role> {
    let (before, path) = process.split_once("/device:")?;
    let (kind, number) = path.split_once(':').filter(|it| matches!(it.0, "GPU" | "TPU"))?;
    let (number, rest) = numbered(number)?;
    if before.contains("/job:") || rest.ends_with(" Compute") || rest.ends_with(" Tensors") {
        return None;
    }
    let is_work = if has_streams { thread.starts_with("Stream #") } else { thread == "XLA Ops" };
    let device = format!("{before}{kind} {number}");
    Some(queue(device, None, if is_work { Holds::Work } else { Holds::Summary }))
}

fn mxnet(process: &str) -> Option<Role> {
    let (number, _) = numbered(process.strip_prefix("gpu/")?).filter(|it| it.1.is_empty())?;
    Some(queue(format!("GPU {number}"), None, Holds::Work))
}

fn rocprof(process: &str) -> Option<Role> {
    Some(match process {
        "CPU HIP API" | "CPU HSA API" | "CPU KFD API" | "Markers and Ranges" => Role::Layer,
        "COPY" => queue("GPU copies".into(), None, Holds::Work),
        _ => {
            let rest = process.strip_prefix("GPU")?;
            let barriers = rest.strip_prefix(" Barriers");
            let (number, _) = numbered(barriers.unwrap_or(rest)).filter(|it| it.1.is_empty())?;
            queue(format!("GPU {number}"), None, barriers.map_or(Holds::Work, |_| Holds::Summary))
        }
    })
}

/// msprof and torch_npu, whose processes are labelled with their device.
fn ascend(process: &str, label: Option<&str>) -> Option<Role> {
    let holds = match process {
        "Python" | "CANN" => return Some(Role::Layer),
        "Ascend Hardware" => Holds::Work,
        "Communication" | "HCCL" | "Overlap Analysis" => Holds::Summary,
        _ => return None,
    };
    Some(queue(label.filter(|it| it.starts_with("NPU")).unwrap_or("NPU").into(), None, holds))
}

/// For each row. Plain names such as `COPY` count only beside a name or an argument that is the writer's alone.
pub(super) fn roles(tracks: &Tracks, is_rocprof: bool) -> Vec<Role> {
    let has = |names: &[&str]| tracks.process_names().any(|it| names.contains(&it));
    let is_rocprof = is_rocprof || has(&["CPU HIP API", "CPU HSA API"]);
    let is_ascend = has(&["Ascend Hardware"]);
    let is_stream =
        |pid, tid| tracks.thread_name(pid, tid).is_some_and(|it| it.starts_with("Stream #"));
    let streams = tracks.threads().filter(|it| is_stream(it.1, it.2)).counts_by(|it| it.1);
    let mut roles = vec![Role::Thread; tracks.row_count()];
    for (row, pid, tid) in tracks.threads() {
        let (Some(process), label) = tracks.process(pid) else { continue };
        let thread = tracks.thread_name(pid, tid).unwrap_or_default();
        roles[row] = tensorflow(process)
            .or_else(|| xprof(process, thread, streams.contains_key(&pid)))
            .or_else(|| mxnet(process))
            .or_else(|| rocprof(process).filter(|_| is_rocprof))
            .or_else(|| ascend(process, label).filter(|_| is_ascend))
            .unwrap_or(Role::Thread);
    }
    roles
}

/// Makes each row what its role says. Returns how many slices were copies of others.
pub(super) fn apply(
    roles: &[Role],
    tracks: &mut Tracks,
    flow_points: &[Point],
    import: &mut Importer,
) -> u64 {
    if roles.iter().all(|it| *it == Role::Thread) {
        return 0;
    }
    let queues = || {
        roles.iter().enumerate().filter_map(|(row, role)| match role {
            Role::Device(queue) => Some((row, queue)),
            _ => None,
        })
    };
    let work = queues().filter(|it| it.1.holds == Holds::Work);
    let work = work.map(|(row, queue)| (&queue.device, row)).into_group_map();
    let waits = WAITS.map(|name| import.tables.find_name(name));
    let (store, mut copies) = (&mut import.store, 0);
    for (row, queue) in queues() {
        if let Some(originals) = work.get(&queue.device).filter(|_| queue.holds != Holds::Work) {
            copies += mirrors::remove_copies(row, originals, store);
        }
        for slice in &mut store.slices[row].1 {
            slice.kind = match slice.kind {
                Kind::Unfinished | Kind::Endless => Kind::Endless,
                _ if queue.holds == Holds::Summary || waits.contains(&Some(slice.name)) => {
                    Kind::Overlay
                }
                _ => Kind::Free,
            };
        }
    }
    let homes = join_layers(roles, tracks, store);
    tie_launches(roles, &homes, store);
    let is_queue = |row: usize| matches!(roles[row], Role::Device(_));
    flows::tie_launches(flow_points, tracks, is_queue, store);
    copies
}

/// Moves the layers of each thread to its first row. Returns where each row's slices now are.
fn join_layers(roles: &[Role], tracks: &mut Tracks, store: &mut Store) -> Vec<usize> {
    let (mut firsts, mut homes) = (FxHashMap::default(), (0..roles.len()).collect_vec());
    for (row, _, tid) in tracks.threads().filter(|it| roles[it.0] == Role::Layer) {
        homes[row] = *firsts.entry(tid).or_insert(row);
        let slices = std::mem::take(&mut store.slices[row].1);
        store.slices[homes[row]].1.extend(slices);
    }
    firsts.values().for_each(|&row| store.sort_row(row));
    tracks.move_rows(&homes);
    homes
}

/// A device's events were taken for host calls, so each that had a correlation id made a launch.
fn tie_launches(roles: &[Role], homes: &[usize], store: &mut Store) {
    let first_track = store.slices[0].0;
    let row_of = |track: TrackId| track.index() - first_track.index();
    for (id, start, track) in std::mem::take(&mut store.launches) {
        match roles[row_of(track)] {
            Role::Device(_) => _ = store.tie_to_launch(row_of(track), start, id),
            _ => store.launches.push((id, start, store.slices[homes[row_of(track)]].0)),
        }
    }
}
