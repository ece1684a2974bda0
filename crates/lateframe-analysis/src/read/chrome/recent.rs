//! Remembers what short pieces of text stood for, since neighbouring events repeat most of theirs.

use crate::read::json::Raw;

const SLOTS: usize = 1024;

/// Up to 15 bytes and their count.
#[inline(always)]
fn pack(text: &[u8]) -> Option<[u64; 2]> {
    let len = text.len();
    // Two loads that overlap cover any length without a loop.
    let (low, high) = match len {
        0 => (0, 0),
        1..4 => (u64::from_le_bytes([text[0], text[len / 2], text[len - 1], 0, 0, 0, 0, 0]), 0),
        4..8 => (
            u32::from_le_bytes(*text.first_chunk()?).into(),
            u64::from(u32::from_le_bytes(*text.last_chunk()?)) << 8,
        ),
        8..16 => (
            u64::from_le_bytes(*text.first_chunk()?),
            u64::from_le_bytes(*text.last_chunk()?) >> 8 << 8,
        ),
        _ => return None,
    };
    Some([low, high | len as u64])
}

type Slot<const N: usize, T> = Option<([[u64; 2]; N], T)>;

/// Holds the last value for each hash of `N` texts.
pub(super) struct Recent<const N: usize, T>(Box<[Slot<N, T>]>);

impl<const N: usize, T: Copy> Default for Recent<N, T> {
    fn default() -> Self {
        Self(vec![None; SLOTS].into())
    }
}

impl<const N: usize, T: Copy> Recent<N, T> {
    /// `work_out` must always give the same for the same texts.
    #[inline(always)]
    pub(super) fn get_or<E>(
        &mut self,
        texts: [Raw; N],
        work_out: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let (mut key, mut hash) = ([[0; 2]; N], 0u64);
        for (place, text) in key.iter_mut().zip(texts) {
            let Some(packed) = pack(text.bare()) else { return work_out() };
            *place = packed;
            hash = (hash.rotate_left(5) ^ packed[0] ^ packed[1].rotate_left(23))
                .wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
        let slot = &mut self.0[(hash >> (64 - SLOTS.ilog2())) as usize];
        // Word by word: a wider load of what was just stored would stall.
        let differs = |known: &[[u64; 2]; N]| {
            known.as_flattened().iter().zip(key.as_flattened()).any(|(a, b)| a != b)
        };
        match slot {
            Some((known, value)) if !differs(known) => Ok(*value),
            _ => work_out().inspect(|&value| *slot = Some((key, value))),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    #[test]
    fn every_byte_and_the_length_are_part_of_the_key() {
        let changed = |len: usize| {
            (0..=len).map(move |at| (0..len).map(|it| u8::from(it == at)).collect::<Vec<_>>())
        };
        let keys: HashSet<_> =
            (0..16).flat_map(changed).map(|text| super::pack(&text).unwrap()).collect();
        assert_eq!(keys.len(), (1..=16).sum::<usize>());
    }
}
