//! Keeps the newest items, each in the place of the oldest.

pub(super) struct Ring<T> {
    items: Vec<T>,
    oldest: usize,
}

impl<T> Default for Ring<T> {
    fn default() -> Self {
        Self { items: Vec::new(), oldest: 0 }
    }
}

impl<T> Ring<T> {
    /// `capacity` is above 0, and always the same.
    #[inline(always)]
    pub(super) fn push(&mut self, item: T, capacity: usize) {
        if self.items.len() < capacity {
            return self.items.push(item);
        }
        self.items[self.oldest] = item;
        self.oldest = if self.oldest + 1 < capacity { self.oldest + 1 } else { 0 };
    }

    /// The oldest first.
    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        let (newer, older) = self.items.split_at(self.oldest);
        older.iter().chain(newer)
    }

    pub(super) fn retain(&mut self, keeps: impl FnMut(&T) -> bool) {
        self.items.rotate_left(std::mem::take(&mut self.oldest));
        self.items.retain(keeps);
    }
}
