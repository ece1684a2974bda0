//! What the macros of `lateframe_freertos.h` call.
//!
//! The kernel makes the calls about tasks one at a time, so nothing is locked.

use core::ffi::c_char;
use core::ptr::{self, null_mut};

use lateframe_core::firmware::{self, Name, TaskEvent};

/// The first two tasks of the table. The reader knows both by their names.
const SHARED: u32 = 0;
const IDLE: u32 = 1;
/// For an event that is about none.
const NO_TASK: u32 = 255;
static NAMES: [u8; 20] = *b"(too many names)IDLE";

/// `lateframe_fw_name_t`. With no text, its task's place is free.
#[repr(C)]
struct RawName {
    cache: u32,
    text: *const u8,
    len: usize,
}

impl RawName {
    fn new(text: &[u8]) -> Self {
        Self { cache: 0, text: text.as_ptr(), len: text.len() }
    }
}

#[repr(C)]
struct Task {
    name: RawName,
    /// For a task with another's name: the start of that, and its own number.
    text: [u8; 20],
}

#[repr(C)]
struct Kernel {
    tasks: *mut Task,
    len: u32,
    running: u32,
}

// Or else the optimiser splits it up, and each use pays for another address.
#[used]
static mut KERNEL: Kernel = Kernel { tasks: null_mut(), len: 0, running: 0 };

#[unsafe(no_mangle)]
static mut lateframe_freertos_ticks: u32 = 0;
#[unsafe(no_mangle)]
static mut lateframe_freertos_catches_up: u8 = 0;

/// # Safety
/// A task has been created.
#[inline(always)]
unsafe fn name<'a>(task: u32) -> &'a Name<'a> {
    // SAFETY: the place is in the table, even if the program has given the task another number.
    unsafe { &*KERNEL.tasks.add(if task < KERNEL.len { task } else { SHARED } as usize).cast() }
}

extern "C" fn started() {
    // SAFETY: this is the hook only once a task has been created.
    unsafe { lateframe_freertos_switch(KERNEL.running) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_freertos_create(
    table: *mut Task,
    len: u32,
    name: *const c_char,
) -> u32 {
    // SAFETY: the header gives a static table of at least two, and a name that lasts as long as its task.
    unsafe {
        (KERNEL.tasks, KERNEL.len) = (table, len);
        let [shared, idle] = &mut *table.cast::<[Task; 2]>();
        shared.name = RawName::new(&NAMES[..16]);
        if name.is_null() {
            idle.name = RawName::new(&NAMES[16..]);
            // The idle task is created just as the scheduler starts.
            firmware::on_start(started);
            return IDLE;
        }
        let text = crate::firmware::text(name);
        let tasks = || (IDLE + 1..len).map(|number| (number, table.add(number as usize)));
        let Some((number, task)) = tasks().find(|it| (*it.1).name.text.is_null()) else {
            return SHARED;
        };
        let is_same = |other: &RawName| {
            other.len == text.len() && (0..other.len).all(|at| *other.text.add(at) == text[at])
        };
        let is_taken = tasks().any(|it| is_same(&(*it.1).name));
        (*task).name = RawName::new(text);
        if is_taken {
            (*task).number(number);
        }
        number
    }
}

impl Task {
    /// As in "worker #03".
    unsafe fn number(&mut self, number: u32) {
        // The smallest cores cannot divide. This is exact for any number of two digits.
        let (tens, len) = ((number * 205) >> 11, self.name.len.min(self.text.len() - 4));
        let ending = [b' ', b'#', b'0' + tens as u8, b'0' + (number - 10 * tens) as u8];
        // SAFETY: all of it fits. Volatile, so that this does not become a call to `memcpy`.
        unsafe {
            let place = self.text.as_mut_ptr();
            (0..len).for_each(|at| place.add(at).write_volatile(*self.name.text.add(at)));
            place.add(len).cast::<[u8; 4]>().write(ending);
            (self.name.text, self.name.len) = (place, len + 4);
        }
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn lateframe_freertos_switch(task: u32) {
    // SAFETY: the kernel switches to a task that it has created.
    unsafe {
        KERNEL.running = task;
        firmware::switch_task(name(task));
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_freertos_event(event: TaskEvent, task: u32) {
    // SAFETY: it is about a task that the kernel has created.
    unsafe {
        firmware::task_event(event, (task != NO_TASK).then(|| name(task)));
        if event == TaskEvent::Deleted && (IDLE + 1..KERNEL.len).contains(&task) {
            (*KERNEL.tasks.add(task as usize)).name =
                RawName { cache: 0, text: ptr::null(), len: 0 };
        }
    }
}
