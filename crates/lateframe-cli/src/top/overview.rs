//! The main screen. It is laid out for 80 by 24, and gives any more room to the plot and the lists.

use lateframe_analysis::in_process::{amount, duration, number, percent, printable, shortened};
use lateframe_analysis::live::{LateFrame, Recent, RunView};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::prelude::*;
use ratatui::widgets::{Axis, Cell, Chart, Dataset, GraphType, Paragraph, Row, Table};

use super::state::State;

const KEYS: &str = "↑↓ late frame  enter open  tab run  w 10 s, 1 min, 5 min  q quit";
const HELD_KEYS: &str = "↑↓ late frame  enter open  esc follow the newest again  q quit";
/// Each with its width.
const HEADINGS: [(&str, u16); 8] = [
    ("per s", 6),
    ("p50", 7),
    ("p99", 7),
    ("max", 7),
    ("deadline", 8),
    ("late", 6),
    ("dropped", 7),
    ("stuck", 5),
];
const MOST_STUCK: usize = 3;
const SIDE_WIDTH: u16 = 30;
const LOAD_WIDTH: usize = 10;

pub(super) fn draw(state: &mut State, area: Rect, buffer: &mut Buffer) {
    let (runs, stuck) = (
        (state.runs.len() as u16).clamp(1, (area.height / 6).max(1)),
        state.stuck.len().min(MOST_STUCK),
    );
    let heights = [
        Length(1),
        Length(1 + runs),
        Length(1),
        Fill(1),
        Length(stuck as u16),
        Length(1),
        Fill(1),
        Length(1),
    ];
    let [title, runs, _, middle, stuck, causes, late, keys] = Layout::vertical(heights).areas(area);
    self::title(state).render(title, buffer);
    if state.runs.is_empty() {
        let line =
            if state.has_ended { "The trace has no frames." } else { "There are no frames yet." };
        Line::from(line).render(runs, buffer);
    } else {
        StatefulWidget::render(
            run_table(&state.runs, area.width),
            runs,
            buffer,
            &mut state.run_table,
        );
    }
    if let Some(run) = state.run() {
        let [left, right] =
            Layout::horizontal([Fill(1), Length(SIDE_WIDTH)]).spacing(2).areas(middle);
        plot(run, state.window().max(Recent::SHORTEST_PLOT).as_secs(), left, buffer);
        Paragraph::new(side(run)).render(right, buffer);
        self::causes(run).render(causes, buffer);
        StatefulWidget::render(late_table(state, area.width), late, buffer, &mut state.late_table);
    }
    Paragraph::new(self::stuck(state)).red().render(stuck, buffer);
    Line::from(if state.chosen().is_some() { HELD_KEYS } else { KEYS }).dim().render(keys, buffer);
}

fn title(state: &State) -> Line<'static> {
    let (window_ns, losses) = (state.window().as_nanos() as u64, state.losses);
    let last = format!("  the last {}", duration(state.covered_ns().min(window_ns)));
    let mut line = Line::from(vec![shortened(&state.name, 24).bold(), last.into()]);
    let lost = [
        (losses.dropped_events, "events lost"),
        (losses.unwritten_events, "events not written"),
        (losses.gaps, "gaps in this view"),
    ];
    let lost = lost
        .into_iter()
        .filter(|it| it.0 > 0)
        .map(|(count, what)| format!("{} {what}", number(count)));
    line.extend(state.has_ended.then(|| Span::raw(", up to the recording's end")));
    line.extend(
        state
            .problem
            .iter()
            .map(|it| printable(it))
            .chain(lost)
            .map(|it| format!("  {it}").yellow()),
    );
    line
}

fn time(ns: Option<u64>) -> String {
    ns.map_or("-".into(), duration)
}

fn right(text: impl Into<Line<'static>>) -> Cell<'static> {
    text.into().right_aligned().into()
}

fn alarming(text: String, is_alarming: bool) -> Span<'static> {
    if is_alarming { text.red().bold() } else { text.into() }
}

fn against(ns: Option<u64>, deadline_ns: Option<u64>) -> Span<'static> {
    alarming(time(ns), deadline_ns.is_some() && ns > deadline_ns)
}

