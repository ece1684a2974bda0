//! A static value that shares its page of memory with nothing, whatever size the kernel's pages have.

/// Kernels for AArch64 are built with pages of 4, 16 or 64 KiB.
const LARGEST_PAGE: usize = 64 << 10;

/// Has a page's worth of padding on each side. Alignment would take half of that, but older loaders do
/// not honour one above their page size. The padding is never touched, and so takes no memory.
#[repr(C, align(128))]
pub struct Alone<T> {
    before: [u8; LARGEST_PAGE],
    /// It starts at a multiple of the alignment, so one that is no larger lies in a single page.
    pub value: T,
    after: [u8; LARGEST_PAGE],
}

impl<T> Alone<T> {
    pub const fn new(value: T) -> Self {
        const { assert!(size_of::<T>() <= 128) };
        Self { before: [0; _], value, after: [0; _] }
    }

    /// The start of the value's page. `None` where a page of that size would hold other things too.
    #[cfg_attr(not(any(target_os = "linux", target_os = "android")), allow(dead_code))]
    pub(super) fn page(&self, page_len: usize) -> Option<*const u8> {
        let value = std::ptr::from_ref(self).cast::<u8>().wrapping_add(LARGEST_PAGE);
        (page_len <= LARGEST_PAGE).then(|| value.map_addr(|at| at - at % page_len))
    }
}

#[cfg(test)]
mod tests {
    use super::Alone;

    #[test]
    fn a_page_of_each_size_holds_the_value_and_nothing_but_its_padding() {
        static ALONE: Alone<u64> = Alone::new(0);
        let (start, value) = ((&raw const ALONE).addr(), (&raw const ALONE.value).addr());
        for len in [4 << 10, 16 << 10, 64 << 10] {
            let page = ALONE.page(len).unwrap().addr();
            assert!(page.is_multiple_of(len) && page <= value && value + 8 <= page + len);
            assert!(start < page && page + len <= start + size_of_val(&ALONE));
        }
        assert_eq!(ALONE.page(256 << 10), None);
    }
}
