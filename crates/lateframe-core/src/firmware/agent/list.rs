//! A list of bounded length, none of whose methods can panic.

use core::mem::MaybeUninit;

pub(super) struct List<T, const N: usize> {
    len: usize,
    items: [MaybeUninit<T>; N],
}

impl<T: Copy, const N: usize> List<T, N> {
    pub(super) const fn new() -> Self {
        Self { len: 0, items: [const { MaybeUninit::zeroed() }; N] }
    }

    pub(super) fn room(&self) -> usize {
        N - self.len
    }

    /// False if it is full.
    pub(super) fn push(&mut self, item: T) -> bool {
        let has_room = self.items.get_mut(self.len).map(|place| place.write(item)).is_some();
        self.len += usize::from(has_room);
        has_room
    }

    /// Takes out up to `count` items, from `at` on.
    pub(super) fn remove(&mut self, at: usize, count: usize) {
        let at = at.min(self.len);
        let count = count.min(self.len - at);
        let items = self.items.as_mut_ptr();
        // SAFETY: both ranges end within the first `len` items.
        unsafe { items.add(at + count).copy_to(items.add(at), self.len - at - count) };
        self.len -= count;
    }

    pub(super) fn clear(&mut self) {
        self.len = 0;
    }
}

impl<T, const N: usize> core::ops::Deref for List<T, N> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: `len` is at most `N`, and that many items have been written.
        unsafe { core::slice::from_raw_parts(self.items.as_ptr().cast(), self.len) }
    }
}

impl<T, const N: usize> core::ops::DerefMut for List<T, N> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`.
        unsafe { core::slice::from_raw_parts_mut(self.items.as_mut_ptr().cast(), self.len) }
    }
}
