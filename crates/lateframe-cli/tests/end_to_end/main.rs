//! Real processes, recorded and reported by the real command.

mod bad_input;
mod cadence;
mod causes;
mod command;
mod counters;
mod endless;
mod export;
mod files;
mod frames;
mod hangs;
mod harness;
mod judges;
mod keeping;
mod kill_sweeps;
mod kills;
mod limits;
mod linux_boards;
mod live;
mod memory;
mod metrics;
mod names;
mod otlp;
mod output;
mod planted;
mod processes;
mod reasons;
mod receivers;
mod serial;
mod services;
mod serving;
mod several;
mod snapshots;
mod spans;
mod stacks;
mod starting;
mod storms;
mod terminal;
mod threads;
mod throttling;
mod top;
mod tracing_layer;
mod users;

fn main() -> std::process::ExitCode {
    harness::become_application_if_asked();
    let slow = |tests: Vec<libtest_mimic::Trial>| {
        tests.into_iter().map(|test| test.with_ignored_flag(true)).collect()
    };
    let modules = [
        bad_input::tests(),
        cadence::tests(),
        causes::tests(),
        command::tests(),
        counters::tests(),
        slow(endless::tests()),
        export::tests(),
        files::tests(),
        frames::tests(),
        hangs::tests(),
        keeping::tests(),
        kill_sweeps::tests(),
        kills::tests(),
        limits::tests(),
        linux_boards::tests(),
        memory::tests(),
        metrics::tests(),
        names::tests(),
        otlp::tests(),
        output::tests(),
        slow(judges::tests()),
        slow(planted::tests()),
        processes::tests(),
        reasons::tests(),
        slow(receivers::tests()),
        serial::tests(),
        services::tests(),
        serving::tests(),
        several::tests(),
        snapshots::tests(),
        spans::tests(),
        stacks::tests(),
        starting::tests(),
        storms::tests(),
        threads::tests(),
        throttling::tests(),
        top::tests(),
        tracing_layer::tests(),
        users::tests(),
    ];
    let tests = modules.into_iter().flatten().collect();
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), tests).exit_code()
}
