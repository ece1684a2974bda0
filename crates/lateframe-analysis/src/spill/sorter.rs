//! Sorts any number of items by key in a fixed amount of memory. Items of one key keep their order.
//!
//! Items that are pushed one after another under one key make a group, and only groups are sorted.
//! A full buffer is sorted and written out as a series of pages. Reading merges those series.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::io;
use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::file::SpillFile;
use crate::Error;

const BUFFER_LEN: usize = if cfg!(test) { 1 << 12 } else { 8 << 20 };
const PAGE_LEN: usize = BUFFER_LEN >> 8;

pub(crate) type Key = (u32, u64);

/// A group's key, and where its items lie.
type Group = (Key, Range<u32>);

#[derive(Default)]
pub(crate) struct Sorter {
    groups: Vec<Group>,
    bytes: Vec<u8>,
    sorted: Sorted,
    error: Option<io::Error>,
}

#[derive(Default)]
pub(crate) struct Sorted {
    file: SpillFile,
    /// The pages of each buffer that was sorted.
    series: Vec<Vec<Range<u64>>>,
}

/// Numbers are a byte or two, for which a call to copy them would take longer than all else.
struct Bytes<'a>(&'a mut Vec<u8>);

impl postcard::ser_flavors::Flavor for Bytes<'_> {
    type Output = ();

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

#[inline(always)]
pub(crate) fn encode(item: &impl Serialize, out: &mut Vec<u8>) {
    let written = item.serialize(&mut postcard::Serializer { output: Bytes(out) });
    written.expect("a vector takes any number of bytes");
}

/// The items of one group.
pub(crate) fn items<T: DeserializeOwned>(mut group: &[u8]) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || {
        let item;
        (item, group) = postcard::take_from_bytes(group).ok()?;
        Some(item)
    })
}

impl Sorter {
    /// Makes `key` that of the next items. True if they start a new group.
    #[inline(always)]
    pub(crate) fn select(&mut self, key: Key) -> bool {
        if self.bytes.len() + self.groups.len() * size_of::<Group>() > BUFFER_LEN {
            self.flush();
        }
        let is_new = self.groups.last().is_none_or(|last| last.0 != key);
        if is_new {
            self.groups.push((key, self.bytes.len() as u32..self.bytes.len() as u32));
        }
        is_new
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, item: &impl Serialize) {
        encode(item, &mut self.bytes);
        self.groups.last_mut().into_iter().for_each(|it| it.1.end = self.bytes.len() as u32);
    }

    #[cold]
    fn flush(&mut self) {
        self.groups.sort_by_key(|group| group.0);
        let (mut pages, mut page, mut last) = (Vec::new(), Vec::new(), 0);
        let mut groups = self.groups.drain(..).peekable();
        while let Some(((major, minor), place)) = groups.next().filter(|_| self.error.is_none()) {
            encode(&(major, minor.wrapping_sub(last), place.len()), &mut page);
            page.extend_from_slice(&self.bytes[place.start as usize..place.end as usize]);
            last = minor;
            if page.len() >= PAGE_LEN || groups.peek().is_none() {
                match self.sorted.file.append(&page) {
                    Ok(place) => pages.push(place),
                    Err(cause) => self.error = Some(cause),
                }
                page.clear();
            }
        }
        self.sorted.series.push(pages);
        self.bytes.clear();
    }

    pub(crate) fn finish(mut self) -> Result<Sorted, Error> {
        self.flush();
        self.error.map_or(Ok(self.sorted), |cause| Err(Error::temporary(cause)))
    }
}

/// A place in one series.
struct Cursor<'a> {
    pages: std::slice::Iter<'a, Range<u64>>,
    page: Vec<u8>,
    key: Key,
    group: Range<usize>,
}

impl Cursor<'_> {
    /// False at the end of the series.
    #[inline]
    fn advance(&mut self, file: &SpillFile) -> Result<bool, Error> {
        if self.group.end == self.page.len() {
            let Some(place) = self.pages.next() else { return Ok(false) };
            file.read(place, &mut self.page).map_err(Error::temporary)?;
            self.group = 0..0;
        }
        let ((major, step, len), rest): ((u32, u64, usize), _) =
            postcard::take_from_bytes(&self.page[self.group.end..])
                .map_err(|_| Error::temporary(io::ErrorKind::InvalidData.into()))?;
        let start = self.page.len() - rest.len();
        (self.key, self.group) = ((major, self.key.1.wrapping_add(step)), start..start + len);
        Ok(true)
    }
}

impl Sorted {
    /// Calls `visit` with each group in order, until that gives false. A key may have several groups.
    pub(crate) fn for_each(
        &self,
        mut visit: impl FnMut(Key, &[u8]) -> Result<bool, Error>,
    ) -> Result<(), Error> {
        let (mut cursors, mut next) = (Vec::new(), BinaryHeap::new());
        for pages in &self.series {
            let mut cursor =
                Cursor { pages: pages.iter(), page: Vec::new(), key: (0, 0), group: 0..0 };
            if cursor.advance(&self.file)? {
                next.push(Reverse((cursor.key, cursors.len())));
                cursors.push(cursor);
            }
        }
        while let Some(mut least) = next.peek_mut() {
            let cursor = &mut cursors[least.0.1];
            if !visit(cursor.key, &cursor.page[cursor.group.clone()])? {
                break;
            }
            match cursor.advance(&self.file)? {
                true => least.0.0 = cursor.key,
                false => _ = PeekMut::pop(least),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_come_back_as_a_stable_sort_would_give_them_from_a_file_too() {
        let mut random = fastrand::Rng::with_seed(1);
        let key = |it| (random.u32(..3), random.u64(..50) << (it % 2 * 58));
        let mut all: Vec<(Key, u64)> = (0..400_000).map(key).zip(u64::MAX / 2..).collect();
        let (mut sorter, mut found) = (Sorter::default(), Vec::new());
        for (key, item) in &all {
            sorter.select(*key);
            sorter.push(item);
        }
        let visit = |key, group: &[u8]| {
            found.extend(items::<u64>(group).map(|item| (key, item)));
            Ok(true)
        };
        sorter.finish().unwrap().for_each(visit).unwrap();
        all.sort_by_key(|it| it.0);
        assert!(found == all);
    }
}
