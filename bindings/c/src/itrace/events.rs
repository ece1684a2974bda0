//! Adding and registering events.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::time::Duration;

use lateframe_profiler::itrace::handles::{self, Handle};
use lateframe_profiler::itrace::{self, Client, Error, Event, Mode, PmuPolicy, Status, Stid};

use super::{
    Code, EVENT_SET_OVERFLOW, Out, PARTIAL_REGISTRATION, SUCCESS, Text, answer, bad_parameter,
    call, fail, on_profiler, put, required,
};

const EVENT_CUSTOM: u32 = 0x10000;
const PM_STID_FILTERING: u32 = 0x10;
const BYPASS_PMU_ARBITRATION: u32 = u32::MAX;
const ONE_ATTEMPT: u32 = u32::MAX;
const RS_NOT_REGISTERED_YET: c_int = 0;

/// `itrace_event_t`.
#[repr(C)]
struct CEvent {
    event_id: u32,
    processing_mode: u32,
    stid: u32,
    client_method: Option<extern "C" fn(*mut c_void) -> u64>,
    client_handle: *mut c_void,
    status: c_int,
}

impl CEvent {
    fn new(event: &Event, status: &Status) -> Self {
        let (mode, stid, client) = event.settings();
        Self {
            event_id: event.id(),
            processing_mode: mode as u32,
            stid: stid.0,
            client_method: client.map(|client| client.method),
            client_handle: ptr::with_exposed_provenance_mut(client.map_or(0, |it| it.handle)),
            status: match status {
                Status::Registered => 1,
                Status::Invalid => 2,
                _ => 3,
            },
        }
    }

    fn to_event(&self) -> Result<Event, Error> {
        // Callers fill in the client's fields only for a custom event.
        let event = match if self.event_id == EVENT_CUSTOM { self.client_method } else { None } {
            Some(method) => {
                Event::of_client(Client { method, handle: self.client_handle.expose_provenance() })
            }
            None => Event::from_id(self.event_id),
        };
        Ok(match mode(self.processing_mode)? {
            Mode::Default => event,
            mode => event.with_mode(mode),
        }
        .with_stid(Stid(self.stid)))
    }
}

fn mode(bits: u32) -> Result<Mode, Error> {
    let all = [Mode::Default, Mode::Raw, Mode::Delta, Mode::Normalised];
    let found = all.into_iter().find(|&mode| mode as u32 == bits & !PM_STID_FILTERING);
    found.ok_or_else(|| bad_parameter(format!("{bits:#x} is no processing mode")))
}

/// An array that the caller passed for the events of one registration, or null.
#[repr(transparent)]
struct Array(*mut CEvent);

