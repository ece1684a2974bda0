//! Loggers, and opening and closing profilers.

use std::path::Path;
use std::time::Duration;

use lateframe_profiler::itrace::handles::{self, Handle};
use lateframe_profiler::itrace::{DomainId, Error, ErrorKind, Output, warn};

use super::{Code, Out, Text, bad_parameter, call, put, required};

const DEFAULT_SETUP_FILE: &str = "itrace_instrumentation_config.txt";

fn domain(id: u32) -> Result<DomainId, Error> {
    let found = DomainId::ALL.into_iter().find(|&domain| domain as u32 == id);
    found.ok_or_else(|| bad_parameter(format!("no domain has the id {id}")))
}

#[unsafe(no_mangle)]
extern "C" fn itrace_open_logger(domain_id: u32, logger: Out<Handle>) -> Code {
    call(|| match domain(domain_id)? {
        DomainId::Cpu => put(logger, || Ok(handles::open_logger())),
        _ => Err(Error::new(ErrorKind::Unsupported, "a logger is on the CPU")),
    })
}

#[unsafe(no_mangle)]
extern "C" fn itrace_close_logger(logger: Handle) -> Code {
    call(|| handles::close_logger(logger))
}

#[unsafe(no_mangle)]
extern "C" fn itrace_flush_logs(logger: Handle) -> Code {
    call(|| handles::logger(logger)?.flush())
}

#[unsafe(no_mangle)]
extern "C" fn itrace_flush_log(profiler: Handle) -> Code {
    call(|| handles::logger_of(profiler)?.flush())
}

#[unsafe(no_mangle)]
extern "C" fn itrace_set_root_filename(logger: Handle, name: Text) -> Code {
    call(|| handles::logger(logger)?.set_root_filename(name.path()?))
}

#[unsafe(no_mangle)]
extern "C" fn itrace_set_target_files(logger: Handle, files: u32) -> Code {
    call(|| {
        let chosen: Vec<_> = Output::ALL.into_iter().filter(|&it| files & it as u32 != 0).collect();
        if chosen.len() != files.count_ones() as usize {
            return Err(bad_parameter(format!("{files:#x} is not made of ITRACE_*_FILE")));
        }
        handles::logger(logger)?.set_outputs(&chosen)
    })
}

#[unsafe(no_mangle)]
extern "C" fn itrace_start_periodic_logs_flusher(logger: Handle, period_us: u32) -> Code {
    call(|| {
        handles::logger(logger)?.start_periodic_flusher(Duration::from_micros(period_us.into()))
    })
}

#[unsafe(no_mangle)]
extern "C" fn itrace_end_periodic_logs_flusher(logger: Handle) -> Code {
    call(|| handles::logger(logger)?.end_periodic_flusher())
}

/// An error goes to standard error too, since a program that was written for Qualcomm's library cannot
/// ask for its line.
#[unsafe(no_mangle)]
extern "C" fn itrace_setup_from_file(logger: Option<&mut Handle>, file: Text) -> Code {
    call(|| {
        let logger = required(logger, "the pointer to the logger")?;
        let file = file.path().unwrap_or(Path::new(DEFAULT_SETUP_FILE));
        *logger = handles::set_up(*logger, file).inspect_err(|error| warn(&error.to_string()))?;
        Ok(())
    })
}

/// As `itrace_setup_from_file` for a new logger, but only `itrace_get_last_error` says why it failed.
pub fn set_up_quietly(file: &Path) -> Option<Handle> {
    let mut logger = None;
    call(|| handles::set_up(0, file).map(|it| logger = Some(it)));
    logger
}

#[unsafe(no_mangle)]
extern "C" fn itrace_teardown(logger: Handle) -> Code {
    call(|| handles::tear_down(logger))
}

#[unsafe(no_mangle)]
extern "C" fn itrace_attach_domain(domain_id: u32, address: Text) -> Code {
    call(|| lateframe_profiler::remote::attach(domain(domain_id)?, &address.name()?))
}

#[unsafe(no_mangle)]
extern "C" fn itrace_open_profiler(
    logger: Handle,
    domain_id: u32,
    log_size: usize,
    profiler: Out<Handle>,
) -> Code {
    call(|| put(profiler, || handles::open_profiler(logger, domain(domain_id)?, log_size)))
}

#[unsafe(no_mangle)]
extern "C" fn itrace_close_profiler(profiler: Handle) -> Code {
    call(|| handles::close_profiler(profiler))
}

#[unsafe(no_mangle)]
extern "C" fn itrace_set_default_profiler(profiler: Handle) -> Code {
    call(|| handles::set_default(profiler))
}
