//! Reads a budget. Whatever it does not understand is an error, so that no limit is passed over.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::Options;
use crate::Error;
use crate::model::LegKind;
use crate::model::budget::{Amount, Budget, Figure, Limit, RunSetting, Section, Statistic};
use crate::model::units::{parse_duration, printable, shortened};

const MAX_BYTES: u64 = 1 << 20;

type Keys = &'static [(&'static str, Figure)];
const TIMES: Keys = &[
    ("mean", Figure::Time(Statistic::Mean)),
    ("p50", Figure::Time(Statistic::P50)),
    ("p90", Figure::Time(Statistic::P90)),
    ("p95", Figure::Time(Statistic::P95)),
    ("p99", Figure::Time(Statistic::P99)),
    ("p999", Figure::Time(Statistic::P999)),
    ("max", Figure::Time(Statistic::Max)),
    ("min_count", Figure::Count),
];
const WAITS: Keys = &[
    ("wait_mean", Figure::Wait(Statistic::Mean)),
    ("wait_p50", Figure::Wait(Statistic::P50)),
    ("wait_p90", Figure::Wait(Statistic::P90)),
    ("wait_p95", Figure::Wait(Statistic::P95)),
    ("wait_p99", Figure::Wait(Statistic::P99)),
    ("wait_p999", Figure::Wait(Statistic::P999)),
    ("wait_max", Figure::Wait(Statistic::Max)),
];
const RATES: Keys = &[
    ("miss_rate", Figure::MissRate),
    ("drop_rate", Figure::DropRate),
    ("unfinished", Figure::Unfinished),
    ("min_throughput", Figure::Throughput),
];
const CADENCE: Keys = &[
    ("interval_mean", Figure::Interval(Statistic::Mean)),
    ("interval_p50", Figure::Interval(Statistic::P50)),
    ("interval_p90", Figure::Interval(Statistic::P90)),
    ("interval_p95", Figure::Interval(Statistic::P95)),
    ("interval_p99", Figure::Interval(Statistic::P99)),
    ("interval_p999", Figure::Interval(Statistic::P999)),
    ("interval_max", Figure::Interval(Statistic::Max)),
    ("freezes", Figure::Freezes),
    ("late_wake_ups", Figure::LateWakeUps),
    ("skipped_periods", Figure::SkippedPeriods),
    ("missing_ids", Figure::MissingIds),
];
const MISSES: Keys = &[("miss_rate", Figure::MissRate)];
const HEALTH: Keys =
    &[("lost_events", Figure::LostEvents), ("unfinished_spans", Figure::UnfinishedSpans)];

/// What is wrong, and the byte at which it is.
type Flaw = (usize, String);
type Entry<'a> = (&'a Spanned<DeString<'a>>, &'a Spanned<DeValue<'a>>);

