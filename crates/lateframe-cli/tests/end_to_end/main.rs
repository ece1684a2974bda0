//! Real processes, recorded and reported by the real command.

mod bad_input;
mod command;
mod export;
mod frames;
mod harness;
mod judges;
mod kills;
mod limits;
mod output;
mod processes;
mod several;
mod snapshots;
mod spans;
mod starting;
mod threads;

fn main() -> std::process::ExitCode {
    harness::become_application_if_asked();
    let modules = [
        bad_input::tests(),
        command::tests(),
        export::tests(),
        frames::tests(),
        kills::tests(),
        limits::tests(),
        output::tests(),
        judges::tests().into_iter().map(|test| test.with_ignored_flag(true)).collect(),
        processes::tests(),
        several::tests(),
        snapshots::tests(),
        spans::tests(),
        starting::tests(),
        threads::tests(),
    ];
    let tests = modules.into_iter().flatten().collect();
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), tests).exit_code()
}
