//! Each thread's open sections, and its readings. Nothing here locks while the plan stays the same.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use lateframe::Span;
use lateframe::counters::{Counters, Counts, Latest};

use super::{CLOSED, Shared};
use crate::itrace::system::Lineage;
use crate::itrace::{Error, ErrorKind, Measured, Quality, Value};

/// As deep as the recorder goes. Deeper sections have no guard, and are only counted.
const MAX_DEPTH: usize = 128;

/// What one thread has of one profiler.
struct View {
    profiler: Arc<Shared>,
    /// Of the plan that `meter` was made from.
    version: Option<(u64, Lineage)>,
    meter: Option<Meter>,
    open: Vec<Section>,
    /// Sections past [`MAX_DEPTH`].
    beyond: usize,
}

struct Section {
    /// A section that its thread never ends stays unfinished.
    span: ManuallyDrop<Span>,
    /// Whether the meter has a reading from its start. Not if the events have changed since.
    is_counted: bool,
}

struct Meter {
    counters: Arc<Counters>,
    event_ids: Arc<[u32]>,
    latest: Arc<Latest>,
    /// The thread's last reading.
    last: Counts,
    /// One for each open section that is counted.
    starts: Vec<Counts>,
}

thread_local! {
    static VIEWS: RefCell<ManuallyDrop<Vec<View>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
    static SWEEPER: Sweeper = const { Sweeper };
}

/// Frees a thread's views when it ends. The main thread's stay, for the destructors of globals.
struct Sweeper;

impl Drop for Sweeper {
    fn drop(&mut self) {
        if !is_main_thread() {
            VIEWS
                .with(|views| drop(views.try_borrow_mut().map(|mut it| std::mem::take(&mut **it))));
        }
    }
}

fn is_main_thread() -> bool {
    lateframe_pool::os::thread_id() == u64::from(std::process::id())
}

pub(super) fn start(
    profiler: &Arc<Shared>,
    name: &str,
    measured: Option<&mut Measured>,
) -> Result<(), Error> {
    with_view(profiler, |view| {
        view.read(measured);
        if view.open.len() < MAX_DEPTH {
            let is_counted = view.meter.as_mut().map(|it| it.starts.push(it.last)).is_some();
            view.open.push(Section { is_counted, span: ManuallyDrop::new(lateframe::span(name)) });
        } else {
            view.beyond += 1;
            lateframe::begin(name);
        }
        Ok(())
    })
}

pub(super) fn end(profiler: &Arc<Shared>, measured: Option<&mut Measured>) -> Result<(), Error> {
    with_view(profiler, |view| {
        if view.beyond > 0 {
            view.beyond -= 1;
            lateframe::end();
        } else {
            let why = "this thread has no open section of this profiler";
            let section = view.open.pop().ok_or_else(|| Error::new(ErrorKind::BadState, why))?;
            let span = ManuallyDrop::into_inner(section.span);
            if let Some(meter) = view.meter.as_mut().filter(|_| section.is_counted)
                && let Some(before) = meter.starts.last()
            {
                meter.advance(&meter.counters.end_guard(span, before), measured);
                meter.starts.pop();
                return Ok(());
            }
        }
        view.read(measured);
        Ok(())
    })
}

pub(super) fn read(profiler: &Arc<Shared>, measured: Option<&mut Measured>) -> Result<(), Error> {
    with_view(profiler, |view| {
        view.read(measured);
        Ok(())
    })
}

/// Gives up this thread's counters for profilers that are closed. Other threads do so when they
/// next meet a new profiler, or exit.
pub(super) fn forget_closed() {
    let _ = VIEWS.with(|views| views.try_borrow_mut().map(|mut views| keep_open(&mut views)));
}

fn keep_open(views: &mut Vec<View>) {
    views.retain(|view| view.profiler.version() != CLOSED);
}

#[inline]
fn with_view(
    profiler: &Arc<Shared>,
    work: impl FnOnce(&mut View) -> Result<(), Error>,
) -> Result<(), Error> {
    let refusal = |why| Error::new(ErrorKind::BadState, why);
    let in_thread = |views: &RefCell<ManuallyDrop<Vec<View>>>| {
        let why = "a custom event's function or a signal handler cannot measure";
        let mut views = views.try_borrow_mut().map_err(|_| refusal(why))?;
        let known = views.iter().position(|view| Arc::ptr_eq(&view.profiler, profiler));
        if known.is_none() && SWEEPER.try_with(|_| ()).is_err() && !is_main_thread() {
            return Err(refusal("the thread is exiting"));
        }
        let place = known.unwrap_or_else(|| {
            keep_open(&mut views);
            let (profiler, open) = (Arc::clone(profiler), Vec::new());
            views.push(View { profiler, version: None, meter: None, open, beyond: 0 });
            views.len() - 1
        });
        let view = &mut views[place];
        if view.version != Some((profiler.version(), Lineage::current())) {
            view.follow_plan();
        }
        work(view)
    };
    VIEWS.with(in_thread)
}

impl View {
    #[cold]
    fn follow_plan(&mut self) {
        self.meter = None;
        self.open.iter_mut().for_each(|section| section.is_counted = false);
        let opened = self.profiler.with(|state| {
            self.version = Some((self.profiler.version(), Lineage::current()));
            state.plan.as_ref().map(|plan| {
                (plan.for_this_thread(), Arc::clone(&plan.event_ids), Arc::clone(&plan.latest))
            })
        });
        self.meter = opened.map(|(counters, event_ids, latest)| Meter {
            latest,
            last: counters.read(),
            counters,
            event_ids,
            starts: Vec::new(),
        });
    }

    #[inline(always)]
    fn read(&mut self, measured: Option<&mut Measured>) {
        match (&mut self.meter, measured) {
            (Some(meter), measured) => meter.advance(&meter.counters.read(), measured),
            (None, Some(measured)) => measured.fill(lateframe::now_ns(), []),
            (None, None) => {}
        }
    }
}

impl Meter {
    /// Puts a new reading on the timeline.
    #[inline]
    fn advance(&mut self, now: &Counts, measured: Option<&mut Measured>) {
        self.counters.sample_once(&mut self.last, now, &self.latest);
        self.last = *now;
        if let Some(measured) = measured {
            let totals = self.event_ids.iter().zip(self.counters.whole_totals(now));
            let values = totals.map(|(&event_id, total)| {
                let quality = match total.missed_ppm {
                    0 => Quality::Exact,
                    _ if total.is_available() => Quality::Scaled,
                    _ => Quality::Unavailable,
                };
                Value { event_id, quality, value: total.value }
            });
            measured.fill(now.time_ns(), values);
        }
    }
}
