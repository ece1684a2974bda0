//! The screen for one late frame: its story, its waterfall and its stacks.

use lateframe_analysis::in_process::{printable, shortened};
use lateframe_analysis::live::Told;
use ratatui::prelude::*;
use ratatui::widgets::Paragraph;

use super::state::State;

const KEYS: &str = "esc back  ←→ newer, older  ↑↓ scroll  q quit";
const TIME_WIDTH: usize = 9;

pub(super) fn draw(state: &mut State, area: Rect, buffer: &mut Buffer) {
    let [body, keys] = Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(area);
    let Some(detail) = state.chosen().and_then(|it| it.detail.as_ref()) else { return };
    let lines = lines(&detail.told, area.width.into());
    let scroll = state.scroll.unwrap_or(0).min((lines.len() as u16).saturating_sub(body.height));
    state.scroll = Some(scroll);
    Paragraph::new(lines).scroll((scroll, 0)).render(body, buffer);
    Line::from(KEYS).dim().render(keys, buffer);
}

fn lines(told: &Told, width: usize) -> Vec<Line<'static>> {
    let wrapped = |text: &str| -> Vec<Line> {
        textwrap::wrap(&printable(text), width)
            .into_iter()
            .map(|line| line.into_owned().into())
            .collect()
    };
    let mut lines: Vec<_> =
        [&told.story].into_iter().chain(&told.identity).flat_map(|it| wrapped(it)).collect();
    let widest =
        |at: usize| told.rows.iter().map(|row| Span::raw(&row[at]).width()).max().unwrap_or(0);
    let label_width = widest(0).min(width.saturating_sub(2 * TIME_WIDTH + widest(3) + 1)).max(1);
    let row = |[label, time, typical, bar]: [&str; 4]| {
        let label = shortened(&printable(label), label_width);
        let gap = " ".repeat(label_width.saturating_sub(Span::raw(&label).width()));
        Line::from(vec![
            format!("{label}{gap}{time:>TIME_WIDTH$}{typical:>TIME_WIDTH$} ").into(),
            bar.to_owned().cyan(),
        ])
    };
    if !told.rows.is_empty() {
        lines.extend([Line::default(), row(["", "time", "typical", ""]).bold()]);
        lines.extend(told.rows.iter().map(|cells| row(cells.each_ref().map(String::as_str))));
        lines.extend(wrapped(Told::LEGEND).into_iter().map(Stylize::dim));
    }
    for (title, calls) in &told.stacks {
        lines.extend([Line::default(), Line::from(format!("{}:", printable(title))).bold()]);
        lines.extend(calls.iter().map(|call| Line::from(format!("  {}", printable(call)))));
    }
    lines
}
