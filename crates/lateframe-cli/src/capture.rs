//! `lateframe capture`: saves what a board sends to a serial port.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use lateframe_pool::{create_draft, partial_path, put_in_place};
use os_display::Quotable;
use serial2::SerialPort;

use crate::arguments::Capture;
use crate::output::{is_trace, say};
use crate::summary;

/// How soon it notices that it should end.
const PATIENCE: Duration = Duration::from_millis(100);

/// The bytes go to the file as they come, so nothing is lost however this ends.
pub(crate) fn run(Capture { port: path, baud, output, duration }: &Capture) -> Result<()> {
    let advice = |kind| match kind {
        ErrorKind::PermissionDenied => "; join the group that owns it, usually dialout",
        ErrorKind::NotFound => "",
        _ => "; for what is no serial port, save its bytes to a file and report on that",
    };
    let mut port = SerialPort::open(path, *baud).map_err(|error| {
        anyhow::anyhow!("cannot open {}: {error}{}", path.maybe_quote(), advice(error.kind()))
    })?;
    port.set_read_timeout(PATIENCE)?;
    let failure = || format!("cannot write {}", output.maybe_quote());
    let place = match is_trace(output) {
        true => output.canonicalize(),
        false => lateframe_pool::resolve(output),
    };
    let (draft, place) = place.map(|place| (partial_path(&place), place)).with_context(failure)?;
    create_draft(&draft, &place)
        .and_then(|_| std::fs::remove_file(&draft))
        .with_context(failure)?;
    let create = || -> std::io::Result<File> {
        create_draft(&draft, &place).and_then(|file| put_in_place(&draft, &place).map(|()| file))
    };

    let stop = Arc::new(AtomicBool::new(false));
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        signal_hook::flag::register(signal, Arc::clone(&stop))?;
    }
    say(&format!(
        "capturing {} at {baud} baud to {}; Ctrl-C ends it",
        path.maybe_quote(),
        output.maybe_quote()
    ));
    let (started, mut file, mut bytes) = (Instant::now(), None, [0; 4096]);
    while !stop.load(Ordering::Relaxed) && duration.is_none_or(|limit| started.elapsed() < limit) {
        let len = match port.read(&mut bytes) {
            Err(error) if matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::Interrupted) => {
                continue;
            }
            ended @ (Ok(0) | Err(_)) => {
                let why = ended.err().map(|error| format!(": {error}")).unwrap_or_default();
                say(&format!("the port has closed{why}"));
                break;
            }
            Ok(len) => len,
        };
        // An earlier capture gives up its name only once something has come.
        let file = match &mut file {
            Some(file) => file,
            None => {
                let file = file.insert(create().with_context(failure)?);
                say(&format!("to watch it: lateframe top {}", output.maybe_quote()));
                file
            }
        };
        file.write_all(&bytes[..len]).with_context(failure)?;
    }
    ensure!(
        file.is_some(),
        "nothing came from {}, so {} was left as it was; the board must call drain or flush",
        path.maybe_quote(),
        output.maybe_quote()
    );
    summary::print(output)
        .with_context(|| format!("the bytes are saved; is the board's rate {baud} baud?"))?;
    say(&format!("next: lateframe report {}", output.maybe_quote()));
    Ok(())
}
