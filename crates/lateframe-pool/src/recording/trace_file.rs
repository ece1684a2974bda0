//! The trace while it is being written.
//!
//! It always ends in a summary, which the next append overwrites. So the accounts on disk are
//! current if the machine loses power, and a full disk still has room for the last summary.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{ffi::OsStr, mem, os::unix::ffi::OsStrExt};

use lateframe_core::format::{Block, FILE_HEADER_LEN, SUMMARY_LEN, Totals, check_file_header};

use crate::batch::Batch;

/// Where a recording writes until it has an event, so that it never replaces `output` with nothing.
pub fn partial_path(output: &Path) -> PathBuf {
    with_suffix(output, ".partial")
}

pub(super) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// Makes `output` absolute and free of links, and refuses what renaming over would harm.
pub(super) fn resolve(output: &Path) -> io::Result<PathBuf> {
    let refuse = |why| Err(io::Error::new(io::ErrorKind::InvalidInput, why));
    match (fs::metadata(output), output.file_name()) {
        (Ok(found), _) if !found.is_file() => refuse("it is not a regular file"),
        (Ok(_), _) => {
            OpenOptions::new().write(true).open(output).and_then(|_| output.canonicalize())
        }
        (Err(_), _)
            if output.as_os_str() == "-" || output.as_os_str().as_bytes().ends_with(b"/") =>
        {
            refuse("it is not the name of a file")
        }
        (Err(_), Some(name)) => {
            let absolute = std::path::absolute(output)?;
            Ok(absolute.parent().unwrap_or(&absolute).canonicalize()?.join(name))
        }
        (Err(_), None) => refuse("it has no file name"),
    }
}

/// The id and the folder of pools that a trace's first block names.
pub(super) fn identify(trace: &File) -> Option<(u64, PathBuf)> {
    let mut start = vec![0; 8192];
    let len = trace.read_at(&mut start, 0).ok()?;
    check_file_header(&start[..len]).ok()?;
    match Block::decode(&start[FILE_HEADER_LEN..len]).ok()?.0 {
        Block::Recording { id, pools, .. } => Some((id, OsStr::from_bytes(pools).into())),
        _ => None,
    }
}

pub(super) fn is_closed(trace: &File) -> io::Result<bool> {
    let mut end = [0; SUMMARY_LEN];
    trace.read_at(&mut end, trace.metadata()?.len().saturating_sub(SUMMARY_LEN as u64))?;
    Ok(matches!(Block::decode(&end), Ok((Block::Summary { closed: true, .. }, _))))
}

pub(super) struct TraceFile {
    file: Option<File>,
    inode: (u64, u64),
    id: u64,
    output: PathBuf,
    /// Where it was opened, if that is neither of its own names.
    moved_to: Option<PathBuf>,
    published: bool,
}

impl TraceFile {
    /// Opens the trace of the recording `id`, under either of its names.
    pub(super) fn open(output: &Path, id: u64) -> io::Result<Self> {
        let open = |path: &Path| Self::open_at(path, output, id).ok();
        let found = open(&partial_path(output)).or_else(|| open(output));
        found.ok_or(io::Error::new(
            io::ErrorKind::NotFound,
            "the trace was moved, replaced or deleted",
        ))
    }

    /// Opens it at `path`, where it may have been moved to.
    pub(super) fn open_at(path: &Path, output: &Path, id: u64) -> io::Result<Self> {
        let file = OpenOptions::new().read(true).write(true).open(path)?;
        identify(&file).filter(|(found, _)| *found == id).ok_or(io::ErrorKind::NotFound)?;
        let (inode, path) = (inode(&file)?, path.canonicalize()?);
        let published = path != partial_path(output);
        let moved_to = Some(path).filter(|path| published && path != output);
        Ok(Self { file: Some(file), inode, id, output: output.to_owned(), moved_to, published })
    }

    /// Hands the open file on, so that the next drain need not find it by name.
    pub(super) fn take(&mut self) -> Self {
        Self {
            file: self.file.take(),
            output: self.output.clone(),
            moved_to: self.moved_to.clone(),
            ..*self
        }
    }

    /// An application may close every descriptor and reuse our number for a file of its own.
    pub(super) fn file(&mut self) -> io::Result<&File> {
        self.disown_if_reused();
        if self.file.is_none() {
            *self = Self::open(&self.output, self.id)?;
        }
        self.file.as_ref().ok_or(io::ErrorKind::NotFound.into())
    }

    fn disown_if_reused(&mut self) {
        mem::forget(self.file.take_if(|file| inode(file).ok() != Some(self.inode)));
    }

    pub(super) fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.file()?.write_all_at(bytes, offset)
    }

    /// Ends the file with a summary at `offset`, over whatever a failed write left there.
    pub(super) fn end_at(&mut self, offset: u64, closed: bool, totals: Totals) -> io::Result<()> {
        let mut summary = Batch::default();
        summary.push_summary(offset, closed, totals);
        self.file()?.set_len(offset + summary.len() as u64)?;
        self.write_at(offset, &summary)
    }

    pub(super) fn inode(&self) -> u64 {
        self.inode.1
    }

    /// Puts a file of `bytes` in its place. `before` gets that file's inode once it is whole on disk.
    pub(super) fn replace(&mut self, bytes: &[u8], before: impl FnOnce(u64)) -> io::Result<()> {
        let own_name =
            if self.published { self.output.clone() } else { partial_path(&self.output) };
        let path = self.moved_to.clone().unwrap_or(own_name);
        let (draft, permissions) =
            (with_suffix(&path, ".sifting"), self.file()?.metadata()?.permissions());
        let replace = || {
            let file = create(&draft)?;
            file.set_permissions(permissions)?;
            file.write_all_at(bytes, 0)?;
            // Otherwise a power cut could leave the name on an empty file, and lose the whole history.
            file.sync_data()?;
            let inode = inode(&file)?;
            before(inode.1);
            fs::rename(&draft, &path).map(|()| (Some(file), inode))
        };
        (self.file, self.inode) = replace().inspect_err(|_| drop(fs::remove_file(&draft)))?;
        Ok(())
    }

    pub(super) fn free_bytes(&self) -> io::Result<u64> {
        let folder = self.output.parent().unwrap_or(&self.output);
        crate::os::free_bytes(&std::ffi::CString::new(folder.as_os_str().as_bytes())?)
    }

    pub(super) fn is_published(&self) -> bool {
        self.published
    }

    pub(super) fn publish(&mut self) -> io::Result<()> {
        if !self.published {
            fs::rename(partial_path(&self.output), &self.output)?;
            self.published = true;
        }
        Ok(())
    }

    pub(super) fn discard(&self) -> io::Result<()> {
        fs::remove_file(partial_path(&self.output))
    }
}

impl Drop for TraceFile {
    fn drop(&mut self) {
        self.disown_if_reused();
    }
}

fn inode(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|found| (found.dev(), found.ino()))
}

/// Makes a new file, and never writes through a link that someone left under that name.
pub(super) fn create(path: &Path) -> io::Result<File> {
    let _ = fs::remove_file(path);
    File::create_new(path)
}
