//! The part of CUPTI that is used, as its headers declare it.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute_copy;
use std::ops::RangeInclusive;

pub(crate) type Status = u32;
pub(crate) const SUCCESS: Status = 0;
pub(crate) const NO_MORE_RECORDS: Status = 12;
pub(crate) const HAS_SUBSCRIBER: Status = 39;

pub(crate) const DRIVER_API: u32 = 1;
pub(crate) const API_ENTER: u32 = 0;
pub(crate) const FLUSH_FORCED: u32 = 1;

pub(crate) const MEMCPY: u32 = 1;
pub(crate) const MEMSET: u32 = 2;
pub(crate) const CONCURRENT_KERNEL: u32 = 10;
pub(crate) const MEMCPY2: u32 = 22;

/// CUDA 11.8 to 12.9, and 13. A later record has so far only added fields at the end.
const VERSIONS: [RangeInclusive<u32>; 2] = [18..=28, 130_000..=139_999];

const REMEDY: &str = "see that `nvidia-smi` shows a GPU, and a CUDA version no older than CUPTI's";

#[repr(C)]
pub(crate) struct CallbackData {
    pub(crate) site: u32,
    _unused: [usize; 5],
    _context_uid: u32,
    /// Kept from a call's entry to its exit.
    pub(crate) kept: *mut u64,
    pub(crate) correlation: u32,
}

/// The start of a kernel's record.
#[repr(C)]
pub(crate) struct Kernel {
    _kind_and_caches: [u32; 4],
    pub(crate) start: u64,
    pub(crate) end: u64,
    _completed: u64,
    pub(crate) device: u32,
    _context: u32,
    pub(crate) stream: u32,
    _sizes: [u32; 10],
    pub(crate) correlation: u32,
    _grid: i64,
    pub(crate) name: *const c_char,
}

/// The start of the record of a copy or a memset. One between devices has `PEERS` more words.
#[repr(C)]
pub(crate) struct Transfer<const PEERS: usize> {
    _kind: u32,
    pub(crate) direction: u8,
    pub(crate) bytes: u64,
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) device: u32,
    _context: u32,
    pub(crate) stream: u32,
    _peers: [u32; PEERS],
    pub(crate) correlation: u32,
}

type Callback = unsafe extern "C" fn(*mut c_void, u32, u32, *const CallbackData);
type Request = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
type Complete = unsafe extern "C" fn(*mut c_void, u32, *mut u8, usize, usize);

macro_rules! functions {
    ($($field:ident = $symbol:literal($($parameter:ty),*);)*) => {
        pub(super) struct Cupti {
            $(pub(super) $field: unsafe extern "C" fn($($parameter),*) -> Status,)*
        }

        impl Cupti {
            /// `library` must be an open CUPTI.
            pub(super) unsafe fn new(library: *mut c_void) -> Result<Self, String> {
                // SAFETY: the types are those of the headers of each version that passes the check.
                unsafe {
                    check_version(function(library, c"cuptiGetVersion")?)?;
                    Ok(Self { $($field: function(library, $symbol)?,)* })
                }
            }
        }
    };
}

functions! {
    result_string = c"cuptiGetResultString"(Status, *mut *const c_char);
    subscribe = c"cuptiSubscribe"(*mut usize, Callback, *mut c_void);
    unsubscribe = c"cuptiUnsubscribe"(usize);
    callback_name = c"cuptiGetCallbackName"(u32, u32, *mut *const c_char);
    enable_callback = c"cuptiEnableCallback"(u32, usize, u32, u32);
    set_clock = c"cuptiActivityRegisterTimestampCallback"(extern "C" fn() -> u64);
    set_buffers = c"cuptiActivityRegisterCallbacks"(Request, Complete);
    enable = c"cuptiActivityEnable"(u32);
    disable = c"cuptiActivityDisable"(u32);
    next_record = c"cuptiActivityGetNextRecord"(*mut u8, usize, *mut *const u32);
    take_dropped = c"cuptiActivityGetNumDroppedRecords"(*mut c_void, u32, *mut usize);
    flush = c"cuptiActivityFlushAll"(u32);
}

/// `F` must be the function's type.
unsafe fn function<F>(library: *mut c_void, name: &CStr) -> Result<F, String> {
    // SAFETY: the library is open, and the caller gives the type.
    let found =
        unsafe { libc::dlsym(library, name.as_ptr()).as_ref().map(|it| transmute_copy(&it)) };
    found.ok_or(format!("this CUPTI lacks {name:?}; name another in LATEFRAME_CUPTI"))
}

fn check_version(get: unsafe extern "C" fn(*mut u32) -> Status) -> Result<(), String> {
    let mut version = 0;
    // SAFETY: the call writes only to `version`.
    if unsafe { get(&mut version) } != SUCCESS {
        return Err(format!("CUPTI does not start; {REMEDY}"));
    }
    VERSIONS.iter().any(|known| known.contains(&version)).then_some(()).ok_or(format!(
        "CUPTI is of version {version}, and this lateframe knows those of CUDA 11.8 to 13; update \
         whichever is older, or name another libcupti.so in LATEFRAME_CUPTI"
    ))
}

impl Cupti {
    pub(super) fn check(&self, status: Status) -> Result<(), String> {
        match status {
            SUCCESS => Ok(()),
            HAS_SUBSCRIBER => Err("another profiler or a debugger holds CUPTI, which serves one \
                                   at a time; run without it"
                .into()),
            _ => {
                let mut text = c"an unknown error".as_ptr();
                // SAFETY: the call leaves `text` as it is, or points it to a static string.
                let text = unsafe {
                    (self.result_string)(status, &mut text);
                    text.as_ref().map_or(c"", |text| CStr::from_ptr(text))
                };
                Err(format!("CUPTI answers {}; {REMEDY}", text.to_string_lossy()))
            }
        }
    }
}
