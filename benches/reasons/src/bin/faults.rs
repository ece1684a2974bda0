//! A detector with one kind of fault in one frame of 20: `faults KIND SHORTEST_MS LONGEST_MS FRAMES`.

use std::hint::black_box;
use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{env, thread};

use lateframe::{Run, span, stage};

const MS: Duration = Duration::from_millis(1);

static RESULTS: Mutex<()> = Mutex::new(());

fn repeat(length: Duration, mut work: impl FnMut()) {
    let start = Instant::now();
    while start.elapsed() < length {
        work();
    }
}

#[inline(never)]
fn rank() {
    let mut scores: Vec<_> = (0..1000).map(|_| fastrand::u32(..)).collect();
    scores.sort_unstable();
    black_box(scores);
}

fn decode_tile() {
    let _span = span!("decode_tile");
    repeat(MS, rank);
}

fn rebuild_index(length: Duration) {
    repeat(length, rank);
}

fn grow_buffer(length: Duration) {
    repeat(length, || {
        let mut buffer = memmap2::MmapMut::map_anon(1 << 20).unwrap();
        buffer.iter_mut().step_by(4096).for_each(|byte| *byte = 1);
        black_box(buffer);
    });
}

fn back_off(length: Duration) {
    thread::sleep(length);
}

fn upload_batch(length: Duration) {
    if fastrand::bool() {
        thread::sleep(length)
    } else {
        repeat(length, rank)
    }
    // A function that ends in a jump is on no stack.
    black_box(());
}

fn lookup() {
    let _held = RESULTS.lock();
    rank();
}

fn ask(helper: &mut Child, length: Duration) {
    helper.stdin.as_mut().unwrap().write_all(&(length.as_micros() as u64).to_ne_bytes()).unwrap();
}

fn fetch_labels(helper: &mut Child, length: Duration) {
    ask(helper, length);
    helper.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
}

fn help(sleeps: bool) {
    let mut micros = [0; 8];
    while io::stdin().read_exact(&mut micros).is_ok() {
        let length = Duration::from_micros(u64::from_ne_bytes(micros));
        if sleeps {
            back_off(length)
        } else {
            repeat(length, rank)
        }
        println!();
    }
}

fn start(name: &str, mut work: impl FnMut() -> Option<()> + Send + 'static) {
    thread::Builder::new().name(name.into()).spawn(move || while work().is_some() {}).unwrap();
}

fn main() {
    let words: Vec<_> = env::args().collect();
    let (kind, numbers) = (&*words[1], words[2..].iter().map(|word| word.parse().unwrap()));
    let [shortest, longest, frames] = numbers.collect::<Vec<u64>>()[..] else {
        // SAFETY: the name is a string.
        unsafe { libc::prctl(libc::PR_SET_NAME, c"helper".as_ptr()) };
        return help(kind == "io");
    };
    if kind == "preempted" {
        // SAFETY: all zeros is an empty set, and the calls touch only that.
        unsafe {
            let mut one = std::mem::zeroed();
            libc::CPU_SET(libc::sched_getcpu() as usize, &mut one);
            libc::sched_setaffinity(0, size_of_val(&one), &one);
        }
    }
    let mut helper = Command::new(&words[0])
        .arg(kind)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let ((upload, uploads), (locked, locks), (done, finished)) =
        (mpsc::channel(), mpsc::channel(), mpsc::channel());
    start("uploader", move || {
        let (length, _held) = (uploads.recv().ok()?, RESULTS.lock());
        locked.send(()).ok().map(|()| upload_batch(length))
    });
    start("ticker", || {
        back_off(10 * MS);
        Some(())
    });
    start("writer", move || finished.recv().ok());
    // SAFETY: all zeros is a valid priority, which the call only reads.
    (kind == "preempted")
        .then(|| unsafe { libc::sched_setscheduler(0, libc::SCHED_IDLE, &std::mem::zeroed()) });

    let run = Run::new("camera").with_deadline(5 * MS);
    for at in 0..frames {
        let (fault, length) =
            (if at % 20 == 10 { kind } else { "" }, MS * fastrand::u64(shortest..=longest) as u32);
        (fault == "lock").then(|| upload.send(length + MS).map(|()| locks.recv()));
        let boxes = fastrand::u64(20..30)
            + if fault == "input" { length.as_micros() as u64 / 40 } else { 0 };
        let frame = run.begin_frame();
        let track = stage!("track", frame, boxes = boxes);
        decode_tile();
        match fault {
            "repeats" => repeat(length, decode_tile),
            "input" | "code" => rebuild_index(length),
            "page_faults" => grow_buffer(length),
            "io" => fetch_labels(&mut helper, length),
            "sleep" => back_off(length),
            "preempted" | "throttled" => ask(&mut helper, length),
            _ => {}
        }
        lookup();
        repeat(MS, rank);
        drop(track);
        frame.finish();
        done.send(()).unwrap();
        thread::sleep(3 * MS);
    }
    helper.wait().unwrap();
}
