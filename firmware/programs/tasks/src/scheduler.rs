//! The least of an RTOS: two tasks, between which PendSV switches.

use core::arch::{asm, naked_asm};

use boards::Word;
use lateframe_core::firmware::{self, Name};

const STACK_WORDS: usize = 1024;

#[repr(align(8))]
struct Stack([u32; STACK_WORDS]);

static NAMES: [Name; 2] = [Name::new("control"), Name::new("radio")];
static mut STACK: Stack = Stack([0; STACK_WORDS]);
static RUNNING: Word<usize> = Word::new(0);
/// The stack pointer of the task that is not running.
static PARKED: Word<usize> = Word::new(0);

/// The caller becomes the first task. `second` starts at the first [`switch`].
pub(crate) fn start(second: extern "C" fn() -> !) {
    const TO_THREAD_MODE: u32 = 0xFFFF_FFF9;
    const THUMB: u32 = 1 << 24;
    // What the handler pops, r3 to r11 and its return, and then what the core does.
    let mut registers = [0; 18];
    (registers[9], registers[16], registers[17]) =
        (TO_THREAD_MODE, second as usize as u32 & !1, THUMB);
    // SAFETY: no task is on that stack yet.
    let top = unsafe { &mut STACK.0[STACK_WORDS - registers.len()..] };
    top.copy_from_slice(&registers);
    PARKED.set(top.as_mut_ptr().expose_provenance());
    firmware::switch_task(&NAMES[0]);
}

/// Runs the other task, as soon as no handler is running.
pub(crate) fn switch() {
    const ICSR: *mut u32 = 0xE000_ED04_usize as _;
    // SAFETY: it only makes PendSV pending, and waits for that to take effect.
    unsafe {
        ICSR.write_volatile(1 << 28);
        asm!("dsb", "isb");
    }
}

extern "C" fn next_stack(stack: usize) -> usize {
    let (task, next) = (1 - RUNNING.get(), PARKED.get());
    RUNNING.set(task);
    PARKED.set(stack);
    // All that the recorder needs from a scheduler.
    firmware::switch_task(&NAMES[task]);
    next
}

// SAFETY: it saves each register that the core has not, and restores the same from the other stack.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn PendSV_Handler() {
    naked_asm!(
        ".fpu fpv4-sp-d16
        tst lr, #0x10
        it eq
        vpusheq {{s16-s31}}
        push {{r3-r11, lr}}
        mov r0, sp
        bl {next_stack}
        mov sp, r0
        pop {{r3-r11, lr}}
        tst lr, #0x10
        it eq
        vpopeq {{s16-s31}}
        bx lr",
        next_stack = sym next_stack,
    )
}
