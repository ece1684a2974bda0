//! Finds and reads the files of `/sys`.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use os_display::Quotable;

use crate::descriptor::Descriptor;

/// Stands for `/sys`, as where a container has the host's mounted elsewhere.
const ROOT_VARIABLE: &str = "LATEFRAME_SYSFS";

/// Where `inside` is under `/sys`.
pub fn path(inside: &str) -> PathBuf {
    let root = std::env::var_os(ROOT_VARIABLE).filter(|root| !root.is_empty());
    Path::new(&root.unwrap_or("/sys".into())).join(inside)
}

/// What a folder under `/sys` holds, in the order of the numbers in the names.
pub fn entries(folder: &str) -> Vec<PathBuf> {
    let mut all = Vec::<PathBuf>::new();
    // Inserting each in its place keeps a sort's code out of every program that records.
    for entry in fs::read_dir(path(folder)).into_iter().flatten().flatten() {
        let new = entry.path();
        let key = (new.as_os_str().len(), new.as_os_str());
        all.insert(all.partition_point(|it| (it.as_os_str().len(), it.as_os_str()) < key), new);
    }
    all
}

/// A file's text in lower case, as it can stand in a list of counters.
pub fn word(folder: &Path, file: &str) -> io::Result<String> {
    Ok(fs::read_to_string(folder.join(file))?.trim().to_lowercase().replace([' ', ',', ':'], "-"))
}

/// `None` for a file that is missing, or that holds something else.
pub fn number(folder: &Path, file: &str) -> Option<u64> {
    word(folder, file).ok()?.parse().ok()
}

/// Why a file did not open, and what to do.
pub(crate) fn problem(path: &Path, error: &io::Error) -> String {
    let path = path.maybe_quote();
    match error.kind() {
        ErrorKind::PermissionDenied => {
            format!("only root may read it; run `sudo chmod a+r {path}`")
        }
        _ => format!("cannot open {path}: {error}"),
    }
}

/// A file of one number, which is read again and again without allocating.
pub(crate) struct NumberFile {
    path: PathBuf,
    /// `None` past the counters' share of descriptors, and each reading then opens the file.
    held: Option<Descriptor>,
}

impl NumberFile {
    pub(crate) fn open(path: &Path) -> Result<Self, String> {
        let file = File::open(path).map_err(|error| problem(path, &error))?;
        let held = Descriptor::hold(|| Ok(file.into())).ok();
        // The process may change its folder.
        Ok(Self { path: std::path::absolute(path).unwrap_or_else(|_| path.into()), held })
    }

    pub(crate) fn read(&self) -> Option<i64> {
        let mut text = [0; 32];
        // SAFETY: the read stays inside `text`.
        let read = |file| unsafe { libc::pread(file, text.as_mut_ptr().cast(), text.len(), 0) };
        let len = match self.held.as_ref().filter(|held| held.as_raw_fd() >= 0) {
            Some(held) => held.read_with(read)?,
            None => File::open(&self.path).ok()?.read(&mut text).ok()?,
        };
        str::from_utf8(&text[..len]).ok()?.trim().parse().ok()
    }
}