impl Array {
    fn fill(self, count: Out<c_int>, events: impl ExactSizeIterator<Item = CEvent>) {
        if let Some(count) = count {
            count.write(events.len() as c_int);
        }
        for (at, event) in events.enumerate().filter(|_| !self.0.is_null()) {
            // SAFETY: only C makes one, and the header asks for room for all of these events.
            unsafe { self.0.add(at).write(event) };
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn itrace_add_event(profiler: Handle, event: *mut CEvent) -> Code {
    // SAFETY: the caller gives one event, or null.
    unsafe { itrace_add_events(profiler, event, 1) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn itrace_add_events(profiler: Handle, events: *mut CEvent, len: c_int) -> Code {
    on_profiler(profiler, |it| {
        let events = match usize::try_from(len) {
            Ok(0) => &mut [],
            Ok(len) => {
                let first = required(ptr::NonNull::new(events), "the pointer to the events")?;
                // SAFETY: the caller gives that many events.
                unsafe { std::slice::from_raw_parts_mut(first.as_ptr(), len) }
            }
            Err(_) => return Err(bad_parameter(format!("{len} is no number of events"))),
        };
        it.add_events(events.iter().map(CEvent::to_event).collect::<Result<Vec<_>, _>>()?)?;
        events.iter_mut().for_each(|event| event.status = RS_NOT_REGISTERED_YET);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn itrace_add_event_by_id(profiler: Handle, id: u32) -> Code {
    on_profiler(profiler, |it| it.add_events([Event::from_id(id)]))
}

#[unsafe(no_mangle)]
extern "C" fn itrace_add_events_from_file(profiler: Handle, file: Text) -> Code {
    on_profiler(profiler, |it| it.add_events_from_file(file.path()?))
}

#[unsafe(no_mangle)]
extern "C" fn itrace_add_all_pmu_events(profiler: Handle) -> Code {
    on_profiler(profiler, |it| it.add_all_pmu_events())
}

#[unsafe(no_mangle)]
extern "C" fn itrace_add_event_set(profiler: Handle, name: Text) -> Code {
    on_profiler(profiler, |it| it.add_event_set(name.name().as_deref().unwrap_or_default()))
}

#[unsafe(no_mangle)]
extern "C" fn itrace_remove_all_events(profiler: Handle) -> Code {
    on_profiler(profiler, |it| it.remove_all_events())
}

#[unsafe(no_mangle)]
extern "C" fn itrace_register_events(profiler: Handle, array: Array, count: Out<c_int>) -> Code {
    answer(|| {
        let done = handles::with_profiler(profiler, |it| it.register_events())?;
        array.fill(count, done.attempted.iter().map(|(event, status)| CEvent::new(event, status)));
        let overflow = "the rest of the set waits for the next registration";
        let sentences: Vec<_> =
            done.problems().chain(done.overflowed.then(|| overflow.into())).collect();
        let code = if done.overflowed { EVENT_SET_OVERFLOW } else { PARTIAL_REGISTRATION };
        Ok(if sentences.is_empty() { SUCCESS } else { fail(code, &sentences.join("\n")) })
    })
}

#[unsafe(no_mangle)]
extern "C" fn itrace_deregister_events(profiler: Handle) -> Code {
    on_profiler(profiler, |it| it.deregister_events())
}

#[unsafe(no_mangle)]
extern "C" fn itrace_get_num_events_left_to_register(profiler: Handle, count: Out<c_int>) -> Code {
    on_profiler(profiler, |it| {
        put(count, || Ok(it.events_left()?.try_into().unwrap_or(c_int::MAX)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn itrace_get_registered_events(
    profiler: Handle,
    array: Array,
    count: Out<c_int>,
) -> Code {
    on_profiler(profiler, |it| {
        let events = it.registered_events()?;
        array.fill(count, events.iter().map(|event| CEvent::new(event, &Status::Registered)));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn itrace_set_processing_mode(profiler: Handle, bits: u32) -> Code {
    on_profiler(profiler, |it| it.set_mode(mode(bits)?))
}

#[unsafe(no_mangle)]
extern "C" fn itrace_set_stid(profiler: Handle, stid: Option<&mut u32>) -> Code {
    on_profiler(profiler, |it| {
        let stid = required(stid, "the pointer to the STID")?;
        *stid = it.set_stid(Stid(*stid))?.0;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn itrace_configure_pmu_policy(
    profiler: Handle,
    min: u32,
    max: u32,
    timeout_us: u32,
) -> Code {
    let min = (min != BYPASS_PMU_ARBITRATION).then_some(min);
    let timeout = (timeout_us != ONE_ATTEMPT).then(|| Duration::from_micros(timeout_us.into()));
    on_profiler(profiler, |it| it.set_pmu_policy(PmuPolicy { min, max, timeout }))
}

#[unsafe(no_mangle)]
extern "C" fn itrace_get_event_id(name: Text, id: Out<u32>) -> Code {
    call(|| put(id, || Ok(name.name()?.parse::<Event>()?.id())))
}

#[unsafe(no_mangle)]
extern "C" fn itrace_load_event_table(file: Text) -> Code {
    call(|| itrace::load_event_table(file.path()?))
}
