//! The live view of a capture, which gets the board's bytes a piece at a time.

use std::time::{Duration, SystemTime};

use lateframe_analysis::live::{BoardMonitor, LateFrame, Recent, RunView, Update};
use lateframe_core::firmware::{self, Mode, Run, TaskEvent};
use lateframe_core::{name, span, stage};

use crate::board::{Board, config, flushed, wait};

static CAMERA: Run = Run::new("camera").with_deadline_us(5000);
const MS: u64 = 1_000_000;

struct Watcher {
    monitor: BoardMonitor,
    recent: Recent,
    late: Vec<LateFrame>,
    last: Update,
    now: SystemTime,
}

impl Watcher {
    fn new() -> Self {
        let (recent, late, last) = Default::default();
        Self { monitor: BoardMonitor::new(100), recent, late, last, now: SystemTime::UNIX_EPOCH }
    }

    fn of(bytes: &[u8], pieces: usize) -> Self {
        let mut watcher = Self::new();
        bytes.chunks(bytes.len().div_ceil(pieces)).for_each(|piece| watcher.add(piece));
        watcher
    }

    fn add(&mut self, bytes: &[u8]) {
        for mut update in self.monitor.update(bytes, self.now, self.now) {
            self.recent.add(&update);
            self.late.append(&mut update.late);
            self.last = update;
        }
    }

    fn after(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
        self.add(&[]);
    }

    fn run(&self) -> RunView {
        self.recent.runs(Recent::LONGEST).remove(0)
    }

    /// The ids of the late frames, all of which are blamed on `stage`.
    #[track_caller]
    fn late_in(&self, stage: &str) -> Vec<u64> {
        self.late.iter().for_each(|frame| assert_eq!(frame.stage, stage, "frame {}", frame.id));
        self.late.iter().map(|frame| frame.id).collect()
    }

    #[track_caller]
    fn assert_rate_is_100(&self) {
        let rate = self.run().per_second.unwrap();
        assert!((rate - 100.0).abs() < 3.0, "{rate}");
    }
}

/// A frame every 10 ms, of 2 ms. One in 50 takes 8 ms. It gives what `drain` sends meanwhile.
fn frames(ids: std::ops::Range<u32>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for id in ids {
        let (frame, us) = (CAMERA.frame(id).begin(), if id % 50 == 40 { 7000 } else { 1000 });
        drop((stage!("read", frame), wait(1000)));
        drop((stage!("infer", frame), wait(us)));
        frame.finish();
        wait(9000 - us);
        firmware::drain(&mut |more| bytes.extend_from_slice(more));
    }
    bytes
}

fn stream(count: u32) -> Vec<u8> {
    let _board = Board::started(4096, &config().mode(Mode::STREAM));
    [frames(0..count), flushed()].concat()
}

fn log(bytes: &[u8]) -> String {
    let mut text = String::from("[00:00:00.000] booting\r\n");
    let print = &mut |line: &str| text += &format!("[00:00:01.000] {line}\r\nother text\r\n");
    firmware::hex_lines(print, |sink| sink(bytes));
    text.trim_end_matches("\r\nother text\r\n").into()
}

#[test]
fn each_frame_counts_once_however_the_bytes_or_lines_are_cut() {
    let bytes = stream(200);
    let text = log(&bytes);
    let wide = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, pieces) in [(bytes.clone(), 1), (bytes, 23), (text.into_bytes(), 37), (wide, 7)] {
        let watcher = Watcher::of(&bytes, pieces);
        assert_eq!(watcher.late_in("infer"), [40, 90, 140, 190]);
        let (run, told) = (watcher.run(), &watcher.late[3].detail.as_ref().unwrap().account);
        assert_eq!((run.frames, run.late, run.latency_ns[2]), (200, 4, Some(8 * MS)));
        assert!(told["id"] == 190 && told["doubts"].is_null(), "{told}");
        watcher.assert_rate_is_100();
    }
}

#[test]
fn a_stream_that_is_joined_midway_or_loses_bytes_has_the_true_rate_and_no_false_late_frame() {
    let mut bytes = stream(1000);
    let len = bytes.len();
    bytes.drain(len * 6 / 10..len * 8 / 10);
    let watcher = Watcher::of(&bytes[len / 5..], 9);
    let (late, frames) = (watcher.late_in("infer"), watcher.run().frames);
    assert!((550..600).contains(&frames) && late.len() >= 11, "{frames} {late:?}");
    assert!(late.iter().all(|id| id % 50 == 40), "{late:?}");
    assert_eq!((watcher.last.losses.gaps, watcher.last.stuck.len()), (1, 0));
    watcher.assert_rate_is_100();
}

#[test]
fn a_late_frame_names_the_task_that_had_the_core() {
    let (_board, mut bytes) = (Board::started(4096, &config().mode(Mode::STREAM)), Vec::new());
    firmware::switch_task(name!("camera task"));
    for id in 0..100 {
        let frame = CAMERA.frame(id).begin();
        let stage = stage!("infer", frame);
        wait(1000);
        if id == 90 {
            firmware::task_event(TaskEvent::ReadyByInterrupt, Some(name!("radio")));
            firmware::switch_task(name!("radio"));
            wait(6000);
            firmware::task_event(TaskEvent::WaitsForQueue, None);
            firmware::switch_task(name!("camera task"));
        }
        drop((wait(1000), stage));
        frame.finish();
        wait(2000);
        firmware::drain(&mut |more| bytes.extend_from_slice(more));
    }
    bytes.extend(flushed());
    let watcher = Watcher::of(&bytes[bytes.len() / 4..], 5);
    assert_eq!((watcher.late_in("infer"), &*watcher.late[0].reason), (vec![90], "preempted"));
    let label = &watcher.late[0].detail.as_ref().unwrap().label;
    assert!(label.contains("radio"), "{label}");
}

