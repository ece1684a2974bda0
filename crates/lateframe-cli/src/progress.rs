//! A progress bar on standard error, where that is a terminal.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use lateframe_analysis::Options;

/// Work that is over sooner shows no bar.
const DELAY: Duration = Duration::from_millis(300);
const TEMPLATE: &str = "{msg:<40!} {wide_bar} {percent:>3}%";

/// Runs `work` with `options` that drive a bar, and clears that afterwards.
pub(crate) fn shown<T>(options: Options, work: impl FnOnce(&Options) -> T) -> T {
    let style = ProgressStyle::with_template(TEMPLATE).unwrap_or(ProgressStyle::default_bar());
    let (bar, started) = (ProgressBar::no_length().with_style(style), Instant::now());
    let driven = bar.clone();
    let result = work(&options.on_progress(move |label, done, total| {
        if !driven.is_hidden() && started.elapsed() > DELAY {
            // A pipe has no length, so there the bytes so far stand in for a share.
            let so_far =
                (total == 0).then(|| format!(": {}", bytesize::ByteSize(done).display().si()));
            driven.update(|state| {
                state.set_len(total.max(1));
                state.set_pos(done.min(total));
            });
            driven.set_message(format!("{label}{}", so_far.unwrap_or_default()));
        }
    }));
    bar.finish_and_clear();
    result
}
