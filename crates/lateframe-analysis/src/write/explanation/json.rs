//! The explanation as JSON, made one frame at a time so that a million need no memory.

use std::io::{self, BufWriter, Seek, Write};

use serde::Serialize;

use crate::cause::{Remedy, Verdict};
use crate::figures::Frames;
use crate::model::{CauseRow, CausesNotKept, Health, Kind, Reason, Scope};
use crate::{Error, Explanation};

/// The lists of frames. All but the first wait in temporary files once they are longer than `MEMORY_LEN`.
const LISTS: [&str; 4] = ["late_frames", "dropped_frames", "held_up_frames", "other_frames"];
const MEMORY_LEN: usize = 4 << 20;

/// `docs/explain.md` describes it. Fields may be added, and never changed.
#[derive(Serialize)]
struct Head<'a> {
    schema: u32,
    traces: &'a [String],
    frames: &'a Frames,
    causes: &'a [CauseRow],
    #[serde(skip_serializing_if = "Option::is_none")]
    causes_not_kept: Option<CausesNotKept>,
    remedies: Vec<RemedyRow<'a>>,
    holes: Vec<serde_json::Value>,
    health: Health,
}

#[derive(Serialize)]
struct RemedyRow<'a> {
    kind: Kind,
    name: &'a str,
    stage: Option<&'a str>,
    extent: Scope,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    subject: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    workers: Option<usize>,
    cured: u64,
}

pub(super) fn write(explanation: &Explanation, out: &mut impl Write) -> Result<(), Error> {
    let (figures, tables) = (&explanation.analysis.pass.figures, explanation.analysis.tables);
    let mut health = figures.health.clone();
    health.warnings.extend_from_slice(&explanation.own_warnings);
    let remedy = |&Remedy { class, workers, cured }: &Remedy| {
        let (class, workers) = (class.map(|name| &tables[name]), workers.map(|[_, after]| after));
        RemedyRow {
            kind: class.kind,
            name: class.name.unwrap_or_default(),
            stage: class.stage,
            extent: class.scope,
            reason: class.reason,
            subject: class.subject,
            workers,
            cured,
        }
    };
    let (frames, remedies) =
        (explanation.frame_figures(), explanation.remedies.iter().map(remedy).collect());
    let head = Head {
        schema: 1,
        traces: &figures.traces,
        frames,
        causes: &figures.causes,
        causes_not_kept: figures.causes_not_kept,
        remedies,
        holes: super::holes::to_json(explanation).map_err(|cause| Error::write(cause.into()))?,
        health,
    };
    let head = serde_json::to_string(&head).map_err(|cause| Error::write(cause.into()))?;
    write!(out, r#"{},"{}":["#, &head[..head.len() - 1], LISTS[0]).map_err(Error::write)?;

    let mut later = [(); 3].map(|()| BufWriter::new(tempfile::spooled_tempfile(MEMORY_LEN)));
    let mut has_any = [false; 4];
    explanation.for_each_account(|frame, account| {
        let verdict = account.verdict;
        let is_in = [
            verdict == Verdict::Late,
            frame.is_dropped(),
            verdict == Verdict::HeldUp,
            verdict == Verdict::Other,
        ];
        for at in (0..LISTS.len()).filter(|&at| is_in[at]) {
            let has_any = std::mem::replace(&mut has_any[at], true);
            match at.checked_sub(1) {
                None => append(&mut *out, has_any, &account).map_err(Error::write)?,
                Some(at) => append(&mut later[at], has_any, &account).map_err(Error::temporary)?,
            }
        }
        Ok(())
    })?;
    for (name, mut list) in LISTS[1..].iter().zip(later) {
        list.rewind().map_err(Error::temporary)?;
        write!(out, r#"],"{name}":["#)
            .and_then(|()| io::copy(list.get_mut(), out))
            .map_err(Error::write)?;
    }
    writeln!(out, "]}}").map_err(Error::write)
}

fn append(mut list: impl Write, has_any: bool, item: &impl Serialize) -> io::Result<()> {
    list.write_all(if has_any { b"," } else { b"" })?;
    Ok(serde_json::to_writer(list, item)?)
}
