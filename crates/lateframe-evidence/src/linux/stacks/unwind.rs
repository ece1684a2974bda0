//! Walks a native stack by its modules' unwind tables, and stops where it cannot be sure.

use std::sync::Arc;

use framehop::{FrameAddress, UnwindRegsNative, Unwinder};

use super::memory::word_at;
#[cfg(target_arch = "aarch64")]
use super::module::Module;
use super::space::{Loaded, Space};
#[cfg(target_arch = "x86_64")]
use super::x86::{follows_a_call, registers, with_frame_pointer};
use super::{Shared, Stack};

const MOST_CALLS: usize = 128;
/// A stack that is read where it lies is read this much at a time, and no further than `MOST_LEN`.
const STEP_LEN: usize = 8 << 10;
const MOST_LEN: usize = 1 << 20;

pub(super) type Cache = framehop::CacheNative<framehop::MayAllocateDuringUnwind>;

#[derive(Clone, Copy)]
pub(super) struct Registers {
    pub(super) pc: u64,
    pub(super) sp: u64,
    /// `/proc` does not give it.
    pub(super) fp: Option<u64>,
    #[cfg_attr(target_arch = "x86_64", expect(dead_code, reason = "only AArch64 has one"))]
    pub(super) lr: u64,
}

pub(super) struct Copied {
    pub(super) registers: Registers,
    /// From the stack pointer on. `None` for a blocked thread's, which is read where it lies.
    pub(super) stack: Option<Vec<u8>>,
}

#[cfg(target_arch = "aarch64")]
fn registers(Registers { sp, fp, lr, .. }: Registers) -> UnwindRegsNative {
    let mask = framehop::aarch64::PtrAuthMask::from_max_known_address((1 << 48) - 1);
    UnwindRegsNative::new_with_ptr_auth_mask(mask, lr, sp, fp.unwrap_or(1))
}

#[cfg(target_arch = "aarch64")]
fn follows_a_call(_: &Module, address: u64) -> bool {
    address.is_multiple_of(4)
}

#[cfg(target_arch = "aarch64")]
fn with_frame_pointer(_: UnwindRegsNative, _: &Module, _: u64) -> Option<UnwindRegsNative> {
    None
}

/// Outermost first. In Python it is only what lies inside the innermost call of bytecode, without the
/// interpreter's own functions.
pub(super) fn unwind(
    copied: &Copied,
    space: &mut Space,
    shared: &mut Shared,
    now_ns: u64,
) -> Stack {
    let (mut now, sp): (UnwindRegsNative, _) = (registers(copied.registers), copied.registers.sp);
    let (mut at, mut calls) =
        (FrameAddress::from_instruction_pointer(copied.registers.pc), Vec::new());
    // Once a frame pointer has been worked out, the calls beyond count only if they lead to the stack's root.
    let (mut lying, mut sure, mut may_grow) = (Vec::new(), None, false);
    let is_whole = loop {
        let Some(Loaded { module, bias }) =
            space.find(at.address_for_lookup(), &mut shared.modules, now_ns)
        else {
            may_grow = true;
            break false;
        };
        let address = at.address_for_lookup().wrapping_sub(bias);
        if at.is_return_address() && !follows_a_call(&module, address + 1) {
            break false;
        }
        match &module.python {
            Some([_, bytecode]) if bytecode.contains(&address) => break true,
            Some(_) => {}
            None if calls.len() == MOST_CALLS => break true,
            None => calls.push((Arc::clone(&module), address)),
        }
        let mut read = |address: u64| {
            let offset = usize::try_from(address.checked_sub(sp).ok_or(())?).or(Err(()))?;
            if copied.stack.is_none() && (lying.len()..MOST_LEN).contains(&offset.saturating_add(7))
            {
                let len = (offset + 8).next_multiple_of(STEP_LEN) - lying.len();
                lying.extend(space.memory.bytes(sp + lying.len() as u64, len));
            }
            word_at(copied.stack.as_ref().unwrap_or(&lying), offset).ok_or(())
        };
        let before = now;
        let mut step = |registers: &mut _| {
            space.unwinder.unwind_frame(at, registers, &mut shared.cache, &mut read)
        };
        let mut caller = step(&mut now);
        if let Some(better) =
            caller.is_err().then(|| with_frame_pointer(before, &module, address)).flatten()
        {
            (now, sure) = (better, sure.or(Some(calls.len())));
            caller = step(&mut now);
        }
        match caller.map(|it| it.and_then(FrameAddress::from_return_address)) {
            Ok(Some(caller)) if now.sp() > before.sp() || !at.is_return_address() => at = caller,
            end => break end == Ok(None),
        }
    };
    calls.truncate(sure.filter(|_| !is_whole).unwrap_or(usize::MAX));
    calls.reverse();
    Stack { native: calls, may_grow, ..Stack::default() }
}
