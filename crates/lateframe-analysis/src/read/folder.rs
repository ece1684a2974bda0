//! Finds the traces in a folder, such as one for each rank.

use std::io;
use std::path::{Path, PathBuf};

use super::detect::may_be_trace;
use crate::Error;
use crate::model::quoted;
use crate::model::units::count;

const EXTENSIONS: [&str; 6] = ["json", "jsonl", "lft", "ndjson", "sqlite", "tef"];
/// TensorBoard's layout needs four levels: `RUN/plugins/profile/DATE`.
const MOST_LEVELS: usize = 5;
const MOST_ENTRIES: usize = 100_000;

/// Its name is that of a trace, which may be compressed or one of a numbered series.
fn has_trace_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_added = |part: &&str| matches!(*part, "gz" | "zst") || part.parse::<u64>().is_ok();
    name.rsplit('.').find(|part| !is_added(part)).is_some_and(|it| EXTENSIONS.contains(&it))
}

/// So that rank 2 comes before rank 10.
fn natural_order(path: &Path) -> Vec<(usize, Vec<u8>)> {
    let parts = path
        .as_os_str()
        .as_encoded_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    parts
        .map(|part| (if part[0].is_ascii_digit() { part.len() } else { 0 }, part.to_vec()))
        .collect()
}

/// The traces in the folder, or else at the first level below it that has any. A warning names the files
/// there that only have the name of one.
pub(super) fn traces_in(folder: &Path, warnings: &mut Vec<String>) -> Result<Vec<PathBuf>, Error> {
    let (mut level, mut seen) = (vec![folder.to_owned()], 0);
    for _ in 0..MOST_LEVELS {
        let mut entries = Vec::new();
        for folder in &level {
            let listed = folder.read_dir().and_then(|all| {
                all.take(MOST_ENTRIES + 1 - seen)
                    .map(|it| Ok(it?.path()))
                    .collect::<io::Result<Vec<_>>>()
            });
            let listed = listed.map_err(|cause| Error::read(folder, cause))?;
            seen += listed.len();
            entries.extend(listed);
            if seen > MOST_ENTRIES {
                return Err(Error::content(
                    folder,
                    "is over the limit of 100,000 files to look at",
                ));
            }
        }
        entries
            .retain(|it| !it.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b"."));
        entries.sort_by_cached_key(|it| natural_order(it));
        let files;
        (level, files) = entries.into_iter().partition::<Vec<_>, _>(|it| it.is_dir());
        let named = files.into_iter().filter(|it| has_trace_name(it) && it.is_file());
        let (found, others): (Vec<_>, Vec<_>) = named.partition(|it| may_be_trace(it));
        // SGLang writes all of its ranks again in one file, and JAX its trace again for Perfetto.
        let is_copy = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.starts_with("merged-") || name.starts_with("perfetto_trace.")
        };
        let (copies, originals): (Vec<_>, Vec<_>) = found.into_iter().partition(is_copy);
        if let Some(found) = [originals, copies].into_iter().find(|it| !it.is_empty()) {
            if !others.is_empty() {
                let names = others.iter().take(3).map(quoted).collect::<Vec<_>>().join(", ");
                let count = count(others.len() as u64, "file");
                warnings
                    .push(format!("{count} left out, being empty or no trace, such as {names}"));
            }
            return Ok(found);
        }
    }
    let problem = format!(
        "is a directory with no trace in it; those end in .{}, and may be compressed as .gz or .zst",
        EXTENSIONS.join(", .")
    );
    Err(Error::content(folder, problem))
}
