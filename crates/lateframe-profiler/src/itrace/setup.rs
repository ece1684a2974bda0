//! Set-up files.

use std::path::{Path, PathBuf};
use std::time::Duration;

use lateframe_pool::Metronome;
use os_display::Quotable;

use super::queue::Queue;
use super::system::warn;
use super::text_file::{self, at_line, quoted};
use super::{DomainId, Error, ErrorKind, Event, Logger, Profiler, load_event_table};

/// A set is read this often before the next has its turn, and keeps it for at least this long.
const READINGS_A_TURN: u32 = 10;
const SHORTEST_TURN: Duration = Duration::from_millis(100);

#[derive(Default)]
struct Setup {
    root_filename: Option<PathBuf>,
    flush_period: Option<Duration>,
    profilers: Vec<Wanted>,
}

struct Wanted {
    domain: DomainId,
    line: usize,
    log_size: Option<u32>,
    read_period: Option<Duration>,
    events: Queue,
}

impl Setup {
    fn read(path: &Path) -> Result<Self, Error> {
        let mut setup = Self::default();
        text_file::for_each_line(path, |number, line| setup.take(path, number, line))?;
        match setup.profilers.iter().find(|wanted| wanted.log_size.is_none()) {
            Some(Wanted { domain, line, .. }) => {
                let why = format!("D:{} needs a log size, such as LS:1048576", domain.name());
                Err(at_line(path, *line, &mistake(why)))
            }
            None => Ok(setup),
        }
    }

    fn take(&mut self, path: &Path, line: usize, text: &str) -> Result<(), Error> {
        let (key, value) = text.split_once(':').unwrap_or((text, ""));
        let (key, value) = (&*key.trim().to_uppercase(), value.trim().trim_matches('"'));
        let number = |unit: &str| {
            let why = || mistake(format!("{key} takes a number of {unit}, not {}", quoted(value)));
            text_file::number(value).ok_or_else(why)
        };
        let period = || match Duration::from_micros(number("microseconds")?.into()) {
            period if period.is_zero() || Metronome::PERIODS.contains(&period) => Ok(period),
            _ => Err(mistake(format!("{key} is at least 10 microseconds, or 0 for the default"))),
        };
        let file = || match value {
            "" => Err(mistake(format!("{key} takes a file name"))),
            name => Ok(PathBuf::from(name)),
        };
        match key {
            "D" => {
                let is_it = |it: &DomainId| it.name().eq_ignore_ascii_case(value);
                let domain = DomainId::ALL.into_iter().find(is_it).ok_or_else(|| {
                    let value = quoted(value);
                    mistake(format!("D takes CPU, ADSP, MDSP, SDSP, CDSP or CDSP1, not {value}"))
                })?;
                let events = Queue::default();
                self.profilers.push(Wanted {
                    domain,
                    line,
                    log_size: None,
                    read_period: None,
                    events,
                });
            }
            "LS" => set_once(key, &mut self.current()?.log_size, number("bytes")?)?,
            "PE" => set_once(key, &mut self.current()?.read_period, period()?)?,
            "PF" => set_once(key, &mut self.flush_period, period()?)?,
            "RF" => set_once(key, &mut self.root_filename, file()?)?,
            "ET" => load_event_table(path.with_file_name(file()?))?,
            "S" => self.current()?.events.start_set(value),
            _ => {
                let event: Event = text.parse().map_err(|error| match key.len() {
                    ..3 if text.contains(':') => {
                        mistake(format!("{} is none of D, LS, PE, PF, RF, S and ET", quoted(key)))
                    }
                    _ => error,
                })?;
                self.current()?.events.push(event);
            }
        }
        Ok(())
    }

    fn current(&mut self) -> Result<&mut Wanted, Error> {
        self.profilers.last_mut().ok_or_else(|| mistake("a domain, such as D:CPU, must come first"))
    }
}

