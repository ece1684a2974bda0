//! The explanation as JSON, made one frame at a time so that a million need no memory.

use std::io::{self, Write};

use serde::{Serialize, Serializer};

use crate::Explanation;
use crate::analyse::{CauseRow, Frames, Scratch, Verdict};
use crate::model::Health;

/// `docs/explain.md` describes it. Fields may be added, and never changed.
#[derive(Serialize)]
struct Document<'a> {
    schema: u32,
    traces: &'a [String],
    frames: &'a Frames,
    causes: &'a [CauseRow],
    health: Health,
    late_frames: Accounts<'a>,
    dropped_frames: Accounts<'a>,
    held_up_frames: Accounts<'a>,
    other_frames: Accounts<'a>,
}

struct Accounts<'a>(&'a Explanation<'a>, Verdict);

impl Serialize for Accounts<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let (Self(explanation, verdict), mut scratch) = (self, Scratch::default());
        let findings = explanation.findings.iter().filter(|finding| match verdict {
            Verdict::Dropped => explanation.is_dropped(finding),
            _ => finding.verdict == *verdict,
        });
        out.collect_seq(findings.map(|finding| explanation.account(finding, &mut scratch)))
    }
}

pub(super) fn write(explanation: &Explanation, out: &mut impl Write) -> io::Result<()> {
    let figures = &explanation.figures;
    let mut health = figures.health.clone();
    health.warnings.extend_from_slice(&explanation.own_warnings);
    let document = Document {
        schema: 1,
        traces: &figures.traces,
        frames: explanation.frame_figures(),
        causes: &explanation.causes,
        health,
        late_frames: Accounts(explanation, Verdict::Late),
        dropped_frames: Accounts(explanation, Verdict::Dropped),
        held_up_frames: Accounts(explanation, Verdict::HeldUp),
        other_frames: Accounts(explanation, Verdict::Other),
    };
    serde_json::to_writer(&mut *out, &document)?;
    writeln!(out)
}
