//! Four threads joined by bounded queues, and the calls that follow a frame across them.
//!
//! A [`Frame`] is a small `Copy` handle that travels with the data. Each thread opens a stage for
//! it, and every span inside that stage then belongs to the frame without being told.

use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::Duration;

use lateframe::{Frame, Run};

use crate::camera::{Camera, Image};
use crate::faults::Faults;
use crate::network::{self, Input};
use crate::preprocess;
use crate::presence::{Change, Presence};

const DEADLINE: Duration = Duration::from_millis(33);

/// The first frames pay for page faults and cold caches, so the report shows them apart.
const WARMUP_FRAMES: u32 = 5;

/// Short, because under overload each slot adds a whole inference to every frame's latency.
const QUEUE_SLOTS: usize = 2;

/// What reached the end of the pipeline.
#[derive(Default)]
pub struct Tally {
    pub processed: u32,
    pub with_person: u32,
}

/// Captures `frames` frames and returns once the last has left the pipeline.
pub fn run(frames: u32, fps: u32, passes: u32, faults: &Faults) -> Tally {
    let run = Run::new("camera").with_deadline(DEADLINE);
    let (image_tx, image_rx) = sync_channel(QUEUE_SLOTS);
    let (input_tx, input_rx) = sync_channel(QUEUE_SLOTS);
    let (score_tx, score_rx) = sync_channel(QUEUE_SLOTS);

    // A thread that returns drops its sender, which ends the loop of the next one.
    thread::scope(|scope| {
        spawn(scope, "capture", || capture(&run, frames, fps, image_tx, faults));
        spawn(scope, "preprocess", || preprocess(image_rx, input_tx, faults));
        spawn(scope, "inference", || inference(input_rx, score_tx, passes, faults));
        spawn(scope, "postprocess", || postprocess(score_rx, faults))
            .join()
            .expect("the postprocess thread panicked")
    })
}

fn capture(run: &Run, frames: u32, fps: u32, images: SyncSender<(Frame, Image)>, faults: &Faults) {
    let mut camera = Camera::start(fps);
    for index in 0..frames {
        if index == WARMUP_FRAMES {
            run.end_warmup();
        }
        let exposure = camera.wait_for_exposure();
        // Beginning at the sensor's time counts a late wake-up of this thread as latency too.
        let frame = run.begin_frame_at(exposure.sensor_ns);
        let image = {
            let _stage = lateframe::stage!("capture", frame);
            Image::of(&exposure.scene)
        };
        faults.at_capture(frame);
        // Before the send, since the next thread may start on the frame at once.
        frame.ready_for("preprocess", "image queue");
        // A sensor cannot be made to wait, so this is where an overloaded pipeline sheds frames.
        match images.try_send((frame, image)) {
            Ok(()) => {}
            Err(TrySendError::Full(_)) => frame.discard("image queue full"),
            Err(TrySendError::Disconnected(_)) => return,
        }
    }
}

fn preprocess(
    images: Receiver<(Frame, Image)>,
    inputs: SyncSender<(Frame, Input)>,
    faults: &Faults,
) {
    for (frame, image) in images {
        let input = {
            let _stage = lateframe::stage!("preprocess", frame);
            faults.preprocess(frame, || preprocess::to_input(&image))
        };
        frame.ready_for("inference", "input queue");
        if inputs.send((frame, input)).is_err() {
            return;
        }
    }
}

fn inference(
    inputs: Receiver<(Frame, Input)>,
    scores: SyncSender<(Frame, f32)>,
    passes: u32,
    faults: &Faults,
) {
    for (frame, input) in inputs {
        let score = {
            let _stage = lateframe::stage!("inference", frame);
            faults.at_inference(frame);
            let all = (0..passes).map(|_| network::person_score(std::hint::black_box(input)));
            all.sum::<f32>() / passes as f32
        };
        frame.ready_for("postprocess", "score queue");
        if scores.send((frame, score)).is_err() {
            return;
        }
    }
}

fn postprocess(scores: Receiver<(Frame, f32)>, faults: &Faults) -> Tally {
    let mut presence = Presence::default();
    let mut tally = Tally::default();
    for (frame, score) in scores {
        {
            let _stage = lateframe::stage!("postprocess", frame);
            let _results = faults.lock_results();
            faults.postprocess(frame);
            lateframe::counter!("person score", score);
            match presence.update(score) {
                Some(Change::Arrived) => lateframe::marker!("person arrived"),
                Some(Change::Left) => lateframe::marker!("person left"),
                None => {}
            }
            tally.processed += 1;
            tally.with_person += u32::from(presence.is_present());
        }
        frame.finish();
    }
    tally
}

/// Starts a named thread; lateframe gives its track the same name.
fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    name: &str,
    work: impl FnOnce() -> T + Send + 'scope,
) -> ScopedJoinHandle<'scope, T> {
    thread::Builder::new()
        .name(name.to_owned())
        .spawn_scoped(scope, work)
        .unwrap_or_else(|error| panic!("cannot start the {name} thread: {error}"))
}