#[test]
fn the_figures_run_on_through_restarts() {
    let bytes = [stream(100), stream(60), stream(100)].concat();
    for pieces in [1, 10] {
        let mut watcher = Watcher::of(&bytes, pieces);
        assert_eq!(
            (watcher.late_in("infer"), watcher.run().frames),
            (vec![40, 90, 40, 40, 90], 260)
        );
        watcher.assert_rate_is_100();
        watcher.after(7);
        assert_eq!(watcher.monitor.remark(watcher.now).unwrap(), "2 restarts, silent for 7.00 s");
    }
}

#[test]
fn a_ring_counts_what_it_sends_again_once_and_what_it_overwrote_as_a_gap() {
    let _board = Board::started(4096, &config());
    let mut bytes = Vec::new();
    for ids in [0..30, 30..60, 60..95, 95..120, 120..600] {
        frames(ids);
        bytes.extend(flushed());
    }
    let watcher = Watcher::of(&bytes, 31);
    let (late, frames) = (watcher.late_in("infer"), watcher.run().frames);
    assert!(
        late.starts_with(&[40, 90]) && late.ends_with(&[590]) && late.is_sorted_by(|a, b| a < b)
    );
    assert!((160..300).contains(&frames) && watcher.last.losses.gaps == 1, "{frames}");
    watcher.assert_rate_is_100();
}

#[test]
fn worst_frames_are_listed_once_beside_the_boards_own_totals() {
    let _board = Board::started(8192, &config().mode(Mode::worst_frames(3)));
    let mut bytes = Vec::new();
    for ids in [0..60, 60..70, 70..130] {
        frames(ids);
        bytes.extend(flushed());
    }
    let watcher = Watcher::of(&bytes, 17);
    let run = watcher.run();
    assert_eq!((watcher.late_in("infer"), run.frames, run.late), (vec![40, 90], 130, 2));
    assert!(run.is_since_start && run.latency_ns[0].unwrap().abs_diff(2 * MS) < MS / 10);
    watcher.assert_rate_is_100();
}

/// Core 0 begins and finishes each frame, and core 1 runs its stage on a clock that is 300 ppm fast.
fn core(number: u8) -> Vec<u8> {
    let config = config().mode(Mode::STREAM).core(number, ["app", "dsp"][usize::from(number)]);
    let (_board, mut bytes) = (Board::started(4096, &config), Vec::new());
    for id in 0..200 {
        let (frame, us) = (CAMERA.frame(id), if id % 50 == 40 { 7000 } else { 1000 });
        if number == 0 {
            frame.begin();
            firmware::sent(name!("mailbox"), id);
            wait(us + 100);
            firmware::received(name!("mailbox"), id);
            frame.finish();
        } else {
            wait(103);
            firmware::received(name!("mailbox"), id);
            drop((stage!("filter", frame), wait(us)));
            firmware::sent(name!("mailbox"), id);
        }
        wait(9900 - us);
        firmware::drain(&mut |more| bytes.extend_from_slice(more));
    }
    [bytes, flushed()].concat()
}

#[test]
fn a_frame_waits_for_the_core_that_is_behind_unless_that_falls_silent() {
    let [app, dsp] = [0, 1].map(core);
    let halves = |bytes: &[u8]| {
        let mut ends = std::iter::successors(Some(0), |&at| {
            Some(at + lateframe_core::format::Block::decode(&bytes[at..]).ok()?.1)
        });
        let (first, second) = bytes.split_at(ends.find(|&at| at > bytes.len() * 6 / 10).unwrap());
        [first.to_vec(), second.to_vec()]
    };
    let ([app_first, app_rest], [dsp_first, dsp_rest]) = (halves(&app), halves(&dsp));
    let begin = || {
        let mut watcher = Watcher::of(&[&dsp_first[..], &app_first].concat(), 1);
        watcher.add(&app_rest);
        assert_eq!(watcher.late_in("filter"), [40, 90]);
        watcher
    };
    let mut watcher = begin();
    watcher.add(&dsp_rest);
    watcher.after(3);
    assert_eq!((watcher.late_in("filter"), watcher.run().frames), (vec![40, 90, 140, 190], 200));
    watcher.assert_rate_is_100();

    let mut watcher = begin();
    watcher.after(3);
    assert_eq!((watcher.late.len(), watcher.run().frames), (4, 200));
}

#[test]
fn an_open_frame_is_stuck_until_its_begin_is_too_far_back_to_hold() {
    let _board = Board::started(1 << 20, &config().mode(Mode::STREAM));
    let mut watcher = Watcher::of(&frames(0..30), 1);
    let _stage = stage!("infer", CAMERA.frame(30).begin());
    drop((span!("poll"), wait(2_000_000)));
    watcher.add(&flushed());
    let stuck = &watcher.last.stuck[0];
    assert_eq!((stuck.id, stuck.age_ns, stuck.stage.as_deref()), (30, 2000 * MS, Some("infer")));

    // These take over 600 kB.
    (0..100_000).for_each(|_| drop((wait(200), span!("poll"), wait(200))));
    watcher.add(&flushed());
    watcher.add(&[frames(31..40), flushed()].concat());
    let run = watcher.run();
    assert_eq!((run.frames, run.late, run.in_flight, watcher.last.losses.gaps), (40, 1, 0, 0));
}
