//! `lateframe top`: the terminal, its keys, and the thread that follows the trace.

mod frame;
mod overview;
mod state;

use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result};
use lateframe_analysis::live::{Follower, Monitor, Update};
use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use ratatui::DefaultTerminal;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers};
use ratatui::layout::Rect;
use ratatui::text::Span;
use signal_hook::iterator::Signals;

use self::state::{MOST_LATE, State};
use crate::background;
use crate::output::Output;

/// The screen that is printed where there is no terminal.
const PAGE: Rect = Rect::new(0, 0, 100, 30);

enum Message {
    /// With what is amiss, if anything is.
    Updates(Vec<Update>, Option<String>),
    Terminal(Event),
    Quit,
}

pub(crate) fn run(trace: &Path) -> Result<()> {
    let (mut follower, mut state) = (Follower::new(trace, MOST_LATE), State::new(trace));
    // A file that cannot be read is an error on the screen that the user had.
    follower.update()?.into_iter().for_each(|update| state.add(update));
    state.problem = follower.remark();
    if !io::stdout().is_terminal() {
        follower.refuse_unknown_file()?;
        return print_once(&mut state);
    }
    let (sender, messages) = mpsc::sync_channel(16);
    let (mut signals, [for_signals, for_keys]) =
        (Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?, [sender.clone(), sender.clone()]);
    let mut screen = Screen::enter()?;
    thread::spawn(move || signals.forever().try_for_each(|_| for_signals.send(Message::Quit)));
    thread::spawn(move || {
        while for_keys.send(event::read().map_or(Message::Quit, Message::Terminal)).is_ok() {}
    });
    background::spawn("lateframe-live", move || follow(follower, &sender))?;
    loop {
        screen.0.draw(|frame| draw(&mut state, frame.area(), frame.buffer_mut()))?;
        match messages.recv()? {
            Message::Updates(updates, problem) => {
                updates.into_iter().for_each(|update| state.add(update));
                state.problem = problem;
            }
            Message::Terminal(Event::Key(key)) => {
                match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
                    (KeyCode::Char('q' | 'Q'), false) | (KeyCode::Char('c' | '\\' | '4'), true) => {
                        return Ok(());
                    }
                    (KeyCode::Char('z'), true) => {
                        drop(screen);
                        signal_hook::low_level::raise(libc::SIGTSTP)?;
                        screen = Screen::enter()?;
                    }
                    (KeyCode::Char('l'), true) => {
                        screen.0.size().and_then(|size| screen.0.resize(size.into()))?
                    }
                    (code, _) => state.press(code),
                }
            }
            Message::Terminal(_) => {}
            Message::Quit => return Ok(()),
        }
    }
}

fn follow(mut follower: Follower, sender: &SyncSender<Message>) {
    let mut shown = follower.remark();
    loop {
        let start = Instant::now();
        let (updates, problem) = match follower.update() {
            Ok(updates) => (updates, follower.remark()),
            Err(error) => (Vec::new(), Some(error.to_string())),
        };
        let pause = Monitor::pause_after(start.elapsed());
        let is_news =
            std::mem::replace(&mut shown, problem.clone()) != problem || !updates.is_empty();
        if is_news && sender.send(Message::Updates(updates, problem)).is_err() {
            return;
        }
        thread::sleep(pause);
    }
}

fn draw(state: &mut State, area: Rect, buffer: &mut Buffer) {
    match state.opened() {
        true => frame::draw(state, area, buffer),
        false => overview::draw(state, area, buffer),
    }
}

fn print_once(state: &mut State) -> Result<()> {
    let (mut buffer, mut out) = (Buffer::empty(PAGE), Output::open(None, &[])?);
    draw(state, PAGE, &mut buffer);
    // The last row has only the keys.
    let lines =
        buffer.content.chunks(PAGE.width.into()).take(usize::from(PAGE.height) - 1).map(|row| {
            let (mut line, mut cells) = (String::new(), row.iter());
            while let Some(cell) = cells.next() {
                line += cell.symbol();
                // A wide character covers the next cell.
                (Span::raw(cell.symbol()).width() > 1).then(|| cells.next());
            }
            line.trim_end().to_owned()
        });
    Ok(writeln!(out.writer(), "{}", lines.collect::<Vec<_>>().join("\n").trim_end())?)
}

/// The terminal is as it was found once this is dropped, and after a panic.
struct Screen(std::mem::ManuallyDrop<DefaultTerminal>);

impl Screen {
    fn enter() -> Result<Self> {
        let terminal = ratatui::try_init().inspect_err(|_| _ = ratatui::try_restore());
        Ok(Self(std::mem::ManuallyDrop::new(terminal.context("cannot use the terminal")?)))
    }
}

impl Drop for Screen {
    /// The terminal's own `drop` would print its failure, and so panic, once the connection has gone.
    fn drop(&mut self) {
        let _ = (self.0.show_cursor(), ratatui::try_restore());
    }
}
