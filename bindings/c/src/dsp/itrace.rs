//! `itrace.h` on a remote domain. It has one profiler, so every handle stands for that one.

use core::ffi::{c_char, c_int, c_void};

use lateframe_core::firmware::agent::{Event, ITRACE_VERSION, Measured, Refusal, Section};

use super::{AGENT, code, text};

const VERSION_LEN: usize = 32;
type Out<'a> = Option<&'a mut Measured>;

fn given<T>(argument: Option<T>) -> Result<T, Refusal> {
    argument.ok_or(Refusal::BadParameter)
}

/// # Safety
/// `events` is null or has room for the event.
unsafe fn put(events: *mut Event, at: usize, event: Event) {
    if !events.is_null() {
        // SAFETY: the caller's promise.
        unsafe { events.add(at).write(event) };
    }
}

/// Each takes a handle first. Its pointers are as the header asks, which is all that it relies on.
macro_rules! calls {
    ($($function:ident($($argument:ident: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe, clippy::redundant_closure_call)]
        unsafe extern "C" fn $function(_: *mut c_void, $($argument: $type),*) -> c_int {
            // SAFETY: the C caller's promise.
            code((|| unsafe { $body })())
        }
    )*};
}

calls! {
    itrace_set_default_profiler() { AGENT.domain().map(drop) }
    itrace_get_domain(domain: Option<&mut u32>) {
        *given(domain)? = AGENT.domain()?;
        Ok(())
    }
    itrace_get_itrace_version(version: Option<&mut u32>) {
        *given(version)? = AGENT.domain().and(Ok(ITRACE_VERSION))?;
        Ok(())
    }
    itrace_get_dsp_version(out: Option<&mut [u8; VERSION_LEN]>) {
        let (out, version) = (given(out)?, AGENT.version()?);
        let ended = version.iter().take(VERSION_LEN - 1).chain(&[0]);
        out.iter_mut().zip(ended).for_each(|(place, &byte)| *place = byte);
        if version.is_empty() { Err(Refusal::Unsupported) } else { Ok(()) }
    }

    itrace_add_event(event: Option<&mut Event>) {
        AGENT.add_events(core::slice::from_mut(given(event)?))
    }
    itrace_add_event_by_id(id: u32) { AGENT.add_events(&mut [Event::new(id)]) }
    itrace_add_events(events: *mut Event, count: c_int) {
        if count == 0 {
            return AGENT.add_events(&mut []);
        }
        let count = given(usize::try_from(count).ok().filter(|_| !events.is_null()))?;
        AGENT.add_events(core::slice::from_raw_parts_mut(events, count))
    }
    itrace_add_all_pmu_events() { AGENT.add_all_pmu_events() }
    itrace_add_event_set(name: *const c_char) { AGENT.add_event_set(text(name)) }
    itrace_remove_all_events() { AGENT.remove_all_events() }
    itrace_register_events(attempted: *mut Event, count: Option<&mut c_int>) {
        let mut len = 0;
        let result = AGENT.register_events(|at, event| {
            put(attempted, at, event);
            len += 1;
        });
        count.into_iter().for_each(|count| *count = len);
        result
    }
    itrace_deregister_events() { AGENT.deregister_events() }
    itrace_get_num_events_left_to_register(count: Option<&mut c_int>) {
        *given(count)? = AGENT.events_left()? as c_int;
        Ok(())
    }
    itrace_get_registered_events(events: *mut Event, count: Option<&mut c_int>) {
        let len = AGENT.registered_events(|at, event| put(events, at, event))?;
        count.into_iter().for_each(|count| *count = len as c_int);
        Ok(())
    }
    itrace_set_processing_mode(mode: u32) { AGENT.set_processing_mode(mode) }
    itrace_set_stid(stid: Option<&mut u32>) {
        let stid = given(stid)?;
        *stid = AGENT.set_stid(*stid)?;
        Ok(())
    }
    itrace_configure_pmu_policy(least: u32, most: u32, timeout_us: u32) {
        AGENT.set_policy(least, most, timeout_us)
    }

    itrace_start_section(name: *const c_char, out: Out) {
        AGENT.start_section(Section::Named(given(text(name))?), out)
    }
    itrace_start_section_with_section_id(id: u32, out: Out) {
        AGENT.start_section(Section::Numbered(id), out)
    }
    itrace_end_section(out: Out) { AGENT.end_section(out) }
    itrace_read_events(out: Out) { AGENT.read_events(out) }
    itrace_add_marker(name: *const c_char) { AGENT.add_marker(given(text(name))?) }
    itrace_register_thread(name: *const c_char) {
        text(name).map_or_else(|| AGENT.domain().map(drop), |name| AGENT.name_thread(name))
    }
    itrace_start_periodic_events_reader(period_us: u32, _priority: u32) {
        AGENT.start_reader(period_us)
    }
    itrace_end_periodic_events_reader() { AGENT.end_reader() }
}

#[unsafe(no_mangle)]
extern "C" fn itrace_start_section_no_events(id: u32) {
    let _ = AGENT.start_section(Section::WithoutEvents(id), None);
}

#[unsafe(no_mangle)]
extern "C" fn itrace_end_section_no_events() {
    let _ = AGENT.end_section(None);
}

/// Loggers, files and the opening of profilers are the host's. Code that is built for both links.
macro_rules! on_hosts_only {
    ($($function:ident($($type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $function($(_: $type),*) -> c_int {
            code(Err(Refusal::Unsupported))
        }
    )*};
}

type Pointer = *mut c_void;

on_hosts_only! {
    itrace_open_logger(u32, Pointer);
    itrace_close_logger(Pointer);
    itrace_flush_logs(Pointer);
    itrace_set_root_filename(Pointer, Pointer);
    itrace_set_target_files(Pointer, u32);
    itrace_start_periodic_logs_flusher(Pointer, u32);
    itrace_end_periodic_logs_flusher(Pointer);
    itrace_setup_from_file(Pointer, Pointer);
    itrace_teardown(Pointer);
    itrace_open_profiler(Pointer, u32, usize, Pointer);
    itrace_close_profiler(Pointer);
    itrace_flush_log(Pointer);
    itrace_add_events_from_file(Pointer, Pointer);
}
