//! Opens trace files and replays their events, with one module for each format.

mod beside;
mod board;
mod budget;
mod chrome;
mod compressed;
mod database;
mod detect;
mod filter;
mod folder;
mod foreign;
mod import;
mod intervals;
mod json;
mod layers;
mod lft;
#[cfg(test)]
mod listed;
mod name_pattern;
mod nesting;
mod nsight;
mod options;
mod otlp;
mod profile;
mod progress;
mod reader;
mod span_frames;
mod spinnaker;
mod spool;
mod triton;
mod trtexec;
mod zstd;

use std::fs::File;
use std::num::NonZeroUsize;
use std::path::Path;

pub(crate) use board::{CoreTail, Tail, Timeline};
pub use database::{Cell, Database};
use detect::Content;
pub(crate) use detect::may_be_capture;
pub(crate) use filter::no_such_attribute;
use import::Importer;
use itertools::Itertools;
use json::{Format, Window};
pub(crate) use lft::{Raw, RawStream, StatisticKey, for_each_block, for_each_block_in, push_block};
#[cfg(test)]
pub(crate) use listed::Listed;
pub use options::{Options, SpinnakerOptions};
pub use profile::{ProfiledLayer, profiled_layers};
use reader::{AnyReader, Framing, Reader};
use span_frames::{Finder, SpanFrames};

use crate::Error;
use crate::model::budget::RunSetting;
use crate::model::file_name::{LIVE_RECORDING, STANDARD_INPUT};
use crate::model::{
    Aggregate, Count, Health, LossCounts, SET_UP, Sink, SourceId, Subject, Tables, Warmup, quoted,
    units,
};

/// One or more open traces.
///
/// lateframe's own stay on disk and are read again for each report or export. Others are held in
/// memory, since their events may come in any order.
pub struct Trace {
    pub(crate) tables: Tables,
    pub(crate) options: Options,
    /// How many of the sources, from the first, are files. The others are further processors in those.
    pub(crate) files: usize,
    /// In the order of `Tables::sources`.
    sources: Vec<Source>,
    warnings: Vec<String>,
}

struct Source {
    reader: AnyReader,
    /// Where its frames are spans of a chosen name.
    span_frames: Option<SpanFrames>,
}

