//! The `lateframe` command.

#[global_allocator]
static ALLOCATOR: lateframe_cli::Allocator = lateframe_cli::Allocator;

fn main() -> std::process::ExitCode {
    lateframe_cli::main(std::env::args_os()).into()
}
