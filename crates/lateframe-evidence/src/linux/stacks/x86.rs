//! What x86-64 code says of its own stack.

use framehop::x86_64::UnwindRegsX86_64;
use gimli::{BaseAddresses, EhFrame, EhFrameHdr, LittleEndian, UnwindSection};
use iced_x86::{Decoder, DecoderOptions, Mnemonic, Register};

use super::module::Module;
use super::unwind::Registers;

/// No frame is at this address. With 0, a stack that is cut short would look whole.
const UNKNOWN: u64 = 1;
/// A prologue is looked for in this many instructions.
const MOST_INSTRUCTIONS: usize = 96;

pub(super) fn registers(Registers { pc, sp, fp, .. }: Registers) -> UnwindRegsX86_64 {
    UnwindRegsX86_64::new(pc, sp, fp.unwrap_or(UNKNOWN))
}

/// Whether `address` can be returned to. It keeps a stray word from being taken for a caller.
pub(super) fn follows_a_call(module: &Module, address: u64) -> bool {
    (2..=7).any(|len| {
        let code = module.code(address.wrapping_sub(len)).unwrap_or_default();
        let instruction = Decoder::new(64, code, DecoderOptions::NONE).decode();
        instruction.mnemonic() == Mnemonic::Call && instruction.len() == len as usize
    })
}

/// Where the frame pointer is not known, works it out from how much the function's prologue puts on
/// the stack after setting it.
pub(super) fn with_frame_pointer(
    mut registers: UnwindRegsX86_64,
    module: &Module,
    address: u64,
) -> Option<UnwindRegsX86_64> {
    let start = (registers.bp() == UNKNOWN).then(|| function_start(module, address))??;
    let code = module.code(start)?.get(..address.checked_sub(start)? as usize)?;
    let mut len = None::<u64>;
    for it in Decoder::new(64, code, DecoderOptions::NONE).into_iter().take(MOST_INSTRUCTIONS) {
        match (it.mnemonic(), it.op0_register(), &mut len) {
            (Mnemonic::Mov, Register::RBP, None) if it.op1_register() == Register::RSP => {
                len = Some(0)
            }
            (Mnemonic::Push, _, Some(len)) => *len += 8,
            (Mnemonic::Sub, Register::RSP, Some(len)) => {
                *len = len.wrapping_add(it.try_immediate(1).ok()?)
            }
            (Mnemonic::Add, Register::RSP, Some(len)) if (it.try_immediate(1).ok()? as i64) < 0 => {
                *len = len.wrapping_sub(it.immediate(1))
            }
            (Mnemonic::And, Register::RSP, _) => return None,
            (Mnemonic::Call | Mnemonic::Ret | Mnemonic::Pop, _, Some(_))
            | (Mnemonic::Add, Register::RSP, Some(_)) => break,
            _ => {}
        }
    }
    registers.set_bp(registers.sp().checked_add(len?)?);
    Some(registers)
}

fn function_start(module: &Module, address: u64) -> Option<u64> {
    let sections = &module.sections;
    let bases = BaseAddresses::default()
        .set_eh_frame(sections.eh_frame_svma.as_ref()?.start)
        .set_eh_frame_hdr(sections.eh_frame_hdr_svma.as_ref()?.start);
    let index =
        EhFrameHdr::new(sections.eh_frame_hdr.as_ref()?, LittleEndian).parse(&bases, 8).ok()?;
    let frames = EhFrame::new(sections.eh_frame.as_ref()?, LittleEndian);
    let entry =
        index.table()?.fde_for_address(&frames, &bases, address, EhFrame::cie_from_offset).ok()?;
    Some(entry.initial_address())
}