/// For the fuzzer, which must not have profilers opened or outputs written.
pub fn parse_as_each_file(path: &Path) {
    let as_events = text_file::for_each_line(path, |_, line| line.parse::<Event>().map(drop));
    let _ = (Setup::read(path), as_events, load_event_table(path));
}

fn set_once<T: PartialEq>(key: &str, place: &mut Option<T>, value: T) -> Result<(), Error> {
    if place.as_ref().is_some_and(|earlier| *earlier != value) {
        return Err(mistake(format!("{key} was given another value before")));
    }
    *place = Some(value);
    Ok(())
}

fn mistake(why: impl Into<String>) -> Error {
    Error::new(ErrorKind::BadParameter, why)
}

impl Logger {
    /// Does what a set-up file says, and returns the profilers that it opened.
    ///
    /// One file may serve machines with different DSPs. So a domain with nothing attached is an
    /// error only if it leaves no profiler. Otherwise standard error and the outputs tell of it.
    pub fn set_up_from_file(&self, path: impl AsRef<Path>) -> Result<Vec<Profiler>, Error> {
        let (mut setup, mut opened) = (Setup::read(path.as_ref())?, Vec::new());
        if setup.profilers.is_empty() {
            warn(&format!("{} names no domain, such as D:CPU", path.as_ref().maybe_quote()));
        }
        // The first profiler starts the recording, which should have the CPU's log size.
        setup.profilers.sort_by_key(|wanted| wanted.domain != DomainId::Cpu);
        match self.apply(path.as_ref(), setup, &mut opened) {
            Ok(()) => Ok(opened),
            Err(error) => {
                opened.iter().for_each(|profiler| _ = profiler.close());
                Err(error)
            }
        }
    }

    fn apply(&self, path: &Path, setup: Setup, opened: &mut Vec<Profiler>) -> Result<(), Error> {
        setup.root_filename.map_or(Ok(()), |name| self.set_root_filename(name))?;
        let mut absent = Vec::new();
        for wanted in setup.profilers {
            let (domain, line) = (wanted.domain, wanted.line);
            match self.open_profiler(domain, wanted.log_size.unwrap_or_default() as usize) {
                Err(error) if error.kind() == ErrorKind::NotAttached => {
                    absent.push((domain, at_line(path, line, &error)));
                    Ok(())
                }
                profiler => profiler.and_then(|profiler| {
                    opened.push(profiler.clone());
                    self.start(&profiler, wanted)
                }),
            }
            .map_err(|error| at_line(path, line, &error))?;
        }
        for (domain, error) in absent {
            if opened.is_empty() {
                return Err(error);
            }
            warn(&format!("{error}; the other domains are profiled"));
            lateframe::marker(format!("nothing is attached to {}", domain.name()));
        }
        setup.flush_period.map_or(Ok(()), |period| self.start_periodic_flusher(period))
    }

    fn start(&self, profiler: &Profiler, mut wanted: Wanted) -> Result<(), Error> {
        if wanted.domain != DomainId::Cpu {
            wanted.events.put_pmu_events_last();
        }
        profiler.replace_queue(wanted.events.clone())?;
        profiler.register_events()?.problems().for_each(|problem| warn(&problem));
        let Some(period) = wanted.read_period else { return Ok(()) };
        if profiler.events_left()? == 0 {
            return profiler.start_periodic_reader(period, 0);
        }
        // No code is there to register the other sets, so they take turns.
        profiler.take_turns();
        profiler.start_periodic_reader(period, 0)?;
        let (profiler, mut has_had_turn) = (profiler.clone(), false);
        self.repeat(SHORTEST_TURN.max(period * READINGS_A_TURN), move || {
            if std::mem::replace(&mut has_had_turn, true) {
                if matches!(profiler.events_left(), Ok(0)) {
                    let _ = profiler.replace_queue(wanted.events.clone());
                }
                let _ = profiler.register_events();
            }
        })
    }
}
