//! Measuring with a profiler, and asking about it.

use std::mem::MaybeUninit;
use std::time::Duration;

use lateframe_profiler::itrace::handles::{self, Handle};
use lateframe_profiler::itrace::{self, Measured};

use super::{Code, Out, Text, on_profiler, put, required};

const MAX_LENGTH_DSP_VERSION: usize = 32;

fn cleared<'a>(measured: Out<'a, Measured>) -> Option<&'a mut Measured> {
    measured.map(|place| place.write(Measured::default()))
}

#[unsafe(no_mangle)]
extern "C" fn itrace_start_section_no_events(id: u32) {
    if handles::has_default() {
        itrace::start_section_no_events(id);
    }
}

#[unsafe(no_mangle)]
extern "C" fn itrace_end_section_no_events() {
    itrace::end_section_no_events();
}

#[unsafe(no_mangle)]
extern "C" fn itrace_start_section(profiler: Handle, name: Text, measured: Out<Measured>) -> Code {
    on_profiler(profiler, |it| it.start_section(&name.name()?, cleared(measured)))
}

#[unsafe(no_mangle)]
extern "C" fn itrace_start_section_with_section_id(
    profiler: Handle,
    id: u32,
    measured: Out<Measured>,
) -> Code {
    on_profiler(profiler, |it| it.start_section_with_id(id, cleared(measured)))
}

#[unsafe(no_mangle)]
extern "C" fn itrace_end_section(profiler: Handle, measured: Out<Measured>) -> Code {
    on_profiler(profiler, |it| it.end_section(cleared(measured)))
}

#[unsafe(no_mangle)]
extern "C" fn itrace_read_events(profiler: Handle, measured: Out<Measured>) -> Code {
    on_profiler(profiler, |it| it.read_events(cleared(measured)))
}

#[unsafe(no_mangle)]
extern "C" fn itrace_add_marker(profiler: Handle, name: Text) -> Code {
    on_profiler(profiler, |it| it.add_marker(&name.name()?))
}

#[unsafe(no_mangle)]
extern "C" fn itrace_register_thread(profiler: Handle, name: Text) -> Code {
    on_profiler(profiler, |it| name.get().map_or(Ok(()), |_| it.name_thread(&name.name()?)))
}

#[unsafe(no_mangle)]
extern "C" fn itrace_start_periodic_events_reader(
    profiler: Handle,
    period_us: u32,
    priority: u32,
) -> Code {
    let period = Duration::from_micros(period_us.into());
    on_profiler(profiler, |it| it.start_periodic_reader(period, priority))
}

#[unsafe(no_mangle)]
extern "C" fn itrace_end_periodic_events_reader(profiler: Handle) -> Code {
    on_profiler(profiler, |it| it.end_periodic_reader())
}

#[unsafe(no_mangle)]
extern "C" fn itrace_get_domain(profiler: Handle, domain: Out<u32>) -> Code {
    on_profiler(profiler, |it| put(domain, || Ok(it.domain() as u32)))
}

#[unsafe(no_mangle)]
extern "C" fn itrace_get_itrace_version(profiler: Handle, version: Out<u32>) -> Code {
    on_profiler(profiler, |it| put(version, || it.itrace_version()))
}

#[unsafe(no_mangle)]
extern "C" fn itrace_get_dsp_version(
    profiler: Handle,
    buffer: Option<&mut [MaybeUninit<u8>; MAX_LENGTH_DSP_VERSION]>,
) -> Code {
    on_profiler(profiler, |it| {
        let (buffer, version) = (required(buffer, "the buffer")?, it.dsp_version()?);
        let bytes = version.bytes().take(MAX_LENGTH_DSP_VERSION - 1).chain([0]);
        buffer.iter_mut().zip(bytes).for_each(|(place, byte)| _ = place.write(byte));
        Ok(())
    })
}
