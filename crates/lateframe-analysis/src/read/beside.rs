//! Finds the files that a trace's name stands for.

use std::path::PathBuf;

/// For each of `paths`: its newest trace, which may not have got the name yet, and then the traces of
/// processes that could not reach that recording, unless they are among `paths`.
#[cfg(unix)]
pub(super) fn with_files_beside(paths: Vec<PathBuf>) -> Vec<PathBuf> {
    use lateframe_pool::trace_ends::beginning;

    // Opening a pipe would take its writer's one reader.
    let first_blocks =
        |path: &PathBuf| beginning(&path.is_file().then(|| std::fs::File::open(path))?.ok()?);
    let mut all = Vec::new();
    for path in &paths {
        let place = path.canonicalize().unwrap_or_else(|_| path.clone());
        let newest =
            lateframe_pool::Recording::unnamed_trace(&place).unwrap_or_else(|| path.clone());
        let own = first_blocks(&newest);
        all.push(newest);
        let Some(own) = own else { continue };
        let mut seen = None;
        for other in lateframe_pool::traces_beside(&place) {
            let Some(found) = first_blocks(&other).filter(|it| it.beside == Some(own.id)) else {
                continue;
            };
            let given = || paths.iter().filter_map(first_blocks).map(|it| it.id).collect();
            let seen: &mut rustc_hash::FxHashSet<_> = seen.get_or_insert_with(given);
            if seen.insert(found.id) {
                all.push(other);
            }
        }
    }
    all
}

#[cfg(not(unix))]
pub(super) fn with_files_beside(paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths
}
