//! Reads what is new in a trace that another process is writing, and in its pools.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use lateframe_core::format::Block;
use lateframe_pool::{Leftovers, News, Reached, Recording, clock, trace_ends};

use super::capture::Capture;
use super::{Monitor, Update};
use crate::Error;
use crate::read::{for_each_block, for_each_block_in, may_be_capture};

/// Of a long trace, only the events in this much at its end are read.
const TAIL_LEN: u64 = 8 << 20;
/// An event is in the file this long after it was recorded.
const FLUSH_NS: u64 = 350_000_000;

const NO_RECORDING: &str = "is no recording by `lateframe record` or the library, and no capture from a board; `lateframe report` reads other traces";

/// Follows the trace or the capture of one name: also where that is sifted, or recorded again.
pub struct Follower {
    path: PathBuf,
    monitor: Monitor,
    /// The inode and the recording of the file that has been read, and up to where.
    read: Option<((u64, u64), u64)>,
    reached: Reached,
    is_over: bool,
    /// Where the file is not a host's trace.
    capture: Option<Capture>,
    /// The updates so far are of another recording than the next will be.
    is_new: bool,
}

impl Follower {
    /// `most_detailed` is as for [`Monitor::new`].
    pub fn new(path: &Path, most_detailed: usize) -> Self {
        Self {
            path: path.into(),
            monitor: Monitor::new(most_detailed),
            read: None,
            reached: Reached::default(),
            is_over: false,
            capture: None,
            is_new: false,
        }
    }

    /// What the figures of a capture do not show.
    pub fn remark(&self) -> Option<String> {
        self.capture.as_ref()?.monitor.remark(SystemTime::now())
    }

    /// For a caller that cannot wait to see whether a board's bytes will come to the file.
    pub fn refuse_unknown_file(&self) -> Result<(), Error> {
        match self.capture.as_ref().is_some_and(|it| !it.monitor.has_had_block()) {
            true => Err(Error::content(&self.path, NO_RECORDING)),
            false => Ok(()),
        }
    }

    /// There are none where there is nothing new to say, as after the last update.
    pub fn update(&mut self) -> Result<Vec<Update>, Error> {
        let unreadable = |cause| Error::read(&self.path, cause);
        let resolved = self
            .path
            .canonicalize()
            .or_else(|_| std::path::absolute(&self.path))
            .map_err(unreadable)?;
        let file = File::open(Recording::unnamed_trace(&resolved).unwrap_or(resolved))
            .map_err(unreadable)?;
        let mut updates = match trace_ends::beginning(&file) {
            Some(beginning) => Vec::from_iter(self.update_trace(&file, beginning.id)?),
            None => self.update_capture(&file)?,
        };
        if let Some(first) = updates.first_mut() {
            first.is_new_recording |= std::mem::take(&mut self.is_new);
        }
        Ok(updates)
    }

    fn update_capture(&mut self, file: &File) -> Result<Vec<Update>, Error> {
        let (unreadable, most_detailed) =
            (|cause| Error::read(&self.path, cause), self.monitor.most_detailed);
        let earlier = self.capture.take().filter(|it| it.is_of(file).is_ok_and(|is_of| is_of));
        let capture = match earlier {
            Some(capture) => capture,
            None => {
                let mut start = [0; 4096];
                let len = file.read_at(&mut start, 0).map_err(unreadable)?;
                if !may_be_capture(&start[..len]) {
                    return Err(Error::content(&self.path, NO_RECORDING));
                }
                (self.monitor, self.read, self.is_new) = (Monitor::new(most_detailed), None, true);
                Capture::new(file, most_detailed).map_err(unreadable)?
            }
        };
        self.capture.insert(capture).update(file).map_err(unreadable)
    }

