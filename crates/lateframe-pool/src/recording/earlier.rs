//! Puts a new trace under a name, and keeps the earlier ones beside it.
//!
//! `FILE.old` is the one before. `FILE.first` is the first that failed, or with none the very first,
//! so a service that crashes in a loop keeps the trace of its first crash, and three files in all.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::trace_ends::{self, Ending};

/// A trace that ends this long after the one before is not of the same loop.
const NEW_LOOP: Duration = Duration::from_secs(3600);

pub(super) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// Where a trace is written until it has an event, so that it never displaces `output` with nothing.
pub fn partial_path(output: &Path) -> PathBuf {
    with_suffix(output, ".partial")
}

/// Makes the file that is to take the place of `earlier`, with that one's permissions. It never
/// writes through a link that someone left under the name `draft`.
pub fn create_draft(draft: &Path, earlier: &Path) -> io::Result<File> {
    use std::os::unix::fs::OpenOptionsExt;

    let _ = fs::remove_file(draft);
    let earlier = fs::metadata(earlier).ok();
    let mode = if earlier.is_some() { 0o600 } else { 0o666 };
    let file = File::options().read(true).write(true).create_new(true).mode(mode).open(draft)?;
    earlier.inspect(|earlier| copy_permissions(earlier, &file));
    Ok(file)
}

fn copy_permissions(from: &Metadata, to: &File) {
    // Only root may give a file away, and a file system that has no modes may refuse all of this.
    let _ = fchown(to, Some(from.uid()), Some(from.gid()))
        .or_else(|_| fchown(to, None, Some(from.gid())));
    let _ = to.set_permissions(from.permissions());
}

fn ending(path: &Path) -> Option<Ending> {
    trace_ends::ending(&File::open(path).ok()?)
}

/// One that was never closed was killed.
fn has_failed(path: &Path) -> bool {
    ending(path).is_some_and(|it| it.has_failed || !it.is_closed)
}

/// Moves a file that is no trace out of the way of one, to the first free name with `~` added.
pub(super) fn spare_if_no_trace(path: &Path) -> io::Result<()> {
    let is_own = |found: Metadata| found.len() == 0 || found.is_file() && ending(path).is_some();
    if fs::symlink_metadata(path).map_or(true, is_own) {
        return Ok(());
    }
    let mut spare = with_suffix(path, "~");
    while fs::symlink_metadata(&spare).is_ok() {
        spare = with_suffix(&spare, "~");
    }
    fs::rename(path, spare)
}

/// Renames `draft` to `output`. What was there is kept, unless the new trace has all that it holds.
pub fn put_in_place(draft: &Path, output: &Path) -> io::Result<()> {
    if let Ok(earlier) = fs::metadata(output) {
        copy_permissions(&earlier, &File::open(draft)?);
        let is_empty =
            earlier.len() == 0 || ending(output).is_some_and(|it| it.is_closed && it.is_empty());
        let stream = |path| trace_ends::whole_stream(&File::open(path).ok()?);
        if !is_empty && stream(draft).is_none_or(|id| stream(output) != Some(id)) {
            keep(output)?;
        }
    }
    fs::rename(draft, output)
}

fn keep(output: &Path) -> io::Result<()> {
    let [old, first] = [".old", ".first"].map(|suffix| with_suffix(output, suffix));
    if ending(output).is_some() {
        spare_if_no_trace(&old).and_then(|()| spare_if_no_trace(&first))?;
    }
    let ended = |path: &Path| fs::metadata(path).and_then(|found| found.modified()).ok();
    let gap =
        ended(output).zip(ended(&old)).and_then(|(end, before)| end.duration_since(before).ok());
    if old.exists() && !first.exists() {
        fs::rename(&old, &first)?;
    }
    let is_new_loop = gap.is_some_and(|gap| gap >= NEW_LOOP);
    let replaces_first = match (has_failed(output), has_failed(&first)) {
        (true, false) => first.exists(),
        (false, true) => false,
        _ => is_new_loop,
    };
    // Freeing a large file takes long enough for a pool to fill, so another thread does it.
    let dropped = [File::open(&old), File::open(&first)];
    let _ = fs::remove_file(&old);
    if replaces_first {
        fs::rename(output, &first)?;
        // A file system without links has it under the one name.
        let _ = fs::hard_link(&first, &old);
    } else {
        fs::rename(output, &old)?;
    }
    let is_large = |file: &File| file.metadata().is_ok_and(|found| found.len() > 8 << 20);
    if dropped.iter().flatten().any(is_large) {
        let _ = std::thread::Builder::new().spawn(|| drop(dropped));
    }
    Ok(())
}
