//! The part of CUPTI that is used, as its headers declare it.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute_copy;

pub(crate) type Status = u32;
pub(crate) const SUCCESS: Status = 0;
pub(crate) const NO_MORE_RECORDS: Status = 12;
pub(crate) const NO_PRIVILEGE: Status = 35;
pub(crate) const HAS_SUBSCRIBER: Status = 39;
pub(crate) const NO_PRIVILEGE_IN_VM: Status = 40;

/// The driver's own.
pub(crate) const CUDA_SUCCESS: u32 = 0;

pub(crate) const DRIVER_API: u32 = 1;
pub(crate) const API_ENTER: u32 = 0;
pub(crate) const FLUSH_FORCED: u32 = 1;

pub(crate) const MEMCPY: u32 = 1;
pub(crate) const MEMSET: u32 = 2;
pub(crate) const CONCURRENT_KERNEL: u32 = 10;
pub(crate) const MEMCPY2: u32 = 22;

/// No record of those kinds has fewer bytes.
pub(crate) const SHORTEST_RECORD: usize = 64;

const REMEDY: &str = "see that `nvidia-smi` shows a GPU, and a CUDA version no older than CUPTI's";

#[repr(C)]
pub(crate) struct CallbackData {
    pub(crate) site: u32,
    _name_and_parameters: [usize; 2],
    /// At a call's exit, its `CUresult`.
    pub(crate) result: *const u32,
    _symbol_and_context: [usize; 2],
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
            /// `library` must be an open CUPTI of a known version.
            pub(super) unsafe fn new(library: *mut c_void) -> Result<Self, String> {
                // SAFETY: the types are those of the headers of each version that is known.
                unsafe { Ok(Self { $($field: function(library, $symbol)?,)* }) }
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
pub(super) unsafe fn function<F>(library: *mut c_void, name: &CStr) -> Result<F, String> {
    // SAFETY: the library is open, and the caller gives the type.
    let found =
        unsafe { libc::dlsym(library, name.as_ptr()).as_ref().map(|it| transmute_copy(&it)) };
    found.ok_or(format!("this CUPTI lacks {name:?}; name another in LATEFRAME_CUPTI"))
}

/// `library` must be an open CUPTI.
pub(super) unsafe fn version(library: *mut c_void) -> Result<u32, String> {
    let mut version = 0;
    // SAFETY: every CUPTI has the function with this type, and it writes only to `version`.
    let status = unsafe {
        let get: unsafe extern "C" fn(*mut u32) -> Status = function(library, c"cuptiGetVersion")?;
        get(&mut version)
    };
    (status == SUCCESS).then_some(version).ok_or(format!("CUPTI does not start; {REMEDY}"))
}

impl Cupti {
    pub(super) fn check(&self, status: Status) -> Result<(), String> {
        match status {
            SUCCESS => Ok(()),
            HAS_SUBSCRIBER => Err("another profiler or a debugger holds CUPTI, which serves one \
                                   at a time; run without it"
                .into()),
            NO_PRIVILEGE => Err("CUPTI does not let this user profile; run as root, or load the \
                                 driver with NVreg_RestrictProfilingToAdminUsers=0"
                .into()),
            NO_PRIVILEGE_IN_VM => Err("CUPTI may not profile this virtual GPU; have its host \
                                       allow profiling"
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
