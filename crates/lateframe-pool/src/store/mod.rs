//! Where a recording's shared memory is kept, and how processes tell who is still using it.
//!
//! It is in [segments](crate::os::Segment), or else in the files of a [folder](Folder). Either way the
//! system lets go of a mapping when its process dies or calls `exec`, so mappings say who is alive.

mod folder;
mod tokens;

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use folder::Folder;
use lateframe_core::format::RecorderId;
pub(crate) use tokens::Tokens;

use crate::os::{self, Mapping, Segment};

/// Names a folder in which to keep pools as files.
const FOLDER_VARIABLE: &str = "LATEFRAME_POOL_DIR";
const SEGMENT_PREFIX: &str = "segment ";

pub(crate) enum Store {
    /// The one that holds the control block.
    Segments(Segment),
    Files(Folder),
}

/// Where one pool is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Place {
    pub(crate) id: RecorderId,
    /// Without one, it is a file in the store's folder.
    pub(crate) segment: Option<Segment>,
}

fn chosen_folder() -> Option<PathBuf> {
    let chosen = std::env::var_os(FOLDER_VARIABLE).filter(|folder| !folder.is_empty());
    chosen.map(|folder| std::path::absolute(&folder).unwrap_or(folder.into()))
}

/// Where files go on a system that gives no segment, the best first.
fn spare_folders(output: &Path) -> impl Iterator<Item = &Path> {
    os::MEMORY_FOLDER.map(Path::new).into_iter().chain(output.parent())
}

/// Makes a segment and maps it, or leaves nothing.
fn new_segment(len: usize) -> io::Result<(Segment, Mapping)> {
    let segment = Segment::create(0, len)?;
    let mapping = segment.map(len).inspect_err(|_| drop(segment.remove()))?;
    Ok((segment, mapping))
}

impl Store {
    /// Makes a store with the unique number `id`, and a control block of `len` bytes.
    pub(crate) fn create(id: u64, output: &Path, len: usize) -> io::Result<(Self, Mapping)> {
        let in_files = |parent: &Path| {
            Folder::create(parent, id, len).map(|(folder, control)| (Self::Files(folder), control))
        };
        if let Some(parent) = chosen_folder() {
            return in_files(&parent);
        }
        let made = new_segment(len).map(|(segment, control)| (Self::Segments(segment), control));
        spare_folders(output).fold(made, |made, parent| made.or_else(|_| in_files(parent)))
    }

    /// Maps the control block of the store at `address`. It is refused if anyone but `owner`, this
    /// user or root could have planted it.
    pub(crate) fn open(address: &OsStr, owner: u32, len: usize) -> io::Result<(Self, Mapping)> {
        let number = address.to_str().and_then(|it| it.strip_prefix(SEGMENT_PREFIX)?.parse().ok());
        let Some(segment) = number.map(Segment) else {
            let folder = Folder::existing(Path::new(address), owner)?;
            return folder.map_control(len).map(|control| (Self::Files(folder), control));
        };
        let status = segment.status()?;
        let is_trusted = [0, owner, os::user_id()].contains(&status.creator) && status.is_private;
        // After a reboot, and in another container, the number may be that of any other segment.
        if !is_trusted || status.len != len {
            return Err(io::ErrorKind::NotFound.into());
        }
        Ok((Self::Segments(segment), segment.map(len)?))
    }

    /// The address of each folder in which a recording to `output` could have left its pools.
    pub(crate) fn folders(output: &Path) -> Vec<OsString> {
        let spare = || spare_folders(output).next().map(Path::to_owned);
        chosen_folder().or_else(spare).iter().flat_map(|parent| Folder::all_in(parent)).collect()
    }

    pub(crate) fn segment(&self) -> Option<Segment> {
        if let Self::Segments(segment) = self { Some(*segment) } else { None }
    }

    pub(crate) fn address(&self) -> OsString {
        match self {
            // Of one length, so that a trace that is reopened can take a new one in place.
            Self::Segments(segment) => format!("{SEGMENT_PREFIX}{:010}", segment.0).into(),
            Self::Files(folder) => folder.path().into(),
        }
    }

    /// Makes a pool of `len` bytes for the user `owner` to drain, whose first `needed` are ready for
    /// use. Never allocates.
    pub(crate) fn create_pool(
        &self,
        id: RecorderId,
        (needed, len): (usize, usize),
        owner: u32,
    ) -> io::Result<(Place, Mapping)> {
        let in_segment = || {
            let (segment, mapping) = new_segment(len)?;
            if owner != os::user_id() {
                // Root reads it anyway, unless a container has taken that right away.
                let _ = segment.share_with(owner);
            }
            Ok((Place { id, segment: Some(segment) }, mapping))
        };
        let Self::Files(folder) = self else { return in_segment() };
        // A child that has dropped its privileges cannot write in the folder, nor anyone in a full one.
        let in_file = folder.create_pool(id, needed, len);
        in_file
            .map(|mapping| (Place { id, segment: None }, mapping))
            .or_else(|error| in_segment().map_err(|_: io::Error| error))
    }

    pub(crate) fn map_pool(&self, place: Place) -> io::Result<Mapping> {
        match (place.segment, self) {
            (Some(segment), _) => segment.map(segment.status()?.len),
            (None, Self::Files(folder)) => folder.map_pool(place.id),
            (None, Self::Segments(_)) => Err(io::ErrorKind::NotFound.into()),
        }
    }

    /// Whether the pool's process has let go of it, given how many `readers` have it mapped.
    pub(crate) fn is_abandoned(&self, place: Place, readers: u64) -> bool {
        match (place.segment, self) {
            (Some(segment), _) => segment.status().is_ok_and(|it| it.mappings <= readers),
            (None, Self::Files(folder)) => folder.is_abandoned(place.id),
            (None, Self::Segments(_)) => true,
        }
    }

    /// False where this process no longer has the right.
    pub(crate) fn remove_pool(&self, place: Place) -> bool {
        match (place.segment, self) {
            (Some(segment), _) => segment.remove().is_ok(),
            (None, Self::Files(folder)) => folder.remove_pool(place.id),
            (None, Self::Segments(_)) => true,
        }
    }

    /// Lets processes of `user` map the control block and be present.
    pub(crate) fn share_with(&self, user: u32, tokens: &Tokens) {
        if let Self::Segments(control) = self {
            // The control block comes last, since a guest goes on as soon as it can map that.
            tokens.presence().into_iter().chain([*control]).for_each(|it| _ = it.share_with(user));
        }
    }

    pub(crate) fn remove(&self) {
        match self {
            Self::Segments(control) => drop(control.remove()),
            Self::Files(folder) => folder.remove(),
        }
    }
}
