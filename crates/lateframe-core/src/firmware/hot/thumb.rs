//! The hot path of a Cortex-M. It is in assembly because the compiler does not load and store
//! several fields at once, and so takes half as many instructions again.
//!
//! Between the steps, `r0` is the name, `r1` the state's `last`, `r2` its `place`, `r4` the ticks
//! since the last record, `r7` the state, and `r12` the earlier `PRIMASK`.

use core::arch::naked_asm;
use core::mem::offset_of;

use crate::firmware::names::Name;
use crate::firmware::state::{HOT, State};
use crate::format::board::{Commit, Header};
use crate::format::notes::{LONG_DELTAS, LONG_TASKS, SWITCH};
use crate::format::record::{LONG_BEGIN, LONG_END, SHORT_BEGIN};

const _: () = assert!(
    offset_of!(State, last) == 0
        && offset_of!(State, place) == 4
        && offset_of!(State, limit) == 8
        && offset_of!(State, register) == 12
        && offset_of!(State, flip) == 16
        && offset_of!(State, mask) == 20
        && offset_of!(State, switch_bias) == 24
        && offset_of!(Name, cache) == 0
);

/// Masks interrupts, reads the clock, runs `short` and commits. That jumps to 6 for `long`, which
/// jumps to 8 for the general path. Each leaves the commit's increase in `r5`.
///
/// With Thumb-2, `$more` is a further register to load. Only an M0 or M23 lacks that.
macro_rules! event {
    ($slowly:path, $more:literal, $short:expr, $long:expr, $($operands:tt)*) => {
        naked_asm!(
            "push {{r4-r7, lr}}
            ldr r7, ={hot}
            ldr r7, [r7]
            mrs r12, PRIMASK
            cpsid i
            .if {thumb2}",
            concat!("ldm r7, {{r1-r6", $more, "}}"),
            ".else
                ldm r7!, {{r1-r6}}
                subs r7, #24
            .endif
            cmp r2, r3
            bhs 8f
            ldr r4, [r4]
            eors r4, r5
            subs r4, r1
            ands r4, r6",
            $short,
            "7: adds r1, r4
            .if {thumb2}
                ldr r0, [r7, #{commit}]
                adds r0, r5
                str r0, [r7, #{commit}]
            .else
                movs r3, #{commit}
                ldr r0, [r7, r3]
                adds r0, r5
                str r0, [r7, r3]
            .endif
            stm r7!, {{r1, r2}}
            msr PRIMASK, r12
            pop {{r4-r7, pc}}
            6: lsrs r5, r4, #{delta_bits}
            bne 8f",
            $long,
            // A call needs the stack aligned to eight bytes.
            "b 7b
            8: msr PRIMASK, r12
            sub sp, #4
            bl {slowly}
            add sp, #4
            pop {{r4-r7, pc}}
            .ltorg",
            hot = sym HOT,
            slowly = sym $slowly,
            thumb2 = const cfg!(lateframe_thumb2) as u32,
            commit = const offset_of!(State, header) + offset_of!(Header, commit),
            delta_bits = const LONG_DELTAS.ilog2(),
            event = const Commit::EVENT,
            $($operands)*
        )
    };
}

/// Writes a short begin whose first unit is in `r3`. A name that another recording has cached
/// leaves bits in the upper half of that, as a long delta has, so one test serves both.
macro_rules! short_begin {
    () => {
        ".if {thumb2}
            orr r5, r3, r4
        .else
            movs r5, r3
            orrs r5, r4
        .endif
        lsrs r5, #16
        bne 6f
        strh r4, [r2, #2]
        .if {thumb2}
            strh r3, [r2], #4
        .else
            strh r3, [r2]
            adds r2, #4
        .endif
        ldr r5, ={event} + 4\n"
    };
}

/// The same as a long begin, once the name is known to be this recording's.
macro_rules! long_begin {
    () => {
        "ldr r5, ={longer}
        adds r3, r5
        strh r3, [r2]
        strh r4, [r2, #2]
        lsrs r5, r4, #16
        strh r5, [r2, #4]
        adds r2, #6
        ldr r5, ={event} + 6\n"
    };
}

/// Writes a long end, whose first unit but for the delta is in `r3`.
macro_rules! long_end {
    () => {
        "lsrs r5, r4, #16
        adds r3, r5
        strh r3, [r2]
        strh r4, [r2, #2]
        adds r2, #4
        ldr r5, ={event} + 4\n"
    };
}

#[unsafe(naked)]
#[cfg_attr(feature = "c-names", unsafe(export_name = "lateframe_fw_begin"))]
pub(super) extern "C" fn begin(name: &Name) {
    event!(
        super::begin_slowly,
        "",
        concat!("ldr r3, [r0]\n ldr r5, [r7, #{bias}]\n subs r3, r5\n", short_begin!()),
        concat!("lsrs r5, r3, #16\n bne 8f\n", long_begin!()),
        bias = const offset_of!(State, begin_bias),
        longer = const LONG_BEGIN - SHORT_BEGIN,
    )
}

#[unsafe(naked)]
#[cfg_attr(feature = "c-names", unsafe(export_name = "lateframe_fw_end"))]
pub(super) extern "C" fn end() {
    event!(
        super::end_slowly,
        "",
        "lsrs r5, r4, #15
        bne 6f
        .if {thumb2}
            strh r4, [r2], #2
        .else
            strh r4, [r2]
            adds r2, #2
        .endif
        ldr r5, ={event} + 2",
        concat!("ldr r3, ={long_end}\n", long_end!()),
        long_end = const LONG_END,
    )
}

#[unsafe(naked)]
#[cfg_attr(feature = "c-names", unsafe(export_name = "lateframe_fw_switch_task"))]
pub(super) extern "C" fn switch_task(task: &Name) {
    event!(
        super::switch_slowly,
        ", lr",
        concat!(
            "ldr r3, [r0]
            .if {thumb2}
                sub r3, lr
            .else
                ldr r5, [r7, #{bias}]
                subs r3, r5
            .endif\n",
            short_begin!(),
            "str r3, [r7, #{switch}]"
        ),
        concat!(
            "lsrs r5, r3, #16
            bne 8f
            str r3, [r7, #{switch}]
            ldr r5, ={first_switch}
            subs r5, r3, r5
            cmp r5, #{long_tasks}
            blo 5f\n",
            long_begin!(),
            "b 7b
            5: lsls r5, #{delta_bits} - 16
            ldr r3, ={long_end}
            adds r3, r5\n",
            long_end!()
        ),
        bias = const offset_of!(State, switch_bias),
        switch = const offset_of!(State, switch),
        first_switch = const SHORT_BEGIN as u32 + SWITCH,
        long_tasks = const LONG_TASKS,
        longer = const LONG_BEGIN - SHORT_BEGIN,
        long_end = const LONG_END,
    )
}
