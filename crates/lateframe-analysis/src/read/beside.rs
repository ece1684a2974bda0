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
        for other in lateframe_pool::paths_beside(&place).take_while(|other| other.exists()) {
            let is_given = |id| paths.iter().filter_map(first_blocks).any(|given| given.id == id);
            if first_blocks(&other).is_some_and(|it| it.beside == Some(own.id) && !is_given(it.id))
            {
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
