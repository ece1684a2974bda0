//! What `top` knows, and what the keys have chosen.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use lateframe_analysis::in_process::printable;
use lateframe_analysis::live::{LateFrame, Losses, Recent, RunView, StuckFrame, Update};
use ratatui::crossterm::event::KeyCode;
use ratatui::widgets::TableState;

pub(super) const MOST_LATE: usize = 100;
const WINDOWS: [Duration; 3] = [Duration::from_secs(10), Duration::from_secs(60), Recent::LONGEST];
/// A sifting may move a frame's begin by less than this.
const SAME_NS: u64 = 100_000;
const PAGE_ROWS: isize = 10;

#[derive(Default)]
pub(super) struct State {
    pub(super) name: String,
    recent: Recent,
    window: usize,
    pub(super) runs: Vec<RunView>,
    pub(super) run_table: TableState,
    has_chosen_run: bool,
    pub(super) stuck: Vec<StuckFrame>,
    /// The newest first.
    late: VecDeque<Rc<LateFrame>>,
    /// While a frame is chosen, the list stands still.
    held: Option<VecDeque<Rc<LateFrame>>>,
    pub(super) late_table: TableState,
    /// Where the chosen frame is open, how far that is scrolled.
    pub(super) scroll: Option<u16>,
    pub(super) now_ns: u64,
    pub(super) losses: Losses,
    pub(super) has_ended: bool,
    pub(super) problem: Option<String>,
}

impl State {
    pub(super) fn new(trace: &Path) -> Self {
        let name = printable(&trace.file_name().unwrap_or_default().to_string_lossy());
        Self { name, ..Self::default() }
    }

    pub(super) fn add(&mut self, update: Update) {
        if update.is_new_recording {
            (self.recent, self.late) = Default::default();
        }
        self.recent.add(&update);
        (self.now_ns, self.losses, self.has_ended) = (update.to_ns, update.losses, update.is_last);
        self.stuck = update.stuck;
        for frame in update.late.into_iter().chain(update.freezes).filter(|it| it.detail.is_some())
        {
            self.late.retain(|it| {
                (&it.run, it.id) != (&frame.run, frame.id)
                    || it.begin_ns.abs_diff(frame.begin_ns) > SAME_NS
            });
            self.late.push_front(Rc::new(frame));
        }
        self.late.make_contiguous().sort_by_key(|it| Reverse(it.begin_ns + it.age_ns));
        self.late.truncate(MOST_LATE);
        self.view_runs();
    }

    fn view_runs(&mut self) {
        let (runs, shown) = (self.recent.runs(self.window()), self.run().map(|it| &it.name));
        let shown = runs.iter().position(|it| Some(&it.name) == shown);
        // Until one is chosen, it shows a run that is in trouble, or else a busy one.
        let weight = |&at: &usize| {
            (
                runs[at].late + runs[at].stuck > 0,
                runs[at].frames > 0,
                Some(at) == shown,
                runs[at].frames,
            )
        };
        self.run_table
            .select(shown.filter(|_| self.has_chosen_run).or((0..runs.len()).max_by_key(weight)));
        self.runs = runs;
    }

    pub(super) fn window(&self) -> Duration {
        WINDOWS[self.window]
    }

    /// For how much of the window there are figures.
    pub(super) fn covered_ns(&self) -> u64 {
        self.recent.covered_ns(self.window())
    }

    pub(super) fn run(&self) -> Option<&RunView> {
        self.runs.get(self.run_table.selected()?)
    }

    pub(super) fn late(&self) -> &VecDeque<Rc<LateFrame>> {
        self.held.as_ref().unwrap_or(&self.late)
    }

    pub(super) fn chosen(&self) -> Option<&LateFrame> {
        self.held.as_ref()?.get(self.late_table.selected()?).map(|it| &**it)
    }

    pub(super) fn opened(&self) -> bool {
        self.scroll.is_some()
    }

    pub(super) fn press(&mut self, key: KeyCode) {
        let rows = match key {
            KeyCode::Up | KeyCode::Char('k') => -1,
            KeyCode::Down | KeyCode::Char('j') => 1,
            KeyCode::PageUp => -PAGE_ROWS,
            KeyCode::PageDown => PAGE_ROWS,
            _ => 0,
        };
        match (key, self.scroll) {
            (KeyCode::Esc | KeyCode::Enter | KeyCode::Backspace, Some(_)) => self.scroll = None,
            (KeyCode::Left, Some(_)) => self.choose(-1),
            (KeyCode::Right, Some(_)) => self.choose(1),
            (_, Some(scroll)) => self.scroll = Some(scroll.saturating_add_signed(rows as i16)),
            (KeyCode::Esc, None) => (self.held, self.late_table) = (None, TableState::new()),
            (KeyCode::Enter, None) => {
                self.choose(0);
                self.scroll = self.chosen().map(|_| 0);
            }
            (KeyCode::Tab | KeyCode::Right, None) => self.turn_runs(1),
            (KeyCode::BackTab | KeyCode::Left, None) => {
                self.turn_runs(self.runs.len().saturating_sub(1))
            }
            (KeyCode::Char('w' | 'W'), None) => {
                self.window = (self.window + 1) % WINDOWS.len();
                self.view_runs();
            }
            _ if rows != 0 => self.choose(rows),
            _ => {}
        }
    }

    fn turn_runs(&mut self, by: usize) {
        self.has_chosen_run = true;
        self.run_table
            .select(Some((self.run_table.selected().unwrap_or(0) + by) % self.runs.len().max(1)));
    }

    /// The first move only chooses the newest.
    fn choose(&mut self, rows: isize) {
        let Some(last) = self.late().len().checked_sub(1) else { return };
        self.held.get_or_insert_with(|| self.late.clone());
        let row =
            self.late_table.selected().map_or(0, |row| row.saturating_add_signed(rows).min(last));
        self.late_table.select(Some(row));
        self.scroll = self.scroll.and(Some(0));
    }
}
