//! Tells which RTP packets are parts of one frame: those of one sender with one timestamp (RFC 3550).

use std::collections::VecDeque;

use crate::flight::{Cargo, WeakCargo};

/// A packet may come this many frames out of order.
const RECENT_FRAMES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Header {
    /// Its timestamp and its sender.
    frame: [u8; 8],
    ends_frame: bool,
}

impl Header {
    pub(crate) const LEN: usize = 12;

    /// `None` for what else may share the port, such as RTCP (RFC 5761), STUN and DTLS.
    pub(crate) fn parse([first, second, _, _, frame @ ..]: [u8; Self::LEN]) -> Option<Self> {
        let is_media = first >> 6 == 2 && !(192..=223).contains(&second);
        is_media.then_some(Self { frame, ends_frame: second >> 7 == 1 })
    }
}

/// The frames that one port has lately had packets of.
#[derive(Default)]
pub(crate) struct Arrivals {
    recent: VecDeque<([u8; 8], WeakCargo)>,
    /// Keeps the newest frame open until its last packet has come.
    incomplete: Cargo,
}

impl Arrivals {
    /// A packet that comes after its frame has ended belongs to none.
    pub(crate) fn frame_of(&mut self, header: Header, begin: impl FnOnce() -> Cargo) -> Cargo {
        let known = self.recent.iter().position(|it| it.0 == header.frame);
        let cargo = known.map_or_else(begin, |at| self.recent[at].1.upgrade());
        if known.is_none() {
            self.recent.truncate(RECENT_FRAMES - 1);
            self.recent.push_front((header.frame, cargo.downgrade()));
        }
        if known.is_none_or(|at| at == 0) {
            self.incomplete = if header.ends_frame { Cargo::default() } else { cargo.clone() };
        }
        cargo
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_media_packets_have_a_frame() {
        let parse = |first, second| Header::parse([first, second, 0, 1, 0, 0, 0, 9, 0, 0, 0, 7]);
        let frame = [0, 0, 0, 9, 0, 0, 0, 7];
        assert_eq!(parse(0x80, 96), Some(Header { frame, ends_frame: false }));
        assert_eq!(parse(0x80, 128 + 96), Some(Header { frame, ends_frame: true }));
        assert_eq!([parse(0x80, 200), parse(0, 1), parse(22, 254)], [None; 3]);
    }
}
