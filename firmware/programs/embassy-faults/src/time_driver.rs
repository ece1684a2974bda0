//! embassy-time's driver for the boards, with the queue that chips' own drivers use.

use core::cell::RefCell;
use core::task::Waker;

use critical_section::Mutex;
use embassy_time_queue_utils::Queue;
use faults::chip;

struct Driver(Mutex<RefCell<Queue>>);

embassy_time_driver::time_driver_impl!(
    static DRIVER: Driver = Driver(Mutex::new(RefCell::new(Queue::new())))
);

impl embassy_time_driver::Driver for Driver {
    fn now(&self) -> u64 {
        chip::now().into()
    }

    fn schedule_wake(&self, at: u64, waker: &Waker) {
        critical_section::with(|cs| {
            let queue = &mut *self.0.borrow_ref_mut(cs);
            if queue.schedule_wake(at, waker) {
                wake_and_set_alarm(queue);
            }
        });
    }
}

fn wake_and_set_alarm(queue: &mut Queue) {
    match u32::try_from(queue.next_expiration(chip::now().into())) {
        Ok(at) => chip::set_alarm(at),
        Err(_) => boards::alarm::cancel(),
    }
}

#[unsafe(no_mangle)]
extern "C" fn ALARM() {
    critical_section::with(|cs| wake_and_set_alarm(&mut DRIVER.0.borrow_ref_mut(cs)));
}
