//! The boards of `firmware/boards`, as cargo and QEMU know them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Board {
    /// Cortex-M0.
    Microbit,
    /// Cortex-M4 with an FPU.
    An386,
    /// Two Cortex-M33.
    An521,
    /// ARM946.
    VersatilePb,
}

impl Board {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Microbit => "microbit",
            Self::An386 => "mps2-an386",
            Self::An521 => "mps2-an521",
            Self::VersatilePb => "versatilepb",
        }
    }

    pub(super) fn target(self) -> &'static str {
        match self {
            Self::Microbit => "thumbv6m-none-eabi",
            Self::An386 => "thumbv7em-none-eabihf",
            Self::An521 => "thumbv8m.main-none-eabi",
            Self::VersatilePb => "armv5te-none-eabi",
        }
    }

    pub(super) fn qemu_options(self) -> &'static [&'static str] {
        match self {
            // Its sound chip would otherwise look for the host's sound card.
            Self::VersatilePb => {
                &["-cpu", "arm946", "-audiodev", "none,id=a", "-global", "pl041.audiodev=a"]
            }
            _ => &[],
        }
    }
}
