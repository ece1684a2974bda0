//! SpiNNaker's profile region: a count, then a timer reading and a tag for each sample.
//!
//! ```
//! use lateframe_core::region::{ENTER, Region};
//!
//! let mut words = [2, 0, 0, 0, 0];
//! let mut region = Region::new(&mut words);
//! region.write(900, ENTER | 3);
//! region.write(700, 3);
//! region.write(600, ENTER | 4); // It is full.
//! region.finalise();
//! assert_eq!(words, [4, 900, ENTER | 3, 700, 3]);
//! ```

/// In a tag, it marks an entry. An exit has the tag alone.
pub const ENTER: u32 = 1 << 31;

/// A region that is being written. Where interrupts write too, the caller masks them.
#[derive(Debug)]
pub struct Region<'a> {
    count: Option<&'a mut u32>,
    free: core::slice::IterMut<'a, [u32; 2]>,
    written: u32,
}

impl<'a> Region<'a> {
    /// The first word is the room in samples, which is cut to what the rest holds.
    pub fn new(words: &'a mut [u32]) -> Self {
        let (count, rest) = words.split_first_mut().unzip();
        let samples = rest.unwrap_or_default().as_chunks_mut().0;
        let room = count.as_deref().map_or(0, |&room| samples.len().min(room as usize));
        Self { count, free: samples.get_mut(..room).unwrap_or_default().iter_mut(), written: 0 }
    }

    /// `timer` counts down. A full region drops the sample.
    #[inline]
    pub fn write(&mut self, timer: u32, tag: u32) {
        if let Some(sample) = self.free.next() {
            (*sample, self.written) = ([timer, tag], self.written.wrapping_add(2));
        }
    }

    /// Puts the number of words written into the first word.
    pub fn finalise(self) {
        if let Some(count) = self.count {
            *count = self.written;
        }
    }
}
