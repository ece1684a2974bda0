//! The `lateframe` command.

fn main() -> std::process::ExitCode {
    lateframe_cli::main(std::env::args_os()).into()
}
