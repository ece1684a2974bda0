//! Squares the events that were read with those that the board counted.

use lateframe_core::format::Mode;
use lateframe_core::format::board::wide;

use super::recording::Recording;
use crate::model::units::tally_warnings;
use crate::read::lft::BoardAccounts;

/// `still` events were left out because the clock had stopped.
pub(super) fn account(recording: &Recording, read: u64, still: u64) -> BoardAccounts {
    let (header, chunks) = (recording.header, &recording.chunks);
    let (oldest, newest) = (chunks.values().next(), chunks.values().next_back());
    let committed = newest.map_or(0, |it| {
        wide(it.header.events_before, header.event_wraps).saturating_add(it.events().into())
    });
    let held = oldest.zip(newest).map_or(0, |(old, new)| {
        u64::from(new.header.events_before.wrapping_sub(old.header.events_before))
            + u64::from(new.events())
    });
    let lapped = if header.mode() == Mode::RING { lapped(recording) } else { 0 };
    let (before, between) =
        (committed.saturating_sub(held), held.saturating_sub(read).saturating_sub(lapped));
    let dropped = newest.map_or(0, |it| it.header.dropped).max(header.dropped).into();
    let unseen =
        newest.map_or(header.sequence, |it| header.sequence.saturating_sub(it.header.sequence));

    let mode = header.mode();
    let (overwritten, missed) =
        if mode == Mode::RING { (before.saturating_add(lapped), 0) } else { (0, before) };
    let (discarded, missing) = if mode == Mode::WORST {
        (committed.saturating_sub(read), 0)
    } else {
        (0, between + missed)
    };
    let why_dropped = match mode {
        _ if recording.remote_domain.is_some() => {
            "dropped because its log was full; flush it more often, or make it larger"
        }
        Mode::STREAM => {
            "dropped because the buffer was full; drain it more often, or make it larger"
        }
        Mode::STOP => "dropped because the buffer was full",
        _ => "dropped while the buffer was being sent",
    };
    let counted = tally_warnings([
        (dropped, "event", why_dropped),
        (overwritten, "event", "overwritten by newer ones in the ring"),
        (
            if discarded > 0 { 0 } else { missed },
            "event",
            if recording.remote_domain.is_some() {
                "lost from the start of its log; a ring and --keep-late keep only the newest part"
            } else if recording.is_streamed {
                "sent before the listener joined"
            } else {
                "recorded before the first chunk that is whole"
            },
        ),
        (
            still,
            "event",
            "left out, since the clock stood still; check that its timer runs in every power state",
        ),
        (
            if discarded > 0 { 0 } else { between.saturating_sub(still) },
            "event",
            "lost with damaged or missing chunks",
        ),
        (
            unseen.into(),
            "chunk",
            if recording.remote_domain.is_some() {
                "begun in its log but not in this trace"
            } else {
                "begun on the board but not received; flush it before the capture ends"
            },
        ),
        (
            header.overflowed_names.into(),
            "time",
            "a new name found no room: \"(too many names)\"; make room for more names",
        ),
    ]);
    let stuck = recording
        .is_stuck()
        .then(|| "its clock did not move when the recording started, so it has no events".into());
    let unflushed = (recording.lacks_flush && unseen == 0).then(|| {
        "the stream does not end with a whole flush, so its last events, which the board still held, are missing and not counted".into()
    });
    let full = [header.dropped, header.overflowed_names].contains(&u32::MAX).then(|| {
        "the board's count of dropped events or of names is at its greatest, so there may have been more".into()
    });
    BoardAccounts {
        events: read,
        discarded,
        lost: [dropped, overwritten, missing],
        is_complete: unseen == 0 && !recording.lacks_flush,
        intact: recording.faults.is_empty() && (between == still || mode == Mode::WORST),
        input_len: recording.input_len,
        warnings: recording
            .faults
            .iter()
            .cloned()
            .chain(counted)
            .chain(stuck)
            .chain(unflushed)
            .chain(full)
            .collect(),
        ..BoardAccounts::default()
    }
}

/// The events that a ring overwrote between one flush and the next.
fn lapped(recording: &Recording) -> u64 {
    let pairs = recording.chunks.values().zip(recording.chunks.values().skip(1));
    let laps = pairs.filter(|(_, next)| recording.flush_starts.contains(&next.header.sequence));
    laps.map(|(last, next)| {
        let since = next.header.events_before.wrapping_sub(last.header.events_before);
        u64::from(since.saturating_sub(last.events()))
    })
    .sum()
}
