//! A file that has no name until it is whole, so that nothing is left however the command ends.

use std::ffi::CString;
use std::fs::{File, Permissions};
use std::io::{self, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use lateframe_pool::os::SignalsBlocked;
use tempfile::Builder;

pub(crate) struct Draft {
    pub(crate) file: File,
    /// Absolute, and no link.
    pub(crate) place: PathBuf,
    permissions: Option<Permissions>,
}

impl Draft {
    /// `permissions` are those of the file that it will replace.
    pub(crate) fn new(place: PathBuf, permissions: Option<Permissions>) -> io::Result<Self> {
        let file = tempfile::tempfile_in(place.parent().unwrap_or(&place))?;
        Ok(Self { file, place, permissions })
    }

    pub(crate) fn put_in_place(&mut self) -> io::Result<()> {
        let (folder, _blocked) =
            (self.place.parent().unwrap_or(&self.place), SignalsBlocked::new());
        let mut names = Builder::new();
        let mut copy = names
            .suffix(".partial")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        // A new file gets the mode that the umask gave this one.
        let permissions =
            self.permissions.clone().unwrap_or(copy.as_file().metadata()?.permissions());
        // A file system that has no modes may refuse.
        [&self.file, copy.as_file()]
            .into_iter()
            .for_each(|it| _ = it.set_permissions(permissions.clone()));
        let named = match names.make_in(folder, |name| link(&self.file, name)) {
            Ok(linked) => linked.into_temp_path(),
            Err(_) => {
                self.file.rewind()?;
                io::copy(&mut self.file, copy.as_file_mut())?;
                copy.into_temp_path()
            }
        };
        Ok(named.persist(&self.place)?)
    }
}

/// Only Linux can name such a file, and not on every file system.
fn link(file: &File, name: &Path) -> io::Result<()> {
    let from = CString::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
    let (to, here) = (CString::new(name.as_os_str().as_bytes())?, libc::AT_FDCWD);
    // SAFETY: both paths end in a zero byte.
    match unsafe { libc::linkat(here, from.as_ptr(), here, to.as_ptr(), libc::AT_SYMLINK_FOLLOW) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