impl Budget {
    /// Reads and checks the file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let (path, mut text) = (path.as_ref(), String::new());
        let read = |file: File| {
            encoding_rs_io::DecodeReaderBytesBuilder::new()
                .bom_override(true)
                .strip_bom(true)
                .build(file)
                .take(MAX_BYTES + 1)
                .read_to_string(&mut text)
        };
        File::open(path).and_then(read).map_err(|cause| Error::read(path, cause))?;
        if text.len() as u64 > MAX_BYTES {
            return Err(Error::content(path, "is larger than 1 MiB, so it is no budget"));
        }
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let line_of =
            |byte: usize| text.bytes().take(byte).filter(|&byte| byte == b'\n').count() + 1;
        let mut budget = Self {
            path: path.to_owned(),
            frame_span: None,
            deadline: None,
            warmup_frames: None,
            run_settings: Vec::new(),
            limits: Vec::new(),
        };
        budget.read(&text).map_err(|(byte, problem)| {
            let line =
                shortened(&printable(text.lines().nth(line_of(byte) - 1).unwrap_or("").trim()), 60);
            Error::content(
                path,
                format!("line {} ({line}): {}", line_of(byte), printable(&problem)),
            )
        })?;
        budget.limits.sort_by_key(|limit| limit.line);
        budget.run_settings.iter_mut().for_each(|it| it.line = line_of(it.line));
        let mut ends = text.match_indices('\n').map(|(at, _)| at).peekable();
        let mut line = 1;
        for limit in &mut budget.limits {
            line += std::iter::from_fn(|| ends.next_if(|&end| end < limit.line)).count();
            limit.line = line;
        }
        let none = || {
            Error::content(path, "sets no limit; add one, such as p99 = \"30ms\" under [frames]")
        };
        if budget.limits.is_empty() { Err(none()) } else { Ok(budget) }
    }

    /// What the file says of frames, deadlines and warm-up, to open the traces with.
    pub fn options(&self) -> Options {
        let mut options = Options::new();
        options.run_settings.clone_from(&self.run_settings);
        let options = self.frame_span.iter().fold(options, Options::frame_span);
        let options = self.deadline.into_iter().fold(options, Options::deadline);
        self.warmup_frames.into_iter().fold(options, Options::warmup_frames)
    }

    /// Each limit's `line` is left as its byte.
    fn read(&mut self, text: &str) -> Result<(), Flaw> {
        let document = DeTable::parse(text).map_err(|error| {
            let advice = "a budget is TOML, with durations and shares in quotes, such as \"30ms\"";
            (error.span().map_or(0, |span| span.start), format!("{}; {advice}", error.message()))
        })?;
        for entry @ (key, value) in document.get_ref() {
            let flaw = |problem: &str| (key.span().start, problem.to_owned());
            match plain(key).as_str() {
                "deadline" => self.deadline = Some(deadline(value).map_err(flaw)?),
                "warmup" => self.warmup_frames = Some(count(value).map_err(flaw)?),
                "frame" => {
                    self.frame_span = Some(
                        value
                            .get_ref()
                            .as_str()
                            .ok_or(flaw("give a span's name in quotes"))?
                            .into(),
                    )
                }
                "frames" => self.read_limits(
                    (Section::Frames, None, ""),
                    rows(entry)?,
                    &[TIMES, RATES, CADENCE],
                )?,
                "health" => {
                    self.read_limits((Section::Health, None, ""), rows(entry)?, &[HEALTH])?
                }
                "runs" => named(entry)?.into_iter().try_for_each(|run| self.read_run(run))?,
                "stages" => self.read_named(Section::Stages, None, entry, &[TIMES, WAITS])?,
                "spans" => self.read_named(Section::Spans, None, entry, &[TIMES])?,
                "milestones" => {
                    return Err(flaw(
                        "a milestone belongs to a run, as in [runs.chat.milestones.token.first]",
                    ));
                }
                _ => {
                    return Err(flaw(
                        "a budget has only deadline, warmup, frame, [frames], [runs.NAME], [stages.NAME], [spans.NAME] and [health]",
                    ));
                }
            }
        }
        Ok(())
    }

    fn read_run(&mut self, entry @ (run, _): Entry) -> Result<(), Flaw> {
        let (run, mut limits) = (&**run.get_ref(), Vec::new());
        for inner @ (key, value) in rows(entry)? {
            match plain(key).as_str() {
                "deadline" => self.add_setting(run, None, key, Some(value))?,
                "stages" => self.read_named(Section::Stages, Some(run), inner, &[TIMES, WAITS])?,
                "milestones" => {
                    named(inner)?.into_iter().try_for_each(|it| self.read_milestone(run, it))?
                }
                _ => limits.push(inner),
            }
        }
        self.read_limits((Section::Runs, None, run), limits, &[TIMES, RATES, CADENCE])
    }

    fn read_milestone(&mut self, run: &str, entry @ (name, _): Entry) -> Result<(), Flaw> {
        let name = &**name.get_ref();
        for inner @ (key, value) in rows(entry)? {
            let (kind, section) = match plain(key).as_str() {
"first" if value.get_ref().is_table() => (LegKind::First, Section::FirstMilestones),
"gap" if value.get_ref().is_table() => (LegKind::Gap, Section::MilestoneGaps),
_ => return Err((key.span().start, "a milestone's limits are on first or gap, as in first.p99 = \"500ms\" or gap.deadline = \"100ms\"".into())),
};
            let (deadline, limits): (Vec<_>, _) =
                rows(inner)?.into_iter().partition(|it| plain(it.0) == "deadline");
            self.add_setting(run, Some((name.into(), kind)), key, deadline.first().map(|it| it.1))?;
            self.read_limits((section, Some(run), name), limits, &[TIMES, MISSES])?;
        }
        Ok(())
    }

    fn add_setting(
        &mut self,
        run: &str,
        milestone: Option<(String, LegKind)>,
        key: &Spanned<DeString>,
        value: Option<&Spanned<DeValue>>,
    ) -> Result<(), Flaw> {
        let line = value.map_or(key.span(), Spanned::span).start;
        let deadline_ns = value
            .map(deadline)
            .transpose()
            .map_err(|problem| (line, problem.into()))?
            .map(nanoseconds);
        self.run_settings.push(RunSetting { run: run.into(), milestone, deadline_ns, line });
        Ok(())
    }

    fn read_named(
        &mut self,
        section: Section,
        run: Option<&str>,
        entry: Entry,
        keys: &[Keys],
    ) -> Result<(), Flaw> {
        named(entry)?
            .into_iter()
            .try_for_each(|one| self.read_limits((section, run, one.0.get_ref()), rows(one)?, keys))
    }

    fn read_limits(
        &mut self,
        (section, run, name): (Section, Option<&str>, &str),
        table: Vec<Entry>,
        keys: &[Keys],
    ) -> Result<(), Flaw> {
        let keys = || keys.iter().copied().flatten();
        for (given, value) in table {
            let flaw = |problem: &str| (given.span().start, problem.to_owned());
            let &(key, figure) = keys()
                .find(|it| it.0 == plain(given) && !value.get_ref().is_table())
                .ok_or_else(|| {
                    let known: Vec<_> = keys().map(|it| it.0).collect();
                    let dots = if value.get_ref().is_table() {
                        "; put a name or a limit with dots in quotes"
                    } else {
                        ""
                    };
                    flaw(&format!("the limits here are {}{dots}", known.join(", ")))
                })?;
            let amount = match figure {
                Figure::Time(_) | Figure::Wait(_) | Figure::Interval(_) => {
                    duration(value).map(|time| Amount::Ns(nanoseconds(time)))
                }
                Figure::MissRate | Figure::DropRate => share(value).map(Amount::Share),
                Figure::Throughput => rate(value).map(Amount::Hertz),
                _ => count(value).map(Amount::Count),
            };
            let (name, amount, line) = (name.into(), amount.map_err(flaw)?, given.span().start);
            self.limits.push(Limit {
                section,
                name,
                run: run.map(Into::into),
                key,
                figure,
                amount,
                line,
            });
        }
        Ok(())
    }
}