fn run_table(runs: &[RunView], width: u16) -> Table<'static> {
    let name_width = usize::from(width)
        .saturating_sub(HEADINGS.iter().map(|it| usize::from(it.1) + 1).sum::<usize>() + 1);
    let row = |run: &RunView| {
        let share = |count: u64| {
            if count == 0 {
                "0".into()
            } else {
                percent(count as f64 / run.frames.max(count) as f64)
            }
        };
        let late =
            if run.has_deadline { alarming(share(run.late), run.late > 0) } else { "-".into() };
        let cells = [
            shortened(&printable(&run.name), name_width.max(1)).into(),
            right(run.per_second.map_or("-".into(), |rate| amount(rate, "").trim_end().to_owned())),
        ];
        let rest = [
            time(run.deadline_ns).into(),
            late,
            alarming(share(run.dropped), run.dropped > 0),
            alarming(number(run.stuck), run.stuck > 0),
        ];
        Row::new(
            cells.into_iter().chain(
                run.latency_ns
                    .map(|ns| against(ns, run.deadline_ns))
                    .into_iter()
                    .chain(rest)
                    .map(right),
            ),
        )
    };
    let header = Row::new(
        [if runs.len() > 1 { format!("{} runs", runs.len()) } else { "run".into() }.into()]
            .into_iter()
            .chain(HEADINGS.map(|it| right(it.0))),
    )
    .reversed();
    let widths = [Fill(1)].into_iter().chain(HEADINGS.map(|it| Length(it.1)));
    Table::new(runs.iter().map(row), widths).header(header).highlight_symbol(if runs.len() > 1 {
        ">"
    } else {
        ""
    })
}

/// The scale ends at a few deadlines, so that one stall does not flatten all else.
fn plot(run: &RunView, seconds: u64, area: Rect, buffer: &mut Buffer) {
    let [legend, area] = Layout::vertical([Length(1), Fill(1)]).areas(area);
    let [p50_ns, max_ns] =
        run.plot.iter().fold([0, 0], |most, it| [it.1.max(most[0]), it.2.max(most[1])]);
    let top_ns = run
        .deadline_ns
        .map_or(max_ns, |ns| {
            max_ns.clamp(ns.saturating_add(ns / 4), ns.saturating_mul(4)).max(p50_ns)
        })
        .max(1);
    let points = |of: fn(&(f64, u64, u64)) -> u64| {
        Vec::from_iter(run.plot.iter().map(|it| (it.0, of(it).min(top_ns) as f64)))
    };
    let (start, medians, greatest) = (-(seconds as f64), points(|it| it.1), points(|it| it.2));
    let deadline = Vec::from_iter(
        run.deadline_ns.iter().flat_map(|&ns| [(start, ns as f64), (0.0, ns as f64)]),
    );
    let set = |data, kind, color| {
        Dataset::default().data(data).marker(symbols::Marker::Braille).graph_type(kind).fg(color)
    };
    let sets = vec![
        set(&deadline[..], GraphType::Line, Color::Red),
        set(&greatest, GraphType::Scatter, Color::Yellow),
        set(&medians, GraphType::Scatter, Color::Green),
    ];
    let mut line = Line::from(vec!["latency".bold(), "  p50".green(), "  max".yellow()]);
    line.extend(run.deadline_ns.map(|_| "  deadline".red()));
    line.push_span(format!("  over {seconds} s").dim());
    line.render(legend, buffer);
    let top = if max_ns > top_ns { format!("≥{}", duration(top_ns)) } else { duration(top_ns) };
    Chart::new(sets)
        .x_axis(Axis::default().bounds([start, 0.0]))
        .y_axis(
            Axis::default()
                .bounds([0.0, top_ns as f64])
                .labels(["0".into(), top])
                .labels_alignment(Alignment::Right),
        )
        .render(area, buffer);
}

/// `text`, cut or filled to `width` columns.
fn padded(text: &str, width: usize) -> String {
    let text = shortened(&printable(text), width);
    format!("{text}{}", " ".repeat(width.saturating_sub(Span::raw(&text).width())))
}

