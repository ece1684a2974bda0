//! Safe ways to ask GStreamer's objects what the tracer needs to know.

pub(crate) mod abi;
mod buffer;
mod element;
mod pad;

use std::ffi::{CStr, c_char};
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use abi::{Any, Core};
pub(crate) use buffer::{Buffer, Sample};
pub(crate) use element::Element;
pub(crate) use pad::{Content, Pad};

/// `raw` must be null or a C string.
unsafe fn text(raw: *const c_char) -> Option<String> {
    // SAFETY: see above.
    (!raw.is_null()).then(|| unsafe { CStr::from_ptr(raw) }.to_string_lossy().into_owned())
}

/// A place in an object for a value of ours.
#[derive(Clone, Copy)]
pub(crate) enum Slot {
    State,
    Outlet,
}

/// A pad or an element that is alive for as long as this is used.
#[derive(Clone, Copy)]
pub(crate) struct Object {
    core: &'static Core,
    raw: Any,
}

/// An object that stays alive until this is dropped.
pub(crate) struct Held(pub(crate) Object);

impl Drop for Held {
    fn drop(&mut self) {
        // SAFETY: this holds a reference.
        unsafe { (self.0.core.gst_object_unref)(self.0.raw) }
    }
}

impl Object {
    /// `raw` must be null, or a `GstObject` that outlives the result.
    pub(crate) unsafe fn new(raw: Any) -> Option<Self> {
        Some(Self { core: abi::core()?, raw }).filter(|_| !raw.is_null())
    }

    fn hold(self, get: unsafe extern "C" fn(Any) -> Any) -> Option<Held> {
        // SAFETY: each such function checks its argument's type, and gives null or a new reference.
        unsafe { Self::new(get(self.raw)).map(Held) }
    }

    pub(crate) fn held(self) -> Option<Held> {
        self.hold(self.core.gst_object_ref)
    }

    pub(crate) fn parent(self) -> Option<Held> {
        self.hold(self.core.gst_object_get_parent)
    }

    pub(crate) fn peer(self) -> Option<Held> {
        self.hold(self.core.gst_pad_get_peer)
    }

    pub(crate) fn address(self) -> usize {
        self.raw as usize
    }

    pub(crate) fn name(self) -> String {
        // SAFETY: the call gives null or a copy of the name.
        unsafe {
            let copy = (self.core.gst_object_get_name)(self.raw);
            let name = text(copy);
            (self.core.g_free)(copy);
            name.unwrap_or_default()
        }
    }

    pub(crate) fn is_a(self, type_name: &CStr) -> bool {
        // SAFETY: a type that nothing has registered is 0.
        unsafe {
            let kind = (self.core.g_type_from_name)(type_name.as_ptr());
            kind != 0 && (self.core.g_type_check_instance_is_a)(self.raw, kind) != 0
        }
    }

    fn key(self, slot: Slot) -> u32 {
        static KEYS: OnceLock<[u32; 2]> = OnceLock::new();
        // SAFETY: the names are static.
        let key = |name: &CStr| unsafe { (self.core.g_quark_from_static_string)(name.as_ptr()) };
        KEYS.get_or_init(|| [c"lateframe", c"lateframe-outlet"].map(key))[slot as usize]
    }

    /// Each slot of an object must always be asked for the same `T`.
    pub(crate) fn find_attached<T: Send + Sync>(self, slot: Slot) -> Option<Arc<T>> {
        // SAFETY: only `attached` sets the key, and the object keeps its value until it dies.
        unsafe {
            let value = (self.core.g_object_get_qdata)(self.raw, self.key(slot)).cast::<T>();
            (!value.is_null()).then(|| {
                Arc::increment_strong_count(value);
                Arc::from_raw(value)
            })
        }
    }

    /// As [`Object::find_attached`], but fills an empty slot.
    pub(crate) fn attached<T: Send + Sync>(
        self,
        slot: Slot,
        make: impl FnOnce() -> Arc<T>,
    ) -> Arc<T> {
        unsafe extern "C" fn release<T>(value: Any) {
            // SAFETY: it came from `into_raw`.
            drop(unsafe { Arc::from_raw(value.cast::<T>()) });
        }
        self.find_attached(slot).unwrap_or_else(|| {
            let (made, key, none) = (make(), self.key(slot), null_mut());
            let value = Arc::into_raw(made.clone()).cast_mut().cast();
            // SAFETY: the object takes the reference, unless another thread has filled the slot.
            unsafe {
                if (self.core.g_object_replace_qdata)(
                    self.raw,
                    key,
                    none,
                    value,
                    release::<T>,
                    none,
                ) == 0
                {
                    release::<T>(value);
                }
            }
            self.find_attached(slot).unwrap_or(made)
        })
    }
}

/// Reads a field that another thread may be changing.
macro_rules! field {
    ($object:expr, $type:ty, $field:ident) => {
        // SAFETY: the wrapper's maker has said what type the object is.
        unsafe { (&raw const (*$object.raw.cast::<$type>()).$field).read_volatile() }
    };
}

use field;