impl Trace {
    /// Opens and checks a file: lateframe's own, a board's dump, stream or log, or another tool's,
    /// plain or compressed. A folder stands for the traces in it, and `-` for standard input.
    ///
    /// A recording that was killed, or is still running, is completed from its pools. A cut or
    /// damage is not an error: it shows in the report's warnings.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self, Error> {
        Self::open_all([path], options)
    }

    /// Opens several as one. Recordings of one boot share a timeline and their runs; all others
    /// are unaligned, and only pool their statistics.
    pub fn open_all(
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        options: &Options,
    ) -> Result<Self, Error> {
        let mut tables = Tables::default();
        let (mut native, mut sources, mut boards) = (Vec::new(), Vec::new(), Vec::new());
        let (mut files, mut warnings) = (Vec::new(), Vec::new());
        for path in paths {
            match path.as_ref() {
                folder if folder.is_dir() && folder != Path::new("-") => {
                    files.extend(folder::traces_in(folder, &mut warnings)?);
                }
                file => files.push(file.to_owned()),
            }
        }
        for path in &beside::with_files_beside(files) {
            let path = path.as_path();
            let name = if path == Path::new("-") { Path::new(STANDARD_INPUT) } else { path };
            let id = tables.add_source(name.display().to_string());
            if let Some(spinnaker) = &options.spinnaker {
                let input = detect::plain(path, name)?;
                let source = spinnaker::Source::read(id, name, input, spinnaker, &mut tables)?;
                sources.push((id, AnyReader::Spinnaker(Box::new(source))));
                continue;
            }
            match detect::open(path, name, &options.progress)? {
                Content::Board(recordings) => boards.push((id, name.to_owned(), recordings)),
                Content::Native(file) => {
                    let input = lft::Input::new(file).map_err(|cause| Error::read(name, cause))?;
                    native.push(lft::Scanned::new(
                        id,
                        name,
                        input,
                        &mut tables,
                        &options.progress,
                    )?);
                }
                Content::Json(format, text) => {
                    let (window, import) =
                        (Window::new(text), Importer::new(id, &mut tables, options));
                    let source = match format {
                        Format::Chrome => chrome::read(name, window, false, import),
                        Format::ChromeLines => chrome::read(name, window, true, import),
                        Format::Otlp => otlp::read(name, window, import),
                        Format::Triton => triton::read(name, window, import),
                        Format::TrtexecTimes => trtexec::times::read(name, window, import),
                        Format::TrtexecProfile => trtexec::profile::read(name, window, import),
                    };
                    sources.push((id, AnyReader::Imported(Box::new(source?))));
                }
                Content::Database(stream) => {
                    let database = database::open(name, stream, options.open_database)?;
                    let source =
                        nsight::read(name, &*database, Importer::new(id, &mut tables, options))?;
                    sources.push((id, AnyReader::Imported(Box::new(source))));
                }
            }
        }
        let files = tables.sources.len();
        let remote = native.iter_mut().map(|host| board::open_remote(host, &mut tables));
        let remote = remote.collect::<Result<Vec<_>, _>>()?;
        native.extend(remote.into_iter().flatten());
        native.extend(board::open(boards, &mut tables)?);
        let mut trace = Self { files, ..Self::assemble(native, sources, tables, options)? };
        trace.warnings.extend(warnings);
        Ok(trace)
    }

    /// Opens lateframe's own format from the first `file_len` bytes of `file`, followed by `rest`.
    /// It takes one core, since the recorded program is running.
    pub(crate) fn from_parts(
        file: Option<File>,
        file_len: u64,
        rest: Vec<u8>,
    ) -> Result<Self, Error> {
        let (mut tables, options, name) =
            (Tables::default(), Options::new().cores(NonZeroUsize::MIN), LIVE_RECORDING);
        let (id, input) =
            (tables.add_source(name.into()), lft::Input::joined(file, file_len, rest));
        let native = lft::Scanned::new(id, Path::new(name), input, &mut tables, &options.progress)?;
        Self::assemble(vec![native], Vec::new(), tables, &options)
    }

    /// The blocks and records of the first source, if that is in lateframe's own format.
    pub(crate) fn raw(&self) -> Option<Raw<'_>> {
        match &self.sources.first()?.reader {
            AnyReader::Native(source) => Some(Raw(source)),
            _ => None,
        }
    }

    fn assemble(
        native: Vec<lft::Scanned>,
        mut sources: Vec<(SourceId, AnyReader)>,
        mut tables: Tables,
        options: &Options,
    ) -> Result<Self, Error> {
        let mut warnings = Vec::new();
        let joined = lft::join(native, &mut tables, &mut warnings)?;
        sources.extend(
            joined.into_iter().map(|source| (source.id, AnyReader::Native(Box::new(source)))),
        );
        sources.sort_by_key(|&(id, _)| id);

        let sources =
            sources.into_iter().map(|(_, reader)| Source { reader, span_frames: None }).collect();
        let mut trace = Self {
            files: tables.sources.len(),
            tables,
            sources,
            warnings,
            options: options.clone(),
        };
        if let Some(sifted) = trace.tables.sources.iter().find(|source| source.is_sifted())
            && (options.frame_span.is_some() || options.warmup_frames.is_some())
        {
            let problem =
                "has only statistics for most frames, so --frame and --warmup cannot apply";
            return Err(Error::content(Path::new(&sifted.label), problem));
        }
        trace.find_frames(options.frame_span.as_deref())?;
        trace.tables.number_instances();
        trace.tables.find_services();
        trace.tables.name_devices();
        if !trace.tables.set_ups.is_empty() {
            trace.tables.name(SET_UP);
        }
        for run in &mut trace.tables.runs {
            run.deadline_ns = options.deadline_ns().or(run.deadline_ns);
            run.warmup = options.warmup_frames.map_or(run.warmup, Warmup::Frames);
        }
        options.run_settings.iter().try_for_each(|it| trace.apply(it))?;
        trace.tables.add_leg_runs();
        trace.refuse_lost_misses()?;
        if !options.conditions.is_empty() || options.last.is_some() {
            filter::choose(&mut trace)?;
        }
        Ok(trace)
    }

    fn apply(&mut self, setting: &RunSetting) -> Result<(), Error> {
        let tables = &mut self.tables;
        let milestone = setting.milestone.as_ref().map(|(name, kind)| (tables.name(name), *kind));
        for run in tables.runs.iter_mut().filter(|run| run.name == setting.run) {
            let source = &tables.sources[run.source.index()];
            let deadline_ns = match milestone {
                Some((name, kind)) => &mut run.expect_milestone(name).deadlines_ns[kind as usize],
                None => &mut run.deadline_ns,
            };
            let wanted = setting.deadline_ns.or(*deadline_ns);
            if milestone.is_some() && wanted != *deadline_ns && source.is_sifted() {
                let problem = "has only statistics for most frames, so a milestone's deadline cannot be changed";
                return Err(Error::content(Path::new(&source.label), problem));
            }
            *deadline_ns = wanted;
        }
        Ok(())
    }

    /// A histogram of latencies can be held to another deadline, but not if its frames had further ones.
    fn refuse_lost_misses(&self) -> Result<(), Error> {
        for source in &self.tables.sources {
            let is_lost = |(subject, statistic): &Aggregate| {
                let Subject::Frames(run, Count::Finished { deadline_ns }) = *subject else {
                    return false;
                };
                let run = &self.tables[run];
                run.deadline_ns != deadline_ns
                    && (run.has_milestone_deadline() || statistic.sum(2) > 0)
            };
            if source.aggregates.iter().any(is_lost) {
                let problem = "has only statistics for most frames, and those had deadlines of their own or of milestones, so the run's deadline cannot be changed";
                return Err(Error::content(Path::new(&source.label), problem));
            }
        }
        Ok(())
    }

    /// Takes frames from the spans that the user names, or else from those that emitters are known by.
    fn find_frames(&mut self, chosen: Option<&str>) -> Result<(), Error> {
        let mut satisfied = chosen.is_none();
        for (source, id) in self.sources.iter_mut().zip(self.tables.source_ids()) {
            let names: Vec<_> = match source.reader.framing() {
                Framing::Given(how) => {
                    let label = quoted(&self.tables[id].label);
                    let ignored =
                        format!("{label} gives its frames {how}, so --frame does not apply");
                    self.warnings.extend(chosen.map(|_| ignored));
                    satisfied = true;
                    continue;
                }
                _ if chosen.is_some() => chosen.into_iter().collect(),
                Framing::Spans(known) => known.iter().map(String::as_str).collect(),
                Framing::Recorded => continue,
            };
            for name in names {
                let Some(mut finder) = Finder::new(name, &self.tables) else { continue };
                source.reader.replay(&mut finder, &self.tables, &self.options.progress)?;
                source.span_frames = finder.found().finish(id, &mut self.tables);
                if source.span_frames.is_some() {
                    satisfied = true;
                    break;
                }
            }
        }
        let name = units::printable(chosen.unwrap_or_default());
        satisfied.then_some(()).ok_or_else(|| {
            Error::request(format!(
                "no host span is named \"{name}\", so there are none to take as frames; \
                 a report without --frame lists the names"
            ))
        })
    }

    pub(crate) fn replay(&self, sink: &mut impl Sink) -> Result<Health, Error> {
        let mut all: Option<Health> = None;
        for (source, id) in self.sources.iter().zip(self.tables.source_ids()) {
            sink.source(id);
            let (tables, progress) = (&self.tables, &self.options.progress);
            let mut health = match &source.span_frames {
                Some(frames) => {
                    source.reader.replay(&mut frames.apply(tables, sink), tables, progress)
                }
                None => source.reader.replay(sink, tables, progress),
            }?;
            health.by_source = vec![LossCounts::of(&health)];
            if self.files > 1 {
                let label = quoted(&tables[id].label);
                health
                    .warnings
                    .iter_mut()
                    .for_each(|warning| *warning = format!("{label}: {warning}"));
            }
            all = Some(match all {
                Some(earlier) => earlier.pool(health),
                None => health,
            });
        }
        let mut health = all.unwrap_or_default();
        health.warnings.extend_from_slice(&self.warnings);
        let timelines = self.tables.timelines().count();
        if timelines > 1 {
            health.warnings.push(format!(
                "the traces are on {timelines} clocks that are unaligned, so their statistics are \
                 pooled and a timeline starts each at 0{}",
                self.whose_runs()
            ));
        }
        Ok(health)
    }

    /// Which file each instance of the first run is from, where they differ. It continues a sentence.
    fn whose_runs(&self) -> String {
        const MOST_NAMED: usize = 8;
        let (all, tables) = (&self.tables.runs, &self.tables);
        let runs = all.iter().filter(|it| it.name == all[0].name && it.source.index() < self.files);
        let places = runs.unique_by(|it| it.source).take(MOST_NAMED).map(|run| {
            let (label, path) =
                (units::run_label(&run.name, run.instance), &tables[run.source].label);
            let file = Path::new(path).file_name().unwrap_or_default();
            format!("; {} is in {}", units::printable(&label), quoted(file))
        });
        Some(places.collect::<Vec<_>>()).filter(|it| it.len() > 1).unwrap_or_default().concat()
    }
}