fn side(run: &RunView) -> Vec<Line<'static>> {
    let mut lines = Vec::from_iter(
        (!run.legs.is_empty())
            .then(|| Line::from(format!("{:14}{:>8}{:>8}", "milestones", "p50", "p99")).bold()),
    );
    lines.extend(run.legs.iter().map(|leg| {
        let cell = |ns| {
            alarming(format!("{:>8}", time(ns)), leg.deadline_ns.is_some() && ns > leg.deadline_ns)
        };
        Line::from(vec![
            format!("{} {:5}", padded(&leg.name, 8), leg.kind).into(),
            cell(leg.times_ns[0]),
            cell(leg.times_ns[1]),
        ])
    }));
    lines.push("stage load".bold().into());
    lines.extend(run.stages.iter().map(|stage| {
        let name = if stage.workers > 1 {
            format!("{} ×{}", shortened(&stage.name, 10), stage.workers)
        } else {
            stage.name.clone()
        };
        let bar = "█".repeat((stage.load * LOAD_WIDTH as f64).round() as usize);
        Line::from(vec![
            padded(&name, 14).into(),
            format!("{:>4.0}% ", stage.load * 100.0).into(),
            bar.cyan(),
        ])
    }));
    lines
}

fn stuck(state: &State) -> Vec<Line<'static>> {
    let lines = state.stuck.iter().take(MOST_STUCK).map(|frame| {
        let place =
            frame.stage.as_ref().map_or("outside any stage".into(), |stage| format!("in {stage}"));
        let run = shortened(&frame.run, 24);
        printable(&format!(
            "Stuck now: frame {} of {run}, open for {}, {place}",
            frame.id,
            duration(frame.age_ns)
        ))
        .into()
    });
    lines.collect()
}

/// Why the chosen run's frames were late in the window, or for how long it has had none.
fn causes(run: &RunView) -> Line<'static> {
    let what = if run.has_deadline { "late" } else { "outliers" };
    let each = run.causes.iter().take(3).map(|((stage, reason), count)| {
        let place =
            if stage.is_empty() { String::new() } else { format!(" in {}", shortened(stage, 20)) };
        format!("{} {reason}{place}", number(*count))
    });
    let text = match (run.frames, run.quiet_ns) {
        _ if run.is_since_start => format!(
            "{} late of {} since the board started, which sends only its worst frames",
            number(run.late),
            number(run.frames)
        ),
        (0, Some(ns)) => format!("No frame has ended for {}.", duration(ns)),
        _ if run.late == 0 && run.stuck > 0 => format!(
            "{} stuck; 0 {what} of the {} that ended",
            number(run.stuck),
            number(run.frames)
        ),
        _ if run.late == 0 => format!("0 {what} of {}", number(run.frames)),
        _ => format!(
            "{} {what} of {}: {}",
            number(run.late),
            number(run.frames),
            Vec::from_iter(each).join(", ")
        ),
    };
    printable(&text).into()
}

fn late_table(state: &State, width: u16) -> Table<'static> {
    let widest = |of: fn(&LateFrame) -> usize, least| {
        state.late().iter().map(|it| of(it)).fold(least, usize::max) as u16
    };
    let run_width = if state.runs.len() > 1 {
        widest(|it| Span::raw(&it.run).width(), 3).min(width / 6)
    } else {
        0
    };
    let widths =
        [6, run_width, widest(|it| it.id.to_string().len(), 5), 7, widest(|it| it.reason.len(), 6)];
    let cut = |text: &str, width: u16| shortened(&printable(text), width.max(1).into()).into();
    let label_width = width.saturating_sub(widths.iter().map(|it| it + 1).sum());
    let row = |frame: &LateFrame| {
        let ago = match state.now_ns.saturating_sub(frame.begin_ns + frame.age_ns) / 1_000_000_000 {
            _ if !frame.is_final => "open".into(),
            seconds @ ..100 => format!("{seconds} s"),
            seconds @ ..6000 => format!("{} min", seconds / 60),
            seconds => format!("{} h", seconds / 3600),
        };
        let label = frame.detail.as_ref().map_or("", |it| &it.label);
        Row::new([
            right(ago),
            cut(&frame.run, run_width),
            right(frame.id.to_string()),
            right(duration(frame.age_ns)),
            frame.reason.clone().into(),
            cut(label, label_width),
        ])
    };
    let header = Row::new([
        right("ago"),
        "run".into(),
        right("frame"),
        right("took"),
        "reason".into(),
        "cause".into(),
    ])
    .reversed();
    let widths = widths.map(Length).into_iter().chain([Fill(1)]);
    Table::new(state.late().iter().map(|it| row(it)), widths)
        .header(header)
        .row_highlight_style(Style::new().black().on_cyan())
}
