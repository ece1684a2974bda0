//! Memory-mapped device registers.

#[derive(Clone, Copy)]
pub(crate) struct Register(usize);

impl Register {
    /// Only for the address of a device's 32-bit register that cannot alter the program's memory.
    pub(crate) const fn at(address: usize) -> Self {
        Self(address)
    }

    #[inline(always)]
    pub(crate) fn read(self) -> u32 {
        // SAFETY: this crate makes registers only from the board's memory map.
        unsafe { (self.0 as *const u32).read_volatile() }
    }

    #[inline(always)]
    pub(crate) fn write(self, value: u32) {
        // SAFETY: this crate makes registers only from the board's memory map.
        unsafe { (self.0 as *mut u32).write_volatile(value) }
    }
}
