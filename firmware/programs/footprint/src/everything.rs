//! Every call that firmware can make, with arguments of which the compiler knows nothing.

use core::hint::black_box;
use core::mem::MaybeUninit;

use lateframe_core::firmware::{self, Clock, Config, Lock, Mode, Name, Run};

fn any<T>() -> T {
    // SAFETY: the program never runs.
    unsafe { black_box(MaybeUninit::<T>::uninit().as_ptr()).read_volatile() }
}

pub(crate) fn call() {
    // SAFETY: the program never runs.
    let (lock, clocks) = unsafe {
        let register = Clock::register(any(), any(), any()).counting_down();
        let function = Clock::function(any(), any(), any());
        (Lock::new(any(), any()), [register, function, Clock::dwt(any()), Clock::systick(any())])
    };
    _ = black_box((
        clocks,
        [Mode::RING, Mode::STOP_WHEN_FULL, Mode::STREAM, Mode::worst_frames(any())],
    ));
    let config = Config::new(any()).mode(any()).core(any(), any()).names(any());
    _ = black_box(config.shared_by_cores(any()).lock(lock));
    black_box(firmware::start(any(), any()).map_err(|error| error.message()).err());
    black_box((Name::new(any()), Run::new(any()).with_deadline_us(any())));

    drop((firmware::span(any()), firmware::stage(any(), any()), firmware::interrupt(any())));
    firmware::marker(any());
    firmware::counter(any(), any());
    firmware::switch_task(any());
    firmware::task_event(any(), any());
    drop(firmware::above_interrupts());
    firmware::on_start(any());
    firmware::sent(any(), any());
    firmware::received(any(), any());
    any::<&Run>().begin_frame().finish();
    any::<&Run>().frame(any()).begin().ready_for(any());
    any::<firmware::Frame>().discard(any());

    firmware::keep_time();
    firmware::clock_wrapped();
    firmware::clock_changed(any());
    firmware::watch_clock();
    firmware::begin_sleep();
    firmware::end_sleep(any(), any());
    firmware::clock_ticked(any(), any());
    firmware::drain(any());
    black_box(firmware::try_flush(any()).err());
    firmware::hex_lines(any(), firmware::flush);
    black_box(firmware::send_previous(any(), any()));
    firmware::with_lock(any::<fn()>());
    firmware::stop();
}