    fn update_trace(&mut self, file: &File, id: u64) -> Result<Option<Update>, Error> {
        let unreadable = |cause| Error::read(&self.path, cause);
        self.is_new |= self.capture.take().is_some();
        let identity = (file.metadata().map_err(unreadable)?.ino(), id);
        let from = self.read.filter(|it| it.0 == identity).map(|it| it.1);
        if from.is_some() && self.is_over {
            return Ok(None);
        }
        if from.is_none() {
            self.reached = Reached::default();
        }
        let Some((news, end, is_over)) = news(file, from, &mut self.reached).map_err(unreadable)?
        else {
            return Ok(None);
        };
        let is_new_recording = self.read.is_some_and(|((_, earlier), _)| earlier != id);
        match self.read.replace((identity, end)) {
            _ if is_new_recording => self.monitor = Monitor::new(self.monitor.most_detailed),
            Some(_) if from.is_none() => self.monitor.start_again(),
            _ => {}
        }
        self.is_over = is_over;
        Ok(Some(Update { is_new_recording, ..self.monitor.update(&news, is_over) }))
    }
}

/// With how far the file has been read, and whether the recording is over. `None` if the file has just been replaced.
fn news(
    file: &File,
    from: Option<u64>,
    reached: &mut Reached,
) -> io::Result<Option<(News, u64, bool)>> {
    let (now_ns, is_written) = (clock::now_ns(), trace_ends::is_being_written(file));
    // Another user's pools cannot be read.
    let leftovers = Leftovers::beyond(file, reached).ok().flatten();
    let found = file.metadata()?;
    if leftovers.is_none() && found.nlink() == 0 {
        return Ok(None);
    }
    let len = leftovers.as_ref().map_or(found.len(), |it| it.trace_len);
    let (mut blocks, end, whole_from_ns) =
        match from.filter(|&from| len.saturating_sub(from) <= 4 * TAIL_LEN) {
            Some(from) => appended(file, from, len)?,
            None => tail(file, from.unwrap_or(0), len)?,
        };
    Ok(Some(match leftovers {
        Some(Leftovers { blocks: rest, live, running, .. }) => {
            blocks.extend(rest);
            (News { blocks, live: Some(live), whole_from_ns, now_ns }, end, !running)
        }
        None => (
            News { blocks, live: None, whole_from_ns, now_ns: now_ns.saturating_sub(FLUSH_NS) },
            end,
            !is_written,
        ),
    }))
}

/// The blocks, where the last of them that will stay ends, and from when they have every event.
type Read = (Vec<u8>, u64, u64);

fn stays(block: &Block) -> bool {
    !matches!(block, Block::Summary { .. })
}

fn appended(file: &File, from: u64, len: u64) -> io::Result<Read> {
    let (mut bytes, mut end) = (vec![0; len.saturating_sub(from) as usize], from);
    file.read_exact_at(&mut bytes, from)?;
    for_each_block(&bytes, |block, range| end = if stays(&block) { from + range.end } else { end });
    Ok((bytes, end, 0))
}

/// Of the events before the tail it gives each stream's last chunk, which the next may go on from.
fn tail(file: &File, from: u64, len: u64) -> io::Result<Read> {
    let (mut bytes, mut end, mut whole_from_ns) = (Vec::new(), from, None);
    let mut last_chunks = BTreeMap::<_, (u32, Vec<u8>)>::new();
    for_each_block_in(file.try_clone()?, len, |block, own, own_end| {
        let is_early = own_end + TAIL_LEN < len;
        end = if stays(&block) { own_end.max(end) } else { end };
        match block {
            _ if own_end <= from => {}
            Block::Events { recorder, stream, sequence, .. } if is_early => {
                let last = last_chunks.entry((recorder, stream)).or_default();
                (std::mem::replace(&mut last.0, sequence) != sequence).then(|| last.1.clear());
                last.1.extend_from_slice(own);
                whole_from_ns = Some(u64::MAX);
            }
            // A process that is gone has no chunk that goes on.
            Block::Left { recorder, .. } if is_early => {
                last_chunks.retain(|key, _| key.0 != recorder)
            }
            Block::Pair { reference_ns, .. } if !is_early => {
                whole_from_ns = whole_from_ns.map(|ns| ns.min(reference_ns));
                bytes.extend_from_slice(own);
            }
            _ => bytes.extend_from_slice(own),
        }
    })?;
    bytes.extend(last_chunks.into_values().flat_map(|it| it.1));
    Ok((bytes, end, whole_from_ns.map_or(0, |ns| ns.min(clock::now_ns()))))
}
