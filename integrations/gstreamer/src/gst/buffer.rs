//! What is asked of a buffer, and of a sample that holds some.

use super::abi::{self, Any, Core};
use crate::matching::Stamp;

/// One that is alive for as long as this is used.
#[derive(Clone, Copy)]
pub(crate) struct Buffer {
    core: &'static Core,
    raw: *const abi::Buffer,
}

impl Buffer {
    /// `raw` must be null, or a buffer that outlives the result.
    pub(crate) unsafe fn new(raw: *const abi::Buffer) -> Option<Self> {
        Some(Self { core: abi::core()?, raw }).filter(|_| !raw.is_null())
    }

    /// `list` must be a list of buffers that outlives the result.
    pub(crate) unsafe fn all_in(list: Any) -> impl Iterator<Item = Self> {
        // SAFETY: see above.
        abi::core().into_iter().flat_map(move |core| unsafe {
            (0..(core.gst_buffer_list_length)(list))
                .filter_map(move |at| Self::new((core.gst_buffer_list_get)(list, at)))
        })
    }

    /// Its presentation and decoding times, as its segment has them.
    pub(super) fn times(self) -> [u64; 2] {
        // SAFETY: it is alive.
        unsafe { [(*self.raw).pts, (*self.raw).dts] }
    }

    /// It has no running times, which only a pad can give.
    pub(crate) fn stamp(self) -> Stamp {
        let Self { core, raw } = self;
        // SAFETY: it is alive.
        unsafe {
            let abi::Buffer { pts, duration, offset, .. } = *raw;
            let memory = match (core.gst_buffer_n_memory)(raw) {
                0 => raw as usize,
                _ => (core.gst_buffer_peek_memory)(raw, 0) as usize,
            };
            Stamp {
                data: (memory, (core.gst_buffer_get_size)(raw)),
                label: [pts, offset],
                start: None,
                decoded: None,
                duration: i64::try_from(duration).ok(),
                is_header: (*raw).mini.flags & abi::BUFFER_IS_HEADER != 0,
            }
        }
    }

    /// `None` if it is shorter.
    pub(crate) fn first_bytes<const N: usize>(self) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        // SAFETY: the call writes at most `N` bytes.
        let count =
            unsafe { (self.core.gst_buffer_extract)(self.raw, 0, bytes.as_mut_ptr().cast(), N) };
        (count == N).then_some(bytes)
    }
}

/// One that is alive for as long as this is used.
#[derive(Clone, Copy)]
pub(crate) struct Sample(Any);

impl Sample {
    /// `raw` must be a sample that outlives the result.
    pub(crate) unsafe fn new(raw: Any) -> Self {
        Self(raw)
    }

    pub(crate) fn address(self) -> usize {
        self.0 as usize
    }

    /// Its first buffer, and how many it has.
    pub(crate) fn contents(self) -> Option<(Stamp, usize)> {
        let core = abi::core()?;
        // SAFETY: the sample keeps its buffer or its list alive.
        unsafe {
            let list = (core.gst_sample_get_buffer_list)(self.0);
            if list.is_null() {
                return Some((Buffer::new((core.gst_sample_get_buffer)(self.0))?.stamp(), 1));
            }
            Some((Buffer::all_in(list).next()?.stamp(), Buffer::all_in(list).count()))
        }
    }
}
