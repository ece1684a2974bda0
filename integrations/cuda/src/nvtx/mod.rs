//! Takes NVTX's calls, by filling in the table of functions that each copy of NVTX holds.

pub(crate) mod event;
mod ranges;

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::ptr::null;

use event::{Attributes, Event, Handle, Text, register};
use libc::wchar_t;

pub(crate) const CALLBACKS: u32 = 1;
pub(crate) const CORE: u32 = 1;
pub(crate) const CORE2: u32 = 5;

pub(crate) type GetExportTable = unsafe extern "C" fn(u32) -> *const Callbacks;

#[repr(C)]
pub(crate) struct Callbacks {
    _size: usize,
    pub(crate) get_functions:
        unsafe extern "C" fn(u32, *mut *const *mut Hook, *mut c_uint) -> c_int,
}

type Hook = *const c_void;

/// The module, the place in its table, and the name of that place in NVTX's header.
pub(crate) fn hooks() -> [(u32, usize, &'static str, Hook); 22] {
    [
        (CORE, 1, "MarkEx", mark::<*const Attributes> as Hook),
        (CORE, 2, "MarkA", mark::<*const c_char> as Hook),
        (CORE, 3, "MarkW", mark::<*const wchar_t> as Hook),
        (CORE, 4, "RangeStartEx", start::<*const Attributes> as Hook),
        (CORE, 5, "RangeStartA", start::<*const c_char> as Hook),
        (CORE, 6, "RangeStartW", start::<*const wchar_t> as Hook),
        (CORE, 7, "RangeEnd", end as Hook),
        (CORE, 8, "RangePushEx", push::<*const Attributes> as Hook),
        (CORE, 9, "RangePushA", push::<*const c_char> as Hook),
        (CORE, 10, "RangePushW", push::<*const wchar_t> as Hook),
        (CORE, 11, "RangePop", pop as Hook),
        (CORE, 14, "NameOsThreadA", name_thread::<*const c_char> as Hook),
        (CORE, 15, "NameOsThreadW", name_thread::<*const wchar_t> as Hook),
        (CORE2, 1, "DomainMarkEx", mark_in as Hook),
        (CORE2, 2, "DomainRangeStartEx", start_in as Hook),
        (CORE2, 3, "DomainRangeEnd", end_in as Hook),
        (CORE2, 4, "DomainRangePushEx", push_in as Hook),
        (CORE2, 5, "DomainRangePop", pop_in as Hook),
        (CORE2, 10, "DomainRegisterStringA", register_in::<*const c_char> as Hook),
        (CORE2, 11, "DomainRegisterStringW", register_in::<*const wchar_t> as Hook),
        (CORE2, 12, "DomainCreateA", create_domain::<*const c_char> as Hook),
        (CORE2, 13, "DomainCreateW", create_domain::<*const wchar_t> as Hook),
    ]
}

/// `get_table` must be NVTX's.
pub(crate) unsafe fn install(get_table: GetExportTable) -> Option<()> {
    // SAFETY: NVTX gives null or a static table, with `len` pointers that are each null or to a hook.
    unsafe {
        let callbacks = get_table(CALLBACKS).as_ref()?;
        for (module, place, _, hook) in hooks() {
            let (mut table, mut len) = (null(), 0);
            if (callbacks.get_functions)(module, &mut table, &mut len) != 0 && place < len as usize
            {
                *(*table.add(place)).as_mut()? = hook;
            }
        }
    }
    Some(())
}

// A hook's argument is valid by NVTX's rules, which is all that `Text::event` asks.

unsafe extern "C" fn mark<T: Text>(text: T) {
    // SAFETY: see above.
    lateframe::marker(unsafe { text.event() }.message.name());
}

unsafe extern "C" fn start<T: Text>(text: T) -> u64 {
    // SAFETY: see above.
    ranges::start(&unsafe { text.event() }.message.name())
}

extern "C" fn end(id: u64) {
    ranges::end(id);
}

unsafe extern "C" fn push<T: Text>(text: T) -> c_int {
    // SAFETY: see above.
    ranges::push(None, unsafe { text.event() })
}

extern "C" fn pop() -> c_int {
    ranges::pop(None)
}

unsafe extern "C" fn name_thread<T: Text>(thread: u32, text: T) {
    if u64::from(thread) == lateframe_pool::os::thread_id() {
        // SAFETY: see above.
        lateframe::set_thread_name(unsafe { text.event() }.message.text());
    }
}

unsafe extern "C" fn mark_in(_: Handle, attributes: *const Attributes) {
    // SAFETY: see above.
    unsafe { mark(attributes) }
}

unsafe extern "C" fn start_in(_: Handle, attributes: *const Attributes) -> u64 {
    // SAFETY: see above.
    unsafe { start(attributes) }
}

extern "C" fn end_in(_: Handle, id: u64) {
    ranges::end(id);
}

unsafe extern "C" fn push_in(domain: Handle, attributes: *const Attributes) -> c_int {
    // SAFETY: see above.
    ranges::push(domain, unsafe { attributes.event() })
}

extern "C" fn pop_in(domain: Handle) -> c_int {
    ranges::pop(domain)
}

unsafe extern "C" fn register_in<T: Text>(_: Handle, text: T) -> Handle {
    // SAFETY: see above.
    unsafe { create_domain(text) }
}

unsafe extern "C" fn create_domain<T: Text>(text: T) -> Handle {
    // SAFETY: see above.
    let Event { message, .. } = unsafe { text.event() };
    Some(register(message.text()))
}
