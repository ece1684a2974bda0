//! Records the work that comes back in CUPTI's buffers.

use std::ffi::{CStr, c_void};
use std::ptr::null;
use std::sync::{LazyLock, Mutex};

use lateframe::plug_in::Work;
use lateframe::{DeviceTrack, Name};
use lateframe_core::cuda::COPIES;
use rustc_hash::FxHashMap;

use super::api::{self, Kernel, SUCCESS, Transfer};
use super::{CUPTI, buffers, calls, losses, silence};
use crate::lock;

const LONGEST_RECORD: usize = 320;
/// Past this many names or streams, what is known of them is forgotten and worked out again.
const MOST_KNOWN: usize = 16_384;

static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Known {
    /// By the mangled text, since CUPTI's pointer to that may be used again for another.
    names: FxHashMap<Box<[u8]>, Name>,
    tracks: FxHashMap<(u32, u32), DeviceTrack>,
}

struct Activity<'a> {
    name: &'a [u8],
    /// The device and the stream.
    place: (u32, u32),
    times: [u64; 2],
    correlation: u32,
    bytes: u64,
}

pub(super) unsafe extern "C" fn take_buffer(
    context: *mut c_void,
    stream: u32,
    buffer: *mut u8,
    _: usize,
    filled: usize,
) {
    let Some(cupti) = CUPTI.get().filter(|_| !buffer.is_null()) else { return };
    silence::end();
    let (mut known, mut record) = (lock(&KNOWN), null());
    // SAFETY: the buffer is one that was lent, and CUPTI points `record` to each record in it.
    unsafe {
        let status = loop {
            match (cupti.next_record)(buffer, filled, &mut record) {
                SUCCESS => _ = decode(record).inspect(|activity| known.record(activity)),
                status => break status,
            }
        };
        // It stops at a record that is incomplete, so the rest can only be counted at the least.
        if status != api::NO_MORE_RECORDS {
            let passed = (record as usize).saturating_sub(buffer as usize);
            let slots = filled.saturating_sub(passed) / LONGEST_RECORD;
            losses::DROPPED.add(slots.saturating_sub(1).max(1) as u64);
        }
        buffers::take_back(buffer);
    }
    drop(known);
    losses::ask_cupti(cupti, context, stream);
    losses::record();
}

/// `record` must be a whole activity record, which starts with its kind.
unsafe fn decode<'a>(record: *const u32) -> Option<Activity<'a>> {
    fn transfer<'a, const N: usize>(it: Transfer<N>, name: Option<&'a str>) -> Activity<'a> {
        let Transfer { bytes, start, end, device, stream, correlation, .. } = it;
        let name = name.unwrap_or(COPIES.get(usize::from(it.direction)).unwrap_or(&COPIES[0]));
        let name = name.as_bytes();
        Activity { name, place: (device, stream), times: [start, end], correlation, bytes }
    }
    // SAFETY: the kind gives the type, and a kernel's name is null or lasts past its buffer.
    Some(unsafe {
        match *record {
            api::CONCURRENT_KERNEL => {
                let Kernel { start, end, device, stream, correlation, name, .. } =
                    record.cast::<Kernel>().read_unaligned();
                let name =
                    name.as_ref().map_or(c"(kernel)", |name| CStr::from_ptr(name)).to_bytes();
                Activity {
                    name,
                    place: (device, stream),
                    times: [start, end],
                    correlation,
                    bytes: 0,
                }
            }
            api::MEMCPY => transfer::<0>(record.cast::<Transfer<0>>().read_unaligned(), None),
            api::MEMCPY2 => transfer::<4>(record.cast::<Transfer<4>>().read_unaligned(), None),
            api::MEMSET => transfer(record.cast::<Transfer<0>>().read_unaligned(), Some("Memset")),
            _ => return None,
        }
    })
}

impl Known {
    fn record(&mut self, activity: &Activity) {
        let Activity { name, place, times: [start_ns, end_ns], correlation, bytes } = *activity;
        // CUPTI gives 0 for a time that it could not take, as of work still running at exit.
        let Some(duration_ns) = end_ns.checked_sub(start_ns).filter(|_| start_ns > 0) else {
            losses::DROPPED.add(1);
            return;
        };
        if self.names.len().max(self.tracks.len()) >= MOST_KNOWN {
            *self = Self::default();
        }
        let track = self.tracks.entry(place).or_insert_with(|| {
            // Each process numbers its own streams.
            let stream = format!("stream {} of {}", place.1, std::process::id());
            DeviceTrack::new(format!("gpu {}", place.0), stream)
        });
        let work = Work { ticket: calls::ticket(correlation), start_ns, duration_ns, bytes };
        match self.names.get(name) {
            Some(name) => work.record(track, name),
            None => work.record(track, &*self.names.entry(name.into()).or_insert(demangle(name))),
        }
    }
}

fn demangle(name: &[u8]) -> Name {
    let symbol = name.starts_with(b"_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    let plain = symbol.and_then(|symbol| symbol.demangle().ok());
    Name::new(plain.unwrap_or_else(|| String::from_utf8_lossy(name).into()))
}