/// What a table holds.
fn rows<'a>((heading, table): Entry<'a>) -> Result<Vec<Entry<'a>>, Flaw> {
    let table = table.get_ref().as_table().filter(|table| !table.is_empty());
    table
        .map(|it| it.iter().collect())
        .ok_or((heading.span().start, "this needs a table with at least one limit".into()))
}

/// The table for each name under a heading.
fn named<'a>(entry @ (heading, _): Entry<'a>) -> Result<Vec<Entry<'a>>, Flaw> {
    let flaw = |at: &Spanned<DeString>| {
        (at.span().start, format!("name what the limits are for, as in [{}.NAME]", plain(heading)))
    };
    let names = rows(entry).map_err(|_| flaw(heading))?;
    names
        .iter()
        .find(|it| !it.1.get_ref().is_table())
        .map_or(Ok(names.clone()), |it| Err(flaw(it.0)))
}

/// So that `P99.9` is `p999`, and `Miss-Rate` is `miss_rate`.
fn plain(key: &Spanned<DeString>) -> String {
    key.get_ref().trim().to_lowercase().replace(['-', ' '], "_").replace("99.9", "999")
}

fn duration(value: &Spanned<DeValue>) -> Result<Duration, &'static str> {
    let text =
        value.get_ref().as_str().ok_or("a duration needs its unit, in quotes, such as \"30ms\"")?;
    parse_duration(text)
}

fn deadline(value: &Spanned<DeValue>) -> Result<Duration, &'static str> {
    Some(duration(value)?).filter(|it| !it.is_zero()).ok_or("a deadline must be above zero")
}

fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

fn rate(value: &Spanned<DeValue>) -> Result<f64, &'static str> {
    let found = match value.get_ref() {
        DeValue::Float(number) => number.as_str().parse().ok(),
        DeValue::String(text) => {
            let text = text.to_lowercase().replace(' ', "");
            ["/s", "hz", "fps", ""].iter().find_map(|unit| text.strip_suffix(unit)?.parse().ok())
        }
        _ => count(value).ok().map(|it| it as f64),
    };
    found
        .filter(|it: &f64| it.is_finite() && *it >= 0.0)
        .ok_or("give the frames a second, such as 30 or \"29.5/s\"")
}

fn count(value: &Spanned<DeValue>) -> Result<u64, &'static str> {
    let found = match value.get_ref() {
        DeValue::Integer(number) => u64::from_str_radix(number.as_str(), number.radix()).ok(),
        other => other.as_str().and_then(|text| text.trim().parse().ok()),
    };
    found.ok_or("give a whole number, such as 0")
}

/// A bare number other than 0 could be a percentage or a fraction, so it is refused.
fn share(value: &Spanned<DeValue>) -> Result<f64, &'static str> {
    let percent = match value.get_ref() {
        DeValue::Float(number) => number.as_str().parse().ok().filter(|&it| it == 0.0),
        DeValue::String(text) if text.trim() != "0" => {
            text.trim().strip_suffix('%').and_then(|it| it.trim().parse::<f64>().ok())
        }
        _ => (count(value) == Ok(0)).then_some(0.0),
    };
    let percent = percent.filter(|percent| (0.0..=100.0).contains(percent));
    percent
        .map(|percent| percent / 100.0)
        .ok_or("give a percentage from 0 to 100 with its sign, in quotes, such as \"0.5%\"")
}
