//! Reads SpiNNaker's profile region: a count, then a falling timer and a tag for each sample.
//!
//! Entries and exits pair by tag, the newest first, and different tags may cross.

mod written;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use lateframe_core::region::ENTER;
use written::{MAX_BYTES, Written};

use super::nesting::{MAX_DEPTH, Nesting};
use super::options::SpinnakerOptions;
use super::progress::Progress;
use super::reader::Reader;
use crate::Error;
use crate::model::units::{number, tally_warnings};
use crate::model::{
    Clock, Health, NameId, Process, Sink, SourceId, Tables, Tags, Time, Track, TrackId,
};

struct Sample {
    time: Time,
    name: NameId,
    is_entry: bool,
}

pub(super) struct Source {
    path: PathBuf,
    track: TrackId,
    /// Only those that pair.
    samples: Vec<Sample>,
    health: Health,
}

impl Source {
    pub(super) fn read(
        id: SourceId,
        path: &Path,
        input: impl Read,
        options: &SpinnakerOptions,
        tables: &mut Tables,
    ) -> Result<Self, Error> {
        let mut bytes = Vec::new();
        input
            .take(MAX_BYTES + 1)
            .read_to_end(&mut bytes)
            .map_err(|cause| Error::read(path, cause))?;
        let Some((&first, rest)) =
            bytes.split_first_chunk().filter(|_| bytes.len() as u64 <= MAX_BYTES)
        else {
            return Err(Error::content(
                path,
                "is no profile region, which takes 4 bytes to 128 MiB",
            ));
        };
        let pair = |bytes: &[u8; 8]| {
            [u64::from_le_bytes(*bytes) as u32, (u64::from_le_bytes(*bytes) >> 32) as u32]
        };
        let all: Vec<_> = rest.as_chunks().0.iter().map(pair).collect();
        let Written { written, fault, doubt } =
            Written::of(u32::from_le_bytes(first) as usize, &all, options.is_unfinalised);
        if written == 0 && u32::from_le_bytes(first) as u64 > MAX_BYTES / 4 {
            return Err(Error::content(
                path,
                "is no profile region: its first word is no count, and no samples follow",
            ));
        }

        let mut names = BTreeMap::new();
        let (mut samples, mut open, mut ticks) =
            (Vec::<Option<Sample>>::new(), BTreeMap::<_, Vec<_>>::new(), 0u64);
        let mut early_exits = 0;
        for (at, &[timer, tag]) in all[..written].iter().enumerate() {
            ticks += u64::from(all[at.saturating_sub(1)][0].wrapping_sub(timer));
            let ns = (u128::from(ticks) * 1_000_000_000 + u128::from(options.hertz / 2))
                / u128::from(options.hertz);
            let (number, is_entry) = (tag & !ENTER, tag & ENTER != 0);
            let name = *names.entry(number).or_insert_with(|| tables.name(&options.name(number)));
            let entries = open.entry(number).or_default();
            let is_paired = is_entry || entries.pop().is_some();
            entries.extend(is_entry.then_some(at));
            early_exits += u64::from(!is_paired);
            samples.push(is_paired.then_some(Sample {
                time: Time(ns.min(1 << 62) as i64),
                name,
                is_entry,
            }));
        }
        let length_ns =
            (u128::from(ticks) * 1_000_000_000 / u128::from(options.hertz)).min(1 << 62) as u64;
        let unfinished = open.into_values().flatten().map(|at| samples[at] = None).count() as u64;

        let (domain, process) = (
            tables.domain("spinnaker"),
            tables.add_process(Process { pid: id.0 + 1, name: tables[id].label.clone() }),
        );
        let track = tables.add_track(Track {
            source: id,
            name: "core".into(),
            domain,
            thread: Some((process, 1)),
        });
        let source = &mut tables.sources[id.index()];
        source.covered = Some((Time(0), Time(length_ns as i64)));
        source.tags = Some(Tags {
            names: names.into_iter().collect(),
            timestep_ns: options.timestep_ns,
            length_ns,
        });
        let counted = tally_warnings([
            (early_exits, "exit", "ignored, being of what began before the capture"),
            (unfinished, "span", "left out of the statistics, having no exit"),
        ]);
        let is_full = written == all.len() && written > 0;
        let full = is_full.then(|| {
            "the samples reach the end of the file, so the region may have been full".into()
        });
        let (domain, reference) = ("spinnaker".into(), "spinnaker".into());
        let health = Health {
            events: written as u64,
            unfinished_spans: unfinished,
            surplus_ends: early_exits,
            intact: fault.is_none(),
            trace_bytes: Some(bytes.len() as u64),
            clocks: vec![Clock {
                source: "firmware",
                hertz: options.hertz,
                error_ns: Some(0),
                domain,
                reference,
                drift_ppm: None,
            }],
            warnings: fault.into_iter().chain(doubt).chain(counted).chain(full).collect(),
            notes: vec![
                "A profile region has no frames, and does not say what it dropped or what recording cost",
            ],
            ..Health::default()
        };
        Ok(Self {
            path: path.to_owned(),
            track,
            samples: samples.into_iter().flatten().collect(),
            health,
        })
    }
}

impl Reader for Source {
    fn replay<S: Sink>(
        &self,
        sink: &mut S,
        tables: &Tables,
        _: &Progress,
    ) -> Result<Health, Error> {
        let mut nesting = Nesting::new(self.track, tables);
        let too_deep = || {
            Error::content(
                &self.path,
                format!("has more than {} tags entered at once", number(MAX_DEPTH as u64)),
            )
        };
        for &Sample { time, name, is_entry } in &self.samples {
            if is_entry {
                nesting.begin(time, name, 0).ok_or_else(too_deep)?;
            } else if let Some(place) =
                (0..nesting.open().len()).rfind(|&place| nesting.name(place) == name)
            {
                nesting.end(place, time, sink);
            }
        }
        Ok(self.health.clone())
    }
}
