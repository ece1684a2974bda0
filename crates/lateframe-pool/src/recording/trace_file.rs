//! The trace while it is being written.
//!
//! It always ends in a summary, which the next append overwrites. So the accounts on disk are
//! current if the machine loses power, and a full disk still has room for the last summary.

use std::fs::{self, File, OpenOptions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{io, mem};

use lateframe_core::format::{Block, Totals};

use super::earlier::{self, partial_path, with_suffix};
use super::trace_ends::beginning;
use crate::batch::Batch;
use crate::os;

/// Makes `output` absolute and free of links, and refuses a file that is not for a trace.
pub fn resolve(output: &Path) -> io::Result<PathBuf> {
    let refuse = |why| Err(io::Error::new(io::ErrorKind::InvalidInput, why));
    match (fs::metadata(output), output.file_name()) {
        (Ok(found), _) if !found.is_file() => refuse("it is not a regular file"),
        (Ok(found), _) => {
            let file = OpenOptions::new().read(true).write(true).open(output)?;
            let output = output.canonicalize()?;
            let is_named_so = output.extension().is_some_and(|it| it.eq_ignore_ascii_case("lft"));
            match found.len() == 0 || is_named_so || beginning(&file).is_some() {
                true => Ok(output),
                false => refuse("that file is not a trace; choose another name, or remove it"),
            }
        }
        (Err(_), _)
            if output.as_os_str() == "-" || output.as_os_str().as_bytes().ends_with(b"/") =>
        {
            refuse("it is not the name of a file")
        }
        (Err(error), _) if error.kind() != io::ErrorKind::NotFound => Err(error),
        (Err(_), Some(name)) => {
            let absolute = std::path::absolute(output)?;
            let folder = absolute.parent().unwrap_or(&absolute).canonicalize()?;
            match fs::read_link(output) {
                Ok(target) => resolve(&folder.join(target)),
                Err(_) => Ok(folder.join(name)),
            }
        }
        (Err(_), None) => refuse("it has no file name"),
    }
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
        beginning(&file).filter(|found| found.id == id).ok_or(io::ErrorKind::NotFound)?;
        let (inode, path) = (inode(&file)?, path.canonicalize()?);
        let published = path != partial_path(output);
        let moved_to = Some(path).filter(|path| published && path != output);
        Ok(Self { file: Some(file), inode, id, output: output.to_owned(), moved_to, published })
    }

    /// Shows others that it is being written. Not every file system can.
    pub(super) fn lock(&mut self) {
        let _ = self.file().and_then(|file| os::lock(file, libc::LOCK_SH));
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
            self.lock();
        }
        self.file.as_ref().ok_or(io::ErrorKind::NotFound.into())
    }

    fn disown_if_reused(&mut self) {
        mem::forget(self.file.take_if(|file| inode(file).ok() != Some(self.inode)));
    }

    pub(super) fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.file()?.write_all_at(bytes, offset)
    }

    /// Ends the file with a summary at `offset`, over whatever a failed write left there. With
    /// `ended` it is closed, and has that block too if the disk has room.
    pub(super) fn end_at(
        &mut self,
        offset: u64,
        ended: Option<Block>,
        totals: Totals,
    ) -> io::Result<()> {
        let mut write = |block: Option<&Block>| {
            let mut end = Batch::default();
            block.inspect(|block| end.push(block));
            end.push_summary(offset + end.len() as u64, ended.is_some(), totals);
            self.write_at(offset, &end)?;
            self.file()?.set_len(offset + end.len() as u64)
        };
        write(ended.as_ref()).or_else(|_| write(None))
    }

    pub(super) fn inode(&self) -> u64 {
        self.inode.1
    }

    /// Puts a file of `bytes` in its place. `before` gets that file's inode once it is whole on disk.
    pub(super) fn replace(&mut self, bytes: &[u8], before: impl FnOnce(u64)) -> io::Result<()> {
        let own_name =
            if self.published { self.output.clone() } else { partial_path(&self.output) };
        let path = self.moved_to.clone().unwrap_or(own_name);
        let draft = with_suffix(&path, ".sifting");
        let replace = || {
            let file = earlier::create_draft(&draft, &path)?;
            let _ = os::lock(&file, libc::LOCK_SH);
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
        os::free_bytes(&std::ffi::CString::new(folder.as_os_str().as_bytes())?)
    }

    pub(super) fn is_published(&self) -> bool {
        self.published
    }

    pub(super) fn publish(&mut self) -> io::Result<()> {
        if !self.published {
            earlier::put_in_place(&partial_path(&self.output), &self.output)?;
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
